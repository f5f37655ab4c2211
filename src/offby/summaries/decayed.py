"""The window in which every sample's weight halves at a steady rate.

Weights are stored as they will be at a `landmark` a little ahead, so an update touches no other
sample and arrival order does not matter. Passing the landmark moves it and fades the row once.
"""

from __future__ import annotations

import math
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inputs import numbers, times
from offby.kernels import micros, native, rows, samples
from offby.kernels.clock import Clock
from offby.metrics import plans
from offby.summaries import errors
from offby.summaries.summary import Summary

if TYPE_CHECKING:
    from offby.inputs.numbers import Column, Number
    from offby.inputs.times import Duration, Time
    from offby.kernels.samples import Samples
    from offby.summaries.accumulator import OnInvalid

_LEAD = 16.0  # half-lives from a new landmark back to the sample that set it


class Decayed(Summary):
    """Error metrics in which a sample's weight halves every `half_life`.

    Decayed(half_life, metrics=None, *, on_invalid='raise')

    `half_life` is a duration of event time, such as "10m", or a number of samples.

    >>> recent = Decayed("10m", ["mae"])
    >>> recent.update(0.0, 4.0, t=0)
    >>> recent.update(0.0, 1.0, t=600)
    >>> recent.mae
    2.0
    """

    def __init__(
        self,
        half_life: Duration | float,
        metrics: plans.Choice = None,
        *,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        by_time = isinstance(half_life, str | timedelta | np.timedelta64)
        if by_time:
            ticks = float(times.duration(half_life, "half_life"))
        else:
            ticks = numbers.number(half_life, "half_life", -1)
            if not 1e-3 <= ticks <= 1e15:
                raise ValueError(f"half_life must be from 0.001 to 1e15 samples, not {ticks}")
        self._configure_row(plans.plan(metrics), on_invalid)
        self.takes_time = self.needs_time = self.needs_rest = by_time
        self.clock = Clock(int(10 * ticks)) if by_time else None
        self.half_life = ticks  # a tick is a microsecond, or a sample
        self.landmark = times.NEVER
        self.position = 0
        self.ready = True

    def update(self, y_true: Number, y_pred: Number, w: Number = 1.0, *, t: Time = ...) -> None:
        """Add one sample. It needs `t` if, and only if, the half-life is a duration."""
        if t is not ... and t is not None:
            self._require_time()
        self._update(y_true, y_pred, w, t)

    def update_many(
        self, y_true: Column, y_pred: Column, w: Column | None = None, *, t: Column | None = None
    ) -> None:
        """Add a batch, in order: all of it, or none."""
        if t is not None:
            self._require_time()
        self._update_many(y_true, y_pred, w, t)

    def advance(self, t: Time) -> None:
        """Let event time pass up to `t` without a sample. An earlier time changes nothing."""
        self._advance(t)

    def snapshot(self) -> errors.Errors:
        """Return the samples, with the weights that they have now, as an `Errors`."""
        return errors.content_of(self)

    def _require_time(self) -> None:
        if not self.takes_time:
            raise TypeError("this half_life counts samples; give a duration such as '10m' to use t")

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        if self.clock is None:
            self.position += 1
            t = self.position
        self._reach(t)
        self._add_to_row(y, p, w * math.exp2(self._halvings(t, rest)))

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        store = np.empty(min(stop - start, rows.BLOCK))
        faded = samples.over(0, b"", b"", store)
        faded.n_given = batch.n_given
        while start < stop:
            n = min(stop - start, rows.BLOCK)
            self.position += 0 if batch.timed else n
            newest = micros.latest(batch.t, start, start + n) if batch.timed else self.position
            self._reach(newest)
            shares, least = faded.w, 0.0
            for i in range(n):
                t = batch.t[start + i] if batch.timed else newest - n + 1 + i
                shares[i] = self._halvings(t, batch.rest[start + i] if batch.precise else 0.0)
                least = min(least, shares[i])
            if n < 48 or least < -1000.0:  # where NumPy may warn of underflow
                for i in range(n):
                    shares[i] = math.exp2(shares[i])
            else:  # NumPy's is vectorised
                part = store[:n]
                np.exp2(part, part)
            for i in range(n if batch.weighted else 0):
                shares[i] *= batch.w[start + i]
            faded.y, faded.p = native.at(batch.y, start), native.at(batch.p, start)
            faded.given = native.at(batch.given, start * batch.n_given)
            self._add_samples_to_row(faded, 0, n)
            start += n

    def _halvings(self, t: int, rest: float) -> float:
        return ((t - self.landmark) + rest) / self.half_life

    def _reach(self, t: int) -> None:
        if self.clock is not None:
            self.clock.advance(t)
        if t > self.landmark:
            lead = int(_LEAD * self.half_life)
            self._move_landmark(t + lead)

    def _move_landmark(self, landmark: int) -> None:
        # In two halves: a large sum can survive a factor that is too small for a float.
        half = math.exp2(0.5 * (self.landmark - landmark) / self.half_life)
        self._fade(half)
        self._fade(half)
        self.landmark = landmark

    def _fading(self) -> float:
        if self.landmark == times.NEVER:
            return 1.0
        now = self.position if self.clock is None else self.clock.newest
        return math.exp2(min((self.landmark - now) / self.half_life, _LEAD))

    def _refusal(self, other: Any) -> str:
        if self.clock is None:
            return "streams decayed by samples have no common order; merge their snapshot()s"
        return Summary._refusal(self, other)

    def _merge(self, other: Any) -> None:
        peer: Decayed = other
        aligned: Decayed = self._sibling()  # type: ignore[assignment]
        aligned.landmark = peer.landmark
        aligned._add_row(peer.hi, peer.lo, peer.sketch)
        aligned._move_landmark(max(self.landmark, peer.landmark))
        self._move_landmark(aligned.landmark)
        self._add_row(aligned.hi, aligned.lo, aligned.sketch)
        self._load_time(peer._saved_time())

    def _forget(self) -> None:
        Summary._forget(self)
        self.landmark, self.position = times.NEVER, 0

    def _title(self) -> str:
        return f"{type(self).__name__}({self._settings()['half_life']})"

    def _settings(self) -> dict[str, Any]:
        settings = Summary._settings(self)
        whole = int(self.half_life)
        in_samples = whole if whole == self.half_life else self.half_life
        return settings | {"half_life": times.spell(whole) if self.takes_time else in_samples}

    def _content(self) -> Any:
        with self.locked():
            return [self._row_content(), self.landmark, self.position, self._saved_time()]

    def _load(self, content: Any) -> None:
        row, landmark, position, newest = content
        self._load_row(row)
        self.landmark = numbers.whole(landmark, "a landmark", times.NEVER, 10**18)
        self.position = numbers.whole(position, "a position", 0, 10**18)
        self._load_time(newest)
