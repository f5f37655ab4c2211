cimport cython
from offby.kernels cimport native, samples
from offby.inputs cimport numbers, times
from offby.summaries.accumulator cimport Accumulator
from offby.kernels.samples cimport Samples
from offby.inference.by_sample cimport BySample

cdef long long _transitions

cdef class Drift(Accumulator):
    cdef readonly double tolerance
    cdef readonly long long count
    cdef readonly bint is_timed
    cdef readonly object detector
    cdef BySample by_sample
    cdef object by_time
    cdef list guards

    cdef _update(self, y_true, y_pred, weight, time)
    @cython.locals(is_timed=bint, is_valid=bint, t=cython.longlong)
    cdef _add_checked(self, y_true, y_pred, weight, time, key)
    cdef _add(self, double y, double p, double w, long long t, double rest)
    @cython.locals(t=cython.longlong)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef _ingest(self, Samples batch)
    cdef _hold_signals(self)
    cdef void _begin_batch(self) noexcept
    @cython.final
    @cython.locals(position=cython.longlong)
    cdef _take_any(self, double y, double p, double w, long long t, bint is_valid, key)
    @cython.final
    @cython.locals(position=cython.longlong)
    cdef inline _take(self, double error, long long t)
    cdef _turn(self, long long position, long long t)
    cdef _took(self, tuple counts)
    cdef _merge(self, Accumulator other)
    cpdef str _refusal(self, other)
