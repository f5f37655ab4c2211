cimport cython

from offby.kernels cimport native

cdef list _CALLERS, _FORKERS

@cython.final
cdef class Lock:
    cdef object mutex
    cdef unsigned long owner
    cdef Py_ssize_t entries, depth
    cpdef acquire(self)
    cpdef release(self)

cpdef breathe()
