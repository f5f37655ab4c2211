cimport cython
from offby.kernels cimport micros, native
from offby.inputs cimport numbers

cdef long long EARLIEST, LATEST, NEVER, _NAT
cdef object _EPOCH, _NAIVE_EPOCH, _DATETIME, _DATETIME64, _INT64
cdef dict _TICKS_PER_MICROSECOND

cpdef long long moment(t, Py_ssize_t position) except? -1
cdef double rest_of(t) noexcept
cpdef bint is_valid(long long t) noexcept
@cython.locals(i=Py_ssize_t)
cpdef tuple column(values, bint precise)
cdef bint are_valid(long long* ticks, Py_ssize_t start, Py_ssize_t stop) noexcept
