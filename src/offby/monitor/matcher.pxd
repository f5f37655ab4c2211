cimport cython
from libc cimport math
from libc.stdint cimport int64_t

from offby.monitor cimport join_tables
from offby.monitor.event cimport Event, Receiver
from offby.monitor.id_table cimport IdTable
from offby.monitor.join_tables cimport JoinTables
from offby.monitor.store.waiting cimport Waiting

cdef double _NAN, _INF

cdef object _new_digest, _halves
cdef int _NEW, _DUPLICATE, _CORRECTION, _CONFLICT

@cython.final
cdef class Matcher:
    cdef JoinTables tables
    cdef Receiver receiver
    cdef Event pair
    cdef Waiting on_disk
    cdef double corrections, closed_until, paired_time
    cdef bint by_model
    cdef int outcome

    @cython.locals(text=str)
    cdef double offer(self, Event event) except? -1
    cdef double match(self, Event event, int announce) except? -1
    cdef close(self, double clock)
    @cython.locals(
        tables=JoinTables, pair=Event, is_new=bint, scored=int64_t, mark=int64_t, row=Py_ssize_t,
        target=double, has_label=bint,
    )
    cdef _take_prediction(self, Event event, int announce)
    @cython.locals(row=Py_ssize_t, kept=Event)
    cdef bint _revise_prediction(self, IdTable table, Event event, int announce) except -1
    @cython.locals(row=Py_ssize_t, column=Py_ssize_t, target=double, first=double, last=double)
    cdef bint _pair_from(self, IdTable table, Event event) except -1
    @cython.locals(
        tables=JoinTables, row=Py_ssize_t, waiting=Py_ssize_t, column=Py_ssize_t, is_repeat=bint,
        is_same=bint, target=double, first=double, last=double,
    )
    cdef _take_label(self, Event event)
    @cython.locals(column=Py_ssize_t, first=double, last=double, corrects=bint)
    cdef _revise_label(self, IdTable table, Py_ssize_t row, Event event)
    @cython.locals(
        tables=JoinTables, row=Py_ssize_t, whole_at=double, own_target=double, own_at=double
    )
    cdef _pair(
        self, Event event, double target, double first, double last, bint is_new
    )
    cdef _close_in_turn(self, IdTable table, Py_ssize_t row)
    @cython.locals(tables=JoinTables, pair=Event, turn=double, row=Py_ssize_t)
    cdef _close_next(self)
    @cython.locals(closed=IdTable, row=Py_ssize_t)
    cdef _hand_on(self, Event pair)
    @cython.locals(row=Py_ssize_t, timeout=double)
    cdef Py_ssize_t _find(self, IdTable table, Event event, bint again) except -2
    @cython.locals(row=Py_ssize_t, timeout=double, whole_at=double, too_early=bint)
    cdef Py_ssize_t _find_paired(self, IdTable table, Event event, bint again) except -2
    @cython.locals(
        event=Event, tables=JoinTables, table=IdTable, row=Py_ssize_t, column=Py_ssize_t,
        target=double, first=double,
    )
    cdef absorb(self, JoinTables other, list models)

@cython.locals(mask=int64_t, i=Py_ssize_t)
cdef int64_t _scored(Event pair) except -1
cdef bint _is_same(double first, double second) noexcept
