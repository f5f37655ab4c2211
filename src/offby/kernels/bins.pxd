cimport cython
from offby.kernels cimport native, rows, samples
from offby.kernels.samples cimport Samples

cdef long long _ROWS_PER_BIN, _LEAST_SLAB, _MOST_SLAB

@cython.final
cdef class Bins:
    cdef Samples batch, out
    cdef long long base, spare, nowhere, first_given, fields, n_bins, n_open, slab, start, stop
    cdef tuple stores
    cdef double* records
    cdef long long* ticks
    cdef long long* codes
    cdef int* narrow_codes
    cdef unsigned char* code_bytes
    cdef bint is_narrow
    cdef int* places
    cdef int* cursors
    cdef long long* opened
    cdef long long* spans
    @cython.locals(code=cython.longlong, strays=cython.longlong)
    cdef Py_ssize_t begin(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
    cdef Py_ssize_t count(self, Py_ssize_t i, Py_ssize_t stop) noexcept nogil
    @cython.locals(codes=cython.longlong[8])
    cdef inline Py_ssize_t _count(self, Py_ssize_t i, Py_ssize_t stop, Py_ssize_t few) noexcept nogil
    cdef void put(self, Py_ssize_t i, long long code) noexcept nogil
    cdef inline long long given_code(self, Py_ssize_t i) noexcept nogil
    cdef Py_ssize_t code_of(self, Py_ssize_t i) noexcept nogil
    cdef bint is_open(self, long long code) noexcept nogil
    cdef bint open(self, long long code) noexcept nogil
    @cython.locals(at=cython.longlong)
    cdef void sort(self) noexcept nogil
    @cython.locals(codes=cython.int[8], ats=cython.int[8], ys=double[8], ps=double[8])
    cdef inline void _move(
        self, Samples batch, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t few, long long fields
    ) noexcept nogil
    cdef Py_ssize_t drain(self, long long number) noexcept nogil
    cdef inline Py_ssize_t _drain(self, long long number, Samples out) noexcept nogil
