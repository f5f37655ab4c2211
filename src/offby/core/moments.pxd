cimport cython
from libc cimport math
from offby.core cimport native, numbers

cpdef tuple moments(series, double low=*, double high=*)
cpdef double average(series) except? -1.0
@cython.locals(lanes=double[16])
cdef double _mean(
    double* values, Py_ssize_t n, double low, double high, double centre, bint squares
) noexcept
cdef double _term(double value, double low, double high, double centre, bint squares) noexcept
