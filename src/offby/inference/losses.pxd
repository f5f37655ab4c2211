cimport cython
from offby.kernels cimport native, samples, terms
from offby.kernels.layout cimport Layout, TermFunction
from offby.kernels.samples cimport Samples
from offby.metrics cimport plans
from offby.metrics.plans cimport Plan
from offby.summaries.accumulator cimport Accumulator

cdef double _NAN

@cython.final
cdef class Loss:
    cdef object name
    cdef Accumulator judge
    cdef bint is_of_error, is_linear, is_given, has_domain
    cdef TermFunction term, domain
    cdef double parameter

    cdef double of_sample(self, double y, double p) noexcept
    @cython.locals(is_outside=bint, value=double)
    cdef Samples of_batch(self, Samples batch)
