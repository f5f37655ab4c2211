"""What every accumulator shares: reading input, refusing invalid samples, merging and saving."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from offby.inputs import numbers, pairing, times
from offby.kernels import locks, native, rows, samples, terms
from offby.kernels.interrupts import Uninterrupted
from offby.kernels.locks import Lock
from offby.metrics import plans
from offby.summaries.stateful import Stateful

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.kernels.clock import Clock
    from offby.kernels.samples import Samples
    from offby.metrics.plans import Plan
    from offby.metrics.record import Floats

OnInvalid = Literal["raise", "skip"]

_TURN = 2**18  # samples between two chances for other threads
_BAD_TIME = "is missing or outside the years 1678 to 2262 (a number is epoch seconds)"


class Accumulator(Stateful):
    """A subclass sees only valid samples of positive weight, in `_add` and `_add_samples`.

    Its `__init__` calls `_configure` before it changes anything, and sets `ready` last. `_add`
    may run without the lock, so it takes the lock itself before it calls any Python code.
    A signal's handler can raise wherever Python code runs, so `_add_samples` runs none unguarded.
    """

    clock: Clock | None
    plan: Plan

    def _configure(self, on_invalid: OnInvalid) -> None:
        if on_invalid not in ("raise", "skip"):
            raise ValueError(f"on_invalid must be 'raise' or 'skip', not {on_invalid!r:.60}")
        if self._is_ready():
            raise RuntimeError("__init__ was called twice; use fresh() for an empty accumulator")
        self.lock = Lock()
        self.skips = on_invalid == "skip"
        self.checks_domains = self.has_given = False  # of `plan`, which is set if either is
        self.keeps_positions = False  # whether `_add_samples` itself skips, each in its turn
        self.takes_time = self.needs_time = self.needs_rest = False
        self.clock = None
        self.n_skipped = self.n_late = 0
        self.is_segment = False  # whose clock and lock are those of its `Grouped`

    # What a subclass provides, beside `_settings`, `_content` and `_load`.

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        """`t` is in microseconds, and `times.NEVER` if none was given."""
        raise NotImplementedError

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        for i in range(start, stop):
            self._add_one_of(batch, i)

    def _begin_batch(self) -> None:
        """Called before the first `_add_samples` of a batch that has passed its checks."""

    def _merge(self, other: Accumulator) -> None:
        raise NotImplementedError

    def _forget(self) -> None:
        raise NotImplementedError

    def _sibling(self) -> Accumulator:
        """An empty accumulator like this one."""
        return self.fresh()

    def _skip(self, n: int) -> None:
        self.n_skipped += n

    def _skipped(self) -> int:
        return self.n_skipped

    # One sample.

    def _update(self, y_true: Any, y_pred: Any, weight: Any, time: Any) -> None:
        """`time` is `...` if none was given."""
        y, p, w = native.quick_float(y_true), native.quick_float(y_pred), native.quick_float(weight)
        if math.isnan(y + p + w):
            y, p = numbers.number(y_true, "y_true", -1), numbers.number(y_pred, "y_pred", -1)
            w = numbers.number(weight, "w", -1)
        if not self._is_ready():
            self._require_ready()
        if self.has_given:
            self._update_many([y], [p], [w], [time] if self._is_timed(time) else None)
            return
        t, rest, timed = times.NEVER, 0.0, False
        if self.takes_time:
            timed = self._is_timed(time)
            if timed:
                t = times.moment(time, -1)
                rest = times.rest_of(time) if self.needs_rest else 0.0
        valid = self._is_valid(y, p, w) and (not timed or times.EARLIEST <= t <= times.LATEST)
        if valid and self.clock is not None and self.clock.strays.is_stray(t, self.clock.newest):
            valid = False
            self._refuse_stray(-1)
        if valid and w > 0.0 and self.lock.depth == 0:
            self._add(y, p, w, t, rest)
            return
        if not valid and not self.skips:
            raise self._invalid(y, p, w, -1)
        self.lock.acquire()
        try:
            if not valid:
                self._skip(1)
            elif w > 0.0:
                self._add(y, p, w, t, rest)
        finally:
            self.lock.release()

    def _is_timed(self, time: Any) -> bool:
        if self.needs_time and time is ...:
            raise TypeError(f"{type(self).__name__} needs the event time: pass t=")
        return self.needs_time or (self.takes_time and time is not ... and time is not None)

    def _is_valid(self, y: float, p: float, w: float) -> bool:
        return samples.is_valid(y, p, w) and not (
            self.checks_domains and self.plan.layout.missed_domain(y, p) >= 0
        )

    def _invalid(self, y: float, p: float, w: float, position: int) -> ValueError:
        name, problem, outcome = "t", _BAD_TIME, "counts such samples"
        missed = self.plan.layout.missed_domain(y, p) if self.checks_domains else -1
        if missed >= 0 and samples.is_valid(y, p, w):
            domain = self.plan.domains[missed]
            is_target = self.plan.layout.domains[missed](y, 1.0, 0.0, 0.0) == 0.0
            users = " and ".join([n for n, r in self.plan.records.items() if r.domain is domain])
            name, outcome = "y_true" if is_target else "y_pred", f"leaves it out of {users} alone"
            problem = f"is {y if is_target else p}, outside the domain of {users}: {domain.wording}"
        for label, value in (("w", w), ("y_pred", p), ("y_true", y)):
            if math.isnan(value):
                name, problem = label, "is missing or NaN"
            elif math.isinf(value):
                name, problem = label, "is infinite"
            elif math.fabs(value) > samples.LIMIT:
                name, problem = label, "has a magnitude above 1e150"
            elif label == "w" and value < 0.0:
                name, problem = label, f"is negative ({value})"
        return ValueError(f"{numbers.label(name, position)} {problem}; on_invalid='skip' {outcome}")

    def _refuse_stray(self, position: int) -> None:
        if not self.skips:
            raise ValueError(
                f"{numbers.label('t', position)} is well ahead of this machine's clock, on a "
                "stream that is otherwise live. If the time is right, call advance(t) first; "
                "on_invalid='skip' counts such samples"
            )

    # A batch.

    def _update_many(self, y_true: Any, y_pred: Any, w: Any, t: Any) -> None:
        batch = self._read_batch(y_true, y_pred, w, t)
        if not native.is_compiled():
            with Uninterrupted(), self.lock:
                self._ingest(batch)
            return
        self.lock.acquire()
        try:
            self._ingest(batch)
        finally:
            self.lock.release()

    def _read_batch(self, y_true: Any, y_pred: Any, w: Any, t: Any) -> Samples:
        self._require_ready()
        y, p = numbers.column(y_true, "y_true"), numbers.column(y_pred, "y_pred")
        weights = None if w is None else numbers.column(w, "w")
        timed = self._is_timed(... if t is None else t)
        ticks, rests = times.column(t, self.needs_rest) if timed else (None, None)
        n = len(y)
        require_length(p, "y_pred", n)
        require_length(weights, "w", n)
        require_length(ticks, "t", n)
        if hasattr(type(y_true), "iloc"):
            for name, other in (("y_pred", y_pred), ("w", w), ("t", t)):
                pairing.require_same_order(y_true, other, name)
        if ticks is not None and self.clock is not None:
            strays = self.clock.strays.find(
                native.integers(ticks), n, self.clock.newest, times.LATEST
            )
            if strays:
                self._refuse_stray(strays[0])
                ticks = ticks.copy()
                ticks[strays] = times.NEVER
        given = self._given_terms(y, p) if self.has_given else None
        batch = samples.over(n, y, p, weights, ticks, rests, given)
        batch.earliest, batch.latest = times.EARLIEST, times.LATEST
        return batch

    def _given_terms(self, y: Floats, p: Floats) -> Floats:
        """Users' functions run before anything changes, on sound values that they cannot alter."""
        plans.refuse_forecasts(self.plan)
        sound = (np.abs(y) <= samples.LIMIT) & (np.abs(p) <= samples.LIMIT)
        y, p, given = y[sound], p[sound], np.zeros((len(y), len(self.plan.given)))
        y.flags.writeable = p.flags.writeable = False
        for k, record in enumerate(self.plan.given if len(y) else ()):
            given[sound, k] = record.terms(y, p)
            if not self.skips and (outside := np.isnan(given[:, k])).any():
                raise ValueError(
                    f"sample {outside.argmax()} is outside the domain of {record.name}; "
                    f"on_invalid='skip' leaves it out of {record.name} alone"
                )
        return given

    def _ingest(self, batch: Samples) -> None:
        self._ingest_range(batch, 0, batch.n)

    def _ingest_range(self, batch: Samples, start: int, stop: int) -> None:
        is_plain = self._screen(batch, start, stop)
        self._begin_batch()
        kept = (
            None
            if is_plain or self.keeps_positions
            else samples.like(batch, min(stop - start, rows.BLOCK))
        )
        while start < stop:
            end = min(start + (_TURN if kept is None else rows.BLOCK), stop)
            if kept is None:
                self._add_samples(batch, start, end)
            else:
                self._skip(samples.sift(batch, start, end, kept))
                self._add_samples(kept, 0, kept.n)
            start = end
            if start < stop:
                locks.breathe()

    def _screen(self, batch: Samples, start: int, stop: int) -> bool:
        """Whether every sample is plainly valid and present. Raises for one that must not pass."""
        if self._is_plain(batch, start, stop):
            return True
        for i in range(start, start if self.skips else stop):
            if not self._is_valid_at(batch, i):
                raise self._invalid(batch.y[i], batch.p[i], samples.weight_at(batch, i), i)
            if i % _TURN == _TURN - 1:
                locks.breathe()
        return False

    def _is_plain(self, batch: Samples, start: int, stop: int) -> bool:
        while start < stop:
            n = min(stop - start, 4 * rows.BLOCK)
            y, p = native.at(batch.y, start), native.at(batch.p, start)
            w = native.at(batch.w, start)
            weight = 1.0
            if batch.weighted:
                weight = terms.total(terms.target_size, 0.0, 0.0, w, w, w, False, n)
                if rows.has_no_weight(w, n):
                    return False
            # A NaN or an infinity anywhere spoils the sum, and so fails the comparison.
            if not terms.is_ordinary(
                terms.total(terms.magnitude, 0.0, 0.0, y, p, w, False, n), weight
            ):
                return False
            for k in range(self.plan.layout.n_domains if self.checks_domains else 0):
                inside = terms.total(self.plan.layout.domains[k], 0.0, 0.0, y, p, w, False, n)
                if inside < n and self.plan.layout.is_strict[k]:
                    return False
            if batch.timed and not times.are_valid(batch.t, start, start + n):
                return False
            start += n
            if start % _TURN == 0:
                locks.breathe()
        return True

    def _is_valid_at(self, batch: Samples, i: int) -> bool:
        return samples.is_valid_at(batch, i) and not (
            self.checks_domains and self.plan.layout.missed_domain(batch.y[i], batch.p[i]) >= 0
        )

    def _is_present_at(self, batch: Samples, i: int) -> bool:
        return self._is_valid_at(batch, i) and samples.weight_at(batch, i) > 0.0

    def _add_one_of(self, batch: Samples, i: int) -> None:
        self._add(
            batch.y[i],
            batch.p[i],
            samples.weight_at(batch, i),
            batch.t[i] if batch.timed else times.NEVER,
            batch.rest[i] if batch.precise else 0.0,
        )

    # The object as a whole.

    @property
    def skipped(self) -> int:
        """The number of invalid samples that were passed over."""
        with self.locked():
            return self._skipped()

    @property
    def on_invalid(self) -> OnInvalid:
        """Whether an invalid sample raises a `ValueError`, or is counted in `skipped`."""
        return "skip" if self.skips else "raise"

    def _absorb(self, other: Any) -> None:
        peer: Accumulator = self._peer(other)
        self._merge(peer)
        self._skip(peer._skipped())
        self.n_late += peer.n_late

    def _clear(self) -> None:
        self._require_ready()
        self._forget()
        self._skip(-self._skipped())
        self.n_late = 0
        if self.clock is not None and not self.is_segment:
            self.clock.rewind()

    def _advance(self, time: Any) -> None:
        self._require_ready()
        if self.clock is None:
            raise TypeError(f"this {type(self).__name__} does not run on event time")
        t = times.moment(time, -1)
        if not times.is_valid(t):
            raise ValueError(f"t {_BAD_TIME}")
        with self.locked():
            self.clock.advance(t)

    def _saved_time(self) -> int | None:
        if self.clock is None or self.clock.newest == times.NEVER:
            return None
        return self.clock.newest

    def _load_time(self, newest: Any) -> None:
        self._require_ready()
        if self.clock is not None and newest is not None:
            self.clock.advance(numbers.whole(newest, "a time", times.EARLIEST, times.LATEST))


def counted(judge: Accumulator, y_true: Any, y_pred: Any, w: Any) -> NDArray[np.bool_]:
    """Which samples `judge` would count. Raises for an invalid one unless it skips them."""
    batch = judge._read_batch(y_true, y_pred, w, None)
    mask = np.ones(batch.n, np.bool_)
    flags = native.octets(mask.view(np.uint8))
    for i in range(0 if judge._screen(batch, 0, batch.n) else batch.n):
        flags[i] = judge._is_present_at(batch, i)
    return mask


def require_length(column: Any, name: str, n: int) -> None:
    if column is not None and len(column) != n:
        raise ValueError(f"y_true has {n} values but {name} has {len(column)}")


def counter(value: Any) -> int:
    """A count read from saved state."""
    return numbers.whole(value, "a count", 0, 2**62)
