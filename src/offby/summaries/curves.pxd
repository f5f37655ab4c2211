from offby.summaries cimport errors
from offby.summaries cimport accumulator
from offby.kernels cimport formulas, native, rows, samples
from offby.metrics cimport plans
from offby.kernels.formulas cimport Formula
from offby.kernels.samples cimport Samples
from offby.summaries cimport rolling as windows
from offby.kernels cimport ranks
from offby.summaries.rolling cimport Rolling
from offby.summaries.window_sums cimport WindowSums

cdef void _spread(double* curve, unsigned char* kept, Py_ssize_t n, Py_ssize_t n_kept) noexcept
cdef _trace(Rolling window, Formula metric, Samples batch, curve)
cdef bint _slide(Rolling window, Formula metric, Samples batch, curve) except -1
cdef bint _mend(Rolling window, Formula metric, Samples batch, curve) except -1
