"""Designs one CUSUM chart: its score, and the height that gives a wanted run length."""

import math
from typing import NamedTuple

import numpy as np

from offby.inference.dependence import Dependence, Floats
from offby.inference.moments import average, moments

OUTLIER_RATE = 0.02  # the share of outliers that their charts are tuned to
REFERENCE_SLACK = 0.45  # the reference is itself a sample, and may flatter the model
LOUD_SPELL = 1.1  # the noise is above its average just where a cycle peaks
MAX_SLACK = 0.1  # more would blind a chart whose reference is short beside its memory


class Chart(NamedTuple):
    """A sample adds `slope * clip(value, low, high) - drain` to a level that alarms at 1."""

    low: float
    high: float
    slope: float
    drain: float


IDLE = Chart(0.0, 0.0, 0.0, 0.0)


def contrast(before: tuple[float, float], after: tuple[float, float]) -> tuple[float, float]:
    """From two scores' moments: the rise in the mean, and a variance with a floor under it."""
    gap = after[0] - before[0]
    return gap, max(before[1] * after[1], gap * gap / 9)


def shift_chart(
    tolerated: Floats, worse: Floats, low: float, high: float, noise: Dependence, run_length: float
) -> Chart:
    """Score each sample by its log likelihood ratio in an exponential tilt towards `worse`."""
    score = tolerated.clip(low, high)
    mean, deviation = moments(score)
    gap, variance = contrast((mean, deviation), moments(worse.clip(low, high)))
    if gap <= 0:
        return IDLE
    tilt, peak = gap / variance, float(score.max())
    fall = tilt * (peak - mean) + math.log(average(np.exp(tilt * (score - peak))))
    fall += tilt**2 * max(0.0, gap * gap / 9 - deviation**2) / 2

    # Siegmund: a level that falls by `fall` a sample first reaches h after about e^h / fall.
    pace = max(fall / noise.memory, 1e-12)
    height = noise.memory * max(3.0, math.log(run_length * pace / (1 + 2.5 * math.sqrt(pace))))
    drain = tilt * mean + fall + min(REFERENCE_SLACK * height / score.size, MAX_SLACK)
    if noise.cycle is not None:
        height = _clear_of_cycle(height, tilt * deviation * noise.cycle, fall)
    return _scaled(low, high, tilt, drain, height)


def _clear_of_cycle(height: float, cycle: Floats, fall: float) -> float:
    """Share the level's fall between riding out the cycle and holding down the noise."""

    def needed(share: float) -> float:
        path = np.cumsum(cycle - (1 - share / 2) * fall)
        return LOUD_SPELL * height / share + float((path - np.minimum.accumulate(path)).max())

    return min(map(needed, (1.0, 0.75, 0.5, 0.3)))


def outlier_chart(edge: float, rarity: float, memory: float, run_length: float) -> Chart:
    """Count errors above `edge`, along a short ramp so that rounding decides nothing."""
    low, width = edge**2, max(0.02 * edge**2, 1e-300)
    jump = math.log1p(OUTLIER_RATE / rarity)
    height = memory * math.log(run_length * OUTLIER_RATE / jump)
    return _scaled(low, low + width, jump / width, jump * low / width + OUTLIER_RATE, height)


def tolerated_invalid(share: float) -> float:
    """The share of invalid predictions that is no jump from the reference's `share`."""
    return min(2 * share + 0.05, (1 + share) / 2)


def invalid_chart(share: float, false_alarm_every: float) -> tuple[float, float]:
    """What an invalid prediction adds to a level that alarms at 1, and what a valid one drains."""
    tolerated = tolerated_invalid(share)
    worse = tolerated + (1 - tolerated) / 8
    height = 2 * math.log(false_alarm_every)  # doubled, as invalid predictions come in runs
    return math.log(worse / tolerated) / height, math.log(8 / 7) / height


def _scaled(low: float, high: float, slope: float, drain: float, height: float) -> Chart:
    height = max(height, 1.1 * (slope * high - drain))  # one sample alone never raises an alarm
    return Chart(low, high, slope / height, drain / height)
