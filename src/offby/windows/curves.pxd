from offby cimport errors
from offby.core cimport formulas, native, rows
from offby.core.formulas cimport Metric
from offby.core.samples cimport Samples
from offby.windows cimport ranks
from offby.windows.count cimport Rolling
from offby.windows.sums cimport WindowSums

cdef _trace(Rolling window, Metric metric, Samples batch, curve)
cdef bint _slide(Rolling window, Metric metric, Samples batch, curve) except -1
cdef bint _mend(Rolling window, Metric metric, Samples batch, curve) except -1
