cimport cython
from libc cimport math
from offby.summaries cimport errors
from offby.metrics cimport plans
from offby.kernels cimport micros, native, rows, samples
from offby.inputs cimport numbers, times
from offby.summaries.accumulator cimport Accumulator
from offby.kernels.clock cimport Clock
from offby.kernels.samples cimport Samples
from offby.summaries.summary cimport Summary

cdef double _LEAD

cdef class Decayed(Summary):
    cdef double half_life
    cdef long long landmark, position

    @cython.final
    cdef _require_time(self)
    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.final
    cdef double _halvings(self, long long t, double rest) noexcept
    @cython.final
    @cython.locals(lead=cython.longlong)
    cdef void _reach(self, long long t) noexcept
    cdef _forget(self)
    cdef void _move_landmark(self, long long landmark) noexcept
    cdef double _fading(self) noexcept
    cpdef str _refusal(self, other)
    @cython.locals(peer=Decayed, aligned=Decayed)
    cdef _merge(self, Accumulator other)
