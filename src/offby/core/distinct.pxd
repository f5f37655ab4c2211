cimport cython
from offby.core cimport native

cdef long long _SEED

@cython.final
cdef class _Table:
    cdef unsigned char* data
    cdef long long* offsets
    cdef long long* codes
    cdef long long* firsts
    cdef long long* slots
    cdef long long size, mask, n_codes

@cython.locals(row=cython.longlong, n_slots=cython.longlong)
cpdef tuple number(data, long long n, long long width, offsets)
@cython.locals(done=cython.longlong)
cdef long long _scan(_Table table, long long width, long long row, long long stop) noexcept
@cython.locals(done=cython.longlong)
cdef bint _is_same(
    _Table table, long long width, long long start, long long length, long long code
) noexcept
