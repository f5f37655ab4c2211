cimport cython
from offby.kernels cimport native

cdef long long _SEED, _CACHED_WORDS, _LEAST_SHARE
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
    cdef long long* listed
    cdef long long* slots
    cdef long long mask, room, n_codes, width, n_words, start, stop
    cdef object first_store, slot_store

cpdef tuple number(data, long long n, long long width)
cpdef tuple number_strings(data, offsets)
cpdef tuple number_views(views, list heaps)
cdef _Table _table(data)
@cython.locals(whole=_Table, other=_Table)
cdef tuple _number(_Table source, long long n, long long width)
cpdef _Table _number_share(_Table source, long long n, long long start, long long stop)
cdef _enlarge(_Table table)
@cython.locals(i=Py_ssize_t, n=Py_ssize_t)
cdef _number_rows(_Table table, store)
@cython.locals(table=_Table)
cpdef _renumber(list tables, Py_ssize_t first, Py_ssize_t stop)
@cython.locals(longest=cython.longlong)
cdef long long _typical_longest(_Table table, long long width, long long n) noexcept nogil
cdef list _texts(_Table table, long long width, firsts)
cdef long long _scan_any(_Table table, long long row, long long stop) noexcept nogil
cdef long long _stride(long long n_words) noexcept nogil
@cython.locals(homes=cython.longlong[64], lengths=cython.longlong[64], words=cython.longlong[448])
@cython.locals(state=cython.longlong, longest=cython.longlong)
@cython.locals(is_long=bint, length=cython.longlong)
cdef long long _scan(
    _Table table, long long width, long long n_words, long long row, long long stop, bint is_listed
) noexcept nogil
cdef long long _row(_Table table, long long place, bint is_listed) noexcept nogil
cdef long long _probe(
    _Table table, long long width, long long n_words, long long row, long long at,
    long long* words, long long j,
) noexcept nogil
cdef long long (*_search)(
    _Table, long long, long long, long long, long long, long long*, long long
) noexcept nogil
cdef long long _tag(long long length) noexcept nogil
@cython.locals(difference=cython.longlong)
cdef long long _difference(
    long long* slots, long long at, long long length, long long* words,
    long long n_words, long long j,
) noexcept nogil
@cython.locals(mask=cython.longlong)
cdef void _load(
    _Table table, long long width, long long n_words, long long row, long long n,
    long long* words, long long* lengths, bint is_listed,
) noexcept nogil
cdef long long _mix_rest(
    _Table table, long long width, long long row, long long n_words, long long state
) noexcept nogil
cdef long long _heap(_Table table, long long width, long long row) noexcept nogil
cdef bint _is_same(_Table table, long long width, long long row, long long at) noexcept nogil
cdef long long _word(unsigned char* data, long long start, long long length, long long k) noexcept nogil
cdef unsigned char* _buffer(_Table table, long long width, long long row) noexcept nogil
cdef long long _start(_Table table, long long width, long long row) noexcept nogil
cdef long long _length(_Table table, long long width, long long row) noexcept nogil
