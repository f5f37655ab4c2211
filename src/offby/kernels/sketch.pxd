cimport cython
from libc cimport math
from offby.kernels cimport native
from offby.kernels.samples cimport Samples

cdef long long _N_BUCKETS, _MARGIN
cdef double _UNDEFINED

cdef long long _bucket_of(double error) noexcept
cdef double _value_of(long long bucket) noexcept
cdef double rounded(double error) noexcept
cdef double _sum_of_four(double* weights, long long last) noexcept

@cython.final
cdef class Sketch:
    cdef bytearray store
    cdef double* weights
    cdef long long first, size, top, cursor
    cdef double total, above
    cdef clear(self)
    cdef inline double* slot(self, double error) except NULL
    cdef inline Py_ssize_t _index(self, double error) except -1
    cdef add(self, double error, double w)
    cdef add_samples(self, Samples samples, Py_ssize_t start, Py_ssize_t stop)
    cdef absorb(self, Sketch other)
    cdef void fade(self, double factor) noexcept
    cdef double quantile(self, double level) noexcept
    cdef cap_curve(self, Samples samples, Py_ssize_t size, double level, double* curve)
    cdef inline _count(self, double error, double change)
    cdef double _seek(self, double level) noexcept
    cdef list content(self)
    cdef _cover(self, long long first, long long stop)

@cython.locals(sketch=Sketch)
cdef Sketch empty()
@cython.locals(sketch=Sketch)
cdef Sketch load(content)
