cimport cython
from libc cimport math
from offby.kernels cimport native, samples
from offby.kernels.samples cimport Samples

@cython.locals(
    batch=Samples, i=Py_ssize_t, y=double, p=double, weight=double, error=double, square=double,
    top=double, lightest=double, heaviest=double,
)
cpdef of_samples(y_true, y_pred, w, places, Py_ssize_t n_rows)
@cython.locals(n=Py_ssize_t, i=Py_ssize_t, k=Py_ssize_t)
cpdef of_rows(rows, places, Py_ssize_t n_rows)
