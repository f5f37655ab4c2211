cimport cython
from offby.kernels cimport native, sketch
from offby.kernels.samples cimport Samples
from offby.kernels.sketch cimport Sketch

@cython.final
cdef class Departures:
    cdef Sketch arrivals
    cdef bytearray store
    cdef double* notes
    cdef long long first, n_notes, start, stop
    cdef catch_up(self, Sketch whole, Samples ring, long long head, long long start, long long stop)
    cdef _rebuild(self, Sketch whole, Samples ring, long long head, long long n)
