cimport cython
from libc cimport math
from offby.kernels cimport formulas, native
from offby.river cimport exact
from offby.river.exact cimport ExactSum

cdef ExactSum _SCATTER

@cython.final
cdef class Spread:
    cdef ExactSum first, second

    @cython.locals(y_shift=cython.longlong, shift=cython.longlong)
    cdef void add(self, double y, double w) noexcept
    cdef void _add_part(self, double part, long long shift, double y, long long y_shift) noexcept
    cdef double explained(self, ExactSum residual, ExactSum weight) noexcept

cdef bint _is_moderate(double value) noexcept
cdef double _product_tail(double a, double b) noexcept
cdef double _upper_half(double value) noexcept
