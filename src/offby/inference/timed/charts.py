"""Reads the whole stream's trailing blocks against a reference."""

import math
from typing import Any, NamedTuple

import numpy as np

from offby.inference.timed import blocks
from offby.inference.timed.blocks import LENGTHS, N_SHORT, Blocks
from offby.inference.timed.reference import Reference
from offby.inference.timed.steps import DAY, Flags, Floats, Integers, Steps, predictions, ratio
from offby.kernels.step_sums import ABSOLUTE, COUNT, INVALID, SIGNED, TARGET, WEIGHT

# What a chart watches. The order is that of precedence.
OF_INVALID, OF_SPREAD, OF_BIAS = range(3)
_COLLAPSE_SAMPLES = 4.5
_SKILLED_WAPE = 0.5  # a model that is worse than this may well predict about zero


class Reading(NamedTuple):
    """For each step in `at`: the blocks that end with it, a line for each length."""

    at: Integers
    start: Integers
    rise: Floats
    """The logarithm of the error over the expected error; NaN where there is no such block."""
    limit: Floats
    bias: Floats
    bias_limit: Floats
    invalid_share: Floats
    alarms: Flags
    """By chart, length and step."""


def judged(reference: Reference, table: Steps, floor: int, start: int, stop: int) -> Steps:
    """The steps that the blocks from `start` to `stop` are made of."""
    rows = blocks.with_context(table, start, stop)
    return rows[(rows.at >= floor) & ~blocks.is_stray(rows, reference.usual, reference.rare)]


def read(reference: Reference, rows: Steps, floor: int, start: int) -> Reading:
    """Read the `judged` rows from `start` on."""
    first = int(rows.at.searchsorted(start))
    found = blocks.trailing(rows, reference.expected(rows), floor, first)
    return _reading(reference, rows.at[first:], found)


def read_provisional(
    reference: Reference, rows: Steps, floor: int, start: int
) -> tuple[Reading, float]:
    """Read steps that still lack labels, for gross failures alone.

    The first labels are not typical, so a step counts as if it were as full as the fullest of the
    day before, and all the errors still to come were zero. Also returns how much more absolute
    error the newest step can surely take without an alarm.
    """
    first = int(rows.at.searchsorted(start))
    before = rows[min(int(rows.at.searchsorted(start - DAY)), max(first - 1, 0)) : first]
    before = before if len(before) else reference.rows[-DAY:]
    fullest = before.sums[predictions(before.sums).argmax()]
    sums = rows.sums.copy()
    lacking = (1 - predictions(sums[first:]) / predictions(fullest)).clip(0)
    filling = np.where(np.isin(np.arange(len(fullest)), [ABSOLUTE, SIGNED, INVALID]), 0, fullest)
    filling[COUNT] = predictions(fullest)
    sums[first:] += lacking[:, None] * filling
    filled = Steps(rows.at, rows.key, sums)
    found = blocks.trailing(filled, reference.expected(filled), floor, first)
    reading = _reading(reference, rows.at[first:], found)
    reading.alarms[:, N_SHORT:] = False
    room = (np.exp(reference.floor) * found.expected - found.absolute)[:N_SHORT, -1:]
    is_weighed = sums[-1:, WEIGHT].any()
    return reading, float(room.min()) if room.size and is_weighed else 0.0


def _reading(reference: Reference, at: Integers, found: Blocks) -> Reading:
    is_read = found.is_whole & (found.expected > 0)
    rise = np.where(is_read, np.log(ratio(found.absolute, found.expected).clip(1e-9)), np.nan)
    bias = np.where(is_read, ratio(found.signed, found.expected), np.nan)
    limit, bias_limit = reference.limits(found.noise)
    bias_limit[:N_SHORT] = np.inf  # a bias may follow the hour of the day
    share = found.invalid / found.rows
    alarms = np.zeros((3, *rise.shape), np.bool_)
    alarms[OF_SPREAD], alarms[OF_BIAS] = rise > limit, np.abs(bias) > bias_limit
    # Predictions that have fallen to about zero are no mere bad day, however wide the limit is.
    has_collapsed = np.abs(found.signed + found.targets) < 0.1 * found.targets
    has_skill = reference.total[ABSOLUTE] < _SKILLED_WAPE * reference.total[TARGET]
    has_collapsed &= has_skill & (found.noise < 1 / _COLLAPSE_SAMPLES)
    alarms[OF_SPREAD] |= has_collapsed & (rise > reference.allowed + math.log(2))
    if found.invalid.any():
        n = len(reference.allowed_invalid)
        evidence = found.rows[:n] * _divergence(share[:n], reference.allowed_invalid)
        needed = reference.deviations[:n] ** 2 / 2
        alarms[OF_INVALID, :n] = found.is_whole[:n] & (evidence > needed)
    return Reading(at, found.start, rise, limit, bias, bias_limit, share, alarms)


def _divergence(share: Floats, allowed: Floats) -> Floats:
    """The binomial log likelihood ratio, a sample, that a share is above the allowed one."""
    share = np.clip(share, allowed, 1 - 1e-12)
    rest = (1 - share) * np.log((1 - share) / (1 - allowed))
    return np.asarray(share * np.log(share / allowed) + rest)


def excess(reference: Reference, rows: Steps, chart: int, level: float) -> Any:
    """How far each step is above halfway from normal to `level`, which is what a chart read."""
    sums, expected = rows.sums, reference.expected(rows)[1]
    if chart == OF_INVALID:
        return sums[:, INVALID] - predictions(sums) * (level + reference.invalid_share) / 2
    if chart == OF_BIAS:
        halfway = expected * (level + reference.bias) / 2
        return (math.copysign(1, level) * (sums[:, SIGNED] - halfway)).clip(
            -10 * expected, 10 * expected
        )
    halfway = min(math.exp(level / 2), 10)
    return np.minimum(sums[:, ABSOLUTE], 20 * halfway * expected) - halfway * expected


def onset(reference: Reference, rows: Steps, chart: int, level: float, block_start: int) -> int:
    """The step from which the excess up to the last of `rows` is greatest."""
    earliest = min(block_start, int(rows.at[-1] - LENGTHS[-1]))
    rows = rows[rows.at.searchsorted(earliest) :]
    backwards = np.cumsum(excess(reference, rows, chart, level)[::-1])
    return int(rows.at[-1 - backwards.argmax()])
