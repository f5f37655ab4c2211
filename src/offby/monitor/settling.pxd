cimport cython
from libc cimport math

cdef double _INF

cdef Py_ssize_t _BINS
cdef double SHARE, _PER_DOUBLING, _FIRST_EDGE, _LEAST_HALF_LIFE, _ENOUGH, _LEAST_JUMP

@cython.final
cdef class Settling:
    cdef double[::1] delays
    cdef double step, timeout, next_edge, estimated_at, first, trusted_from
    cdef public double settled
    cdef readonly double lag, last
    cdef bint has_news

    cdef see(self, double at, double delay)
    @cython.locals(place=Py_ssize_t, doublings=double)
    cdef note(self, double at, double delay)
    @cython.locals(edge=double)
    cdef advance(self, double t)
    cdef bint would_move(self, double t) noexcept
    cdef void go_back_to(self, double now) noexcept
    @cython.locals(place=Py_ssize_t, total=double, quickest=double, age=double, fading=double)
    cdef _estimate(self)
    @cython.locals(place=Py_ssize_t)
    cdef Py_ssize_t _bin_at(self, double rank) except -1
    @cython.locals(place=Py_ssize_t)
    cpdef absorb(self, Settling other)

cdef double _end_of(Py_ssize_t place) noexcept
cpdef double step_start(double t, double step) noexcept
