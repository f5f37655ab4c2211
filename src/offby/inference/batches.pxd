cimport cython
from libc cimport math
from offby.kernels.samples cimport Samples

cdef double _NAN, LONGEST_MEMORY
cdef int COUNT, WEIGHT, ABSOLUTE, SQUARED, MAX_BATCHES, NEWEST, MAX_NEWEST

@cython.final
cdef class Batches:
    cdef double[65][4] rows
    cdef bint takes_losses
    cdef Py_ssize_t full
    cdef long long size, room, count
    cdef double fourth, largest

    @cython.locals(newest=cython.p_double, absolute=double, squared=double)
    cdef inline void add(self, double error, double w) noexcept
    cdef void add_samples(self, Samples batch, Py_ssize_t start, Py_ssize_t stop) noexcept
    @cython.locals(row=Py_ssize_t)
    cdef void _settle(self) noexcept
    @cython.locals(column=Py_ssize_t)
    cdef void _move(self, Py_ssize_t source, Py_ssize_t target) noexcept
    @cython.locals(row=Py_ssize_t, total=double)
    cdef double total(self, int column) noexcept
    cdef double mean(self, int loss) noexcept
    @cython.locals(
        sums=cython.double[64], row=Py_ssize_t, total=double, weight=double, scale=double,
        squares=double, products=double, previous=double, residual=double, correlation=double,
        variance=double,
    )
    cdef double standard_error(self, int loss, Batches other) noexcept
    cdef bint has_heavy_tails(self) noexcept
    @cython.locals(shorter=Batches)
    cdef absorb(self, Batches other)
    @cython.locals(row=Py_ssize_t, column=Py_ssize_t, target=Py_ssize_t)
    cdef void spread(self, Batches other, Py_ssize_t first, Py_ssize_t n, Py_ssize_t over) noexcept
    cdef dict content(self)
    cdef load(self, content)

@cython.locals(longest=Batches, one=Batches, is_whole=bint, i=Py_ssize_t)
cdef pool(list segments, Batches pooled)
