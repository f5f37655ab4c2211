cimport cython
from libc.stdint cimport uint64_t

cdef double _NAN
cdef double ABSENT

@cython.final
cdef class Event:
    cdef double[::1] y_preds
    cdef double y_true, w, t, at
    cdef Py_ssize_t width, model
    cdef uint64_t low, high
    cdef object key, id, version
    cdef bint has_prediction, has_label

    @cython.locals(i=Py_ssize_t, value=double)
    cdef set_prediction(self, list y_preds, double w, key)
    cdef set_label(self, double y_true)

cdef class Receiver:
    cdef predicted(self, Event event, int n)
    cdef paired(self, Event event)
