cimport cython
from libc cimport math
from libc.stdint cimport int32_t, int64_t, uint64_t

cdef double _REMOVED

@cython.final
cdef class Waiting:
    cdef uint64_t[:, ::1] ids
    cdef double[:, ::1] rows
    cdef int32_t[::1] slots
    cdef uint64_t salt, mask
    cdef Py_ssize_t head, tail
    cdef readonly Py_ssize_t width, limit, size
    cdef public int64_t lapsed, evicted

    @cython.locals(slot=Py_ssize_t, row=Py_ssize_t)
    cdef Py_ssize_t find(self, uint64_t low, uint64_t high) except -2
    @cython.locals(row=Py_ssize_t)
    cdef Py_ssize_t append(self, uint64_t low, uint64_t high, double since) except -1
    cdef int remove(self, Py_ssize_t row) except -1
    cdef int expire(self, double before) except -1
    @cython.locals(size=Py_ssize_t, row=Py_ssize_t)
    cpdef fill(self, ids, rows)
    @cython.locals(slot=Py_ssize_t)
    cdef int _index(self, Py_ssize_t row) except -1
    cdef bint _is_live(self, Py_ssize_t row) except -1
    cdef Py_ssize_t _home(self, uint64_t low) noexcept
