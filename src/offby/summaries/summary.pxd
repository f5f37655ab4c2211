cimport cython
from libc cimport math
from offby.kernels cimport formulas, native, rows, sketch
from offby.inputs cimport numbers
from offby.summaries.accumulator cimport Accumulator
from offby.kernels.formulas cimport Formula
from offby.kernels.layout cimport Layout
from offby.metrics.plans cimport Plan
from offby.kernels.samples cimport Samples
from offby.kernels.sketch cimport Sketch

cdef class Summary(Accumulator):
    cdef Layout layout
    cdef object store
    cdef double* hi
    cdef double* lo
    cdef Sketch sketch

    cdef _configure_row(self, Plan plan, on_invalid)
    cdef _use(self, bytearray store)
    cdef _refresh(self)
    cdef _refresh_sketch(self)
    cdef double _fading(self) noexcept
    cdef double _read(self, Formula metric) except? -1.0
    cdef double _quantile(self, double level, double largest) except? -1.0
    @cython.final
    cdef double _value(self, name) except? -1.0
    cdef double _sum(self, Py_ssize_t column) except? -1.0
    cdef Plan _ready_plan(self)
    cdef double _freedom(self, n_params) except? -1.0
    @cython.locals(peer=Summary)
    cpdef str _refusal(self, other)
    cdef _add_to_row(self, double y, double p, double w)
    cdef _add_samples_to_row(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef _add_row(self, double* hi, double* lo, Sketch quantiles)
    cdef void _fade(self, double factor) noexcept
    cdef bint _absorbs_at_once(self) noexcept
    cdef _forget(self)
    cdef bytes _row_bytes(self)
    cdef _catch_up_fully(self)
    cdef list _row_content(self)
    cdef _load_row(self, content)

@cython.final
cdef class _Reading:
    cdef object name

cdef double _attribute(Summary summary, name) except? -1.0
