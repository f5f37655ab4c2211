cimport cython
from offby.kernels cimport native

ctypedef double (*TermFunction)(double, double, double, double) noexcept nogil

cdef Py_ssize_t MAX_TERMS, MAX_GIVEN, MAX_NULLS

@cython.final
cdef class Layout:
    cdef Py_ssize_t count, weight, first_term, n_terms, n_domains, n_given
    cdef readonly Py_ssize_t n_sums, width
    cdef bint is_default, has_sketch, has_strict_domain
    cdef Py_ssize_t error, target, prediction, cross, first_given, first_left_out, zoom, largest
    cdef Py_ssize_t error_pivot, target_pivot, prediction_pivot
    cdef TermFunction terms[48]
    cdef double parameters[48]
    cdef TermFunction domains[48]
    cdef bint is_strict[48]
    cdef Py_ssize_t n_nulls, first_null, first_mean
    cdef TermFunction null_terms[8]
    cdef TermFunction null_domains[8]
    cdef double null_powers[8]
    cdef int degrees[160]
    cdef bytearray blank_store
    cdef double* blank
    cdef Py_ssize_t add_term(self, TermFunction term, double parameter, int degree) except -1
    cdef void add_domain(self, TermFunction term, bint is_strict) noexcept
    cdef add_null(self, TermFunction term, TermFunction domain, double power)
    cdef finish(self, set needs, Py_ssize_t n_given)
    cdef Py_ssize_t missed_domain(self, double y, double p) noexcept
    cdef Py_ssize_t _add_moments(self) noexcept
    cdef Py_ssize_t _add_column(self, int degree) noexcept

cdef double _no_term(double y, double p, double parameter, double zoom) noexcept nogil
