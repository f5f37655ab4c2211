cimport cython
from libc cimport math
from offby.kernels cimport native
from offby.kernels.layout cimport TermFunction

cdef double poisson(double y, double p, double parameter, double zoom) noexcept nogil
cdef double gamma(double y, double p, double parameter, double zoom) noexcept nogil
cdef double tweedie(double y, double p, double parameter, double zoom) noexcept nogil
cdef double log_cosh(double y, double p, double parameter, double zoom) noexcept nogil
cdef double from_mean(double y, double mean, double gap, double power) noexcept nogil

cdef double _poisson(double y, double p, double gap) noexcept nogil
cdef double _gamma(double y, double p, double gap) noexcept nogil
cdef double _tweedie(double y, double p, double gap, double power) noexcept nogil
cdef double _shape(double log, double power) noexcept nogil
cdef double _log_root(double y, double p, double gap, double power) noexcept nogil
cdef double _product(
    double y, double p, double gap, double power, double shape, double log_root
) noexcept nogil
cdef double _step(double x) noexcept nogil
cdef double _near_difference(double u, double v) noexcept nogil
cdef double _positive(double value) noexcept nogil
cdef long long _bits(double value) noexcept nogil
cdef long long _doublings(double y, double p) noexcept nogil
cdef double _contrast(double y, double p, double gap) noexcept nogil
cdef double _tail(double s) noexcept nogil
@cython.locals(doublings=cython.int)
cdef double _log_ratio(double y, double p, double gap) noexcept nogil
cdef double _exp(double x) noexcept nogil
cdef double _expm1(double x) noexcept nogil
cdef double _rounded(double x) noexcept nogil
cdef double _scale(double x) noexcept nogil
cdef double _remainder(double x) noexcept nogil

cdef void fill(
    TermFunction term, double parameter, double* y, double* p, double* out, Py_ssize_t n
) noexcept nogil
cdef bint is_here(TermFunction term) noexcept nogil
cdef void _fill(
    TermFunction term, double parameter, double* y, double* p, double* out, Py_ssize_t n
) noexcept nogil
cdef void _fill_tweedie(double power, double* y, double* p, double* out, Py_ssize_t n) noexcept nogil
