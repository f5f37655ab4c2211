cimport cython
from libc cimport math

cdef long long NEVER

@cython.locals(whole=cython.longlong)
cdef long long from_seconds(double seconds) noexcept
@cython.locals(whole=cython.longlong)
cdef double rest(double seconds) noexcept
cdef void convert(double* seconds, long long* ticks, Py_ssize_t n) noexcept
cdef void convert_rests(double* seconds, double* rests, Py_ssize_t n) noexcept
cdef long long earliest(long long* ticks, Py_ssize_t start, Py_ssize_t stop) noexcept
cdef long long latest(long long* ticks, Py_ssize_t start, Py_ssize_t stop) noexcept
cdef bint _fits(double seconds) noexcept
