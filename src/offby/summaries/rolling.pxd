cimport cython
from offby.summaries cimport errors
from offby.kernels cimport formulas, native, rows, samples
from offby.inputs cimport numbers
from offby.metrics cimport plans
from offby.summaries.accumulator cimport Accumulator
from offby.kernels.formulas cimport Formula
from offby.metrics.plans cimport Plan
from offby.kernels.samples cimport Samples
from offby.summaries.summary cimport Summary
from offby.kernels.departures cimport Departures

cdef class Rolling(Summary):
    cdef readonly long long size
    cdef Samples ring
    cdef long long seen, head, front_start, front_length, back_stop, refreshed
    cdef bytearray stacks
    cdef double* back_hi
    cdef double* back_lo
    cdef double* front
    cdef Departures departures

    cdef _start(self, size, Plan plan, on_invalid)
    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef _forget(self)
    cdef _make_room(self, long long wanted)
    cdef double _read(self, Formula metric) except? -1.0
    cdef _refresh(self)
    cdef _refresh_sketch(self)
    @cython.final
    cdef double* _catch_up(self) except NULL
    cdef _rebuild(self, long long start)
    cdef _use_stacks(self, long long length)
    @cython.final
    cdef long long _slot(self, long long number) noexcept
    cdef void _sum_into_back(self, long long first, long long stop) noexcept
    cpdef str _refusal(self, other)
    cdef Accumulator _sibling(self)

@cython.locals(window=Rolling)
cdef Rolling empty(size, Plan plan, on_invalid)
