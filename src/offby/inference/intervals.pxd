cimport cython
from libc cimport math
from offby.inputs cimport numbers
from offby.summaries.accumulator cimport Accumulator
from offby.kernels.samples cimport Samples
from offby.inference cimport batches
from offby.inference.batches cimport Batches

cdef double _NAN

cdef class Intervals(Accumulator):
    cdef readonly double level
    cdef Batches losses

    @cython.locals(mean=double, radius=double, estimate=double, factor=double)
    cdef _interval(self, int loss, double power)
    @cython.locals(ratio=double, normal=double, student=double)
    cdef double _radius(self, int loss, Batches other, double risk, bint is_steep) except? -1.0
    cdef str _obstacle(self, double radius, bint is_steep)
    cdef _forget(self)
    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.locals(peer=Intervals)
    cdef _merge(self, Accumulator other)
