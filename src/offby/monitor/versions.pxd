cimport cython
from libc cimport math
from libc.stdint cimport uint64_t

from offby.kernels cimport samples
from offby.kernels.locks cimport Lock
from offby.monitor.event cimport Event
from offby.summaries.stateful cimport Stateful

cdef double _TOGETHER

@cython.final
cdef class Sample:
    cdef readonly Py_ssize_t model
    cdef public double error, w, t
    cdef public uint64_t low

@cython.final
cdef class Versions:
    cdef list names, serving
    cdef Lock lock
    cdef readonly dict comparisons

    @cython.locals(error=double, place=Py_ssize_t, sample=Sample, w=double, is_new=bint)
    cdef add(self, Event event)
    cpdef between(self, first, second)

cpdef share_lock(Stateful part, Lock lock)
