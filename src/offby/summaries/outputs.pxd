cimport cython
from offby.kernels cimport native
from offby.summaries.stateful cimport Stateful
from offby.summaries.accumulator cimport Accumulator

@cython.locals(member=Accumulator)
cpdef bint update_each(list members, list targets, list predictions, w) except -1
cpdef share_lock(Stateful owner, Stateful part)
