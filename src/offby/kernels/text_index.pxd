cimport cython
from offby.kernels cimport native

cdef long long _SEED, _LOW, _LEAST_STEP

@cython.final
cdef class TextIndex:
    cdef readonly long long count
    cdef long long _used
    cdef object _slots, _records

    @cython.locals(mask=cython.longlong, n=cython.longlong, done=cython.longlong)
    cpdef numbers(self, data, offsets, bint add)
    @cython.locals(mask=cython.longlong, at=cython.longlong, i=Py_ssize_t)
    cdef _reserve(self, long long strings, long long words)
    @cython.locals(i=cython.longlong, k=cython.longlong, at=cython.longlong, tag=cython.longlong)
    @cython.locals(start=cython.longlong, length=cython.longlong)
    cdef void _number(
        self, unsigned char* text, long long* bounds, long long n, long long* slots,
        long long mask, long long* records, bint add, long long* out,
    ) noexcept nogil

@cython.locals(state=cython.longlong, k=cython.longlong)
cdef long long _hash(unsigned char* text, long long start, long long length) noexcept nogil
@cython.locals(k=cython.longlong)
cdef bint _holds(
    long long* records, long long place, unsigned char* text, long long start, long long length
) noexcept nogil
cdef long long _word(unsigned char* text, long long start, long long length, long long k) noexcept nogil
