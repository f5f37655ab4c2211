cimport cython
from offby.core cimport native, samples
from offby.core.samples cimport Samples

cdef long long _CACHED_FIELDS, _LEAST_ROOM, _MOST_ROOM, _ROOM_MASK

@cython.final
cdef class Bins:
    cdef Samples batch, out
    cdef long long base, n_codes, fields, n_bins, n_open, room, length, sweep_every
    cdef tuple stores
    cdef double* records
    cdef long long* ticks
    cdef long long* cursors
    cdef long long* codes
    cdef long long* opened
    cdef Py_ssize_t fill(self, Py_ssize_t i, Py_ssize_t stop) noexcept
    cdef Py_ssize_t code_of(self, Py_ssize_t i) except -1
    cdef bint is_open(self, long long code) noexcept
    cdef bint is_filling(self, long long code) noexcept
    cdef open(self, long long code)
    cdef long long drain(self, long long code) noexcept
