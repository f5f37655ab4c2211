cimport cython
from offby.core cimport native

cdef Py_ssize_t _STRETCH

cdef void slide(
    double* values, Py_ssize_t n, Py_ssize_t size, bint is_max, double* ends, double* out,
    double* y, double* p,
) noexcept
cdef void scale(double* values, double* weights, Py_ssize_t n) noexcept
@cython.locals(lap=Py_ssize_t, start=Py_ssize_t)
cdef void _slide(
    double* values, Py_ssize_t n, Py_ssize_t size, bint is_max, double* ends, double* out,
    double* y, double* p,
) noexcept
cdef void _join_each(double* values, Py_ssize_t n, double other, bint is_max) noexcept
cdef double _join(double first, double second, bint is_max) noexcept
