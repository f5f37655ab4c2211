cimport cython
from offby cimport errors
from offby.core cimport metrics as table
from offby.core cimport native, rows, samples, times
from offby.core.accumulator cimport Accumulator
from offby.core.bins cimport Bins
from offby.core.clock cimport Clock
from offby.core.metrics cimport Plan
from offby.core.samples cimport Samples
from offby.core.summary cimport Summary
from offby.windows.steps cimport Steps

cdef class TimeRolling(Steps):
    cdef _start(self, Clock clock, Plan plan, on_invalid)
    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef _add_by_step(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.final
    cdef _add_to_open_step(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.final
    cdef bint _reach(self, long long t) except -1
    @cython.locals(peer=TimeRolling)
    cdef _merge(self, Accumulator other)
    @cython.locals(sibling=TimeRolling)
    cdef Accumulator _sibling(self)

cdef Clock _clock_for(period, step)
