cimport cython
from offby.summaries cimport errors
from offby.metrics cimport plans
from offby.kernels cimport native, rows, samples
from offby.inputs cimport times
from offby.summaries.accumulator cimport Accumulator
from offby.kernels.bins cimport Bins
from offby.kernels.clock cimport Clock
from offby.metrics.plans cimport Plan
from offby.kernels.samples cimport Samples
from offby.summaries.summary cimport Summary
from offby.summaries.steps cimport Steps

cdef class TimeRolling(Steps):
    cdef _start(self, Clock clock, Plan plan, on_invalid)
    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef _forget(self)
    cdef _add_by_step(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.final
    cdef _add_to_open_step(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.final
    cdef bint _reach(self, long long t) except -1
    @cython.locals(peer=TimeRolling)
    cdef _merge(self, Accumulator other)
    @cython.locals(sibling=TimeRolling)
    cdef Accumulator _sibling(self)

cdef Clock _clock_for(period, step, week_start)
