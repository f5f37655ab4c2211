cimport cython
from offby.summaries cimport accumulator
from offby.inputs cimport coding, keys, numbers
from offby.summaries.accumulator cimport Accumulator
from offby.kernels.bins cimport Bins
from offby.kernels.samples cimport Samples

cdef Py_ssize_t _FEW_ROWS, _CACHED_MEMBERS, _AHEAD, _MOST_ROWS

@cython.final
cdef class Segments:
    cdef Accumulator template, overflow
    cdef Py_ssize_t max_keys
    cdef dict members

    @cython.locals(member=Accumulator)
    cdef update(self, y_true, y_pred, w, key, t)
    cdef update_many(self, y_true, y_pred, w, key, t)
    @cython.locals(member=Accumulator)
    cdef Accumulator member(self, key)
    cdef _keep(self, key, Accumulator member)
    cdef _place(self, key)
    @cython.locals(member=Accumulator)
    cdef _add_few(self, Samples batch, list names)
    cdef bint _counts(self, Samples batch, Py_ssize_t i) noexcept
    @cython.locals(start=Py_ssize_t, is_large=bint, member=Accumulator)
    cdef _scatter(self, Bins bins, names, bint is_plain)
    @cython.locals(i=Py_ssize_t, absent=Py_ssize_t, looked=Py_ssize_t, member=Accumulator)
    cdef _route(self, Bins bins, list owners, names, bint is_plain, bint is_large)
    cdef Py_ssize_t _look_ahead(self, Bins bins, names, Py_ssize_t start) except -1
    cdef _admit(self, Bins bins, list owners, names, Py_ssize_t i)

@cython.locals(member=Accumulator)
cdef _prefetch_each(list members, Py_ssize_t start, Py_ssize_t stop)
