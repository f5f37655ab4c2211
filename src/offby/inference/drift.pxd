cimport cython
from libc cimport math
from offby.kernels cimport native
from offby.inputs cimport numbers, times
from offby.summaries.accumulator cimport Accumulator
from offby.kernels.samples cimport Samples
from offby.inference.charts cimport Charts

cdef long long _transitions

cdef class Drift(Accumulator):
    cdef readonly double tolerance, false_alarm_every
    cdef readonly long long count, transitions
    cdef readonly bint drift_detected
    cdef object given, calibrated
    cdef list history
    cdef Charts charts
    cdef Py_ssize_t wanted, learned
    cdef bytearray store
    cdef double* sofar

    cdef _read_reference(self, reference)
    cdef _calibrate(self, errors)
    cdef _start(self, reference)
    @cython.final
    cdef _learn(self, double error)

    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef void _begin_batch(self) noexcept
    @cython.final
    @cython.locals(position=cython.longlong)
    cdef inline _take(self, double error, long long t)

    cdef _turn(self, long long position, long long t)
    cdef _end_episode(self, long long position, long long t)
    cdef _count_transition(self)
    cdef dict _figures(self)
    cpdef str _refusal(self, other)
