cimport cython

cdef tuple _NUMBERS
cdef list _holders
cdef object _sigaction, _Action

@cython.final
cdef class Uninterrupted:
    cdef dict _handlers, _actions, _caught
    cdef object _raised
    cdef bint _is_holding
    cdef _take_over(self, number, handler)
    cdef _install(self, number, handler)
    cdef _restore(self)
    cdef _deliver(self)
