cimport cython
from offby.kernels cimport formulas, terms
from offby.kernels.formulas cimport FormulaFunction, Metric
from offby.kernels.layout cimport Layout, TermFunction

cdef class _Sum:
    cdef TermFunction term
    cdef int degree

cdef class _Recipe:
    cdef FormulaFunction formula
    cdef str top, bottom, extras
    cdef bint is_root

@cython.locals(entry=_Sum)
cdef _Sum _sum(TermFunction term, int degree)
@cython.locals(entry=_Recipe)
cdef _Recipe _recipe(FormulaFunction formula, str top, str bottom, str extras, bint is_root)

@cython.final
cdef class Plan:
    cdef tuple names
    cdef set extras
    cdef Layout layout
    cdef dict columns, bound
    cdef Metric recent
    cdef bint has_sketch, takes_logs
    @cython.locals(recipe=_Recipe, entry=_Sum)
    cdef _lay_out(self)
    @cython.locals(metric=Metric)
    cdef Metric metric(self, name)
    @cython.locals(recipe=_Recipe, metric=Metric)
    cdef Metric _bind(self, name)

cdef Plan plan(metrics)
