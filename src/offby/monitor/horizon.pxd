cimport cython

cdef double _EARLIEST, _LATEST
cdef int _WARM_UP

@cython.final
cdef class Horizon:
    cdef double slack, reach, leap, oldest, newest
    cdef int seen

    cpdef double admit(self, double t, double now) except? -1
    @cython.locals(gap=double)
    cdef bint is_leap(self, double t) noexcept
    cdef void see(self, double t) noexcept
