"""Keeps one wrong time from flushing every window and timing out every pending prediction."""

import math
from typing import Any

import numpy as np

from offby.inputs import times
from offby.monitor.messages import Refusal

_EARLIEST = times.VALID.start / 1e6
_LATEST = times.VALID.stop / 1e6
_CLOCK_SKEW = 300.0
_LEAST_LEAP = 30 * 86400.0
_WARM_UP = 20


class Horizon:
    """Judges a time against the wall clock and, for replays of the past, against the stream."""

    def __init__(self, period: float, step: float) -> None:
        self.slack = min(step, _CLOCK_SKEW)
        self.reach = max(period, _CLOCK_SKEW)
        self.leap = max(period, _LEAST_LEAP)
        self.oldest = math.inf
        self.newest = -math.inf
        self.seen = 0

    def admit(self, t: float, now: float) -> float:
        """The time to file an event under. One a little ahead of the clock happened just now."""
        if not _EARLIEST <= t < _LATEST:
            raise Refusal(
                "invalid_time",
                f"the time {t:g} is outside the years 1678 to 2262: if it is not in seconds, "
                "give the time unit",
            )
        if t > now + self.reach:
            raise Refusal("future", f"the time is {t - now:,.0f} s ahead of this machine's clock")
        return now if t > now + self.slack else t

    def admit_many(self, ticks: Any, now: float) -> tuple[Any, dict[str, Any]]:
        """`admit` for a column of microseconds, and which of its rows each reason refuses."""
        latest = int((now + self.slack) * 1e6)
        if not len(ticks) or (ticks.min() >= _EARLIEST * 1e6 and ticks.max() <= latest):
            return ticks, {}
        unsound = (ticks < _EARLIEST * 1e6) | (ticks >= _LATEST * 1e6)
        future = ~unsound & (ticks > (now + self.reach) * 1e6)
        admitted = np.where(unsound | (ticks > latest), int(now * 1e6), ticks)
        return admitted, {"invalid_time": unsound, "future": future}

    def is_leap(self, t: float) -> bool:
        """Whether `t` is further ahead of the stream than the whole stream is long."""
        gap = t - self.newest
        return gap > self.leap and gap > self.newest - self.oldest and self.seen >= _WARM_UP

    def see(self, t: float) -> None:
        self.oldest = min(self.oldest, t)
        self.newest = max(self.newest, t)
        self.seen = min(self.seen + 1, _WARM_UP)

    def content(self) -> list[float]:
        return [self.oldest, self.newest, self.seen]

    def absorb(self, content: list[float]) -> None:
        """Take in the times that another horizon has seen."""
        oldest, newest, seen = content
        if seen:
            if not (_EARLIEST <= oldest <= newest < _LATEST and 0 < seen <= _WARM_UP):
                raise ValueError("the range of times seen is unsound")
            self.seen = min(self.seen + int(seen), _WARM_UP)
            self.oldest = min(self.oldest, oldest)
            self.newest = max(self.newest, newest)
