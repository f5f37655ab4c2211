cimport cython
from offby.summaries.stateful cimport Stateful
from offby.summaries.accumulator cimport Accumulator
from offby.summaries.segments cimport Segments
from offby.summaries.summary cimport Summary

cdef class Grouped(Stateful):
    cdef Segments segments
    @cython.final
    cdef Segments _segments(self)
    cdef Summary _summary_template(self, str method)
    @cython.locals(part=Summary)
    cdef tuple _defined(self, metric, min_count)
    cpdef str _refusal(self, other)
    @cython.locals(peer=Grouped)
    cpdef _absorb(self, other)

cdef _merged(Accumulator total, list parts, newest)
