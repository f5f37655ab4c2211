from offby cimport errors
from offby.core cimport accumulator, formulas, metrics, native, rows, samples
from offby.core.formulas cimport Metric
from offby.core.samples cimport Samples
from offby.windows cimport count, ranks
from offby.windows.count cimport Rolling
from offby.windows.sums cimport WindowSums

cdef void _spread(double* curve, unsigned char* kept, Py_ssize_t n, Py_ssize_t n_kept) noexcept
cdef _trace(Rolling window, Metric metric, Samples batch, curve)
cdef bint _slide(Rolling window, Metric metric, Samples batch, curve) except -1
cdef bint _mend(Rolling window, Metric metric, Samples batch, curve) except -1
