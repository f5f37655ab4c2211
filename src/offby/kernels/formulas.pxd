cimport cython
from libc cimport math
from offby.kernels.layout cimport Layout

cdef class Formula
ctypedef double (*FormulaFunction)(Formula, double*, double*) noexcept

cdef double UNDEFINED, _MOST_CANCELLED

@cython.final
cdef class Formula:
    cdef object name
    cdef FormulaFunction function
    cdef Layout layout
    cdef Py_ssize_t top, bottom
    cdef bint is_quotient, is_root
    cdef double level
    cdef str needs

cdef double quotient(double top, double bottom, double unzoom, bint is_root) noexcept
cdef double _about_mean(double first, double second, double weight) noexcept
cdef double unzoom_of(Layout layout, double* hi, Py_ssize_t column) noexcept
cdef double mean(Formula metric, double* hi, double* lo) noexcept
cdef double total(Formula metric, double* hi, double* lo) noexcept
cdef double nrmse(Formula metric, double* hi, double* lo) noexcept
cdef double largest(Formula metric, double* hi, double* lo) noexcept
cdef double bias(Formula metric, double* hi, double* lo) noexcept
cdef double std(Formula metric, double* hi, double* lo) noexcept
cdef double r2(Formula metric, double* hi, double* lo) noexcept
cdef double explained_variance(Formula metric, double* hi, double* lo) noexcept
cdef double pearson(Formula metric, double* hi, double* lo) noexcept
cdef double concordance(Formula metric, double* hi, double* lo) noexcept
cdef double relative_bias(Formula metric, double* hi, double* lo) noexcept
cdef double d2(Formula metric, double* hi, double* lo) noexcept
cdef double _covariation(Layout layout, double* hi, double* lo) noexcept
cdef double error_sum(Layout layout, double* hi, double* lo) noexcept
cdef double _weight(Layout layout, double* hi, double* lo) noexcept
cdef double _scatter(Layout layout, double* hi, double* lo, Py_ssize_t column) noexcept
cdef double _comoment(double cross, double first, double other_first, double weight) noexcept
cdef double _explained(double residual, double scatter) noexcept
cdef double _normalised(double squares, double levels, double weight, double unzoom) noexcept
cdef double _correlation(double comoment, double y_scatter, double p_scatter) noexcept

cdef Formula named(name)
cdef Formula _unbound(FormulaFunction function, str needs)

cdef void quotients(
    double* tops, double* bottoms, double* out, Py_ssize_t n, double unzoom, bint is_root
) noexcept
@cython.locals(n_lost=Py_ssize_t, is_lost=bint)
cdef Py_ssize_t scatters(double* seconds, double* firsts, double* weights, Py_ssize_t n) noexcept
cdef void comoments(
    double* crosses, double* y_firsts, double* p_firsts, double* weights, Py_ssize_t n
) noexcept
cdef void explained(double* residuals, double* scatter, double* out, Py_ssize_t n) noexcept
cdef void nrmses(
    double* squares, double* levels, double* weights, double* out, Py_ssize_t n, double unzoom
) noexcept
cdef void correlations(
    double* crosses, double* y_scatters, double* p_scatters, double* out, Py_ssize_t n
) noexcept
