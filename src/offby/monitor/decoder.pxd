cimport cython
from libc cimport math

from offby.inputs cimport keys, times
from offby.kernels cimport micros
from offby.monitor cimport event as events
from offby.monitor.event cimport Event

cdef object UNSET, astuple
cdef double _NAN
cdef Py_ssize_t _MAX_BYTES, _MAX_CHARACTERS

@cython.final
cdef class Decoder:
    cdef list names
    cdef object parse
    cdef frozenset missing_words, missing_codes
    cdef Py_ssize_t models, segments, weight_at, version_at
    cdef Py_ssize_t time_at, label_time_at, id_at, label_id_at
    cdef double unit

    @cython.locals(values=tuple)
    cdef decode(self, bytes message, Event event)
    cdef inline double masked(self, double number) except? -1
    cdef tuple _values(self, bytes message)
    @cython.locals(named=bint, given=bint, i=Py_ssize_t)
    cdef _read_numbers(self, tuple values, Event event)
    cdef inline double _number(self, tuple values, Py_ssize_t at) except? -1
    @cython.locals(at=Py_ssize_t)
    cdef _id(self, tuple values, bint is_prediction)
    cdef _read_times(self, tuple values, Event event)
    @cython.locals(number=double)
    cdef double _ticks(self, value) except? -1
    cdef _required(self, tuple values, Py_ssize_t at)

cpdef segment(value)
cdef bint _is_given(value) noexcept
