"""How far a series is from independent noise: its regular cycles, and the memory of the rest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offby.inference.moments import average, moments

Floats = NDArray[np.float64]

MIN_CYCLES = 3
MAX_LINES = 12
# A periodogram line is a cycle if it stands this far above white noise, and above its neighbours.
LINE_OVER_WHITE = 15
LINE_OVER_NEIGHBOURS = 25
NEIGHBOURS = 10
SLOW_OVER_MEMORY = 2.5  # chance passes this once in 5,000
LEAKAGE = 3  # a period that does not divide the length spills into this many lines a side


class Dependence(NamedTuple):
    memory: float
    """How many samples carry as much evidence as one independent sample would."""
    cycle: Floats | None
    """The periodic part of the series, in standard deviations, if it has one."""


def dependence(series: Floats) -> Dependence:
    """Split off the cycles first: they cancel over time, and would pass for a long memory."""
    size, (mean, deviation) = series.size, moments(series)
    if deviation <= 1e-9 * abs(mean):
        return Dependence(1.0, None)
    spectrum = np.fft.rfft((series - mean) * (1 / deviation))
    power = spectrum.real**2 + spectrum.imag**2
    lines = _lines(power)
    cycle = np.fft.irfft(lines * spectrum, size) if lines.any() else None
    power[lines] = 0

    # Geyer's initial positive sequence: add autocovariances in pairs until a pair is negative.
    covariance = np.fft.irfft(power, size)[: size // 4 * 2]
    if covariance[0] <= 1e-9 * size:
        return Dependence(1.0, cycle)
    pairs = covariance[0::2] + covariance[1::2]
    total = pairs[np.minimum.accumulate(pairs) > 0].sum()
    memory = max(1.0, float(2 * total / covariance[0] - 1))
    # A faint, long memory is lost in each autocovariance's noise, but shows in the slowest lines.
    slow = average(power[1 : 1 + NEIGHBOURS]) / average(power)
    return Dependence(slow if slow > SLOW_OVER_MEMORY * memory else memory, cycle)


def _lines(power: Floats) -> NDArray[np.bool_]:
    lines = np.zeros(power.size, bool)
    [strong] = (power > LINE_OVER_WHITE * average(power)).nonzero()
    for line in strong[power[strong].argsort()[-MAX_LINES:]]:
        around = power[max(1, line - NEIGHBOURS) : line + NEIGHBOURS + 1]
        if line >= MIN_CYCLES and power[line] > LINE_OVER_NEIGHBOURS * np.median(around):
            lines[max(MIN_CYCLES - 1, line - LEAKAGE) : line + LEAKAGE + 1] = True
    return lines
