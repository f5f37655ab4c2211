cimport cython

cpdef plain(key)
cdef _plain_part(key)
cpdef identity(key)
cdef _text_identity(str text)
cpdef encode(key)

@cython.final
cdef class KeyIndex:
    cdef public list keys
    cdef dict numbers
    @cython.locals(number=object)
    cpdef Py_ssize_t number(self, key, bint add=*) except -2

cdef bint _are_own_identities(list keys) except -1
