cimport cython
from offby.core cimport accumulator, keys, native, numbers, samples
from offby.core.accumulator cimport Accumulator
from offby.core.samples cimport Samples

cdef long long _UNSEEN, _OVERFLOWED, _STAGED_SAMPLES

@cython.final
cdef class Segments:
    cdef Accumulator template
    cdef Py_ssize_t max_keys
    cdef dict members

    @cython.locals(member=Accumulator)
    cdef update(self, y_true, y_pred, w, key, t)
    cdef update_many(self, y_true, y_pred, w, key, t)
    @cython.locals(member=Accumulator)
    cdef Accumulator member(self, key)
    cdef _place(self, key)
    @cython.locals(member=Accumulator, needs_a_look=bint, keeps_positions=bint, is_bare=bint)
    @cython.locals(at=cython.longlong, shift=cython.longlong, last=cython.longlong, i=Py_ssize_t)
    cdef _scatter(self, Samples batch, code_store, long long base, names)
    cdef inline bint _admit(self, Samples batch, Py_ssize_t i, names, long long code) except -1

@cython.locals(member=Accumulator)
cdef long long _hand_over(list lanes, Samples staged, long long at, long long shift) except -1
cdef Py_ssize_t _stage(
    Samples batch, Samples staged, long long* codes, long long base, long long n_codes,
    long long* cursors, long long last, Py_ssize_t i,
) noexcept
