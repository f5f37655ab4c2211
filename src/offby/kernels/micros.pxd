cimport cython
from libc cimport math
from offby.kernels cimport native

cdef long long NEVER

@cython.locals(whole=cython.longlong)
cdef long long from_epoch(double number) noexcept
@cython.locals(whole=cython.longlong)
cdef double rest(double seconds) noexcept
cdef void convert(double* numbers, long long* ticks, Py_ssize_t n) noexcept
cdef void convert_rests(double* seconds, double* rests, Py_ssize_t n) noexcept
cdef long long earliest(long long* ticks, Py_ssize_t start, Py_ssize_t stop) noexcept
cdef long long latest(long long* ticks, Py_ssize_t start, Py_ssize_t stop) noexcept
@cython.locals(i=Py_ssize_t, n=Py_ssize_t)
cpdef tuple extremes(column, long long least, long long most)
@cython.locals(i=Py_ssize_t, n=Py_ssize_t, code=cython.int, beyond=cython.int)
cpdef locate(column, edges, guesses, int shift, codes)
