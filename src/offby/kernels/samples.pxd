cimport cython
from libc cimport math

from offby.kernels cimport native

cdef double LIMIT

@cython.final
cdef class Samples:
    cdef Py_ssize_t n, n_given
    cdef double* y
    cdef double* p
    cdef double* w
    cdef long long* t
    cdef double* rest
    cdef double* given
    cdef bint weighted, timed, precise, admitted
    cdef long long earliest, latest
    cdef tuple stores

@cython.locals(samples=Samples)
cdef Samples over(Py_ssize_t n, y, p, w, t=*, rest=*, given=*)
cdef Samples like(Samples model, Py_ssize_t n)
cdef Samples untimed(Samples batch)
cdef bint is_valid(double y, double p, double w) noexcept nogil
cdef double weight_at(Samples batch, Py_ssize_t i) noexcept nogil
cdef bint is_valid_at(Samples batch, Py_ssize_t i) noexcept nogil
cdef bint is_absent_at(Samples batch, Py_ssize_t i) noexcept nogil
@cython.locals(n=Py_ssize_t, invalid=Py_ssize_t, is_sound=bint, has_weight=bint)
cdef Py_ssize_t sift(Samples batch, Py_ssize_t start, Py_ssize_t stop, Samples kept) noexcept nogil
