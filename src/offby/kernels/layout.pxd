cimport cython
from offby.kernels cimport native

ctypedef double (*TermFunction)(double, double, double, double) noexcept

cdef Py_ssize_t MAX_TERMS, MAX_WIDTH

@cython.final
cdef class Layout:
    cdef Py_ssize_t count, weight, first_term, n_terms, n_sums, width
    cdef bint is_default
    cdef Py_ssize_t error, target, prediction, cross, zeros, zoom, largest
    cdef Py_ssize_t error_pivot, target_pivot, prediction_pivot
    cdef TermFunction terms[40]
    cdef double parameters[40]
    cdef int degrees[64]
    cdef bytearray blank_store
    cdef double* blank
    cdef Py_ssize_t add_term(self, TermFunction term, double parameter, int degree) except -1
    cdef finish(self, set needs)
    cdef Py_ssize_t _add_moments(self) noexcept
    cdef Py_ssize_t _add_column(self, int degree) noexcept

cdef double _no_term(double y, double p, double parameter, double zoom) noexcept
