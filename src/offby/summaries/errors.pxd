cimport cython
from offby.metrics cimport plans
from offby.kernels cimport native, rows, terms
from offby.summaries.accumulator cimport Accumulator
from offby.metrics.plans cimport Plan
from offby.kernels.samples cimport Samples
from offby.summaries.summary cimport Summary

cdef class Errors(Summary):
    cdef bint is_direct
    cdef _start(self, Plan plan, on_invalid)
    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.locals(start=Py_ssize_t)
    cdef _ingest(self, Samples batch)
    cpdef str _refusal(self, other)
    @cython.locals(peer=Errors)
    cdef _merge(self, Accumulator other)
    cdef Accumulator _sibling(self)

@cython.locals(errors=Errors)
cdef Errors empty(Plan plan, bint skips)
cdef Errors content_of(Summary summary)
