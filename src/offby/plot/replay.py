"""Drift in past rows, which a file need not hold in the order of their times."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from offby.inference import Drift
from offby.plot.sample import Floats

if TYPE_CHECKING:
    from offby.inputs.numbers import Column

SORTED_ROWS = 1_000_000
# A whole history is judged at once, so false alarms must be far rarer than for a live detector.
_FALSE_ALARM_EVERY = 100_000_000
_LEAST_REFERENCE = 500
_LATE_SHARE = 0.1


class Replay:
    """Feeds a detector in time order, sorting `SORTED_ROWS` rows at a time.

    The reference is by default a tenth of the first such lot, so that it spans slow variation.
    """

    def __init__(self, reference: int | Column | None, tolerance: float) -> None:
        first = _LEAST_REFERENCE if reference is None else reference
        self._drift = Drift(first, tolerance, _FALSE_ALARM_EVERY, on_invalid="skip")
        self._chooses_reference = reference is None
        self._errors: list[Floats] = []
        self._ticks: list[NDArray[np.int64]] = []
        self._waiting = self._late = 0
        self._newest = np.iinfo(np.int64).min

    def add(self, error: Floats, ticks: NDArray[np.int64] | None) -> None:
        """An invalid row has the error NaN. It keeps its place, so that positions are rows."""
        self._errors.append(error)
        if ticks is not None:
            self._ticks.append(ticks.copy())
        self._waiting += len(error)
        if self._waiting >= SORTED_ROWS:
            self._feed()

    def read(self) -> Drift | None:
        """The detector, or None if the rows came too far out of order to trust it."""
        ended = copy.copy(self)
        ended._drift = drift = copy.copy(self._drift)
        if ended._waiting:
            ended._feed()
        is_orderly = ended._late <= _LATE_SHARE * (ended._late + drift.count + drift.skipped)
        return drift if is_orderly else None

    def _feed(self) -> None:
        error, moments = np.concatenate(self._errors), None
        if self._ticks:
            ticks = np.concatenate(self._ticks)
            late = int(np.count_nonzero(ticks < self._newest))
            order = np.argsort(ticks, kind="stable")[late:]
            error, moments = error[order], ticks[order].view("datetime64[us]")
            self._late += late
            # A few rows dated far ahead must not make all later ones late.
            self._newest = max(self._newest, int(np.quantile(ticks, 0.99, method="lower")))
        if self._chooses_reference and not self._drift.count:
            valid = np.count_nonzero(~np.isnan(error[:SORTED_ROWS]))
            self._drift.reset(max(int(valid) // 10, _LEAST_REFERENCE))
        self._drift.update_many(np.zeros(len(error)), error, t=moments)
        self._errors, self._ticks, self._waiting = [], [], 0
