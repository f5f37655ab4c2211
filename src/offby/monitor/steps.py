"""The lengths of the history's steps, which grow with age."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from offby.inputs import times
from offby.summaries.time_rolling import DEFAULT_STEPS, TimeRolling

Floats = NDArray[np.float64]

HOUR = times.duration("1h", "an hour")
DAY = 24 * HOUR
HOURS_KEPT = 14 * DAY
# Where all that is older than `keep` is filed: in one step, which counts only in the totals.
LONG_AGO = -(2.0**62)
# Each divides the next, so that steps add up to longer ones.
_ROUND = "1ms 5ms 10ms 50ms 100ms 500ms 1s 5s 15s 1m 5m 15m 1h 1d"


class Steps:
    """Each window has its own steps for as long as it needs them. Then come hours, then days."""

    def __init__(self, windows: Sequence[int], step: int | None, keep: int) -> None:
        self.shortest = min(windows)
        self.of_window = {window: _round_step(window) for window in windows}
        if step is not None:
            self.of_window[self.shortest] = step
        for window, own in self.of_window.items():
            TimeRolling(times.spell(window), times.spell(own))  # refuses what cannot be
        self.keep = max(keep, *windows)
        wanted = [(own, window) for window, own in self.of_window.items()]
        wanted += [(HOUR, min(HOURS_KEPT, self.keep)), (DAY, self.keep)]
        reaches, length = dict[int, int](), DAY
        for own, reach in sorted(wanted, reverse=True):
            length = math.gcd(own, length)
            reaches[length] = max(reach, reaches.get(length, 0))
        #: Each length of step and how far back it is kept, shortest first.
        self.tiers = sorted(reaches.items())
        self.finest = self.tiers[0][0]

    def step_for(self, period: int) -> int:
        """The step of a window, which need not be one of the monitor's own."""
        if period in self.of_window:
            return self.of_window[period]
        for length, reach in self.tiers:
            if period <= reach and period % length == 0:
                return length
        kept = ", ".join(f"{times.spell(a)} for {times.spell(b)}" for a, b in self.tiers)
        raise ValueError(
            f"a window of {times.spell(period)} is no whole number of the steps kept: {kept}"
        )

    def edges(self, now: float) -> list[tuple[float, float]]:
        """Each time before which steps are longer, and their length there, newest first."""
        found, edge = list[tuple[float, float]](), math.inf
        longer = [length for length, _ in self.tiers[1:]]
        for (_, reach), length in zip(self.tiers, [*longer, math.inf], strict=True):
            whole = min(length, DAY)  # steps are joined only once all of the longer one is due
            edge = min(edge, (now - reach) // whole * whole)
            found.append((edge, length))
        return [] if math.isinf(now) else found

    def aged(self, starts: Floats, lengths: Floats, now: float) -> tuple[Floats, Floats]:
        """The steps into which these have grown when the newest settled one ends at `now`."""
        starts, lengths = starts.copy(), lengths.copy()
        for edge, length in self.edges(now):
            due = np.flatnonzero((starts < edge) & (lengths < length))
            starts[due] = LONG_AGO if math.isinf(length) else starts[due] // length * length
            lengths[due] = length
        return starts, lengths


def _round_step(window: int) -> int:
    most = max(window // DEFAULT_STEPS, 1000)
    steps = [times.duration(span, "a step") for span in _ROUND.split()]
    return max((step for step in steps if step <= most and window % step == 0), default=window)
