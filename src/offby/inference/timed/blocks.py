"""Trailing blocks of steps: how far they reach, and what they add up to."""

from typing import NamedTuple

import numpy as np

from offby.inference.timed.steps import (
    DAY,
    HOUR,
    WEEK,
    Flags,
    Floats,
    Integers,
    Steps,
    predictions,
    ratio,
)
from offby.kernels.step_sums import (
    ABSOLUTE,
    COUNT,
    INVALID,
    PEAK,
    SIGNED,
    SQUARED,
    TARGET,
    WEIGHT,
    WEIGHT2,
)

# A block is this long, or longer until it has this many samples, so slow streams take their time.
LENGTHS = np.array([1, 3 * HOUR, DAY, 3 * DAY, WEEK, 2 * WEEK])
LEAST_ROWS = np.array([1, 3, 6, 12, 24, 48])
N_SHORT = 2  # the blocks that are shorter than a day
DAILY, WEEKLY = 2, 4

WILD = 20  # times the usual error
_ABSURD = 1000
_NEIGHBOURS = 8
_DOMINANT = 0.6


class Blocks(NamedTuple):
    """Each field has a line for each length, and in it the block that ends with each step."""

    start: Integers
    is_whole: Flags
    absolute: Floats
    signed: Floats
    expected: Floats
    noise: Floats
    """One over the effective number of samples."""
    invalid: Floats
    rows: Floats
    targets: Floats


def trailing(steps: Steps, expected: Floats, floor: int, first: int = 0) -> Blocks:
    """The blocks that end with each step from row `first` on. None reaches back before `floor`.

    `expected` has each step's expected sum of absolute errors, in a line for the short blocks and
    one for the rest.
    """
    sums, most = steps.sums.T, _ABSURD * expected[0]  # a cap, lest one step wipe out all digits
    absolute, signed = np.minimum(sums[ABSOLUTE], most), sums[SIGNED].clip(-most, most)
    targets = np.minimum(sums[TARGET], _ABSURD * most)
    squares = ratio(expected, sums[WEIGHT]) ** 2 * sums[WEIGHT2]
    running = np.zeros((9, len(steps) + 1))
    columns = [
        absolute,
        signed,
        sums[INVALID],
        predictions(steps.sums),
        *expected,
        *squares,
        targets,
    ]
    np.cumsum(columns, axis=1, out=running[:, 1:])

    reach = steps.at[first:] + 1 - LENGTHS[:, None]
    rows = running[3]
    by_count = rows.searchsorted(rows[first + 1 :] - LEAST_ROWS[:, None], "right") - 1
    firsts = np.minimum(steps.at.searchsorted(reach), by_count)
    is_whole = (firsts >= 0) & (reach >= floor)
    is_whole[:N_SHORT] = True
    firsts = firsts.clip(0)
    totals = running[:, None, first + 1 :] - running[:, firsts]
    totals[[4, 6], N_SHORT:] = totals[[5, 7], N_SHORT:]
    absolute, signed, invalid, rows, expected, _, squares, _, targets = totals
    noise = ratio(squares, expected**2, 1.0)
    start = np.minimum(steps.at[firsts], reach).clip(floor)
    return Blocks(start, is_whole, absolute, signed, expected, noise, invalid, rows, targets)


def largest(sums: Floats) -> Floats:
    """About the largest error of each row."""
    return np.sqrt(sums[:, PEAK] * ratio(sums[:, COUNT], sums[:, WEIGHT]))  # type: ignore[no-any-return]


def is_wild(sums: Floats, usual: float | Floats, times: float = WILD) -> Flags:
    """Whether a row has an error of so many times the usual size."""
    return largest(sums) > times * usual


def is_outweighed(sums: Floats, usual: float | Floats) -> Flags:
    """Whether a row has one wild error that outweighs its others."""
    return is_wild(sums, usual) & (sums[:, PEAK] > _DOMINANT * sums[:, SQUARED])


def is_stray(steps: Steps, usual: float, rare: float) -> Flags:
    """The steps that one wild error outweighs, with no other such error just before them.

    One bad label is no drift. The sums cannot give it back, so its whole step is set aside.
    Heavy tails make wild errors common, so only those above `rare` bear each other out.
    """
    found = is_outweighed(steps.sums, usual)
    if found.any():
        is_rare = largest(steps.sums) > rare
        wild = np.flatnonzero(is_rare & is_wild(steps.sums, usual))
        found[wild[1:][np.diff(wild) <= _NEIGHBOURS]] = False
        absurd = np.flatnonzero(is_wild(steps.sums, max(usual, rare / 100), _ABSURD))
        found[absurd[1:][np.diff(steps.at[absurd]) <= DAY]] = False
    return found


def with_context(table: Steps, start: int, stop: int) -> Steps:
    """The steps from `start` to before `stop`, after all that their blocks and `is_stray` read."""
    by_time = table.at.searchsorted(start - LENGTHS[-1] - DAY)
    by_count = table.at.searchsorted(start) - 10 * LEAST_ROWS[-1]  # some may lack their labels
    first = max(min(by_time - _NEIGHBOURS, by_count), 0)
    return table[first : table.at.searchsorted(stop)].telling()
