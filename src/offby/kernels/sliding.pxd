cimport cython
from offby.kernels cimport native

cdef Py_ssize_t CHUNK

@cython.final
cdef class Slider:
    cdef bint is_max
    cdef Py_ssize_t chunk, lap, n_longer, position
    cdef bytearray store
    cdef double* values
    cdef double* shorter
    cdef double* longer
    cdef double* before
    cdef double* ring
    cdef void deal(self, Py_ssize_t n, double* y) noexcept
    cdef void gather(self, Py_ssize_t start, Py_ssize_t stop, double* p, double* curve) noexcept
    @cython.locals(start=Py_ssize_t, value=double[8], forward=double[8])
    @cython.locals(short_share=double[8], long_share=double[8])
    cdef inline void _deal(self, Py_ssize_t n, bint is_max, double* y) noexcept
    @cython.locals(run=double[8])
    cdef inline void _gather(
        self, Py_ssize_t first, Py_ssize_t stop, bint is_max, double* p, double* curve
    ) noexcept
    cdef inline double* _lane(self, Py_ssize_t behind) noexcept

@cython.locals(made=Slider)
cdef Slider slider(Py_ssize_t size, bint is_max, Py_ssize_t chunk)
cdef void multiply(double* first, double* second, double* out, Py_ssize_t n) noexcept
@cython.locals(after=double[8], value=double[8], backward=double[8])
cdef void _sum_backwards(double* ring, Py_ssize_t stop, bint is_max) noexcept
cdef void _put(double* target, Py_ssize_t at, double* eight) noexcept
cdef double _rounding(double total, double more, bint is_max) noexcept
cdef double _join(double first, double second, bint is_max) noexcept
