cimport cython
from offby.kernels cimport native

cdef object _NDARRAY

cdef list listed(keys)
@cython.locals(code=object)
cdef _from_objects(list keys)
@cython.locals(n_codes=object)
cpdef combined(list parts)
