"""Drift in past rows, which a file need not hold in the order of their times."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inference import Drift, drift_settings
from offby.inference.timed import given
from offby.inputs import times
from offby.inputs.batch import Batch
from offby.inputs.text import option
from offby.plot.sample import Floats

SORTED_ROWS = 1_000_000
# A whole history is judged at once, so false alarms must be far rarer than for a live detector.
_FALSE_ALARM_EVERY = 100_000_000
_LEAST_REFERENCE = 500
_LATE_SHARE = 0.1


# Steps of segments that a detector on time may hold, at about 100 bytes each.
MOST_SEGMENT_ROWS = 2_000_000
_BRIEF = 3 * 3600 * 10**6  # microseconds


class Replay:
    """One model's drift: on time if the rows have times, and else by sample.

    Rows that span too little time to be judged that way go by sample too, unless a setting says
    otherwise. Until that is known, both detectors are fed.
    """

    def __init__(self, **settings: Any) -> None:
        timed = drift_settings.with_defaults(settings)
        untimed = drift_settings.with_defaults(settings, has_times=False)
        self._by_time = Drift(**timed, on_invalid="skip") if _is_timed(timed) else None
        needs_time = _is_timed(untimed) or untimed.get("metric", "mae") != "mae"
        needs_time |= given.is_duration(untimed.get("false_alarm_every"))
        self._by_sample = None if needs_time and self._by_time else _InOrder(untimed)
        self._first, self._last = times.VALID.stop, times.VALID.start
        self.lost_segments = False

    def add(self, batch: Batch, is_counted: NDArray[np.bool_], is_dated: NDArray[np.bool_]) -> None:
        """`is_counted` says which rows are valid and have weight."""
        y, (p,), t = batch.y_true, batch.y_preds, batch.t
        if t is None and self._by_sample is None:
            raise ValueError(
                f"these drift settings need {option('time').rstrip('=')}; without times, give a "
                f"number of rows as the reference, as in {option('reference', '5000')}"
            )
        if t is None:
            self._by_time = None
        elif self._by_time is not None:
            kept = replace(batch, keys=()) if self.lost_segments else batch
            drift_settings.add_batch(self._by_time, kept)
            self._limit_segments(self._by_time)
            self._first = int(t.min(where=is_dated, initial=self._first))
            self._last = int(t.max(where=is_dated, initial=self._last))
            if self._last - self._first > _BRIEF:
                self._by_sample = None
        if self._by_sample is not None:
            error = np.subtract(p, y, out=np.full(len(y), np.nan), where=is_counted)
            error[~(np.abs(p) <= 1e150)] = np.inf
            self._by_sample.add(error[is_dated], t if t is None else t[is_dated])

    def read(self) -> Drift | None:
        """The detector, or None if the rows came too far out of order to trust it."""
        if self._by_sample is not None or self._by_time is None:
            return None if self._by_sample is None else self._by_sample.read()
        self._by_time.detector.store.table()
        self._limit_segments(self._by_time)
        return self._by_time

    def empty(self) -> Drift | None:
        """An empty detector on time, if the settings allow one."""
        return self._by_time and self._by_time.fresh()

    def _limit_segments(self, drift: Drift) -> None:
        if len(drift.detector.store.segments) > MOST_SEGMENT_ROWS:
            drift.detector.forget_segments()
            self.lost_segments = True


def _is_timed(settings: dict[str, Any]) -> bool:
    return given.is_timed(settings.get("reference"), settings.get("false_alarm_every"))


class _InOrder:
    """Feeds a detector by sample in time order, sorting `SORTED_ROWS` rows at a time.

    The reference is by default a tenth of the first such lot, so that it spans slow variation.
    """

    def __init__(self, settings: dict[str, Any]) -> None:
        defaults = {"reference": _LEAST_REFERENCE, "false_alarm_every": _FALSE_ALARM_EVERY}
        chosen: dict[str, Any] = defaults | settings
        self._drift = Drift(**chosen, on_invalid="skip")
        self._chooses_reference = "reference" not in settings
        self._errors: list[Floats] = []
        self._ticks: list[NDArray[np.int64]] = []
        self._waiting = self._late = 0
        self._newest = np.iinfo(np.int64).min

    def add(self, error: Floats, ticks: NDArray[np.int64] | None) -> None:
        """An invalid row keeps its place: its error is infinite if the prediction is to blame."""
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
            valid = np.count_nonzero(np.isfinite(error[:SORTED_ROWS]))
            self._drift.reset(max(int(valid) // 10, _LEAST_REFERENCE))
        no_label = np.isnan(error)
        y_true, y_pred = np.where(no_label, np.nan, 0.0), np.where(no_label, 0.0, error)
        self._drift.update_many(y_true, y_pred, t=moments)
        self._errors, self._ticks, self._waiting = [], [], 0
