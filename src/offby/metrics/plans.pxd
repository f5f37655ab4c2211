cimport cython

from offby.kernels cimport formulas, terms
from offby.kernels.formulas cimport Formula
from offby.kernels.layout cimport Layout
from offby.kernels.terms cimport Sum

@cython.final
cdef class Plan:
    cdef readonly tuple chosen, names
    cdef readonly dict records, columns, figures
    cdef readonly list given, domains
    cdef readonly Layout layout
    cdef set needs
    cdef list null_powers
    cdef dict own, bound
    cdef readonly Formula count
    cdef Formula recent
    cdef bint has_attributes

    @cython.locals(formula=Formula)
    cpdef Formula formula(self, name)
    cpdef str difference(self, Plan other)
    @cython.locals(entry=Sum, inside=Sum)
    cdef _lay_out(self)
    cdef Formula _bind(self, name)
    cdef _count_left_out(self, metric)

cpdef Plan plan(metrics)
