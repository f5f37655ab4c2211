# The compiled twins of native.py, which says what each does.
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from cpython.datetime cimport timedelta_days, timedelta_microseconds, timedelta_seconds
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport PyTypeObject
from cpython.pythread cimport PyThread_get_thread_ident
from libc.math cimport NAN
from libc.string cimport memcpy, memmove, memset, strcmp

cdef extern from "Python.h":
    ctypedef struct PyMethodDef
    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method
    void* let_go "(void*)PyEval_SaveThread"()
    void PyEval_RestoreThread(void* thread)
    int check_signals "PyErr_CheckSignals"() except -1
    void PyType_Modified(PyTypeObject* owner)
    ctypedef struct Getter "PyTypeObject":
        object (*tp_descr_get)(object, object, void*)
    Getter* type_of "Py_TYPE"(object)
    void PyObject_GC_UnTrack(void* value)
    object PyDescr_NewMethod(PyTypeObject* owner, PyMethodDef* method)

cdef extern from *:
    void __builtin_prefetch(void* address) nogil
    double* on_stack "(double*)__builtin_alloca"(size_t n_bytes) nogil

ctypedef fused Item:
    double
    long long
    unsigned char
    int

cdef inline void prefetch(Item* pointer, Py_ssize_t offset) noexcept nogil:
    __builtin_prefetch(pointer + offset)

cdef inline void fetch_ahead(double* y, double* p, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(0, n, 8):
        __builtin_prefetch(y + i + line + 256)
        __builtin_prefetch(p + i + line + 256)

cdef inline object read_slot(object slot, object instance):
    return type_of(slot).tp_descr_get(slot, instance, NULL)

cdef inline void untrack(object value) noexcept:
    PyObject_GC_UnTrack(<void*>value)

cdef inline object method_of(subclass, method):
    return PyDescr_NewMethod(<PyTypeObject*>subclass, (<PyMethodDescrObject*>method).d_method)

cdef inline bint is_compiled() noexcept nogil:
    return True

cdef inline bytearray allocate(Py_ssize_t count):
    cdef bytearray store = PyByteArray_FromStringAndSize(NULL, 8 * count)
    memset(PyByteArray_AS_STRING(store), 0, 8 * count)
    return store

cdef inline unsigned char* octets(object buffer) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(buffer, &view, PyBUF_SIMPLE)
    cdef void* address = view.buf
    PyBuffer_Release(&view)
    return <unsigned char*>address

cdef inline double* floats(object buffer) except? NULL:
    return <double*>octets(buffer)

cdef inline long long* integers(object buffer) except? NULL:
    return <long long*>octets(buffer)

cdef inline int* small_integers(object buffer) except? NULL:
    return <int*>octets(buffer)

cdef inline double* at(double* pointer, Py_ssize_t offset) noexcept nogil:
    return pointer + offset

cdef inline double* on_line(double* pointer) noexcept nogil:
    return <double*>((<size_t>pointer + 63) & ~<size_t>63)

cdef inline void copy(double* target, double* source, Py_ssize_t count) noexcept nogil:
    memmove(target, source, 8 * count)

cdef inline bint is_float(object value) noexcept:
    return PyFloat_Check(value)

cdef inline double unbox(object value) noexcept:
    return PyFloat_AS_DOUBLE(value)

cdef inline double quick_float(object value) noexcept:
    cdef int overflow = 0
    cdef long long whole
    if PyFloat_CheckExact(value):
        return PyFloat_AS_DOUBLE(value)
    if PyLong_CheckExact(value):
        whole = PyLong_AsLongLongAndOverflow(value, &overflow)
        if not overflow:
            return <double>whole
    return PyFloat_AS_DOUBLE(value) if PyFloat_Check(value) else NAN

cdef inline bint is_float_column(object array) noexcept:
    cdef Py_buffer view
    try:
        PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    except ValueError:  # NumPy exports no buffer for times
        return False
    cdef bint fits = view.ndim == 1 and view.strides[0] == 8 and strcmp(view.format, "d") == 0
    PyBuffer_Release(&view)
    return fits

cdef inline long long to_bits(double value) noexcept nogil:
    cdef long long bits
    memcpy(&bits, &value, 8)
    return bits

cdef inline double from_bits(long long bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value

cdef inline long long word(unsigned char* data, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
    cdef long long value = 0
    if length > 0:
        memcpy(&value, data + start, min(length, 8))
    return value

cdef inline str text(unsigned char* data, Py_ssize_t start, Py_ssize_t length):
    return data[start : start + length].decode("utf-8", "surrogateescape")

cdef inline long long mix(long long state, long long value) noexcept nogil:
    cdef unsigned long long product = <unsigned long long>(state ^ value) * 0x9E3779B97F4A7C15ULL
    return (product ^ product >> 32) & (~0ULL >> 1)

cdef inline long long floor_divide(long long dividend, long long divisor) noexcept nogil:
    return dividend // divisor - (dividend % divisor < 0)

cdef inline long long microseconds(object span) noexcept:
    cdef long long days = timedelta_days(span)
    return (days * 86400 + timedelta_seconds(span)) * 1000000 + timedelta_microseconds(span)

cdef inline unsigned long thread_id() noexcept:
    return PyThread_get_thread_ident()

cdef inline void* let_go_for(Py_ssize_t n) noexcept:
    return let_go() if n >= 65536 else NULL

cdef inline void take_back(void* thread) noexcept:
    if thread != NULL:
        PyEval_RestoreThread(thread)

cdef inline add_attribute(owner, name, value):
    (<dict>(<PyTypeObject*>owner).tp_dict)[name] = value
    PyType_Modified(<PyTypeObject*>owner)

cdef inline Py_ssize_t distance(double* first, double* second) noexcept:
    return second - first
