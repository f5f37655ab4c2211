cimport cython
from offby.inputs cimport times
from offby.kernels cimport native, rows, sketch
from offby.kernels.sketch cimport Sketch
from offby.summaries.summary cimport Summary

cdef double _LARGE_ROW
cdef long long _MAX_REOPENINGS

cdef class Steps(Summary):
    cdef int first, length, capacity, stride
    cdef bint is_current
    cdef long long reopenings, first_step, open_step, open_start, open_stop
    cdef double* open_hi
    cdef double* open_lo
    cdef list sketches
    cdef Sketch open_sketch

    cdef _configure_steps(self)
    @cython.final
    cdef double* _entry(self, Py_ssize_t index) noexcept
    @cython.final
    cdef double* _lo_of(self, Py_ssize_t index) noexcept
    @cython.final
    cdef Sketch _sketch_of(self, Py_ssize_t index)
    cdef _expire(self)
    cdef _open(self, long long step)
    @cython.final
    cdef void _close(self) noexcept
    @cython.final
    @cython.locals(newest=cython.longlong)
    cdef Py_ssize_t _find(self, long long step) noexcept
    cdef _insert(self, Py_ssize_t index, long long step)
    cdef _reallocate(self, Py_ssize_t capacity, Py_ssize_t stride)
    cdef _refresh(self)
    cdef _add_step(self, long long step, double* hi, double* lo, Sketch quantiles)
    cdef list _steps_content(self)
    @cython.locals(one=Sketch)
    cdef _load_steps(self, bytes saved, quantiles)
