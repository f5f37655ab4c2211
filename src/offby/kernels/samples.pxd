cimport cython
from offby.kernels cimport native

@cython.final
cdef class Samples:
    cdef Py_ssize_t n
    cdef double* y
    cdef double* p
    cdef double* w
    cdef long long* t
    cdef double* rest
    cdef bint weighted, timed, precise, admitted
    cdef tuple stores

@cython.locals(samples=Samples)
cdef Samples over(Py_ssize_t n, y, p, w, t, rest)
cdef Samples like(Samples model, Py_ssize_t n)
cdef Samples untimed(Samples batch)
cdef void copy_one(Samples source, Py_ssize_t i, Samples target, Py_ssize_t at) noexcept
