cimport cython
from offby.core cimport native

cdef long long _SEED, _CACHED_WORDS, _SPARSE_SLOTS

@cython.final
cdef class _Table:
    cdef unsigned char* data
    cdef long long* offsets
    cdef int* views
    cdef unsigned char* heaps[256]
    cdef int* codes
    cdef long long* firsts
    cdef long long* slots
    cdef long long size, mask, n_codes

cpdef tuple number(data, long long n, long long width, offsets)
cpdef tuple number_views(views, list heaps)
@cython.locals(row=cython.longlong, n_slots=cython.longlong, n_words=cython.longlong)
cdef tuple _number(_Table table, data, long long n, long long width)
@cython.locals(homes=cython.longlong[64], words=cython.longlong[384])
@cython.locals(state=cython.longlong, difference=cython.longlong)
cdef long long _scan(
    _Table table, long long width, long long n_words, long long row, long long stop
) noexcept
@cython.locals(state=cython.longlong)
cdef void _load(
    _Table table, long long width, long long n_words, long long row, long long n,
    long long* words, long long* seeds,
) noexcept
cdef bint _is_same(_Table table, long long width, long long row, long long at) noexcept
cdef long long _word(unsigned char* data, long long start, long long length, long long k) noexcept
cdef unsigned char* _buffer(_Table table, long long width, long long row) noexcept
cdef long long _start(_Table table, long long width, long long row) noexcept
cdef long long _length(_Table table, long long width, long long row) noexcept
