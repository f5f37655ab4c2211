"""How the error's size follows the hour of the day and of the week."""

from typing import NamedTuple

import numpy as np

from offby.inference.timed.steps import HOUR, WEEK, Floats, Integers, ratio

_HOURS = WEEK // HOUR
_PRIOR_SAMPLES = 5  # so many samples of the overall level are mixed into each hour
_SMOOTHING = 3  # hours either side; a few weeks are too few to know each hour of the week alone


class Cycles(NamedTuple):
    hourly: Floats
    """The expected absolute error for each unit of exposure, in each hour of the week."""
    ceiling: Floats
    """The most of each hour and its neighbours, which allows for a change of the clocks."""
    held_out: Floats
    """`hourly` for each of the reference's steps, with the weekly part from the other weeks."""


def hour_of(at: Integers) -> Integers:
    return at // HOUR % _HOURS


def fit(at: Integers, errors: Floats, exposure: Floats, n_samples: float, level: float) -> Cycles:
    """`errors` and `exposure` are each step's sums, and `level` is the ratio of their totals."""
    hour, prior = hour_of(at), _PRIOR_SAMPLES * exposure.sum() / n_samples
    seen = np.bincount(hour % 24, exposure, 24)
    daily = (np.bincount(hour % 24, errors, 24) + prior * level) / (seen + prior)
    daily[seen == 0] = daily.max()
    weekly, held_out = _weekly(at, errors, exposure * daily[hour % 24], prior * level)
    hourly = np.tile(daily, 7) * weekly
    ceiling = np.max([hourly, np.roll(hourly, 1), np.roll(hourly, -1)], axis=0)
    return Cycles(hourly, ceiling, daily[hour % 24] * held_out)


def _weekly(at: Integers, errors: Floats, expected: Floats, prior: float) -> tuple[Floats, Floats]:
    """Factors by hour of the week, trusted as far as each week's are borne out by the others."""
    if at[-1] - at[0] < 1.9 * WEEK:
        return np.ones(_HOURS), np.ones(len(at))
    weeks, week = np.unique(at // WEEK, return_inverse=True)
    hour = hour_of(at)

    def smoothed(values: Floats) -> Floats:
        table = np.bincount(week * _HOURS + hour, values, len(weeks) * _HOURS).reshape(-1, _HOURS)
        around = (np.arange(_HOURS) + np.arange(-_SMOOTHING, _SMOOTHING + 1)[:, None]) % _HOURS
        return table[:, around].sum(axis=1)

    excess, usual = smoothed(errors - expected), smoothed(expected)
    others = ((excess.sum(0) - excess) / (usual.sum(0) - usual + prior))[week, hour]
    trust = np.clip(ratio((others * (errors - expected)).sum(), (others**2 * expected).sum()), 0, 1)
    everyone = excess.sum(0) / (usual.sum(0) + prior)
    return (1 + trust * everyone).clip(0.05), (1 + trust * others).clip(0.05)
