# cython: nonecheck=True
"""Learns how late labels come, and so up to when the steps have all but all of theirs."""

import math
from typing import Any

import numpy as np

from offby.monitor.messages import saved_time

_INF = float("inf")
SHARE = 0.99
# Bin 0 is no delay. The others end at 1 ms and then every eighth of a doubling, up to 100 years.
_BINS = 340
_PER_DOUBLING = 8.0
_FIRST_EDGE = 1000.0
_LEAST_HALF_LIFE = 3 * 86400e6
_ENOUGH = 100.0
_LEAST_JUMP = 2 * 3600e6


class Settling:
    """Takes pairs in the order in which they became whole.

    The estimate changes only at a step's edge, so it does not depend on batches.
    """

    def __init__(self, step: float, timeout: float) -> None:
        self.step, self.timeout = step, timeout
        self.delays: Any = np.zeros(_BINS).data
        self.settled = self.next_edge = self.estimated_at = self.last = -_INF
        self.first = self.lag = self.trusted_from = _INF
        self.has_news = False

    def see(self, at: float, delay: float) -> None:
        self.advance(at)
        self.note(at, delay)

    def note(self, at: float, delay: float) -> None:
        """Count a delay, and leave the time as it is."""
        delay = min(delay, self.timeout)
        place = 0
        if delay > 0.0:
            doublings = math.log2(max(delay / _FIRST_EDGE, 1.0))
            place = 1 + int(min(math.ceil(_PER_DOUBLING * doublings), _BINS - 2))
        self.delays[place] += 1.0
        self.first = min(self.first, at - max(delay, 0.0))
        self.last, self.has_news = max(self.last, at), True

    def advance(self, t: float) -> None:
        if t < self.next_edge or math.isinf(t):
            return
        if self.has_news:
            self._estimate()
        edge = step_start(t, self.step)
        self.next_edge = edge + self.step
        if edge >= self.trusted_from:
            self.settled = max(self.settled, step_start(edge - self.lag, self.step))

    def would_move(self, t: float) -> bool:
        return t >= self.next_edge and t > -_INF and self.first < _INF

    def go_back_to(self, now: float) -> None:
        """Nothing is settled ahead of the machine's clock, which may have been put right."""
        if self.next_edge > now + _LEAST_JUMP:
            self.next_edge = step_start(now, self.step)
            self.settled = min(self.settled, step_start(now - self.lag, self.step))

    def _estimate(self) -> None:
        total = 0.0
        for place in range(_BINS):
            total += self.delays[place]
        self.lag = min(_end_of(self._bin_at(SHARE * total)), self.timeout)
        quickest = _end_of(self._bin_at((1 - SHARE) * total) - 1) if total >= _ENOUGH else 0.0
        # A young stream cannot have shown a delay longer than its age. Trust the estimate once
        # the delays have had room to spread twice as far, and have not.
        self.trusted_from = self.first + min(2.0 * self.lag - quickest, self.timeout)
        if self.next_edge > self.estimated_at > -_INF:
            age = (self.next_edge - self.estimated_at) / max(_LEAST_HALF_LIFE, 4.0 * self.lag)
            fading = math.pow(0.5, min(age, 1.0))
            for place in range(_BINS):
                self.delays[place] *= fading
        self.estimated_at, self.has_news = self.next_edge, False

    def _bin_at(self, rank: float) -> int:
        for place in range(_BINS):
            rank -= self.delays[place]
            if rank <= 0.0:
                return place
        return _BINS - 1

    def absorb(self, other: "Settling") -> None:
        """Estimate afresh from both streams' delays."""
        if math.isinf(other.first):
            self.settled = max(self.settled, other.settled)
            return
        for place in range(_BINS):
            self.delays[place] += other.delays[place]
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.settled = min(self.settled, other.settled)
        self.next_edge, self.has_news = -_INF, True

    def content(self) -> dict[str, Any]:
        return {
            "delays": np.array(self.delays),
            "times": [self.settled, self.next_edge, self.estimated_at, self.last],
            "estimate": [self.first, self.lag, self.trusted_from],
            "has_news": self.has_news,
        }

    def load(self, content: dict[str, Any]) -> None:
        delays = np.array(content["delays"], float).reshape(_BINS)
        moments = map(saved_time, content["times"])
        self.settled, self.next_edge, self.estimated_at, self.last = moments
        self.first, self.lag, self.trusted_from = [
            value if value == _INF else saved_time(value) for value in content["estimate"]
        ]
        if not (np.isfinite(delays) & (delays >= 0)).all() or self.lag < 0:
            raise ValueError("the labels' delays are unsound")
        self.delays, self.has_news = delays.data, bool(content["has_news"])


def _end_of(place: int) -> float:
    return _FIRST_EDGE * math.pow(2.0, (place - 1) / _PER_DOUBLING) if place > 0 else 0.0


def step_start(t: float, step: float) -> float:
    return t if math.isinf(t) else math.floor(t / step) * step
