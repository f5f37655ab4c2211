cimport cython
from libc cimport math
from offby.core cimport formulas, native, rows
from offby.river cimport exact
from offby.river.exact cimport ExactSum

cdef ExactSum _SCATTER
cdef double *_PARTS
cdef double *_HEADS
cdef double *_TAILS

@cython.final
cdef class Spread:
    cdef ExactSum first, second

    @cython.locals(y_shift=cython.longlong, shift=cython.longlong)
    cdef void add(self, double y, double w) noexcept
    cdef void _add_part(self, double part, long long shift, double y, long long y_shift) noexcept
    cdef void add_block(self, double* y, double* w, bint weighted, Py_ssize_t n) noexcept
    cdef void _add_parts(self, double* y, Py_ssize_t n) noexcept
    cdef double explained(self, ExactSum residual, ExactSum weight) noexcept

cdef bint _is_moderate(double value) noexcept
@cython.locals(count=Py_ssize_t)
cdef bint _are_moderate(double* values, Py_ssize_t n) noexcept
cdef double _product_tail(double a, double b) noexcept
cdef double _upper_half(double value) noexcept
