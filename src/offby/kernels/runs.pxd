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
        weighted=bint, has_codes=bint, is_sound=bint, n=Py_ssize_t, n_codes=Py_ssize_t, start=Py_ssize_t,
        stop=Py_ssize_t, end=Py_ssize_t, code=cython.longlong,
    )
    cdef _find(self, y, p, w, codes, places)
    @cython.locals(weighted=bint, i=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t)
    cpdef add(self, Py_ssize_t column, str name, y, p, w, double scale=*)

@cython.locals(k=Py_ssize_t)
cpdef bint _are_small(list columns, Py_ssize_t start, Py_ssize_t stop) except -1
cdef bint _is_small(double* y, double* p, Py_ssize_t start, Py_ssize_t stop) noexcept nogil
@cython.locals(
    pointers=cython.p_double[17], group=Py_ssize_t, size=Py_ssize_t, first=Py_ssize_t,
    end=Py_ssize_t, i=Py_ssize_t, k=Py_ssize_t, miss=double, level=double,
)
cpdef _pinballs(list columns, levels, losses, crossed, Py_ssize_t start, Py_ssize_t stop)
cdef bint _may_exceed(
    double* lower, double* upper, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil
@cython.locals(start=Py_ssize_t, stop=Py_ssize_t, k=Py_ssize_t)
cpdef seasonal_sums(y, lengths, Py_ssize_t season)
@cython.locals(i=Py_ssize_t, count=double, absolute=double, squared=double, size=double)
cdef void _add_moves(double* out, double* later, double* earlier, Py_ssize_t n) noexcept nogil
cdef TermFunction _named(str name) except NULL
cdef double _first(double y, double p, double parameter, double zoom) noexcept nogil
cdef double _at_or_below(double y, double p, double parameter, double zoom) noexcept nogil
cpdef sums(Table table, Py_ssize_t column)
cpdef set_sums(Table table, Py_ssize_t column, values)
