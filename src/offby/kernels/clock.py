"""Event time: the newest time seen, and the steps of a time window that end there."""

from __future__ import annotations

from offby.kernels import micros, native
from offby.kernels.strays import StrayFilter

_STRETCH = 256


class Clock:
    """One clock serves a window, or all the segments of a `Grouped`.

    A step lasts `span / parts` microseconds, which need not be whole. A clock without steps
    calls nothing late, and its `span` is only the scale on which a time is stray.
    """

    def __init__(self, span: int = 1, parts: int = 1, n_steps: int = 0, origin: int = 0) -> None:
        self.origin = origin  # when step 0 starts
        self.span, self.parts, self.n_steps = max(span, 1), max(parts, 1), n_steps
        self.rewind()

    def rewind(self) -> None:
        self.strays = StrayFilter(self.span * max(self.n_steps, 1) // self.parts)
        self.newest = micros.NEVER
        self.first_step = micros.NEVER
        self.cutoff = micros.NEVER  # when the window's first step starts
        self.horizon = micros.NEVER if self.n_steps else -micros.NEVER  # when its last step ends

    def advance(self, t: int) -> None:
        if t > self.newest:
            self.newest = t
            if t >= self.horizon:
                self.first_step = self._first_step_at(t)
                self.cutoff = self.start_of(self.first_step)
                self.horizon = self.start_of(self.first_step + self.n_steps)

    def run_to_late(self, ticks: native.Integers, start: int, stop: int) -> int:
        """Advance through these times up to the first that is late, and return its index."""
        start = self._walk_to_late(ticks, start, min(start + 16, stop))  # late ones come in crowds
        while start < stop and ticks[start] >= self.cutoff:
            end = min(start + _STRETCH, stop)
            newest = max(micros.latest(ticks, start, end), self.newest)
            cutoff = self.cutoff
            if newest >= self.horizon:
                cutoff = self.start_of(self._first_step_at(newest))
            if micros.earliest(ticks, start, end) >= cutoff:  # none is late in any order
                self.advance(newest)
                start = end
            else:
                start = self._walk_to_late(ticks, start, end)
        return start

    def _walk_to_late(self, ticks: native.Integers, start: int, stop: int) -> int:
        newest = self.newest
        while start < stop and ticks[start] >= self.cutoff:
            newest = max(newest, ticks[start])
            if newest >= self.horizon:
                self.advance(newest)
            start += 1
        self.advance(newest)
        return start

    def place(self, ticks: native.Integers, start: int, stop: int, places: native.Integers) -> None:
        """Write each time's step, counted from the window's first, or `n_steps` if it has left."""
        span, parts, gone = self.span, self.parts, self.n_steps
        origin, inverse = self.first_step * span + self.origin * parts, 1.0 / span
        for i in range(start, stop):
            # Dividing integers would stop the loop from vectorising. The guess is off by at most 1.
            offset = max(ticks[i] * parts - origin, -1)
            guess = int(offset * inverse)
            rest = offset - guess * span
            step = guess + (rest >= span) - (rest < 0)
            places[i] = step if 0 <= step < gone else gone

    def _first_step_at(self, t: int) -> int:
        return self.step_of(t) - self.n_steps + 1

    def step_of(self, t: int) -> int:
        return native.floor_divide((t - self.origin) * self.parts, self.span)

    def start_of(self, step: int) -> int:
        return self.origin - native.floor_divide(-step * self.span, self.parts)
