cimport cython
from libc cimport math
from libc.stdint cimport int64_t

from offby.kernels cimport native
from offby.monitor cimport settling
from offby.monitor.clock cimport Clock, SourceClock
from offby.monitor.event cimport Event, Receiver
from offby.monitor.history cimport History
from offby.monitor.join_tables cimport JoinTables
from offby.monitor.matcher cimport Matcher
from offby.monitor.ordered_feed cimport OrderedFeed
from offby.monitor.settling cimport Settling

cdef double _NAN, _INF

cdef class Counting(Receiver):
    cdef readonly list names, former
    cdef readonly object shelved
    cdef public bint is_torn
    cdef readonly Clock clock
    cdef readonly History history
    cdef readonly OrderedFeed feed
    cdef readonly JoinTables tables
    cdef Matcher matcher
    cdef dict numbers
    cdef object new_feed
    cdef readonly double corrections
    cdef double window, step
    cdef readonly bint has_versions
    cdef bint is_timed
    cdef public int64_t late, changes

    @cython.locals(number=object)
    cdef Py_ssize_t number_of(self, version) except -1
    @cython.locals(clock=Clock, is_timed=bint, is_late=bint, paired=double)
    cdef add(self, Event event, SourceClock source)
    @cython.locals(now=double, sure=double, lag=double)
    cdef move(self, SourceClock source)
    cpdef finish(self, SourceClock source)
    @cython.locals(pending=double)
    cpdef release_complete(self)
    cdef predicted(self, Event event, int n)
    cdef paired(self, Event event)
    @cython.locals(history=History, pair=Event, row=Py_ssize_t)
    cpdef History whole_history(self)
    @cython.locals(now=double, tables=JoinTables, feed=OrderedFeed, twin=OrderedFeed, is_due=bint)
    cpdef OrderedFeed whole_feed(self)
    @cython.locals(now=double, step=double, edge=double, pending=double, complete=double)
    cpdef double settled(self, Settling delays) except? -1
    cdef double _with_predictions(self, double edge) except? -1
    cdef double _heard_until(self, double now) except? -1
    @cython.locals(now=double, settled=double, waited=double)
    cpdef double aging_time(self) except? -1
    @cython.locals(history=History)
    cpdef bint is_near_upkeep(self) except -1
    cpdef absorb(self, Counting other)
