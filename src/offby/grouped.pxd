cimport cython
from offby.core.accumulator cimport Accumulator
from offby.core.segments cimport Segments
from offby.core.summary cimport Summary

cdef class Grouped:
    cdef Segments segments
    @cython.final
    cdef Segments _segments(self)
    cdef Summary _summary_template(self, str method)
    @cython.locals(part=Summary)
    cdef tuple _defined(self, metric, min_count)
    cdef _merge(self, Grouped other)

cdef _merged(Accumulator total, list parts, newest)
