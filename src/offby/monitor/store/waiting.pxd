cimport cython
from libc.stdint cimport uint64_t

from offby.inputs cimport keys
from offby.monitor cimport event as events
from offby.monitor cimport join_tables
from offby.monitor.event cimport Event
from offby.monitor.id_table cimport IdTable
from offby.monitor.join_tables cimport JoinTables
from offby.monitor.store.rolls cimport Roll

cdef object _id_key, _encode, _decode

@cython.final
cdef class Waiting:
    cdef JoinTables tables
    cdef object shelf
    cdef readonly object rolls
    cdef list eras, columns, filling

    @cython.locals(predictions=IdTable, labels=IdTable)
    cdef fetch(self, Event event)
    @cython.locals(table=IdTable, moved=Py_ssize_t)
    cpdef move_out(self, Py_ssize_t most)
    @cython.locals(roll=Roll)
    cpdef bring_all_back(self, JoinTables into)
    cdef list _entries(self, bytes key)
    @cython.locals(roll=Roll, table=IdTable, entry=list, entries=list)
    cdef _bring_back(self, uint64_t low, uint64_t high, bint is_asked_for)
    @cython.locals(event=Event, values=list, columns=list, i=Py_ssize_t, column=Py_ssize_t)
    cdef IdTable _restore(
        self, JoinTables tables, Roll roll, uint64_t low, uint64_t high, list entry
    )
    @cython.locals(
        table=IdTable, roll=Roll, kind=int, row=Py_ssize_t, column=Py_ssize_t, place=Py_ssize_t
    )
    cdef _shelve(self, uint64_t low, uint64_t high)
    cdef _close_roll(self, int kind)
