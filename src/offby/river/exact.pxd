cimport cython
from offby.kernels cimport native

cdef long long _FRACTION, _HIDDEN_BIT, _BASE, _HALF
cdef Py_ssize_t _DIGITS, _ORIGIN, _MAX_PENDING

@cython.final
cdef class ExactSum:
    cdef bytearray store
    cdef long long* digits
    cdef Py_ssize_t low, high, pending

    @cython.locals(mantissa=cython.longlong, exponent=cython.longlong)
    cdef void add(self, double value, long long shift) noexcept
    cdef void absorb(self, ExactSum other) noexcept
    @cython.locals(product=cython.longlong, k=Py_ssize_t)
    cdef void add_product(self, ExactSum left, ExactSum right, long long sign) noexcept
    cdef void clear(self) noexcept
    @cython.locals(value=double)
    cdef double leading(self) noexcept
    cdef long long exponent(self) noexcept
    cdef bint _cover(self, Py_ssize_t i) noexcept
    @cython.locals(carry=cython.longlong, i=Py_ssize_t)
    cdef void _carry(self) noexcept

@cython.locals(total=ExactSum)
cdef ExactSum zero()
cdef list content(ExactSum total)
@cython.locals(low=Py_ssize_t, i=Py_ssize_t)
cdef load(ExactSum total, saved)
cdef long long exponent_of(double value) noexcept
cdef double power_of_two(long long exponent) noexcept
