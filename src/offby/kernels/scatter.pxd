cimport cython

from offby.kernels cimport native, rows, samples
from offby.kernels.bins cimport Bins
from offby.kernels.layout cimport Layout
from offby.kernels.samples cimport Samples
from offby.kernels.table cimport Table

cdef Py_ssize_t _LONG_RUN, _TURN

@cython.final
cdef class _Share:
    cdef Layout layout
    cdef Samples batch, kept
    cdef readonly Table table
    cdef readonly object first_store
    cdef Bins bins
    cdef object slot_store
    cdef long long n_rows, capacity
    cdef bint has_codes
    cdef long long* firsts
    cdef int* slots

    cdef _take_turn(self, Py_ssize_t start, Py_ssize_t stop)
    cpdef absorb(self, _Share other)
    cdef long long row_of(self, Py_ssize_t i) noexcept nogil

cpdef tuple tabulate(Layout layout, Samples batch, codes=*, long long base=*, long long n_codes=*)
@cython.locals(row=cython.longlong, end=Py_ssize_t)
cdef bint _add(_Share share, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
cdef Py_ssize_t _end_of_run(Bins bins, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
@cython.locals(row=cython.longlong, code=cython.longlong)
cdef bint _add_slab(_Share share, Bins bins) noexcept nogil
@cython.locals(invalid=Py_ssize_t)
cdef void _add_to_one_row(
    Table table, Layout layout, Py_ssize_t row, Samples batch, Samples kept,
    Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil
