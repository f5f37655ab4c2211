cimport cython
from libc cimport math

from offby.core cimport numbers, times
from offby.core.guard cimport Guard
from offby.monitor.event cimport Event
from offby.monitor.matcher cimport Matcher

cdef Guard _GUARD
cdef double _UNDEFINED

cdef class LabelJoin:
    cdef readonly Matcher _matcher
    cdef Event _event
    cdef long long _timeout, _max_pending, _models

    cdef _offer(self, id, double t)
    cdef double _seconds(self, t) except? -1

cdef _key(key)
