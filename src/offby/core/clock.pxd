cimport cython
from offby.core cimport native, times

@cython.final
cdef class Clock:
    cdef long long span, parts, n_steps, newest, first_step, cutoff, horizon
    cdef void advance(self, long long t) noexcept
    cdef Py_ssize_t run_to_late(self, long long* ticks, Py_ssize_t start, Py_ssize_t stop) noexcept
    cdef long long step_of(self, long long t) noexcept
    cdef long long start_of(self, long long step) noexcept
