cimport cython

from offby.inference.comparison cimport Comparison
from offby.inference.drift cimport Drift
from offby.kernels cimport samples
from offby.kernels.locks cimport Lock
from offby.monitor cimport event as events
from offby.monitor.event cimport Event
from offby.monitor.settling cimport Settling
from offby.monitor.step_feed cimport StepFeed
from offby.monitor.time_queue cimport TimeQueue
from offby.monitor.versions cimport Versions

cdef double _INF

@cython.final
cdef class OrderedFeed:
    cdef list names, live, dormant
    cdef readonly list detectors
    cdef object drift
    cdef readonly StepFeed steps
    cdef public bint has_resets
    cdef readonly Settling settling
    cdef readonly Comparison comparison
    cdef readonly Versions versions
    cdef readonly TimeQueue queue
    cdef Event event
    cdef Lock lock
    cdef Py_ssize_t limit
    cdef double released
    cdef bint is_needed
    cdef public bint has_news

    cpdef add_models(self)
    @cython.locals(turn=double)
    cdef add(self, Event pair)
    cdef advance(self, double clock)
    cdef release(self, double until)
    @cython.locals(i=Py_ssize_t, drift=Drift, y_pred=double, transitions=cython.longlong)
    cdef _feed(self, Event pair)
    cpdef absorb(self, OrderedFeed other, list models)
