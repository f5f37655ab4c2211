cimport cython

@cython.final
cdef class Event:
    cdef readonly double[::1] y_preds
    cdef public double y_true, w, t
    cdef public object key, id
    cdef bint has_prediction, has_label

    @cython.locals(model=Py_ssize_t)
    cpdef void set_prediction(self, list y_preds, double w, key) except *
