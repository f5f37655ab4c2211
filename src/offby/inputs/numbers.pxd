cimport cython
from offby.kernels cimport native

cdef double _MISSING, _TOO_LARGE
cdef object _NDARRAY
cdef frozenset _REAL_SCALARS

cpdef bint is_missing(value) except -1
cpdef double number(value, str name, Py_ssize_t position) except? -1.0
cpdef whole(value, str name, least, most)
cpdef column(values, str name)
@cython.locals(i=Py_ssize_t)
cdef _from_list(list values, str name)
