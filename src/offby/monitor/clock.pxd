cimport cython
from libc cimport math

cdef double _NAN, _INF

cdef long long WARM_UP
cdef double _LEAST_JUMP, _DOUBT_SECONDS

@cython.final
cdef class SourceClock:
    cdef double slack, time, ahead, last, gap, passed_over_at
    cdef long long seen, repeats
    cdef readonly bint is_idle, has_times, has_labels
    cdef public object held

    @cython.locals(reach=double)
    cdef void see(self, double t) noexcept
    cdef inline double reach(self) noexcept
    cdef bint leaps(self, double t, double least) noexcept
    cdef double apparent(self) noexcept

@cython.final
cdef class Clock:
    cdef readonly dict sources
    cdef double slack, floor, caught_up, now, newest, labelled, others
    cdef double roll_call_ends, offset, doubt_ends
    cdef bint is_told, is_holding

    @cython.locals(own=SourceClock, source=SourceClock)
    cpdef SourceClock enter(self, name)
    cdef void see(self, SourceClock source, double t) noexcept
    cdef double reached(self, SourceClock source) noexcept
    @cython.locals(source=SourceClock, slowest=double, newest=double)
    cpdef double apparent(self) except? -1
    @cython.locals(source=SourceClock)
    cpdef double time_of(self, name) except? -1
    @cython.locals(source=SourceClock)
    cpdef expect(self, names)
    @cython.locals(source=SourceClock)
    cpdef set_idle(self, name, bint is_idle)
    @cython.locals(source=SourceClock)
    cpdef catch_up(self, double t)
    @cython.locals(seconds=double, steady=double, offset=double)
    cdef _read_machine(self)
    @cython.locals(own=SourceClock, source=SourceClock)
    cpdef absorb(self, content)
