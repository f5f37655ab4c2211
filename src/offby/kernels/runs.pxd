cimport cython
from libc cimport math

from offby.kernels cimport native, rows, samples, terms
from offby.kernels.layout cimport TermFunction
from offby.kernels.table cimport Table

cdef Py_ssize_t _SHORT

@cython.final
cdef class Runs:
    cdef Table table
    cdef Py_ssize_t length, n
    cdef object store
    cdef long long* runs

    @cython.locals(
        weighted=bint, has_codes=bint, n=Py_ssize_t, n_codes=Py_ssize_t, start=Py_ssize_t,
        stop=Py_ssize_t, end=Py_ssize_t, code=cython.longlong,
    )
    cdef _find(self, y, p, w, codes, places)
    @cython.locals(weighted=bint, i=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t)
    cpdef add(self, Py_ssize_t column, str name, y, p, w, double level=*, double scale=*)

cdef TermFunction _named(str name) except NULL
cdef double _first(double y, double p, double parameter, double zoom) noexcept nogil
cdef double _at_or_below(double y, double p, double parameter, double zoom) noexcept nogil
cpdef sums(Table table, Py_ssize_t column)
cpdef set_sums(Table table, Py_ssize_t column, values)
