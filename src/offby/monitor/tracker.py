# cython: nonecheck=True
"""All that a monitor keeps about one model."""

import copy
from typing import Any, Self

from offby.inference import Drift, Episode
from offby.summaries.errors import Errors
from offby.summaries.grouped import Grouped
from offby.summaries.time_rolling import TimeRolling


class Tracker:
    """`totals` and `windows` are `Grouped` when there are segments, and plain otherwise."""

    def __init__(self, window: TimeRolling, max_keys: int | None, drift: Drift | None) -> None:
        totals = Errors(window.metrics, on_invalid="skip")
        self.segmented = max_keys is not None
        self.totals: Any = Grouped(totals, max_keys) if max_keys else totals
        self.windows: Any = Grouped(window.fresh(), max_keys) if max_keys else window.fresh()
        self.drift = None if drift is None else drift.fresh()
        # Detectors follow one stream's order and cannot merge. Those of merged shards are kept
        # for their episodes, and speak for the present only until this monitor reads on.
        self._shards: list[Drift] = []
        self._merged_at = 0
        self._announced = 0

    def add(self, y_true: Any, y_pred: Any, w: Any, key: Any, t: Any) -> None:
        for part in (self.totals, self.windows):
            if self.segmented:
                grouped = part
                grouped._add_one(y_true, y_pred, w, key, t)
            else:
                plain = part
                plain._update(y_true, y_pred, w, t)
        if self.drift is not None:
            plain = self.drift
            plain._update(y_true, y_pred, w, t)

    def add_many(self, y_true: Any, y_pred: Any, w: Any, keys: Any, t: Any) -> None:
        """`keys` is already `Coded`. The caller holds the guard."""
        for part in (self.totals, self.windows):
            if self.segmented:
                grouped = part
                grouped.update_many(y_true, y_pred, w, key=keys, t=t)
            else:
                plain = part
                plain._update_many(y_true, y_pred, w, t)
        if self.drift is not None:
            self.drift.update_many(y_true, y_pred, w, t=t)

    def has_news(self) -> bool:
        return self.drift is not None and self.drift.transitions != self._announced

    def news(self) -> list[Episode]:
        """The episodes raised or cleared since the last call."""
        if self.drift is None:
            return []
        since, self._announced = self._announced, self.drift.transitions
        return self.drift.changes(since)

    def total(self) -> Errors:
        total: Errors = self.totals.total() if self.segmented else copy.copy(self.totals)
        return total

    def window(self) -> TimeRolling:
        window: TimeRolling = self.windows.total() if self.segmented else copy.copy(self.windows)
        return window

    def episodes(self) -> list[Episode]:
        found = [episode for drift in self._detectors() for episode in drift.episodes]
        return (
            sorted(found, key=lambda episode: episode.raised_time or 0) if self._shards else found
        )

    def episode_count(self) -> int:
        return sum(drift.episode_count for drift in self._detectors())

    def drifting(self) -> bool:
        if self.drift is not None and self.drift.count != self._merged_at:
            return self.drift.drifting
        return any(drift.drifting for drift in self._detectors())

    def merge(self, other: Self) -> None:
        self.totals.merge(other.totals)
        self.windows.merge(other.windows)
        if self.drift is None:
            return
        detectors = [copy.copy(drift) for drift in other._detectors()]
        if not self.drift.count:
            self.drift = detectors.pop(0)
        self._shards += [drift for drift in detectors if drift.episode_count]
        self._merged_at, self._announced = self.drift.count, self.drift.transitions

    def content(self) -> dict[str, Any]:
        return {
            "totals": self.totals._content(),
            "windows": self.windows._content(),
            "detectors": [drift._content() for drift in self._detectors()],
            "merged_at": self._merged_at,
        }

    def load(self, content: dict[str, Any]) -> None:
        self.totals._load(content["totals"])
        self.windows._load(content["windows"])
        self._merged_at = int(content["merged_at"])
        if self.drift is not None:
            self._shards = [self.drift.fresh() for _ in content["detectors"][1:]]
            for drift, saved in zip(self._detectors(), content["detectors"], strict=True):
                drift._load(saved)
            self._announced = self.drift.transitions

    def _detectors(self) -> list[Drift]:
        return [] if self.drift is None else [self.drift, *self._shards]
