cimport cython
from offby.core cimport native

cdef object _NDARRAY

cpdef plain(key)
cdef list listed(keys)
cdef _plain_part(key)
@cython.locals(code=object)
cdef _from_objects(list keys)
@cython.locals(n_codes=object)
cdef _zip(list parts)
