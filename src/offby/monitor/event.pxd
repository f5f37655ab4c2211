cimport cython
from libc.stdint cimport uint64_t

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
    cdef int set_prediction(self, list y_preds, double w, key) except -1
    cdef int set_label(self, double y_true) except -1

cdef class Receiver:
    cdef int predicted(self, Event event, int n) except -1
    cdef int paired(self, Event event) except -1
