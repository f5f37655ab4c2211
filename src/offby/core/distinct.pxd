cimport cython
from offby.core cimport native

cdef long long _SEED

@cython.final
cdef class _Table:
    cdef unsigned char* data
    cdef long long* offsets
    cdef long long* firsts
    cdef long long* slots
    cdef long long size, width, mask, n_codes
    cdef object store
    cdef number(self, long long* codes, Py_ssize_t n)
    @cython.locals(done=cython.longlong, alike=bint)
    cdef inline long long find(self, long long row, long long new_code) noexcept
    @cython.locals(done=cython.longlong, differences=cython.longlong)
    cdef bint same_tail(self, long long start, long long row, long long length) noexcept
    cdef resize(self, long long n_slots)
