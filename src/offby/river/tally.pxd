cimport cython
from libc cimport math
from offby.kernels cimport formulas, native, terms
from offby.inputs cimport numbers
from offby.metrics cimport plans
from offby.summaries.accumulator cimport Accumulator
from offby.kernels.formulas cimport Formula
from offby.kernels.layout cimport TermFunction
from offby.kernels.samples cimport Samples
from offby.river cimport exact
from offby.river.exact cimport ExactSum
from offby.river.spread cimport Spread
from offby.summaries.rolling cimport Rolling

cdef double _LARGEST, _LIGHTEST, _ZOOM
cdef long long _MAX_COUNT

cdef class Tally(Accumulator):
    cdef Formula metric
    cdef TermFunction term
    cdef double scale
    cdef long long shift, n_samples, n_zeros, n_units
    cdef bint omits_zeros
    cdef ExactSum total, weight
    cdef Spread spread
    cdef Rolling rolling

    cdef bint _absorbs_at_once(self) noexcept
    cdef _forget(self)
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
    cdef double _read(self) except? -1.0
    @cython.final
    cdef void _weigh_units(self) noexcept
    @cython.final
    cdef list _sums(self)
    cpdef str _refusal(self, other)
    @cython.locals(peer=Tally, mine=ExactSum)
    cdef _merge(self, Accumulator other)
