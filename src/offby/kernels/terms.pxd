cimport cython
from libc cimport math
from offby.kernels cimport deviances, native
from offby.kernels.layout cimport Layout, TermFunction

cdef double FULL_ZOOM, MAX_GROWTH

cdef bint is_ordinary(double size, double weight) noexcept nogil
cdef double squared(double y, double p, double parameter, double zoom) noexcept nogil
cdef double absolute(double y, double p, double parameter, double zoom) noexcept nogil
cdef double relative(double y, double p, double parameter, double zoom) noexcept nogil
cdef double nonzero_target(double y, double p, double parameter, double zoom) noexcept nogil
cdef double symmetric(double y, double p, double parameter, double zoom) noexcept nogil
cdef double target_size(double y, double p, double parameter, double zoom) noexcept nogil
cdef double squared_log(double y, double p, double parameter, double zoom) noexcept nogil
cdef double above_minus_one(double y, double p, double parameter, double zoom) noexcept nogil
cdef double positive_prediction(double y, double p, double parameter, double zoom) noexcept nogil
cdef double count_and_rate(double y, double p, double parameter, double zoom) noexcept nogil
cdef double both_positive(double y, double p, double parameter, double zoom) noexcept nogil
cdef double huber(double y, double p, double parameter, double zoom) noexcept nogil
cdef double pinball(double y, double p, double parameter, double zoom) noexcept nogil
cdef double within(double y, double p, double parameter, double zoom) noexcept nogil
cdef double signed_error(double y, double p, double parameter, double zoom) noexcept nogil
cdef double error_about(double y, double p, double parameter, double zoom) noexcept nogil
cdef double target_about(double y, double p, double parameter, double zoom) noexcept nogil
cdef double unit(double y, double p, double parameter, double zoom) noexcept nogil
cdef double magnitude(double y, double p, double parameter, double zoom) noexcept nogil
cdef double at_most(double y, double p, double parameter, double zoom) noexcept nogil

@cython.locals(doublings=cython.int)
cdef double _log1p(double x) noexcept nogil
cdef double tail_of(double y, double p) noexcept nogil
cdef double _error_offset(double y, double p, double pivot, double pivot_tail) noexcept nogil
cdef double _target_offset(double y, double p, double pivot, double pivot_tail) noexcept nogil
cdef void set_pivots(Layout layout, double* hi, double y, double p) noexcept nogil

cdef bint try_add(Layout layout, double* hi, double* lo, double y, double p, double w) noexcept nogil
cdef void add(Layout layout, double* hi, double* sums, double y, double p, double w) noexcept nogil
cdef void _add_defaults(
    double* hi, double* sums, Py_ssize_t at, Py_ssize_t stride,
    double y, double p, double w, bint weighs,
) noexcept nogil
cdef void _add_chosen(
    Layout layout, double* hi, double* sums, double y, double p, double w
) noexcept nogil
cdef void (*_add_chosen_apart)(Layout, double*, double*, double, double, double) noexcept nogil
cdef void _add_moments(double* sums, Py_ssize_t column, double offset, double w) noexcept nogil

cdef double _across(double* lanes) noexcept nogil
cdef double _across_eight(double* lanes, Py_ssize_t at) noexcept nogil
@cython.locals(lanes=double[16])
cdef double _lanes(
    TermFunction term, double parameter, double zoom,
    double* y, double* p, double* w, bint weighted, Py_ssize_t n,
) noexcept nogil
cdef double _sum(
    TermFunction term, double parameter, double zoom,
    double* y, double* p, double* w, bint weighted, Py_ssize_t n,
) noexcept nogil
cdef double total(
    TermFunction term, double parameter, double zoom,
    double* y, double* p, double* w, bint weighted, Py_ssize_t n,
) noexcept nogil
cdef double _sum_deviances(
    TermFunction term, double parameter, double* y, double* p, double* w, bint weighted, Py_ssize_t n
) noexcept nogil
cdef bint fill(
    TermFunction term, double parameter, double zoom,
    double* y, double* p, double* out, Py_ssize_t n,
) noexcept nogil
@cython.locals(unusual=cython.longlong)
cdef bint _fill(
    TermFunction term, double parameter, double zoom,
    double* y, double* p, double* out, Py_ssize_t n,
) noexcept nogil

cdef double sum_block(
    Layout layout, double* row, double* y, double* p, double* w, bint weighted, Py_ssize_t n
) noexcept nogil
cdef double _sum_block(
    Layout layout, double* row, double* y, double* p, double* w, bint weighted, Py_ssize_t n
) noexcept nogil
@cython.locals(lanes=double[120])
cdef double _default_lanes(
    double* row, double* y, double* p, double* w, bint weighted, Py_ssize_t n
) noexcept nogil
cdef double _chosen_lanes(
    Layout layout, double* row, double* y, double* p, double* w, bint weighted, Py_ssize_t n
) noexcept nogil
@cython.locals(squares=double[16], sizes=double[16])
cdef double _square_lanes(
    double zoom, double* y, double* p, double* w, bint weighted, Py_ssize_t n,
    double* row, Py_ssize_t column,
) noexcept nogil
@cython.locals(lanes=double[16])
cdef double _largest(double* y, double* p, Py_ssize_t n) noexcept nogil
@cython.locals(firsts=double[16], seconds=double[16])
cdef void _moment_lanes(
    TermFunction offset_of, double pivot, double pivot_tail, double zoom,
    double* y, double* p, double* w, bint weighted, Py_ssize_t n, double* row, Py_ssize_t column,
) noexcept nogil
@cython.locals(lanes=double[16])
cdef double _cross(
    double y_pivot, double p_pivot, double zoom,
    double* y, double* p, double* w, bint weighted, Py_ssize_t n,
) noexcept nogil

cdef class Sum:
    cdef TermFunction term
    cdef int degree

cdef dict SUMS
cdef Sum _named(TermFunction term, int degree)
