"""Notices labels that come for predictions which have expired, and how late they are."""

import math
import random
from typing import Any

import numpy as np

from offby.inputs import times
from offby.inputs.text import option

_SAMPLE = 4096
_ENOUGH = 5
_RECENT = 200
_UNITS = [times.duration(span, "a unit") for span in ("1d", "1h", "1m", "1s")]


class Overdue:
    """Remembers an even sample of all the predictions that expired."""

    def __init__(self) -> None:
        self.expired: dict[int, tuple[int, float]] = {}  # by place: half an id, when it came
        self.delays: list[float] = []
        self.has_news, self._advised = False, 0

    def remember(self, low: int, t: float, dropped: int) -> None:
        place = low % _SAMPLE
        if dropped < _SAMPLE or random.random() * dropped < _SAMPLE:
            self.expired[place] = (low, t)

    def look_up(self, low: int, at: float) -> None:
        """Take a label that found no prediction."""
        entry = self.expired.get(low % _SAMPLE)
        if entry is not None and entry[0] == low:
            del self.expired[low % _SAMPLE]
            self.note(at - entry[1])

    def note(self, delay: float) -> None:
        if math.isfinite(delay):
            self.delays.append(delay)
            del self.delays[:-_RECENT]
            self.has_news = True

    def advice(self, timeout: str) -> str:
        """Nothing while they are only a few, or while the last advice would still do."""
        self.has_news, limit = False, times.duration(timeout, "timeout")
        delays = sorted(delay for delay in self.delays if delay > limit)
        if len(delays) < _ENOUGH or delays[-2] <= self._advised:
            return ""
        # Not the longest, which may be one wrong time; the margin covers those out of the sample.
        needed = 1.25 * delays[-2]
        unit = next(unit for unit in _UNITS if 2 * unit <= needed or unit == _UNITS[-1])
        self._advised = math.ceil(needed / unit) * unit
        return (
            f"labels keep coming for predictions that expired after {timeout}: "
            f"{option('timeout', times.spell(self._advised))} would have kept them"
        )

    def content(self) -> list[Any]:
        entries = list(self.expired.values())
        lows = np.array([entry[0] for entry in entries], "<u8").tobytes()
        return [lows, np.array([entry[1] for entry in entries], float), list(self.delays)]

    def absorb(self, content: list[Any]) -> None:
        lows, moments, delays = content
        for low, t in zip(np.frombuffer(lows, "<u8").tolist(), moments, strict=True):
            self.remember(low, float(t), 0)
        for delay in delays:
            self.note(min(float(delay), 1e15))
        self.has_news = False  # of a restart, whose timeout may already be longer
