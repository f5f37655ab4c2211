cimport cython
from libc cimport math
from libc.stdint cimport int64_t

from offby.kernels cimport native, rows, samples
from offby.kernels.samples cimport Samples
from offby.kernels.sketch cimport Sketch
from offby.kernels.table cimport Table
from offby.metrics.plans cimport Plan
from offby.monitor cimport event as events
from offby.monitor.event cimport Event
from offby.monitor.id_table cimport IdTable
from offby.monitor.live_keys cimport LiveKeys
from offby.summaries.errors cimport Errors
from offby.summaries.time_rolling cimport TimeRolling

cdef double _NAN, _INF

cdef Py_ssize_t IS_COPY, MODEL, SEGMENT, START, LENGTH, SKIPPED, PREDICTIONS, _RECENT

@cython.final
cdef class History:
    cdef readonly Plan plan
    cdef readonly Table table
    cdef readonly LiveKeys keys
    cdef readonly object steps
    cdef IdTable index
    cdef list deferred
    cdef tuple looked
    cdef bytearray recent_store
    cdef double* recent
    cdef Py_ssize_t room
    cdef double finest, idle_before, step_start
    cdef public double newest, coarse_until

    @cython.locals(
        segment=Py_ssize_t, i=Py_ssize_t, y_pred=double, row=Py_ssize_t, is_valid=bint
    )
    cpdef file(self, Event event, int predictions, bint is_pair)
    @cython.locals(
        judge=Errors, batch=Samples, table=Table, i=Py_ssize_t, row=Py_ssize_t, quantiles=Sketch
    )
    cpdef flush(self)
    @cython.locals(model=int64_t, segment=int64_t, i=Py_ssize_t)
    cdef _places(self, cells)
    @cython.locals(
        table=Table, filled=Py_ssize_t, row=Py_ssize_t, place=Py_ssize_t, counter=Py_ssize_t
    )
    cdef _close_up(self, store)
    cpdef add_rows(self, Table table, cells, list names, last_seen)
    cpdef add_numbered(self, Table table, cells)
    @cython.locals(twin=History)
    cpdef History copy(self)
    cpdef absorb(self, History other, list models)
    @cython.locals(series=int64_t, row=Py_ssize_t)
    cdef Py_ssize_t _fine_row(self, int64_t model, int64_t segment, double start) except -1
    @cython.locals(high=int64_t, low=int64_t, row=Py_ssize_t)
    cdef Py_ssize_t _row(
        self, double is_copy, int64_t model, int64_t segment, double start, double length
    ) except -1

@cython.locals(row=Py_ssize_t, step=int64_t)
cpdef fill_window(TimeRolling window, Table table, chosen, steps, last)
cpdef set_late(TimeRolling window, late)
