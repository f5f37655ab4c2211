cimport cython

from offby.monitor.event cimport Event

cdef object ABSENT, astuple
cdef double _NAN
cdef Py_ssize_t _MAX_BYTES, _MAX_CHARACTERS

@cython.final
cdef class Decoder:
    cdef list names
    cdef object parse
    cdef Py_ssize_t models, segments, weight_at, time_at, id_at
    cdef double per_second

    @cython.locals(values=tuple)
    cdef void decode(self, bytes message, Event event, double now) except *
    cdef tuple _values(self, bytes message)
    @cython.locals(named=bint, given=bint, model=Py_ssize_t)
    cdef void _read_numbers(self, tuple values, Event event) except *
    @cython.locals(number=double)
    cdef double _seconds(self, value) except? -1
    cdef _required(self, tuple values, Py_ssize_t at)

cpdef segment(value)
cdef bint _is_given(value) noexcept
cdef double _number(value) except? -1
