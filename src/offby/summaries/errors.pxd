cimport cython
from offby.metrics cimport plans
from offby.kernels cimport native, rows, scatter, terms
from offby.kernels.table cimport Table
from offby.summaries.accumulator cimport Accumulator
from offby.metrics.plans cimport Plan
from offby.kernels.samples cimport Samples
from offby.summaries cimport accumulator
from offby.summaries.summary cimport Summary

cdef Py_ssize_t _SMALL
cdef object _NDARRAY

cdef class Errors(Summary):
    cdef bint is_direct
    cdef public object _facts
    cdef _forget(self)
    cdef _start(self, Plan plan, on_invalid)
    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.locals(table=Table, skipped=cython.longlong)
    cdef _ingest(self, Samples batch)
    cdef void _skip(self, long long n) noexcept
    cdef long long _skipped(self) noexcept
    cdef _attach(self, Table table, Py_ssize_t row)
    @cython.locals(peer=Errors)
    cpdef str _refusal(self, other)
    @cython.locals(peer=Errors)
    cdef _merge(self, Accumulator other)
    cdef Accumulator _sibling(self)

@cython.locals(errors=Errors)
cdef Errors empty(Plan plan, bint skips)
cdef bint _has_tensor(y_true, y_pred) except -1
@cython.locals(is_usual=bint)
cdef bint _is_tensor(value) except -1
cpdef Errors weighed_together(Summary model, list parts, list weights)
cdef Errors content_of(Summary summary)
cpdef Errors of_row(Plan plan, Table table, Py_ssize_t row)
@cython.locals(summary=Summary)
cpdef Table as_table(Plan plan, list summaries)
cpdef tuple tabulate(Errors judge, y, p, w, coded)
