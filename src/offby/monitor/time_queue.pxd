cimport cython
from libc cimport math
from libc.stdint cimport uint64_t

from offby.monitor.event cimport Event

cdef Py_ssize_t TURN, TIME, MODEL, WEIGHT, TARGET, PREDICTIONS

@cython.final
cdef class TimeQueue:
    cdef uint64_t[:, ::1] ids
    cdef double[:, ::1] rows
    cdef Py_ssize_t width
    cdef readonly Py_ssize_t size

    cdef double next_turn(self) except? -1
    @cython.locals(new=Py_ssize_t, place=Py_ssize_t, i=Py_ssize_t)
    cdef int push(self, Event event, double turn) except -1
    @cython.locals(place=Py_ssize_t, child=Py_ssize_t, i=Py_ssize_t)
    cdef int pop(self, Event event) except -1
    cdef inline bint _is_before(self, Py_ssize_t first, Py_ssize_t second) except -1
    @cython.locals(column=Py_ssize_t)
    cdef inline int _move(self, Py_ssize_t source, Py_ssize_t target) except -1
