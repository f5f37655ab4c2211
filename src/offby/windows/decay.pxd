cimport cython
from libc cimport math
from offby cimport errors
from offby.core cimport metrics as table
from offby.core cimport micros, native, numbers, rows, samples, times
from offby.core.accumulator cimport Accumulator
from offby.core.clock cimport Clock
from offby.core.samples cimport Samples
from offby.core.summary cimport Summary

cdef double _LEAD
cdef Samples _FADED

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
    cdef void _move_landmark(self, long long landmark) noexcept
    cdef double _fading(self) noexcept
    cdef str _merge_refusal(self)
    @cython.locals(peer=Decayed, aligned=Decayed)
    cdef _merge(self, Accumulator other)
