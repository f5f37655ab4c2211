cimport cython
from libc cimport math
from libc.stdint cimport int64_t, uint64_t

from offby.monitor.event cimport Event
from offby.monitor.waiting cimport Waiting

@cython.final
cdef class Matcher:
    cdef readonly Waiting predictions, labels, paired
    cdef readonly list keys
    cdef dict codes
    cdef Py_ssize_t models
    cdef double timeout
    cdef uint64_t low, high
    cdef public double clock
    cdef public int64_t matched, duplicates

    @cython.locals(text=str)
    cpdef bint offer(self, Event event, bint expire) except -1
    cpdef int advance(self, double t) except -1
    cpdef int expire(self, double clock) except -1
    @cython.locals(event=Event, mine=Waiting, theirs=Waiting, row=Py_ssize_t)
    cpdef list absorb(self, Matcher other)
    @cython.locals(prediction=Py_ssize_t, label=Py_ssize_t)
    cdef bint _match(self, Event event) except -1
    @cython.locals(row=Py_ssize_t)
    cdef Py_ssize_t _find(self, Waiting table, double t) except -2
    @cython.locals(row=Py_ssize_t)
    cdef Py_ssize_t _wait(self, Waiting table, double t) except -1
    @cython.locals(row=Py_ssize_t, model=Py_ssize_t)
    cdef int _keep_prediction(self, Event event) except -1
    @cython.locals(model=Py_ssize_t)
    cdef int _read_prediction(self, Py_ssize_t row, Event event) except -1

cdef object _new_digest, _halves
cdef Py_ssize_t SINCE, TIME, TARGET, WEIGHT, KEY, MODELS
