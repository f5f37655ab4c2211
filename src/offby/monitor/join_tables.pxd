cimport cython
from libc cimport math
from libc.stdint cimport int64_t

from offby.monitor cimport event as events
from offby.monitor.event cimport Event
from offby.monitor.id_table cimport IdTable
from offby.monitor.time_queue cimport TimeQueue

cdef double _INF

cdef Py_ssize_t SINCE, TIME, MODEL, WEIGHT, KEY, PREDICTIONS, CLOSED_TARGET, LABEL_WIDTH

@cython.final
cdef class JoinTables:
    cdef readonly IdTable predictions, labels, open, closed
    cdef TimeQueue closing
    cdef Event spare
    cdef list keys
    cdef bint is_unlimited
    cdef dict codes
    cdef readonly Py_ssize_t width, limit
    cdef readonly double timeout, clock, began_at
    cdef readonly int64_t matched
    cdef int64_t duplicates, corrected, conflicts, null_labels
    cdef public object overdue, rolls

    @cython.locals(table=IdTable)
    cpdef set_unlimited(self, bint is_unlimited)
    cpdef bint is_sampling(self) except -1
    cdef double begun(self, double since) except? -1
    cdef let_go(self, IdTable table, Py_ssize_t row, int64_t among)
    cdef keep_prediction(self, Event event)
    cdef set_clock(self, double clock)
    @cython.locals(predictions=IdTable)
    cdef expire(self, double clock)
    @cython.locals(has_labels=bint)
    cdef bint is_one_sided(self) except -1
    @cython.locals(crowding=Py_ssize_t, row=Py_ssize_t)
    cdef Py_ssize_t add(self, IdTable table, Event event) except -1
    @cython.locals(row=Py_ssize_t)
    cdef keep_label(self, Event event)
    cdef read_label(self, Py_ssize_t row, Event event)
    @cython.locals(i=Py_ssize_t, code=object)
    cdef write_prediction(self, IdTable table, Py_ssize_t row, Event event)
    @cython.locals(i=Py_ssize_t)
    cdef read_prediction(self, IdTable table, Py_ssize_t row, Event event)
    cdef read_pair(self, Py_ssize_t row, Event event)
    @cython.locals(
        mine=IdTable, theirs=IdTable, pair=Event, row=Py_ssize_t, place=Py_ssize_t, mark=double
    )
    cdef absorb_counts(self, JoinTables other, list models)

@cython.locals(column=Py_ssize_t)
cdef write_label(
    IdTable table, Py_ssize_t row, double target, double first, double last
)
@cython.locals(is_earlier=bint, overlaps=bint, adds=bint, i=Py_ssize_t, own=double, theirs=double)
cdef bint combine(Event kept, Event new) except -1
@cython.locals(remain=bint, i=Py_ssize_t)
cdef bint leave_unscored(Event event, int64_t scored) except -1
