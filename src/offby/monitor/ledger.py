# cython: nonecheck=True
"""Hands each pair to every model's tracker and to the comparison."""

from collections.abc import Mapping, Sequence
from time import time as wall_clock
from typing import Any

import numpy as np

from offby.inference import Comparison, Episode
from offby.inputs import coding, numbers, times
from offby.kernels.locks import Lock
from offby.monitor.event import Event
from offby.monitor.horizon import Horizon
from offby.monitor.messages import REASONS, Refusal
from offby.monitor.tracker import Tracker
from offby.summaries import accumulator


class Ledger:
    def __init__(self, trackers: dict[str, Tracker], horizon: Horizon, lock: Lock) -> None:
        self.lock = lock
        self.models = tuple(trackers)
        self.trackers = tuple(trackers.values())
        self.horizon = horizon
        self.comparison = Comparison(self.models, on_invalid="skip") if len(trackers) > 1 else None
        self.bad = dict.fromkeys(REASONS, 0)

    def add(self, event: Event) -> None:
        """Count a whole pair. The caller holds the guard."""
        y_true, w, t = event.y_true, event.w, event.t
        for model in range(len(self.trackers)):
            tracker = self.trackers[model]
            tracker.add(y_true, event.y_preds[model], w, event.key, t)
        if self.comparison is not None:
            y_preds = [event.y_preds[model] for model in range(len(self.trackers))]
            self.comparison.update(y_true, y_preds, w)

    def add_many(self, y_true: Any, y_preds: list[Any], w: Any, coded: Any, t: Any) -> None:
        """Count columns of whole pairs. The caller holds the guard."""
        for tracker, y_pred in zip(self.trackers, y_preds, strict=True):
            tracker.add_many(y_true, y_pred, w, coded, t)
        if self.comparison is not None:
            self.comparison.update_many(y_true, y_preds, w)

    def update(self, y_true: Any, y_pred: Any, w: Any, key: Any, t: Any) -> None:
        y_preds = [numbers.number(value, "y_pred", -1) for value in self._per_model(y_pred, key)]
        now = wall_clock()
        seconds = now if t is None else t if type(t) is float else times.moment(t, -1) / 1e6
        self.lock.acquire()
        try:
            moment = self.horizon.admit(seconds, now)
            for model in range(len(self.trackers)):
                tracker = self.trackers[model]
                tracker.add(y_true, y_preds[model], w, key, moment)
            if self.comparison is not None:
                self.comparison.update(y_true, y_preds, w)
        except Refusal as refusal:
            self.bad[refusal.reason] += 1
        finally:
            self.lock.release()

    def update_many(self, y_true: Any, y_pred: Any, w: Any, key: Any, t: Any) -> None:
        y_true, now = numbers.column(y_true, "y_true"), wall_clock()
        y_preds = [numbers.column(column, "y_pred") for column in self._per_model(y_pred, key)]
        w = None if w is None else numbers.column(w, "w")
        ticks = np.full(len(y_true), int(now * 1e6)) if t is None else times.column(t, False)[0]
        for name, column in [("w", w), ("t", ticks), *[("y_pred", column) for column in y_preds]]:
            accumulator.require_length(column, name, len(y_true))
        ticks, refused = self.horizon.admit_many(ticks, now)
        for rows in refused.values():
            # A valid pair of weight 0 is absent, and the keys need no filtering for it.
            w = np.where(rows, 0.0, 1.0 if w is None else w)
            y_true, *y_preds = [np.where(rows, 0.0, column) for column in [y_true, *y_preds]]
        coded = coding.column(key) if self.trackers[0].segmented else None
        with self.lock:
            self.add_many(y_true, y_preds, w, coded, ticks.view("datetime64[us]"))
            for reason, rows in refused.items():
                self.bad[reason] += int(rows.sum())

    def has_news(self) -> bool:
        for tracker in self.trackers:  # noqa: SIM110 (stays a C loop)
            if tracker.has_news():
                return True
        return False

    def news(self) -> list[tuple[str, Episode]]:
        """Each model's episodes that were raised or cleared since the last call."""
        with self.lock:
            named = zip(self.models, self.trackers, strict=True)
            return [(model, episode) for model, tracker in named for episode in tracker.news()]

    def _per_model(self, y_pred: Any, key: Any) -> Sequence[Any]:
        tracker = self.trackers[0]
        if key is not None and not tracker.segmented:
            raise TypeError("key= needs a monitor with segments: pass by=")
        values: Sequence[Any] = y_pred
        if type(y_pred) is float or not (len(self.models) > 1 or isinstance(y_pred, Mapping)):
            values = (y_pred,)
        elif isinstance(y_pred, Mapping) or hasattr(y_pred, "columns"):
            try:
                values = [y_pred[model] for model in self.models]
            except KeyError as error:
                raise ValueError(f"y_pred has nothing for the model {error}") from None
        elif isinstance(y_pred, np.ndarray) and y_pred.ndim > 1:
            raise ValueError("y_pred must be a mapping or a list of columns, not a matrix")
        if len(values) != len(self.models):
            raise ValueError(f"y_pred must have one entry for each of {list(self.models)}")
        return values
