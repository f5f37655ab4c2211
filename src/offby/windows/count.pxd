cimport cython
from offby cimport errors
from offby.core cimport formulas, native, numbers, rows, samples
from offby.core cimport metrics as table
from offby.core.accumulator cimport Accumulator
from offby.core.formulas cimport Metric
from offby.core.guard cimport Guard
from offby.core.metrics cimport Plan
from offby.core.samples cimport Samples
from offby.core.summary cimport Summary
from offby.windows.quantiles cimport Departures

cdef Guard _GUARD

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
    cdef _make_room(self, long long wanted)
    cdef double _read(self, Metric metric) except? -1.0
    cdef _refresh(self)
    cdef _refresh_sketch(self)
    @cython.final
    cdef double* _catch_up(self) except NULL
    cdef _rebuild(self, long long start)
    cdef _use_stacks(self, long long length)
    @cython.final
    cdef long long _slot(self, long long number) noexcept
    cdef void _sum_into_back(self, long long first, long long stop) noexcept
    cdef str _merge_refusal(self)
    cdef Accumulator _sibling(self)

@cython.locals(window=Rolling)
cdef Rolling empty(size, Plan plan, on_invalid)
