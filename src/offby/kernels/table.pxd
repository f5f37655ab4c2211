cimport cython

from offby.kernels cimport native, rows, sketch
from offby.kernels.formulas cimport Formula
from offby.kernels.layout cimport Layout
from offby.kernels.sketch cimport Sketch

cdef Py_ssize_t _TURN

@cython.final
cdef class Table:
    cdef Layout layout
    cdef Py_ssize_t n, stride, first_counter
    cdef object store
    cdef double* rows
    cdef list sketches

    cpdef grow(self, Py_ssize_t n)
    cdef reserve(self, Py_ssize_t capacity)
    cdef inline double* hi(self, Py_ssize_t row) noexcept nogil
    cdef inline double* lo(self, Py_ssize_t row) noexcept nogil
    cdef Sketch sketch(self, Py_ssize_t row)
    cdef void count_in(self, Py_ssize_t row, Py_ssize_t index, double n) noexcept nogil
    cdef add(self, Py_ssize_t row, double y, double p, double w)
    cdef add_row(self, Py_ssize_t row, double* hi, double* lo, Sketch other)
    cpdef absorb(self, Table other, places)
    @cython.locals(formula=Formula, n=Py_ssize_t, start=Py_ssize_t)
    cpdef read(self, list formulas, order=*)
    cdef inline void prefetch(self, Py_ssize_t row) noexcept nogil
    @cython.locals(one=Sketch)
    cpdef list content(self)
    cpdef load(self, content)
