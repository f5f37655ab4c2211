cimport cython

from offby.kernels cimport native, rows, samples, terms
from offby.kernels.layout cimport Layout
from offby.kernels.samples cimport Samples
from offby.kernels.table cimport Table

cdef Py_ssize_t _STRETCH, _TURN

@cython.final
cdef class _Share:
    cdef Layout layout
    cdef Samples batch, kept
    cdef readonly Table table
    cdef readonly object first_store
    cdef tuple stores
    cdef long long base, n_codes, n_rows, capacity
    cdef bint has_codes, is_narrow
    cdef int* narrow_codes
    cdef long long* codes
    cdef long long* firsts
    cdef long long* places
    cdef int* slots

    cdef _take_turn(self, Py_ssize_t start, Py_ssize_t stop)
    cpdef absorb(self, _Share other)
    cdef inline long long code_of(self, Py_ssize_t i) noexcept nogil
    cdef long long row_of(self, Py_ssize_t i) noexcept nogil

cpdef tuple tabulate(Layout layout, Samples batch, codes=*, long long base=*, long long n_codes=*)
@cython.locals(variety=cython.longlong, row=cython.longlong, code=cython.longlong, n=Py_ssize_t)
cdef bint _add(
    _Share share, Table table, Layout layout, Samples batch, Samples kept,
    Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil
@cython.locals(j=Py_ssize_t)
cdef void _add_to_their_rows(
    Table table, Layout layout, long long* places, Samples batch, Py_ssize_t start, Py_ssize_t n
) noexcept nogil
@cython.locals(invalid=Py_ssize_t)
cdef void _add_to_one_row(
    Table table, Layout layout, Py_ssize_t row, Samples batch, Samples kept,
    Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil
