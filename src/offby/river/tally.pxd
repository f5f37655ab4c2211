cimport cython
from libc cimport math
from offby.core cimport formulas, native, numbers, rows, sliding, terms
from offby.core cimport metrics as table
from offby.core.accumulator cimport Accumulator
from offby.core.formulas cimport Metric
from offby.core.guard cimport Guard
from offby.core.layout cimport TermFunction
from offby.core.samples cimport Samples
from offby.river cimport exact
from offby.river.exact cimport ExactSum
from offby.river.spread cimport Spread
from offby.windows.count cimport Rolling

cdef Guard _GUARD
cdef double _LIGHTEST, _ZOOM
cdef long long _MAX_COUNT
cdef double *_VALUES

cdef class Tally(Accumulator):
    cdef Metric metric
    cdef TermFunction term
    cdef double scale
    cdef long long shift, n_samples, n_zeros, n_units
    cdef bint omits_zeros
    cdef ExactSum total, weight
    cdef Spread spread
    cdef Rolling rolling

    cdef _add(self, double y, double p, double w, long long t, double rest)
    @cython.final
    cdef inline void _include(self, double y, double p, double w, long long sign) noexcept
    @cython.final
    @cython.locals(shift=cython.longlong)
    cdef void _add_extreme(self, double y, double p, double w) noexcept
    @cython.final
    cdef _take_back(self, double y, double p, double w)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    @cython.final
    @cython.locals(zeros=Py_ssize_t)
    cdef bint _add_block(self, double* y, double* p, double* w, bint weighted, Py_ssize_t n) noexcept
    @cython.final
    cdef double _read(self) except? -1.0
    @cython.final
    cdef void _weigh_units(self) noexcept
    @cython.final
    cdef list _sums(self)
    cdef str _merge_refusal(self)
    @cython.locals(peer=Tally, mine=ExactSum)
    cdef _merge(self, Accumulator other)
