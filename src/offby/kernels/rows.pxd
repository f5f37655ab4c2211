cimport cython
from libc cimport math
from offby.kernels cimport native, nulls, terms
from offby.kernels.layout cimport Layout
from offby.kernels.samples cimport Samples

cdef Py_ssize_t BLOCK, _SHORT_RUN, _MAX_RECENTRINGS

cdef void clear(Layout layout, double* hi, double* lo) noexcept nogil
cdef void flatten(Layout layout, double* target, double* hi, double* lo) noexcept nogil
cdef void add(Layout layout, double* hi, double* lo, double y, double p, double w) noexcept nogil
cdef void _add_with_care(
    Layout layout, double* hi, double* lo, double y, double p, double w
) noexcept nogil
cdef void add_samples(
    Layout layout, double* hi, double* lo, Samples samples, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil
cdef void add_one_of(Layout layout, double* hi, double* lo, Samples samples, Py_ssize_t i) noexcept nogil
cdef void _add_given(
    Layout layout, double* hi, double* lo, Samples samples, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil
cdef void _add_to_sum(double* hi, double* lo, Py_ssize_t column, double value) noexcept nogil
cdef Py_ssize_t add_blocks(
    Layout layout, double* hi, double* lo,
    Samples samples, Py_ssize_t start, Py_ssize_t stop, bint valid,
) noexcept nogil
cdef bint has_no_weight(double* w, Py_ssize_t n) noexcept nogil
cdef void _start_block(Layout layout, double* row, double y, double p, double zoom) noexcept nogil
cdef bint _add_block(
    Layout layout, double* hi, double* lo,
    double* y, double* p, double* w, bint weighted, Py_ssize_t n, bint valid,
) noexcept nogil
cdef double _zoom_for(double size, double weight) noexcept nogil
cdef void combine(
    Layout layout, double* hi, double* lo, double* other_hi, double* other_lo
) noexcept nogil
cdef void settle(Layout layout, double* hi, double* lo) noexcept nogil
cdef void fade(Layout layout, double* hi, double* lo, double factor) noexcept nogil
@cython.locals(sound=bint)
cdef check(Layout layout, double* hi, double* lo)

cdef double _rounding(double first, double second, double total) noexcept nogil
cdef void _align(
    Layout layout, double* hi, double* lo, double* other_hi, double* other_lo
) noexcept nogil
cdef void _zoom_out(Layout layout, double* hi, double* lo, double zoom) noexcept nogil
cdef bint _is_off_centre(Layout layout, double* row) noexcept nogil
cdef bint _strays(double* row, Py_ssize_t column, double weight) noexcept nogil
cdef void _centre_pivots(Layout layout, double* row) noexcept nogil
cdef void _move_pivots(Layout layout, double* hi, double* lo, double* model) noexcept nogil
cdef double _take_pivot(double* hi, double* model, Py_ssize_t column) noexcept nogil
cdef void _shift_moments(
    double* hi, double* lo, Py_ssize_t column, double weight, double shift
) noexcept nogil
