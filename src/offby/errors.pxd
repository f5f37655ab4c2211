cimport cython
from offby.core cimport metrics as table
from offby.core cimport native, rows, terms
from offby.core.accumulator cimport Accumulator
from offby.core.guard cimport Guard
from offby.core.metrics cimport Plan
from offby.core.samples cimport Samples
from offby.core.summary cimport Summary

cdef Guard _GUARD

cdef class Errors(Summary):
    cdef bint is_direct
    cdef _start(self, Plan plan, on_invalid)
    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.locals(start=Py_ssize_t)
    cdef _ingest(self, Samples batch)
    cdef str _difference(self, Accumulator other)
    @cython.locals(peer=Errors)
    cdef _merge(self, Accumulator other)
    cdef Accumulator _sibling(self)

@cython.locals(errors=Errors)
cdef Errors empty(Plan plan, bint skips)
cdef Errors content_of(Summary summary)
