cimport cython

from offby.kernels cimport native
from offby.kernels.locks cimport Lock

cdef class Stateful:
    cdef Lock lock
    cdef bint ready
    cpdef Lock locked(self)
    @cython.final
    cdef inline bint _is_ready(self) noexcept
    @cython.final
    cdef _require_ready(self)
    @cython.final
    cdef _peer(self, other)
    cpdef str _refusal(self, other)
    cpdef _absorb(self, other)
    @cython.final
    cdef _merge_locked(self, other)
    cdef bint _absorbs_at_once(self) noexcept
    cpdef _clear(self)
