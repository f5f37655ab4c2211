cimport cython
from offby.core cimport native
from offby.core.accumulator cimport Accumulator
from offby.core.guard cimport Guard

cdef Guard _GUARD

@cython.locals(member=Accumulator)
cpdef bint update_each(list members, list targets, list predictions, w) except -1
