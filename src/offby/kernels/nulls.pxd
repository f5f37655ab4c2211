from libc cimport math
from offby.kernels cimport deviances, native, terms
from offby.kernels.layout cimport Layout

cdef void add(Layout layout, double* hi, double* lo, double y, double p, double w) noexcept nogil
cdef void add_block(
    Layout layout, double* hi, double* lo, double* y, double* p, double* w, bint weighted, Py_ssize_t n
) noexcept nogil
cdef double _offset(double* y, double* w, double pivot, Py_ssize_t n) noexcept nogil
cdef void combine(
    Layout layout, double* hi, double* lo, double* other_hi, double* other_lo
) noexcept nogil
cdef void _join(
    Layout layout, double* hi, double* lo,
    Py_ssize_t k, double weight, double mean, double tail, double total,
) noexcept nogil
cdef void _add_to_sum(double* hi, double* lo, Py_ssize_t column, double value) noexcept nogil
