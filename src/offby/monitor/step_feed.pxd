cimport cython
from libc cimport math
from libc.stdint cimport int64_t

from offby.monitor cimport event as events
from offby.monitor.event cimport Event
from offby.monitor.settling cimport Settling

cdef double _INF, _STEP
cdef Py_ssize_t _LEAST_ROWS, _MOST_ROWS, _MOST_KEYS

@cython.final
cdef class StepFeed:
    cdef list live, names
    cdef dict numbers
    cdef bint has_keys
    cdef Settling disorder
    cdef double[:, ::1] rows
    cdef Py_ssize_t n
    cdef readonly int64_t taken, left_out
    cdef int64_t n_unjudged, n_invalid
    cdef readonly double settled
    cdef double judged_until, next_turn, size, usual_size, usual_count

    @cython.locals(i=Py_ssize_t, n=Py_ssize_t, number=Py_ssize_t, y_pred=double, size=double)
    cdef add(self, Event pair)
    cdef bint is_nearly_full(self) except -1
    cdef advance(self, double clock)
    cdef bint would_move(self, double clock) except -1
    @cython.locals(has_moved=bint, is_worth=bint)
    cpdef bint is_due(self, bint is_idle) except -1
    cdef _make_room(self)
    @cython.locals(number=object)
    cdef Py_ssize_t _number(self, key) except -1
    cpdef absorb(self, StepFeed other)
