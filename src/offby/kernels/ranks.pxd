cimport cython
from libc cimport math
from offby.kernels cimport native, sketch
from offby.kernels.samples cimport Samples

cdef double _INFINITY
cdef Py_ssize_t _MOST_SORTED

@cython.locals(low=Py_ssize_t, high=Py_ssize_t, previous=double, staying=double)
cdef cap_curve(Samples samples, Py_ssize_t size, double level, double* curve)
cdef tuple _ranks(Py_ssize_t size, double level)
