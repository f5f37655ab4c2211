cimport cython

from offby.inputs cimport coding, keys, numbers
from offby.kernels cimport native, samples, scatter
from offby.kernels.samples cimport Samples
from offby.kernels.table cimport Table
from offby.summaries cimport accumulator, errors
from offby.summaries.accumulator cimport Accumulator
from offby.summaries.errors cimport Errors
from offby.summaries.routing cimport Router
from offby.summaries.stateful cimport Stateful

cdef Py_ssize_t _FEW_ROWS, _MOST_ROWS

cdef class Segments(Stateful):
    cdef readonly Accumulator _model
    cdef readonly Py_ssize_t _max_keys
    cdef readonly dict _places
    cdef dict members
    cdef Table table

    @cython.locals(member=Accumulator)
    cdef _add_one(self, y_true, y_pred, w, key, t)
    @cython.locals(member=Accumulator)
    cpdef Accumulator _member(self, key)
    cdef Accumulator _new_member(self)
    @cython.locals(view=Errors)
    cdef _keep(self, key, Accumulator member)
    @cython.final
    cdef _admitted(self, key)
    @cython.locals(view=Errors)
    cdef _grow(self, Py_ssize_t n)
    cdef _add_rows(self, Table part, list names)
    cdef _add_few(self, Samples batch, list names)
    cdef bint _takes_at_once(self, list names) except -1
    @cython.locals(member=Accumulator)
    cdef _add_each(self, Samples batch, list names, bint is_plain)
    cdef _empty(self)
    cpdef Table _rows(self)
    @cython.locals(total=Accumulator)
    cpdef _merged(self)
    cpdef _clear(self)
    @cython.locals(peer=Segments, rows=Table)
    cpdef _absorb(self, other)
