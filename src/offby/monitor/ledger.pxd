cimport cython

from offby.summaries cimport accumulator
from offby.inputs cimport numbers, times
from offby.kernels.locks cimport Lock
from offby.monitor.event cimport Event
from offby.monitor.horizon cimport Horizon
from offby.monitor.tracker cimport Tracker

@cython.final
cdef class Ledger:
    cdef Lock lock
    cdef tuple models, trackers
    cdef readonly Horizon horizon
    cdef readonly object comparison
    cdef readonly dict bad

    @cython.locals(model=Py_ssize_t, tracker=Tracker, y_true=object, w=object, t=object)
    cdef int add(self, Event event) except -1
    @cython.locals(model=Py_ssize_t, tracker=Tracker, moment=object)
    cpdef update(self, y_true, y_pred, w, key, t)
    @cython.locals(tracker=Tracker)
    cdef add_many(self, y_true, list y_preds, w, coded, t)
    @cython.locals(tracker=Tracker)
    cpdef bint has_news(self) except -1
    @cython.locals(tracker=Tracker)
    cdef _per_model(self, y_pred, key)
