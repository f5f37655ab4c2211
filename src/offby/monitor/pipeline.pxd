cimport cython
from libc cimport math

from offby.monitor.decoder cimport Decoder
from offby.monitor.event cimport Event
from offby.monitor.horizon cimport Horizon
from offby.monitor.ledger cimport Ledger
from offby.monitor.matcher cimport Matcher
from offby.monitor.pairs cimport Pairs

cdef Py_ssize_t _LEAST_BATCH
cdef tuple _ONE_MESSAGE

@cython.final
cdef class Intake:
    cdef Decoder decoder
    cdef Horizon horizon
    cdef Matcher matcher
    cdef Event event
    cdef Ledger ledger
    cdef Pairs pairs
    cdef list refused
    cdef double now
    cdef bint timed, expire
    cdef public bytes held

    cpdef list run(self, messages, bint expire)
    cpdef absorb(self, Intake other)
    @cython.locals(event=Event)
    cdef void _take(self, bytes message) except *
    cdef void _leap(self, bytes message, double t) except *
