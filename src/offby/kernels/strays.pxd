cimport cython

from offby.kernels cimport micros

cdef long long _HOUR, _RECENT
cdef double _LEAP

@cython.final
cdef class StrayFilter:
    cdef long long slack, lookback, trusted
    cdef double pace
    cdef bint is_stray(self, long long t, long long newest) except -1
    @cython.locals(start=Py_ssize_t)
    cdef list find(self, long long* ticks, Py_ssize_t n, long long newest, long long latest)
    cdef long long _look(self, long long newest) except *
