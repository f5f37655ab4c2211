cimport cython
from libc.stdint cimport int64_t

from offby.monitor.event cimport Event

@cython.final
cdef class Pairs:
    cdef double[:, ::1] table
    cdef int64_t[::1] codes
    cdef dict known
    cdef Py_ssize_t size

    @cython.locals(model=Py_ssize_t, code=object)
    cdef int add(self, Event event) except -1
