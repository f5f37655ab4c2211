cimport cython
from libc.stdint cimport uint64_t

@cython.final
cdef class Roll:
    cdef readonly Py_ssize_t number, kind, era
    cdef public Py_ssize_t size, live
    cdef public double first, last, earliest
    cdef public bytearray bits
    cdef uint64_t[:, ::1] ids
    cdef double[:, ::1] times

    @cython.locals(place=Py_ssize_t)
    cdef Py_ssize_t enter(self, uint64_t low, uint64_t high, double since, double t) except -1
    cdef bint is_live(self, Py_ssize_t place) except -1
    cdef strike(self, Py_ssize_t place)
