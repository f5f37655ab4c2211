cimport cython

from offby.kernels cimport samples
from offby.kernels.bins cimport Bins
from offby.kernels.samples cimport Samples
from offby.summaries.accumulator cimport Accumulator

@cython.final
cdef class Router:
    cdef Accumulator template
    cdef dict members
    cdef object member, names
    cdef list owners
    cdef bint is_plain
    cdef Bins bins

    @cython.locals(start=Py_ssize_t, member=Accumulator, bins=Bins)
    cdef deliver(self, Samples batch, coded, Py_ssize_t max_keys)
    @cython.locals(i=Py_ssize_t, absent=Py_ssize_t, member=Accumulator)
    cdef _place_slab(self)
    @cython.locals(member=Accumulator)
    cdef _admit(self, Py_ssize_t i)
