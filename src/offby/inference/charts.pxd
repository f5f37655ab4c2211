cimport cython
from libc cimport math

cdef int BLOCK, MAX_HOLD_FACTOR, RELAPSE_HOLDS
cdef int ONSET, ONSET_TIME, COUNT, TOTAL, ABSOLUTE, SQUARED, RUNNING, SETTLED, GROSS_CHART
cdef double GROSS_STEP

@cython.final
cdef class Charts:
    cdef double per_unit  # first, so that the arrays after it are aligned for vector loads
    cdef double[8] low, high, slope, drain, level, age
    cdef double[64] errors, positions, times
    cdef double[10][6] tallies
    cdef double base_hold, hold, calm, gross, invalid_step, valid_step, invalid_level
    cdef double[4] invalid
    cdef Py_ssize_t fill
    cdef bint raised, peaked, is_of_invalid

    @cython.locals(
        values=cython.double[8], k=Py_ssize_t, fill=Py_ssize_t,
        scaled=double, square=double, value=double, level=double, spread=double, others=double,
        rise=double,
    )
    cdef bint add(self, double error, double position, double time) noexcept
    @cython.locals(tally=cython.p_double, k=Py_ssize_t)
    cdef bint add_invalid(self, double position, double time) noexcept
    cdef double invalid_share(self) noexcept
    @cython.locals(chart=Py_ssize_t, relapse=bint)
    cdef void _open(self) noexcept
    @cython.locals(highest=double)
    cdef bint _end_block(self) noexcept
    @cython.locals(
        totals=cython.double[65], absolutes=cython.double[65], squares=cython.double[65],
        tally=cython.p_double, k=Py_ssize_t, last=Py_ssize_t, error=double,
    )
    cdef void _tally_block(self) noexcept
    @cython.locals(chart=Py_ssize_t, k=Py_ssize_t)
    cdef Py_ssize_t _highest(self) noexcept
    @cython.locals(field=Py_ssize_t)
    cdef void _copy_tally(self, Py_ssize_t source, Py_ssize_t target) noexcept
    cdef list settled(self)
    cdef dict content(self)
    cdef load(self, content)
