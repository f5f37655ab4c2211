cimport cython

from offby.inputs cimport keys

cdef double _INF

@cython.final
cdef class LiveKeys:
    cdef readonly list keys
    cdef dict numbers, spellings
    cdef double[::1] last_seen
    cdef double least_recent
    cdef Py_ssize_t limit
    cdef object serials, last_serial

    @cython.locals(is_cached=bint, found=object, number=Py_ssize_t)
    cpdef Py_ssize_t number(self, key, double t, double idle_before) except -1
    @cython.locals(number=Py_ssize_t)
    cdef Py_ssize_t _admit(self, key, double t, double idle_before) except -1
    cdef bint is_nearly_full(self) except -1
    @cython.locals(twin=LiveKeys)
    cpdef LiveKeys copy(self)

cdef bint _has_flag(key) except -1
