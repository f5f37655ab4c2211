cimport cython
from offby.kernels cimport native

cdef long long _SEED, _CACHED_WORDS
cdef unsigned char* _MASKS

@cython.final
cdef class _Table:
    cdef unsigned char* data
    cdef long long* offsets
    cdef int* views
    cdef unsigned char* heaps[257]
    cdef long long sizes[257]
    cdef int* codes
    cdef long long* firsts
    cdef long long* slots
    cdef long long mask, room, n_codes

cpdef tuple number(data, long long n, long long width)
cpdef tuple number_strings(data, offsets)
cpdef tuple number_views(views, list heaps)
cdef _Table _table(data)
@cython.locals(row=cython.longlong, n_slots=cython.longlong, n_words=cython.longlong)
cdef tuple _number(_Table table, long long n, long long width)
@cython.locals(longest=cython.longlong)
cdef long long _typical_longest(_Table table, long long width, long long n) noexcept
cdef list _texts(_Table table, long long width, firsts)
cdef long long _scan_any(
    _Table table, long long width, long long n_words, long long row, long long stop
) noexcept
cdef long long _stride(long long n_words) noexcept
@cython.locals(homes=cython.longlong[64], lengths=cython.longlong[64], words=cython.longlong[448])
@cython.locals(state=cython.longlong, longest=cython.longlong)
@cython.locals(is_long=bint, length=cython.longlong)
cdef long long _scan(
    _Table table, long long width, long long n_words, long long row, long long stop
) noexcept
cdef long long _probe(
    _Table table, long long width, long long n_words, long long row, long long at,
    long long* words, long long j,
) noexcept
cdef long long (*_search)(
    _Table, long long, long long, long long, long long, long long*, long long
) noexcept
cdef long long _tag(long long length) noexcept
@cython.locals(difference=cython.longlong)
cdef long long _difference(
    long long* slots, long long at, long long length, long long* words,
    long long n_words, long long j,
) noexcept
@cython.locals(mask=cython.longlong)
cdef void _load(
    _Table table, long long width, long long n_words, long long row, long long n,
    long long* words, long long* lengths,
) noexcept
cdef long long _mix_rest(
    _Table table, long long width, long long row, long long n_words, long long state
) noexcept
cdef long long _heap(_Table table, long long width, long long row) noexcept
cdef bint _is_same(_Table table, long long width, long long row, long long at) noexcept
cdef long long _word(unsigned char* data, long long start, long long length, long long k) noexcept
cdef unsigned char* _buffer(_Table table, long long width, long long row) noexcept
cdef long long _start(_Table table, long long width, long long row) noexcept
cdef long long _length(_Table table, long long width, long long row) noexcept
