cimport cython
from libc cimport math

from offby.inputs cimport keys, times
from offby.kernels cimport micros, native
from offby.monitor cimport event as events
from offby.monitor.event cimport Event

cdef object UNSET
cdef double _NAN
cdef Py_ssize_t _MAX_BYTES, _MAX_CHARACTERS

@cython.final
cdef class Decoder:
    cdef list names
    cdef tuple slots, routes
    cdef object parse, layout
    cdef bytes flatten_if
    cdef bint has_paths
    cdef frozenset missing_words, missing_codes
    cdef Py_ssize_t models, segments, first_segment, weight_at, version_at
    cdef Py_ssize_t time_at, label_time_at, id_at, label_id_at
    cdef double unit

    @cython.locals(i=Py_ssize_t)
    cdef decode(self, bytes message, Event event)
    cdef inline double masked(self, double number) except? -1
    cdef inline _get(self, values, Py_ssize_t at)
    @cython.locals(route=tuple, i=Py_ssize_t)
    cdef _follow(self, value, Py_ssize_t at)
    @cython.locals(content=bytes)
    cdef _values(self, bytes message)
    @cython.locals(named=bint, given=bint, i=Py_ssize_t, y_pred=double)
    cdef _read_numbers(self, values, Event event)
    cdef inline double _number(self, value, Py_ssize_t at) except? -1
    cdef double _other_number(self, value, Py_ssize_t at) except? -1
    @cython.locals(at=Py_ssize_t)
    cdef _id(self, values, bint is_prediction)
    cdef _read_times(self, values, Event event)
    @cython.locals(number=double)
    cdef double _ticks(self, value) except? -1
    cdef _required(self, values, Py_ssize_t at)

cpdef segment(value)
cdef _spelled_number(str text)
cdef bint _is_given(value) noexcept
