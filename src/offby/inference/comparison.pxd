cimport cython
from offby.summaries.stateful cimport Stateful
from offby.kernels cimport native, samples
from offby.inputs cimport numbers, times
from offby.kernels.samples cimport Samples
from offby.inference cimport batches
from offby.inference.intervals cimport Intervals
from offby.inference.losses cimport Loss

cdef double _NAN

cdef class Comparison(Stateful):
    cdef readonly tuple models
    cdef readonly object loss
    cdef long long n_skipped
    cdef tuple members, pooled
    cdef dict parts
    cdef Loss measure
    cdef int column

    @cython.locals(member=Intervals, k=Py_ssize_t, valid=bint, locks=bint, predictions=cython.double[32])
    cdef _add(self, double y, tuple given, double weight)
    @cython.locals(batch=Samples, k=Py_ssize_t)
    cdef list _read(self, y, tuple given, weights)
    @cython.locals(batch=Samples, i=Py_ssize_t, plain=bint, valid=bint)
    cdef _add_range(self, list columns, Py_ssize_t start, Py_ssize_t stop)
    @cython.locals(batch=Samples, part=Comparison)
    cdef _add_by_key(self, list columns, coded)
    cdef _admitted(self, key)
    cdef Comparison _part(self, key)
    cdef _keep(self, key, Comparison part)
    @cython.locals(part=Comparison, member=Intervals, k=Py_ssize_t)
    cdef tuple _whole(self)
    cdef tuple _new_members(self)
    cpdef str _refusal(self, other)
    @cython.locals(first=Intervals, second=Intervals, radius=double, steep=bint)
    cdef _difference(self, Py_ssize_t a, Py_ssize_t b)
    @cython.locals(peer=Comparison, part=Comparison)
    cpdef _absorb(self, other)
    cpdef _clear(self)
    cdef Intervals _first(self)
    cdef Py_ssize_t _index(self, model) except -1
    @cython.locals(member=Intervals)
    cdef double _mean(self, Py_ssize_t k) except? -1.0
    cdef tuple _in_order(self, y_preds)
    cdef _blame(self, Py_ssize_t k, error)
    @cython.locals(member=Intervals, k=Py_ssize_t)
    cdef bint _is_valid_at(self, list columns, Py_ssize_t i) except -1
    @cython.locals(member=Intervals, k=Py_ssize_t)
    cdef _add_run(self, list columns, Py_ssize_t start, Py_ssize_t stop)

@cython.locals(member=Intervals)
cdef tuple _members(Py_ssize_t n, level, on_invalid, Loss loss)
