cimport cython
from libc.stdint cimport uint64_t

from offby.monitor.event cimport Event

cdef double _INF

cdef Py_ssize_t TURN, TIME, MODEL, WEIGHT, TARGET, PREDICTIONS

@cython.final
cdef class TimeQueue:
    cdef uint64_t[:, ::1] ids
    cdef double[:, ::1] rows
    cdef Py_ssize_t width
    cdef readonly Py_ssize_t size

    cdef double next_turn(self) except? -1
    @cython.locals(new=Py_ssize_t, place=Py_ssize_t, i=Py_ssize_t)
    cdef push(self, Event event, double turn)
    @cython.locals(place=Py_ssize_t, child=Py_ssize_t, i=Py_ssize_t)
    cdef pop(self, Event event)
    cdef inline bint _is_before(self, Py_ssize_t first, Py_ssize_t second) except -1
    @cython.locals(column=Py_ssize_t)
    cdef inline _move(self, Py_ssize_t source, Py_ssize_t target)
