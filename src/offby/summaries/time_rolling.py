"""The window of the latest stretch of event time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inputs import times
from offby.kernels import native, rows, samples
from offby.kernels.bins import Bins
from offby.kernels.clock import Clock
from offby.metrics import plans
from offby.summaries import errors
from offby.summaries.accumulator import counter
from offby.summaries.steps import Steps
from offby.summaries.summary import Summary

if TYPE_CHECKING:
    from offby.inputs.numbers import Column, Number
    from offby.inputs.times import Duration, Time
    from offby.kernels.samples import Samples
    from offby.metrics.plans import Plan
    from offby.summaries.accumulator import Accumulator, OnInvalid

DEFAULT_STEPS = 60
MAX_STEPS = 100_000
_WEEK = times.duration("1w", "a week")
_DAYS_FROM_EPOCH = ("thursday", "friday", "saturday", "sunday", "monday", "tuesday", "wednesday")


class TimeRolling(Steps):
    """Error metrics over the last `period` of event time, which moves on in whole steps.

    TimeRolling(period, step=None, metrics=None, *, on_invalid='raise', week_start='monday')

    The window is the `period / step` epoch-aligned steps that end with the newest event's.
    `step` defaults to a sixtieth of `period`; whole weeks start on `week_start`.
    Events may come in any order; those older than the
    window are counted in `late`.

    >>> window = TimeRolling("1h", step="1m", metrics=["mae"])
    >>> window.update(10.0, 19.0, t=0)
    >>> window.update(10.0, 12.0, t=3600)
    >>> window.update(10.0, 15.0, t=30)
    >>> window
    <TimeRolling(1h) count=1 late=1 mae=2>
    """

    def __init__(
        self,
        period: Duration | float,
        step: Duration | float | None = None,
        metrics: plans.Choice = None,
        *,
        on_invalid: OnInvalid = "raise",
        week_start: str = "monday",
    ) -> None:
        self._start(_clock_for(period, step, week_start), plans.plan(metrics), on_invalid)

    def _start(self, clock: Clock, plan: Plan, on_invalid: OnInvalid) -> None:
        self._configure_row(plan, on_invalid)
        self.takes_time = self.needs_time = True
        self.clock = clock
        self._configure_steps()
        self.ready = True

    def update(self, y_true: Number, y_pred: Number, w: Number = 1.0, *, t: Time) -> None:
        """Add one sample that happened at `t`: epoch seconds, a `datetime` or a `datetime64`."""
        self._update(y_true, y_pred, w, t)

    def update_many(
        self, y_true: Column, y_pred: Column, w: Column | None = None, *, t: Column
    ) -> None:
        """Add a batch, in order: all of it, or none."""
        self._update_many(y_true, y_pred, w, t)

    def advance(self, t: Time) -> None:
        """Move the window on to `t` without a sample. An earlier time changes nothing."""
        self._advance(t)

    @property
    def period(self) -> str:
        """The window's length, such as "1h"."""
        self._require_ready()
        return times.spell(self.clock.span * self.clock.n_steps // self.clock.parts)

    @property
    def step(self) -> str:
        """The length of a step, to the microsecond."""
        self._require_ready()
        return times.spell(round(self.clock.span / float(self.clock.parts)))

    @property
    def late(self) -> int:
        """The number of samples that were already older than the window when they came."""
        return self.n_late

    def snapshot(self) -> errors.Errors:
        """Return the window's content as an `Errors`."""
        return errors.content_of(self)

    def history(self) -> list[dict[str, Any]]:
        """Return each step's `start`, `count` and metrics, oldest first, empty steps included."""
        self._require_ready()
        history = []
        with self.locked():
            self._expire()
            clock, index = self.clock, 0
            for offset in range(clock.n_steps if clock.newest != times.NEVER else 0):
                step = clock.first_step + offset
                part = errors.empty(self.plan, self.skips)
                if index < self.length and self._entry(index)[0] == step:
                    hi = native.at(self._entry(index), 1)
                    part._add_row(hi, self._lo_of(index), self._sketch_of(index))
                    index += 1
                figures = {"start": times.to_datetime(clock.start_of(step))} | part.to_dict()
                del figures["skipped"]
                history.append(figures)
        return history

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        if not self._reach(t):
            self.n_late += 1
            return
        if self.open_sketch is not None:
            self.open_sketch.add(p - y, w)
        rows.add(self.layout, self.open_hi, self.open_lo, y, p, w)
        if self.is_current:
            self._add_to_row(y, p, w)

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        first, runs = start, 0
        while start < stop:
            runs += 1
            if runs == 32 and start - first < 256 and stop - start > 256 + 4 * self.clock.n_steps:
                self._add_by_step(batch, start, stop)
                return
            end = start + 1
            if self._reach(batch.t[start]):
                newest = self.clock.newest
                while end < stop and self.open_start <= batch.t[end] < self.open_stop:
                    newest = max(newest, batch.t[end])
                    end += 1
                self.clock.advance(newest)
                self._add_to_open_step(batch, start, end)
            elif not batch.admitted:
                self.n_late += 1
            start = end

    def _add_by_step(self, batch: Samples, start: int, stop: int) -> None:
        """Samples that keep changing step are quicker sorted by it."""
        clock, i = self.clock, start
        while i < stop:
            i = clock.run_to_late(batch.t, i, stop) + 1
            self.n_late += i <= stop and not batch.admitted
        store = np.empty(stop, np.int64)
        clock.place(batch.t, start, stop, native.integers(store))
        bins = Bins(samples.untimed(batch), store, 0, clock.n_steps + 1, clock.n_steps + 1, stop)
        for code in range(clock.n_steps + 1):
            bins.open(code)
        while start < stop:
            start = bins.count(start, bins.begin(start, stop))
            bins.sort()
            for code in range(clock.n_steps):
                n = bins.drain(code)
                while n:
                    self._open(clock.first_step + code)
                    self._add_to_open_step(bins.out, 0, n)
                    n = bins.drain(code)

    def _add_to_open_step(self, batch: Samples, start: int, stop: int) -> None:
        if self.open_sketch is not None:
            self.open_sketch.add_samples(batch, start, stop)
        rows.add_samples(self.layout, self.open_hi, self.open_lo, batch, start, stop)
        if stop - start > 16 * self.length:
            self.is_current = False  # summing the steps afresh is quicker
        if self.is_current:
            self._add_samples_to_row(batch, start, stop)

    def _reach(self, t: int) -> bool:
        """Move the clock to `t` and open its step, unless that has left the window."""
        if t >= self.clock.horizon:
            self.clock.advance(t)
        elif t > self.clock.newest:
            self.clock.newest = t
        elif t < self.clock.cutoff:
            return False
        if not self.open_start <= t < self.open_stop:
            self._open(self.clock.step_of(t))
        return True

    def _merge(self, other: Any) -> None:
        peer: TimeRolling = other
        self.clock.advance(peer.clock.newest)
        for index in range(peer.length):
            entry = peer._entry(index)
            hi = native.at(entry, 1)
            self._add_step(int(entry[0]), hi, peer._lo_of(index), peer._sketch_of(index))

    def _sibling(self) -> Accumulator:
        sibling: TimeRolling = TimeRolling.__new__(type(self))
        sibling._start(self.clock, self.plan, self.on_invalid)
        return sibling

    def _forget(self) -> None:
        Summary._forget(self)
        self._configure_steps()

    def _title(self) -> str:
        return f"{type(self).__name__}({self.period})"

    def _settings(self) -> dict[str, Any]:
        settings, clock = Summary._settings(self), self.clock
        settings["period"] = self.period
        settings["step"] = None if clock.n_steps == DEFAULT_STEPS else self.step
        is_weekly = clock.parts == 1 and clock.span % _WEEK == 0
        settings["week_start"] = _DAYS_FROM_EPOCH[clock.origin * 7 // _WEEK if is_weekly else 4]
        return settings

    def _content(self) -> Any:
        with self.locked():
            return [self.skipped, self.n_late, self._saved_time(), *self._steps_content()]

    def _load(self, content: Any) -> None:
        skipped, late, newest, steps, quantiles = content
        self._load_time(newest)
        self.n_skipped, self.n_late = counter(skipped), counter(late)
        with self.locked():
            self._load_steps(steps, quantiles)


def _clock_for(period: Duration | float, step: Duration | float | None, week_start: str) -> Clock:
    length = times.duration(period, "period")
    if week_start not in _DAYS_FROM_EPOCH:
        raise ValueError(f"week_start must be a day such as 'monday', not {week_start!r:.60}")
    if step is None and length % (DEFAULT_STEPS * _WEEK):
        return Clock(length, DEFAULT_STEPS, DEFAULT_STEPS)
    span = length // DEFAULT_STEPS if step is None else times.duration(step, "step")
    if length % span:
        raise ValueError(f"period ({period}) must be a whole number of steps ({step})")
    if length // span > MAX_STEPS:
        raise ValueError(f"a window has at most {MAX_STEPS:,} steps, not {length // span:,}")
    origin = 0 if span % _WEEK else _DAYS_FROM_EPOCH.index(week_start) * _WEEK // 7
    return Clock(span, 1, length // span, origin)
