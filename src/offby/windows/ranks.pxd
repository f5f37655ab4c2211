cimport cython
from libc cimport math
from offby.core cimport native, sketch
from offby.core.samples cimport Samples

cdef double _INFINITY
cdef Py_ssize_t _MOST_SORTED

@cython.locals(low=Py_ssize_t, high=Py_ssize_t, previous=double, staying=double)
cdef cap_curve(Samples samples, Py_ssize_t size, double level, double* curve)
cdef tuple _ranks(Py_ssize_t size, double level)
