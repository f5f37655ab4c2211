cimport cython
from offby.core cimport native

cdef long long _SEED, _CACHED_CODES, _SPARSE_SLOTS

@cython.final
cdef class _Table:
    cdef unsigned char* data
    cdef long long* offsets
    cdef int* codes
    cdef long long* firsts
    cdef long long* slots
    cdef long long size, mask, n_codes

@cython.locals(row=cython.longlong, n_slots=cython.longlong)
cpdef tuple number(data, long long n, long long width, offsets)
@cython.locals(heads=cython.longlong[64], rests=cython.longlong[64], homes=cython.longlong[64])
cdef long long _scan(_Table table, long long width, long long row, long long stop) noexcept
@cython.locals(done=cython.longlong)
cdef void _hash(
    _Table table, long long width, long long row, long long n,
    long long* heads, long long* rests, long long* homes,
) noexcept
cdef long long _start(_Table table, long long width, long long row) noexcept
cdef long long _length(_Table table, long long width, long long row) noexcept
@cython.locals(done=cython.longlong)
cdef bint _is_same(_Table table, long long width, long long row, long long code) noexcept
