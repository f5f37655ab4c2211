"""One model's drift detector, and the episodes of those that came before it."""

import copy
import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from offby.inference import Drift, Episode, episode
from offby.monitor.messages import saved_time


class Detectors:
    """Detectors on time merge. Those by sample follow one stream's order and cannot.

    Those of merged shards are then kept for their episodes, and speak for the present only until
    this monitor reads on. `past` has the episodes from before a change of settings.
    """

    def __init__(self, live: Drift) -> None:
        self.live = live
        self.past: list[Episode] = []
        #: By sample, the predictions up to this time belong to the model before the last reset.
        self.reset_at = -math.inf
        self._shards: list[Drift] = []
        self._merged_at = self._announced = 0
        self._untold: list[Episode] = []

    def news(self) -> list[Episode]:
        """The episodes raised or cleared since the last call."""
        since, self._announced = self._announced, self.live.transitions
        untold, self._untold = self._untold, []
        return untold + (
            [] if since == self._announced else self._after_past(self.live.changes(since))
        )

    def episodes(self) -> list[Episode]:
        found = [one for drift in self._all() for one in drift.episodes]
        if self._shards:
            found.sort(key=lambda one: one.raised_time or 0)
        return self.past + self._after_past(found)

    def episode_count(self) -> int:
        return self._n_past() + sum(drift.episode_count for drift in self._all())

    def drifting(self) -> bool:
        if self.live.count != self._merged_at:
            return self.live.drifting
        return any(drift.drifting for drift in self._all())

    def reset(self, reference: Any, after: float) -> None:
        """Start afresh with the predictions after a time, in microseconds."""
        if not self.live.is_timed:
            self.live.reset()
            self.reset_at = after
        else:
            self.live.reset(
                reference, np.datetime64(int(after) + 1, "us") if after > -math.inf else None
            )

    def absorb(self, other: Self) -> None:
        self.past = sorted(self.past + other.past, key=lambda one: one.raised_time or 0)
        if self.live.is_timed:
            self.live.merge_settled(other.live)
            return
        theirs = other._all()
        if not self.live.count:
            self.live._load(theirs.pop(0)._content())
        self._shards += [copy.copy(drift) for drift in theirs if drift.episode_count]
        self._merged_at = self.live.count
        self.mark_told()

    def mark_told(self) -> None:
        self._announced = self.live.transitions

    def close_past(self, t: float) -> bool:
        """End at `t` an episode that an earlier detector left open. True if there was one."""
        is_open = [one.cleared_at is None for one in self.past]
        for k in (k for k in range(len(self.past)) if is_open[k]):
            one, seconds = self.past[k], t / 1e6 if math.isfinite(t) else None
            self.past[k] = replace(one, cleared_at=one.raised_at, cleared_time=seconds)
            self._untold.append(self.past[k])
        return any(is_open)

    def content(self) -> dict[str, Any]:
        return {
            "detectors": [drift._content() for drift in self._all()],
            "merged_at": self._merged_at,
            "past": [episode.saved(one) for one in self.past],
            "reset_at": self.reset_at,
        }

    @staticmethod
    def after(past: list[Any]) -> dict[str, Any]:
        """The content of a new detector that follows these saved episodes."""
        return {"detectors": [], "merged_at": 0, "past": past, "reset_at": -math.inf}

    def load(self, content: dict[str, Any]) -> None:
        self.past = [episode.restore(fields) for fields in content["past"]]
        self.reset_at = saved_time(content["reset_at"])
        if not content["detectors"]:
            return
        self._shards = [self.live.fresh() for _ in content["detectors"][1:]]
        for drift, saved in zip(self._all(), content["detectors"], strict=True):
            drift._load(saved)
        self._merged_at = int(content["merged_at"])
        self.mark_told()

    def _n_past(self) -> int:
        return max([len(self.past), *(one.number for one in self.past)])

    def _after_past(self, found: list[Episode]) -> list[Episode]:
        """Numbers go on, since a journal tells episodes apart by them."""
        n_past = self._n_past()
        return [replace(one, number=one.number + n_past) for one in found] if n_past else found

    def _all(self) -> list[Drift]:
        return [self.live, *self._shards]
