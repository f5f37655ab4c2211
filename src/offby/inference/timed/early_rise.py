"""Finds a lasting rise in a reference's first days, when there was too little to judge it by."""

from typing import NamedTuple

import numpy as np

from offby.inference.timed.steps import DAY, Floats, Integers

_LEAST_DAYS = 14  # so that each day of the week is seen twice
_FIRST_DAYS = range(2, 15)  # one quiet day may be a holiday, and a later rise is raised
_DAYS_AFTER = 7
_LEAST_FACTOR = 1.5
_DEVIATIONS = 3.0  # a few steady references in a hundred pass this, which a warning can afford


class Rise(NamedTuple):
    days: int
    factor: float


def found(at: Integers, errors: Floats, exposure: Floats) -> Rise | None:
    """Fits each day's log error by its day of the week and one step, wherever that fits best."""
    days, day = np.unique((at - at[0]) // DAY, return_inverse=True)
    sums, sizes = np.bincount(day, errors), np.bincount(day, exposure)
    is_used = (sums > 0) & (sizes > 0) & (days < (at[-1] - at[0] + 1) // DAY)
    days, logs = days[is_used], np.log(sums[is_used] / sizes[is_used])
    if len(days) < _LEAST_DAYS:
        return None
    _, weekday, counts = np.unique(days % 7, return_inverse=True, return_counts=True)

    def beyond_weekday(values: Floats) -> Floats:
        return np.asarray(values - (np.bincount(weekday, values) / counts)[weekday])

    y, best, rise = beyond_weekday(logs), _DEVIATIONS, None
    for n in _FIRST_DAYS[: len(days) - _DAYS_AFTER - 1]:
        x = beyond_weekday((np.arange(len(days)) >= n).astype(float))
        if not (spread := x @ x):
            continue
        step = x @ y / spread
        variance = ((y - step * x) ** 2).sum() / (len(days) - len(counts) - 1)
        if (deviations := step / np.sqrt(variance / spread + 1e-12)) > best:
            # The last week must still be high, or it was a spell that has passed.
            is_lasting = np.median((y - step * x)[-_DAYS_AFTER:]) > -step / 2
            if is_lasting:
                best, rise = deviations, Rise(int(days[n]), float(np.exp(step)))
    return rise if rise and rise.factor >= _LEAST_FACTOR else None
