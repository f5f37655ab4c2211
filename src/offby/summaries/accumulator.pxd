cimport cython
from libc cimport math
from offby.kernels.locks cimport Lock
from offby.metrics.plans cimport Plan
from offby.summaries.stateful cimport Stateful
from offby.kernels cimport native, rows, samples, terms
from offby.inputs cimport numbers, times
from offby.kernels.clock cimport Clock
from offby.kernels.samples cimport Samples

cdef Py_ssize_t _TURN

cdef class Accumulator(Stateful):
    cdef bint skips, checks_domains, has_given, is_segment, keeps_positions, takes_time, needs_time, needs_rest
    cdef Clock clock
    cdef readonly Plan plan
    cdef long long n_skipped, n_late

    cdef _configure(self, on_invalid)

    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef void _begin_batch(self) noexcept
    cdef void _skip(self, long long n) noexcept
    cdef long long _skipped(self) noexcept
    cdef _forget(self)
    cdef _merge(self, Accumulator other)
    cdef Accumulator _sibling(self)

    @cython.locals(valid=bint, timed=bint)
    cdef _update(self, y_true, y_pred, weight, time)
    @cython.final
    cdef inline bint _is_timed(self, time) except -1
    @cython.final
    cdef inline bint _is_valid(self, double y, double p, double w) noexcept
    cdef _invalid(self, double y, double p, double w, Py_ssize_t position)

    cdef _refuse_stray(self, Py_ssize_t position)
    cdef _update_many(self, y_true, y_pred, w, t)
    cdef Samples _read_batch(self, y_true, y_pred, w, t)
    cdef _given_terms(self, y, p)
    cdef _ingest(self, Samples batch)
    @cython.locals(kept=Samples)
    cdef _ingest_range(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef bint _screen(self, Samples batch, Py_ssize_t start, Py_ssize_t stop) except -1
    cdef bint _is_plain(self, Samples batch, Py_ssize_t start, Py_ssize_t stop) except -1
    @cython.final
    cdef inline bint _is_valid_at(self, Samples batch, Py_ssize_t i) noexcept
    @cython.final
    cdef inline bint _is_present_at(self, Samples batch, Py_ssize_t i) noexcept
    cdef _add_one_of(self, Samples batch, Py_ssize_t i)

    @cython.locals(peer=Accumulator)
    cpdef _absorb(self, other)
    cpdef _clear(self)
    cdef _advance(self, time)
    cdef _saved_time(self)
    cdef _load_time(self, newest)

cpdef counted(Accumulator judge, y_true, y_pred, w)
cdef require_length(column, str name, Py_ssize_t n)
