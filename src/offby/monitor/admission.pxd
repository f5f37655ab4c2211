cimport cython
from libc cimport math

from offby.inputs cimport times
from offby.kernels cimport native
from offby.monitor.clock cimport SourceClock
from offby.monitor.counting cimport Counting
from offby.monitor.decoder cimport Decoder
from offby.monitor.event cimport Event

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
    cdef bint is_timed

    @cython.locals(stamp=double, is_sound=bint)
    cpdef take_messages(self, list batch, str source, stamps)
    cpdef take_pair(self, double y_true, list y_preds, double w, key, version, double t)
    @cython.locals(event=Event, i=Py_ssize_t, k=Py_ssize_t, n=Py_ssize_t, value=double)
    cpdef take_columns(self, y_true, list y_preds, w, list segments, list versions, ticks)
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

cpdef list as_batch(messages)
