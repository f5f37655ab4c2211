cimport cython

from offby.kernels cimport native

cdef Py_ssize_t _LARGE

@cython.locals(
    size=Py_ssize_t, least=Py_ssize_t, mask=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t,
    stop=Py_ssize_t, ends=list,
)
cpdef list cut(data, Py_ssize_t stride)
