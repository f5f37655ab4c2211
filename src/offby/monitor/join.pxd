cimport cython
from libc cimport math

from offby.summaries.stateful cimport Stateful
from offby.inputs cimport numbers, times
from offby.monitor.event cimport Event
from offby.monitor.matcher cimport Matcher

cdef double _UNDEFINED

cdef class LabelJoin(Stateful):
    cdef readonly Matcher _matcher
    cdef Event _event
    cdef long long _timeout, _max_pending, _models

    cdef _offer(self, id, double t)
    cdef double _seconds(self, t) except? -1

cdef _key(key)
