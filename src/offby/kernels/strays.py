"""Keeps one wrong time from emptying a window that is fed live."""

from __future__ import annotations

from time import time as wall_clock
from typing import TYPE_CHECKING

from offby.kernels import micros

if TYPE_CHECKING:
    from offby.kernels.native import Integers

_HOUR = 3_600_000_000
_LEAP = 10.0  # times the stream's pace
_RECENT = 256  # of a batch with no time ahead of the wall clock, these last rows set the pace


class StrayFilter:
    """A time is stray if it is well ahead of the wall clock, and leaps from a stream that is live.

    A simulation is either not near the present, or passes through it at its usual `pace`: its
    longest recent gap between times.
    """

    def __init__(self, length: int) -> None:
        self.slack = max(length // 10, _HOUR // 12)
        self.lookback = max(length, 24 * _HOUR)
        self.pace = float(_HOUR)
        self.trusted = micros.NEVER  # no time up to this one needs a look at the wall clock

    def is_stray(self, t: int, newest: int) -> bool:
        """`newest` is the stream's clock before `t`."""
        if t <= newest or newest == micros.NEVER:
            return False
        if t > self.trusted:
            now = self._look(newest)
            is_live = now - self.lookback <= newest <= now + self.slack
            if is_live and t > now + self.slack and t - newest > _LEAP * self.pace:
                return True
        self.pace = max(t - newest, 0.9 * self.pace)
        return False

    def find(self, ticks: Integers, n: int, newest: int, latest: int) -> list[int]:
        """The rows whose times are stray. Those after `latest` are invalid anyway."""
        found, start = [], 0
        if n > _RECENT and micros.latest(ticks, 0, n) <= self._look(micros.NEVER) + self.slack:
            start = n - _RECENT
            newest = max(newest, micros.latest(ticks, 0, start))
        for i in range(start, n):
            if ticks[i] <= latest:
                if self.is_stray(ticks[i], newest):
                    found.append(i)
                else:
                    newest = max(newest, ticks[i])
        return found

    def _look(self, newest: int) -> int:
        now = micros.from_epoch(wall_clock())
        # A stream that is already in the future is a simulation, and stays one.
        self.trusted = now + self.slack if newest <= now + self.slack else -micros.NEVER
        return now
