cimport cython
from libc cimport math
from offby.kernels cimport native
from offby.inputs cimport numbers, times
from offby.inference.charts cimport Charts

@cython.final
cdef class BySample:
    cdef readonly double tolerance, false_alarm_every
    cdef readonly long long transitions
    cdef readonly bint detected
    cdef object given, calibrated, on_invalid
    cdef list history
    cdef Charts charts
    cdef Py_ssize_t wanted, learned
    cdef long long n_invalid
    cdef bytearray store
    cdef double* sofar

    cdef _start(self, reference)
    cdef bint keep(self, double error) except -1
    cdef bint add_invalid(self, long long position, long long t) noexcept
    cdef _end_episode(self, long long position, long long t)
    cdef dict _figures(self)
