cimport cython

@cython.final
cdef class Event:
    cdef double[::1] y_preds
    cdef double y_true, w, t
    cdef object key, id
    cdef bint has_prediction, has_label

    @cython.locals(model=Py_ssize_t)
    cdef int set_prediction(self, list y_preds, double w, key) except -1
    cdef int set_label(self, double y_true) except -1
