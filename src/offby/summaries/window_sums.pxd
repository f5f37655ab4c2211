cimport cython
from offby.kernels cimport formulas, native, sliding, terms
from offby.kernels.formulas cimport Formula
from offby.kernels.layout cimport TermFunction
from offby.kernels.samples cimport Samples
from offby.kernels.sliding cimport Slider
from offby.summaries.rolling cimport Rolling

@cython.final
cdef class WindowSums:
    cdef Rolling window
    cdef Formula metric
    cdef Samples batch
    cdef list sliders
    cdef bytearray store
    cdef double* sizes
    cdef double* y
    cdef double* p
    cdef double* out
    cdef Py_ssize_t start, n, skipped, wanted, n_used, n_lost
    cdef bint is_ordinary
    cdef double error_pivot, target_pivot, prediction_pivot

    cdef bint write(self, double* curve) except -1
    cdef _restart(self, Py_ssize_t sample)
    cdef double _centre(self, TermFunction about, double* y, double* p) noexcept
    cdef void _enter(self, Py_ssize_t start, Py_ssize_t first_wanted) noexcept
    cdef bint _is_plain(self) except -1
    cdef bint _figures(self) except -1
    cdef double* _column(self, Py_ssize_t column) except NULL
    cdef double* _error_scatter(self, double* weights) except NULL
    cdef double* _target_scatter(self, double* weights) except NULL
    cdef _pearson(self, double* weights)
    cdef double* _scatter(self, Slider offsets, double* weights) except NULL
    cdef double* _product(self, Slider first, Slider second) except NULL
    cdef Slider _fill(self, TermFunction term, double parameter, bint is_max)
    cdef Slider _next(self, bint is_max)
    cdef Slider _terms(self, Py_ssize_t column)
    cdef void _divide(self, Slider slider, double* bottoms, double unzoom, bint is_root) noexcept
    cdef void _deal(self, Slider slider) noexcept
    cdef double* _slide(self, Slider slider) noexcept
