cimport cython
from libc cimport math

from offby.inputs cimport numbers, times
from offby.monitor.clock cimport SourceClock
from offby.monitor.event cimport Event, Receiver
from offby.monitor.join_tables cimport JoinTables
from offby.monitor.matcher cimport Matcher
from offby.summaries.stateful cimport Stateful

cdef double _NAN, _INF
cdef double _CLOCK_SKEW

cdef class LastPair(Receiver):
    cdef object pair

    @cython.locals(i=Py_ssize_t)
    cdef paired(self, Event event)

cdef class LabelJoin(Stateful):
    cdef JoinTables _tables
    cdef Matcher _matcher
    cdef SourceClock _clock
    cdef Event _event
    cdef LastPair _found
    cdef long long _timeout, _max_pending, _models
    cdef bint _is_part

    @cython.locals(event=Event)
    cdef _offer(self, id, double t)
    cdef _move(self)
    cdef double _ticks(self, t) except? -1
    cdef _require_own(self)
    cpdef _clear(self)

cdef _key(key)
cdef _id(id)
