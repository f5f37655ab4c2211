cimport cython
from libc cimport math
from offby.kernels.locks cimport Lock
from offby.summaries.stateful cimport Stateful
from offby.kernels cimport native, rows, samples, terms
from offby.inputs cimport numbers, times
from offby.kernels.clock cimport Clock
from offby.kernels.samples cimport Samples

cdef double _LIMIT

cdef class Accumulator(Stateful):
    cdef bint skips, takes_logs, keeps_positions, takes_time, needs_time, needs_rest
    cdef Clock clock
    cdef readonly long long skipped
    cdef long long n_late

    cdef _configure(self, on_invalid)

    cdef _add(self, double y, double p, double w, long long t, double rest)
    cdef _add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef void _begin_batch(self) noexcept
    cdef void _prefetch(self) noexcept
    cdef _merge(self, Accumulator other)
    @cython.locals(sibling=Accumulator)
    cdef Accumulator _sibling(self)

    @cython.locals(valid=bint, timed=bint)
    cdef _update(self, y_true, y_pred, weight, time)
    @cython.final
    cdef inline bint _is_timed(self, time) except -1
    @cython.final
    cdef inline bint _is_valid(self, double y, double p, double w) noexcept
    cdef _invalid(self, double y, double p, double w, Py_ssize_t position)

    cdef _update_many(self, y_true, y_pred, w, t)
    cdef Samples _read_batch(self, y_true, y_pred, w, t)
    cdef _ingest(self, Samples batch)
    cdef _ingest_range(self, Samples batch, Py_ssize_t start, Py_ssize_t stop)
    cdef bint _screen(self, Samples batch, Py_ssize_t start, Py_ssize_t stop) except -1
    cdef bint _is_plain(self, Samples batch, Py_ssize_t start, Py_ssize_t stop) noexcept
    @cython.final
    cdef inline bint _is_valid_at(self, Samples batch, Py_ssize_t i) noexcept
    cdef Py_ssize_t _run_to_absent(self, Samples batch, Py_ssize_t i, Py_ssize_t stop) noexcept
    @cython.final
    cdef inline bint _is_present_at(self, Samples batch, Py_ssize_t i) noexcept
    @cython.locals(n=Py_ssize_t, absent=Py_ssize_t, is_absent=bint)
    cdef Py_ssize_t _sift(
        self, Samples batch, Py_ssize_t start, Py_ssize_t stop, Samples kept
    ) noexcept
    cdef _add_one_of(self, Samples batch, Py_ssize_t i)

    @cython.locals(peer=Accumulator)
    cpdef _absorb(self, other)
    cdef _advance(self, time)
    cdef _saved_time(self)
    cdef _load_time(self, newest)

@cython.locals(fits=bint)
cdef bint _are_valid(double y, double p, bint takes_logs) noexcept
@cython.locals(n=Py_ssize_t, ys=double[4], ps=double[4])
cdef Py_ssize_t _sift_pairs(
    Samples batch, Py_ssize_t start, Py_ssize_t stop, Samples kept, bint takes_logs
) noexcept
cpdef counted(Accumulator judge, y_true, y_pred, w)
cdef require_length(column, str name, Py_ssize_t n)
