cimport cython
from offby cimport errors
from offby.core cimport formulas, native, rows, sliding, terms
from offby.core.formulas cimport Metric
from offby.core.layout cimport TermFunction
from offby.core.samples cimport Samples
from offby.windows.count cimport Rolling

cdef _trace(Rolling window, Metric metric, Samples batch, curve)

@cython.final
cdef class _Slider:
    cdef TermFunction term
    cdef double parameter
    cdef bint is_max
    cdef Py_ssize_t size
    cdef tuple stores
    cdef double* values
    cdef double* ends
    cdef double* out
    cdef bint fill(self, Samples batch, Py_ssize_t start, Py_ssize_t n) noexcept

cdef _Slider _slider(Rolling window, Py_ssize_t column, Py_ssize_t chunk, TermFunction other)
@cython.locals(start=Py_ssize_t, is_max=bint, is_bias=bint, is_std=bint, other=TermFunction)
cdef bint _slide(Rolling window, Metric metric, Samples batch, curve) except -1
cdef bint _mend(Rolling window, Metric metric, Samples batch, curve) except -1
