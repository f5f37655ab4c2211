cimport cython

from offby.summaries.accumulator cimport Accumulator
from offby.summaries.segments cimport Segments

@cython.final
cdef class Tracker:
    cdef readonly object totals, windows, drift
    cdef readonly bint segmented
    cdef list _shards
    cdef object _merged_at, _announced

    @cython.locals(grouped=Segments, plain=Accumulator)
    cdef int add(self, y_true, y_pred, w, key, t) except -1
    @cython.locals(grouped=Segments, plain=Accumulator)
    cdef add_many(self, y_true, y_pred, w, keys, t)
    cdef bint has_news(self) except -1
