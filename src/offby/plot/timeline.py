"""Errors step by step, along time or along rows, in steps that grow with the stream."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offby import OVERFLOW, Errors, Grouped
from offby.inputs import times
from offby.plot.sample import Floats

MAX_STEPS = 200
_FEWEST_STEPS = 12
_ENOUGH_ROWS = 100
_STRAY_SHARE = 0.01

# Each length divides the next, so that longer steps are exact merges of shorter ones.
_DURATIONS = "1ms 10ms 100ms 1s 5s 15s 1m 5m 15m 1h 3h 6h 12h 1d 1w 4w 12w 48w 240w"
_TIME_LENGTHS = [times.duration(text, "step") for text in _DURATIONS.split()]
_ROW_LENGTHS = [lead * 10**power for power in range(18) for lead in (1, 5)]
_MONTH = 30.44 * 86400
_MONDAY = times.duration("4d", "step")

Figures = Mapping[str, Any]


class Timeline(NamedTuple):
    """Figures by the start of their step, in order: epoch seconds if `timed`, else a row number.

    `step` is a duration such as "1d" or "1mo", or a number of rows. `left_out` counts the rows
    whose time is missing, or so far from the rest that the axis would hide them all.
    """

    points: Mapping[float, Figures]
    step: str
    timed: bool = True
    left_out: int = 0

    @property
    def length(self) -> float:
        """A step's seconds or rows. Calendar months get their mean length."""
        if not self.timed:
            return float(self.step.replace(",", ""))
        if self.step.endswith("mo"):
            return int(self.step[:-2]) * _MONTH
        return times.duration(self.step, "step") / 1e6


class Stepper:
    """At most `MAX_STEPS` steps. Their length depends on the rows alone, not on their order."""

    def __init__(self, metrics: Sequence[str], timed: bool) -> None:
        self.timed = timed
        self._template = Errors(metrics, on_invalid="skip")
        self._lengths = _TIME_LENGTHS if timed else _ROW_LENGTHS
        self._origin = _MONDAY if timed else 0
        self._steps: dict[int, Errors] = {}

    def add(self, y_true: Floats, y_pred: Floats, w: Floats | None, at: NDArray[np.int64]) -> None:
        """`at` is each row's time in microseconds, or its number."""
        at = at - self._origin
        # A few rows show most lengths to be too short, without a pass over all of them.
        while len(np.unique(at[:: len(at) // 1000 + 1] // self._lengths[0])) > MAX_STEPS:
            self._steps, self._lengths = _lengthened(self._steps, self._lengths)
        while True:
            batch = Grouped(self._template, MAX_STEPS)
            batch.update_many(y_true, y_pred, w, key=at // self._lengths[0])
            steps: dict[Any, Errors] = dict(batch.items())
            if OVERFLOW not in steps and len(steps.keys() | self._steps.keys()) <= MAX_STEPS:
                break
            self._steps, self._lengths = _lengthened(self._steps, self._lengths)
        for step, errors in steps.items():
            self._steps.setdefault(step, self._template.fresh()).merge(errors)

    def read(self, count: int) -> Timeline | None:
        """Steps long enough to be read. `count` is the number of valid rows, timed or not."""
        steps, lengths = _without_strays(self._steps), self._lengths
        if not steps:
            return None
        while max(steps) - min(steps) >= MAX_STEPS or _is_noisy(steps, lengths):
            steps, lengths = _lengthened(steps, lengths)
        length, unit = lengths[0], 1e6 if self.timed else 1
        points = {(k * length + self._origin) / unit: steps[k].to_dict() for k in sorted(steps)}
        step = times.spell(length) if self.timed else f"{length:,}"
        return Timeline(points, step, self.timed, count - sum(e.count for e in steps.values()))


def _lengthened(
    steps: Mapping[int, Errors], lengths: list[int]
) -> tuple[dict[int, Errors], list[int]]:
    longer: dict[int, Errors] = {}
    for step, errors in steps.items():
        longer.setdefault(step // (lengths[1] // lengths[0]), errors.fresh()).merge(errors)
    return longer, lengths[1:]


def _is_noisy(steps: Mapping[int, Errors], lengths: list[int]) -> bool:
    """Whether the steps hold few rows, and longer ones would still make a line."""
    if statistics.median(errors.count for errors in steps.values()) >= _ENOUGH_ROWS:
        return False
    return len(lengths) > 1 and len(_lengthened(steps, lengths)[0]) >= _FEWEST_STEPS


def _without_strays(steps: Mapping[int, Errors]) -> dict[int, Errors]:
    """Leaves out the few rows that are dated 1970, say, among this year's."""
    order = sorted(step for step, errors in steps.items() if errors.count)
    if not order:
        return {}
    counts = [steps[step].count for step in order]
    levels = [_STRAY_SHARE, 1 - _STRAY_SHARE]
    first, last = np.quantile(order, levels, weights=counts, method="inverted_cdf").tolist()
    reach = 2 * (last - first + 1)
    return {step: steps[step] for step in order if first - reach <= step <= last + reach}
