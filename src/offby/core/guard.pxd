cimport cython
from offby.core cimport native

@cython.final
cdef class Guard:
    cdef object lock
    cdef unsigned long owner
    cdef Py_ssize_t entries, depth
    cpdef acquire(self)
    cpdef release(self)
    cdef bint is_mine(self) noexcept
