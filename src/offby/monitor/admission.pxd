cimport cython
from libc cimport math

from offby.inputs cimport numbers, times
from offby.kernels cimport native
from offby.kernels.locks cimport Lock
from offby.monitor.clock cimport SourceClock
from offby.monitor.counting cimport Counting
from offby.monitor.decoder cimport Decoder
from offby.monitor.event cimport Event
from offby.monitor.join_tables cimport JoinTables

cdef double _NAN

cdef tuple _ONE_MESSAGE

@cython.final
cdef class Admission:
    cdef Decoder decoder
    cdef Counting counting
    cdef SourceClock source
    cdef Event event
    cdef readonly dict bad
    cdef public list refused
    cdef double slack, reach, leap, label_leap
    cdef bint is_timed, is_plain, has_key
    cdef object fields
    cdef Lock lock

    @cython.locals(ticks=list, i=Py_ssize_t, stamp=double, is_sound=bint)
    cpdef take_messages(self, list batch, source, offset, stamps, positions)
    @cython.locals(is_usual=bint, y_preds=list, target=double, weight=double, ticks=double)
    cpdef take_pair(self, y_true, y_pred, w, key, model, t)
    @cython.locals(event=Event, i=Py_ssize_t, k=Py_ssize_t, n=Py_ssize_t, value=double)
    cpdef take_columns(self, y_true, list y_preds, w, list segments, list versions, ticks)
    @cython.locals(tables=JoinTables)
    cpdef bint has_news(self, bint knows_of_sampling) except -1
    cdef _acquire(self)
    cdef _finish(self)
    cdef _release(self)
    cdef _take(self, bytes message, double stamp, bint is_vouched)
    @cython.locals(event=Event, k=Py_ssize_t)
    cdef _take_pair(
        self, double y_true, list y_preds, double w, key, version, double t, bint is_vouched
    )
    @cython.locals(event=Event)
    cdef _admit_pair(self, double t, bint is_vouched)
    @cython.locals(event=Event, source=SourceClock, now=double, least=double)
    cdef _admit(self, bytes message, double stamp, bint needs_time, bint is_vouched)
    cdef inline double _checked(self, double t, double now) except? -1
    @cython.locals(event=Event, k=Py_ssize_t)
    cdef _weigh_leap(self, bytes message, double stamp, bint leaps)
    cdef _retake(self, item, double stamp)
    @cython.locals(event=Event, moment=double)
    cdef _drop(self, item, double stamp)
