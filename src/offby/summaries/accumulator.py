"""What every accumulator shares: reading input, refusing invalid samples, merging and saving."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from offby.inputs import numbers, times
from offby.kernels import native, rows, samples, terms
from offby.kernels.locks import Lock
from offby.summaries.stateful import Stateful

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.kernels.clock import Clock
    from offby.kernels.samples import Samples

OnInvalid = Literal["raise", "skip"]

_LIMIT = 1e150
_BAD_TIME = "is missing or outside the years 1678 to 2262 (a number is epoch seconds)"


class Accumulator(Stateful):
    """A subclass sees only valid samples of positive weight, in `_add` and `_add_samples`.

    Its `__init__` calls `_configure` before it changes anything, and sets `ready` last. `_add`
    may run without the lock, so it takes the lock itself before it calls any Python code.
    """

    clock: Clock | None

    def _configure(self, on_invalid: OnInvalid) -> None:
        if on_invalid not in ("raise", "skip"):
            raise ValueError(f"on_invalid must be 'raise' or 'skip', not {on_invalid!r:.60}")
        if self._is_ready():
            raise RuntimeError("__init__ was called twice; use fresh() for an empty accumulator")
        self.lock = Lock()
        self.skips = on_invalid == "skip"
        self.takes_logs = False
        self.keeps_positions = False  # whether `_add_samples` itself skips, each in its turn
        self.takes_time = self.needs_time = self.needs_rest = False
        self.clock = None
        self.skipped = self.n_late = 0

    # What a subclass provides, beside `_settings`, `_content` and `_load`.

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        """`t` is in microseconds, and `times.NEVER` if none was given."""
        raise NotImplementedError

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        for i in range(start, stop):
            self._add_one_of(batch, i)

    def _begin_batch(self) -> None:
        """Called before the first `_add_samples` of a batch that has passed its checks."""

    def _prefetch(self) -> None:
        """A hint that samples will soon come."""

    def _merge(self, other: Accumulator) -> None:
        raise NotImplementedError

    def _sibling(self) -> Accumulator:
        """An empty accumulator like this one, on the same clock and lock."""
        sibling = self.fresh()
        sibling.clock, sibling.lock = self.clock, self.lock
        return sibling

    # One sample.

    def _update(self, y_true: Any, y_pred: Any, weight: Any, time: Any) -> None:
        """`time` is `...` if none was given."""
        y, p, w = native.quick_float(y_true), native.quick_float(y_pred), native.quick_float(weight)
        if math.isnan(y + p + w):
            y, p = numbers.number(y_true, "y_true", -1), numbers.number(y_pred, "y_pred", -1)
            w = numbers.number(weight, "w", -1)
        if not self._is_ready():
            self._require_ready()
        t, rest, timed = times.NEVER, 0.0, False
        if self.takes_time:
            timed = self._is_timed(time)
            if timed:
                t = times.moment(time, -1)
                rest = times.rest_of(time) if self.needs_rest else 0.0
        valid = self._is_valid(y, p, w) and (not timed or times.EARLIEST <= t <= times.LATEST)
        if valid and w > 0.0 and self.lock.depth == 0:
            self._add(y, p, w, t, rest)
            return
        if not valid and not self.skips:
            raise self._invalid(y, p, w, -1)
        self.lock.acquire()
        try:
            if not valid:
                self.skipped += 1
            elif w > 0.0:
                self._add(y, p, w, t, rest)
        finally:
            self.lock.release()

    def _is_timed(self, time: Any) -> bool:
        if self.needs_time and time is ...:
            raise TypeError(f"{type(self).__name__} needs the event time: pass t=")
        return self.needs_time or (self.takes_time and time is not ... and time is not None)

    def _is_valid(self, y: float, p: float, w: float) -> bool:
        return _are_valid(y, p, self.takes_logs) and 0.0 <= w <= _LIMIT

    def _invalid(self, y: float, p: float, w: float, position: int) -> ValueError:
        name, problem = "t", _BAD_TIME
        for label, value in (("w", w), ("y_pred", p), ("y_true", y)):
            if math.isnan(value):
                name, problem = label, "is missing or NaN"
            elif math.isinf(value):
                name, problem = label, "is infinite"
            elif math.fabs(value) > _LIMIT:
                name, problem = label, "has a magnitude above 1e150"
            elif label == "w" and value < 0.0:
                name, problem = label, f"is negative ({value})"
            elif self.takes_logs and value <= -1.0:
                name, problem = label, f"is {value}, and msle and rmsle need values above -1"
        return ValueError(
            f"{numbers.label(name, position)} {problem}; on_invalid='skip' counts such samples"
        )

    # A batch.

    def _update_many(self, y_true: Any, y_pred: Any, w: Any, t: Any) -> None:
        batch = self._read_batch(y_true, y_pred, w, t)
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
        return samples.over(n, y, p, weights, ticks, rests)

    def _ingest(self, batch: Samples) -> None:
        self._ingest_range(batch, 0, batch.n)

    def _ingest_range(self, batch: Samples, start: int, stop: int) -> None:
        is_plain = self._screen(batch, start, stop)
        self._begin_batch()
        if is_plain or self.keeps_positions:
            self._add_samples(batch, start, stop)
            return
        kept = samples.like(batch, min(stop - start, rows.BLOCK))
        while start < stop:
            end = min(start + kept.n, stop)
            self._add_samples(kept, 0, self._sift(batch, start, end, kept))
            start = end

    def _screen(self, batch: Samples, start: int, stop: int) -> bool:
        """Whether every sample is plainly valid and present. Raises for one that must not pass."""
        if self._is_plain(batch, start, stop):
            return True
        for i in range(start, start if self.skips else stop):
            if not self._is_valid_at(batch, i):
                raise self._invalid(
                    batch.y[i], batch.p[i], batch.w[i] if batch.weighted else 1.0, i
                )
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
            if self.takes_logs and terms.total(terms.at_most, -1.0, 0.0, y, p, w, False, n):
                return False
            if batch.timed and not times.are_valid(batch.t, start, start + n):
                return False
            start += n
        return True

    def _is_valid_at(self, batch: Samples, i: int) -> bool:
        return self._is_valid(batch.y[i], batch.p[i], batch.w[i] if batch.weighted else 1.0) and (
            not batch.timed or times.EARLIEST <= batch.t[i] <= times.LATEST
        )

    def _run_to_absent(self, batch: Samples, i: int, stop: int) -> int:
        """The next sample that is invalid or has no weight."""
        while i < stop and self._is_present_at(batch, i):
            i += 1
        return i

    def _is_present_at(self, batch: Samples, i: int) -> bool:
        if not (batch.weighted or batch.timed):
            return _are_valid(batch.y[i], batch.p[i], self.takes_logs)
        return self._is_valid_at(batch, i) and not (batch.weighted and batch.w[i] == 0.0)

    def _sift(self, batch: Samples, start: int, stop: int, kept: Samples) -> int:
        """Copy the samples that count into `kept`, which may be `batch`, and return how many."""
        n = absent = 0
        rest = start
        if not (batch.weighted or batch.timed):
            rest = stop - (stop - start) % 4
            n = _sift_pairs(batch, start, rest, kept, self.takes_logs)
        for i in range(rest, stop):
            if self._is_valid_at(batch, i):
                samples.copy_one(batch, i, kept, n)
                is_absent = batch.weighted and batch.w[i] == 0.0
                absent += is_absent
                n += not is_absent
        self.skipped += stop - start - n - absent
        return n

    def _add_one_of(self, batch: Samples, i: int) -> None:
        self._add(
            batch.y[i],
            batch.p[i],
            batch.w[i] if batch.weighted else 1.0,
            batch.t[i] if batch.timed else times.NEVER,
            batch.rest[i] if batch.precise else 0.0,
        )

    # The object as a whole.

    @property
    def on_invalid(self) -> OnInvalid:
        """Whether an invalid sample raises a `ValueError`, or is counted in `skipped`."""
        return "skip" if self.skips else "raise"

    def _absorb(self, other: Any) -> None:
        peer: Accumulator = other
        self._merge(peer)
        self.skipped += peer.skipped
        self.n_late += peer.n_late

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


def _are_valid(y: float, p: float, takes_logs: bool) -> bool:
    fits = (math.fabs(y) <= _LIMIT) & (math.fabs(p) <= _LIMIT)  # no branch to mispredict
    return fits & (min(y, p) > -1.0) if takes_logs else fits


def _sift_pairs(batch: Samples, start: int, stop: int, kept: Samples, takes_logs: bool) -> int:
    """Four at a time, so that reads need not wait for writes. An invalid one is overwritten."""
    y, p, kept_y, kept_p = batch.y, batch.p, kept.y, kept.p
    n, ys, ps = 0, [0.0] * 4, [0.0] * 4
    for i in range(start, stop, 4):
        native.fetch_ahead(y, p, i, 4)
        for j in range(4):
            ys[j], ps[j] = y[i + j], p[i + j]
        for j in range(4):
            kept_y[n], kept_p[n] = ys[j], ps[j]
            n += _are_valid(ys[j], ps[j], takes_logs)
    return n


def counted(judge: Accumulator, y_true: Any, y_pred: Any, w: Any) -> NDArray[np.bool_]:
    """Which samples `judge` would count. Raises for an invalid one unless it skips them."""
    batch = judge._read_batch(y_true, y_pred, w, None)
    mask = np.ones(batch.n, np.bool_)
    flags = native.octets(mask.view(np.uint8))
    if judge._screen(batch, 0, batch.n):
        return mask
    y, p, takes_logs, n = batch.y, batch.p, judge.takes_logs, batch.n
    if batch.weighted:
        for i in range(n):
            flags[i] = judge._is_present_at(batch, i)
    else:
        for i in range(n):
            flags[i] = _are_valid(y[i], p[i], takes_logs)
    return mask


def require_length(column: Any, name: str, n: int) -> None:
    if column is not None and len(column) != n:
        raise ValueError(f"y_true has {n} values but {name} has {len(column)}")


def counter(value: Any) -> int:
    """A count read from saved state."""
    return numbers.whole(value, "a count", 0, 2**62)
