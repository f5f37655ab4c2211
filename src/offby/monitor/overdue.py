"""Notices labels that come for predictions which have expired, and how late they are."""

import math
import random
from typing import Any

import numpy as np

_SAMPLE = 4096
_ENOUGH = 5
_RECENT = 50


class Overdue:
    """Remembers an even sample of all the predictions that expired."""

    def __init__(self) -> None:
        self.expired: dict[int, tuple[int, float]] = {}  # by place: half an id, and its time
        self.delays: list[float] = []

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

    def needed(self, timeout: float) -> float:
        """A timeout that would have kept the recent ones, or 0 while they are only a few."""
        delays = sorted([delay for delay in self.delays if delay > timeout])
        if len(delays) < _ENOUGH:
            return 0.0
        # Not the longest, which may be one wrong time; the margin covers those out of the sample.
        return 1.25 * delays[-2]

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
