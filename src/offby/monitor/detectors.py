"""One model's drift detector, and those of the monitors that were merged in."""

import copy
from typing import Any, Self

from offby.inference import Drift, Episode


class Detectors:
    """Detectors follow one stream's order and cannot merge.

    Those of merged shards are kept for their episodes, and speak for the present only until this
    monitor reads on.
    """

    def __init__(self, live: Drift) -> None:
        self.live = live
        self._shards: list[Drift] = []
        self._merged_at = 0
        self._announced = 0

    def news(self) -> list[Episode]:
        """The episodes raised or cleared since the last call."""
        since, self._announced = self._announced, self.live.transitions
        return [] if since == self._announced else self.live.changes(since)

    def episodes(self) -> list[Episode]:
        found = [episode for drift in self._all() for episode in drift.episodes]
        return sorted(found, key=lambda one: one.raised_time or 0) if self._shards else found

    def episode_count(self) -> int:
        return sum(drift.episode_count for drift in self._all())

    def drifting(self) -> bool:
        if self.live.count != self._merged_at:
            return self.live.drifting
        return any(drift.drifting for drift in self._all())

    def absorb(self, other: Self) -> None:
        theirs = other._all()
        if not self.live.count:
            self.live._load(theirs.pop(0)._content())
        self._shards += [copy.copy(drift) for drift in theirs if drift.episode_count]
        self._merged_at, self._announced = self.live.count, self.live.transitions

    def content(self) -> dict[str, Any]:
        detectors = [drift._content() for drift in self._all()]
        return {"detectors": detectors, "merged_at": self._merged_at}

    def load(self, content: dict[str, Any]) -> None:
        self._shards = [self.live.fresh() for _ in content["detectors"][1:]]
        for drift, saved in zip(self._all(), content["detectors"], strict=True):
            drift._load(saved)
        self._merged_at, self._announced = int(content["merged_at"]), self.live.transitions

    def _all(self) -> list[Drift]:
        return [self.live, *self._shards]
