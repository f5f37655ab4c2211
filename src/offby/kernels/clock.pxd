cimport cython
from offby.kernels cimport micros, native
from offby.kernels.strays cimport StrayFilter

cdef Py_ssize_t _STRETCH

@cython.final
cdef class Clock:
    cdef long long origin, span, parts, n_steps, newest, first_step, cutoff, horizon
    cdef StrayFilter strays
    cdef rewind(self)
    cdef void advance(self, long long t) noexcept
    cdef Py_ssize_t run_to_late(self, long long* ticks, Py_ssize_t start, Py_ssize_t stop) noexcept
    cdef Py_ssize_t _walk_to_late(self, long long* ticks, Py_ssize_t start, Py_ssize_t stop) noexcept
    @cython.locals(offset=cython.longlong, guess=cython.longlong, rest=cython.longlong, step=cython.longlong)
    cdef void place(
        self, long long* ticks, Py_ssize_t start, Py_ssize_t stop, long long* places
    ) noexcept
    cdef long long _first_step_at(self, long long t) noexcept
    cdef long long step_of(self, long long t) noexcept
    cdef long long start_of(self, long long step) noexcept
