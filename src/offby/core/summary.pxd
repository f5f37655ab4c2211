cimport cython
from libc cimport math
from offby.core cimport formulas, native, numbers, rows, sketch
from offby.core.accumulator cimport Accumulator
from offby.core.formulas cimport Metric
from offby.core.guard cimport Guard
from offby.core.layout cimport Layout
from offby.core.metrics cimport Plan
from offby.core.samples cimport Samples
from offby.core.sketch cimport Sketch

cdef Guard _GUARD

cdef class Summary(Accumulator):
    cdef Plan plan
    cdef Layout layout
    cdef bytearray store
    cdef double* hi
    cdef double* lo
    cdef Sketch sketch

    cdef _configure_row(self, Plan plan, on_invalid)
    cdef void _prefetch(self) noexcept
    cdef _use(self, bytearray store)
    cdef _refresh(self)
    cdef _refresh_sketch(self)
    cdef double _fading(self) noexcept
    cdef double _read(self, Metric metric) except? -1.0
    cdef double _quantile(self, double level, double largest) except? -1.0
    @cython.final
    cdef double _value(self, name) except? -1.0
    cdef double _sum(self, Py_ssize_t column) except? -1.0
    cdef Plan _ready_plan(self)
    cdef double _freedom(self, n_params) except? -1.0
    cdef str _difference(self, Accumulator other)
    @cython.locals(peer=Summary)
    cdef str _metric_difference(self, Accumulator other)
    cdef _add_to_row(self, double y, double p, double w)
    cdef _add_samples_to_row(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef _add_row(self, double* hi, double* lo, Sketch quantiles)
    cdef void _fade(self, double factor) noexcept
    cdef list _row_content(self)
    cdef _load_row(self, content)
