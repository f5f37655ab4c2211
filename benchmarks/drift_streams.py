"""Seeded streams with times, for the detector on time."""

from collections.abc import Callable

import numpy as np

from benchmarks.drift_noise import Floats
from offby import Drift
from offby.inference.timed.steps import EMPTY, STEP_SECONDS, Steps
from offby.kernels import step_sums

HOUR, DAY = 3600, 86400
START = 1_704_067_200  # Monday 1 January 2024
_DRAWN = 24  # events a step; the rest of a fuller step is drawn as sums

Scale = Callable[[Floats], Floats]


def cycles(t: Floats) -> Floats:
    """The size of a healthy error: ±30% over each day, and 40% more at weekends."""
    is_weekend = (t - START) // DAY % 7 >= 5
    return (1 + 0.3 * np.sin(2 * np.pi * t / DAY)) * np.where(is_weekend, 1.4, 1.0)


def events(
    rng: np.random.Generator, rate: float, days: float, start: float = START
) -> tuple[Floats, Floats, Floats]:
    """Times, targets and healthy errors."""
    t = np.sort(rng.uniform(start, start + days * DAY, int(rate * days * DAY)))
    return t, rng.normal(100, 10, t.size), 5 * cycles(t) * rng.normal(size=t.size)


def by_sums(
    rng: np.random.Generator, rate: float, days: float, start: float, scale: Scale = cycles
) -> Drift:
    """A default detector that has seen normal errors at any rate, drawn as each step's sums.

    The traffic has a daily cycle of its own. `scale` gives the errors' size at each time.
    """
    at = np.arange(start // STEP_SECONDS, (start + days * DAY) // STEP_SECONDS).astype(np.int64)
    minutes = at[:, None] * float(STEP_SECONDS) + np.arange(30, STEP_SECONDS, 60)
    n = rng.poisson(rate * STEP_SECONDS * (1 + 0.7 * np.cos(2 * np.pi * minutes[:, 7] / DAY)))
    sizes = scale(minutes)
    size, square = sizes.mean(axis=1), (sizes**2).mean(axis=1)
    drawn = rng.normal(size=(len(at), _DRAWN)) * (np.arange(_DRAWN) < n[:, None])
    rest, shared = (n - _DRAWN).clip(0), rng.normal(size=len(at))
    sums = np.zeros((len(at), step_sums.WIDTH))
    sums[:, [step_sums.COUNT, step_sums.WEIGHT, step_sums.WEIGHT2, step_sums.ROWS]] = n[:, None]
    absolute = (rest * 0.7979 + np.sqrt(rest * 0.3634) * shared).clip(0)
    squared = (rest + np.sqrt(2 * rest) * shared).clip(0)
    signed = np.sqrt(rest) * rng.normal(size=len(at))
    sums[:, step_sums.ABSOLUTE] = size * (np.abs(drawn).sum(axis=1) + absolute)
    sums[:, step_sums.SIGNED] = size * (drawn.sum(axis=1) + signed)
    sums[:, step_sums.SQUARED] = square * ((drawn**2).sum(axis=1) + squared)
    sums[:, step_sums.TARGET] = 100.0 * n
    sums[:, step_sums.PEAK] = square * np.maximum((drawn**2).max(axis=1), 2 * np.log1p(rest))
    drift = Drift("28d")
    drift.detector.store.add_rows(Steps(at, np.zeros_like(at), sums)[n > 0], EMPTY)
    return drift
