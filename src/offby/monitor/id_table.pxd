cimport cython
from libc cimport math
from libc.stdint cimport int32_t, int64_t, uint64_t

cdef double _INF
cdef double _REMOVED, _RANGE, _NARROWING
cdef Py_ssize_t MOST_OF_ONE_ID
cdef uint64_t _SLOT_BITS

@cython.final
cdef class IdTable:
    cdef uint64_t[:, ::1] ids
    cdef double[:, ::1] rows
    cdef int32_t[::1] slots
    cdef uint64_t salt, mask
    cdef Py_ssize_t head, tail, slot, searched, stored, offered
    cdef double due, gone, latest
    cdef readonly double share
    cdef bint in_order, is_fair
    cdef readonly Py_ssize_t width, limit, size
    cdef int64_t dropped, evicted

    cdef Py_ssize_t find(self, uint64_t low, uint64_t high) except -2
    @cython.locals(row=uint64_t, entry=int64_t, tag=uint64_t, is_same=bint)
    cdef Py_ssize_t find_next(self, uint64_t low, uint64_t high) except -2
    @cython.locals(row=Py_ssize_t)
    cdef Py_ssize_t append(self, uint64_t low, uint64_t high, double since) except -1
    @cython.locals(row=Py_ssize_t, found=Py_ssize_t)
    cdef Py_ssize_t crowding(self, uint64_t low, uint64_t high) except -2
    cdef bint admits(self, uint64_t high) except -1
    cdef bint is_in_share(self, uint64_t high) except -1
    @cython.locals(row=Py_ssize_t)
    cdef Py_ssize_t _outside_share(self) except -1
    cpdef Py_ssize_t total(self) except -1
    cdef remove(self, Py_ssize_t row)
    cdef drop(self, Py_ssize_t row)
    cdef bint is_head_gone(self) except -1
    @cython.locals(row=Py_ssize_t, found=Py_ssize_t)
    cdef Py_ssize_t overdue(self) except -1
    cdef bint is_live(self, Py_ssize_t row) except -1
    cdef fill(self, ids, rows, capacity)
    @cython.locals(row=Py_ssize_t)
    cdef _index_first(self, Py_ssize_t size)
    @cython.locals(size=Py_ssize_t, row=Py_ssize_t, column=Py_ssize_t)
    cdef _compact(self)
    @cython.locals(row=Py_ssize_t)
    cdef sweep(self)
    @cython.locals(slot=Py_ssize_t, tag=uint64_t, other=uint64_t)
    cdef _index(self, Py_ssize_t row)
    cdef inline uint64_t _tag(self, uint64_t low) noexcept
    cdef inline Py_ssize_t _home(self, uint64_t low) noexcept
