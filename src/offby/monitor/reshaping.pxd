cimport cython

from offby.kernels.layout cimport Layout
from offby.metrics.plans cimport Plan

@cython.locals(theirs=Layout, ours=Layout)
cdef list _reshaped(list content, Plan old, Plan new)
cdef dict _columns(Plan plan, dict known)
