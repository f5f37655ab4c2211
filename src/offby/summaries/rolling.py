"""The window of the last so many samples.

An update only writes to a ring of samples; reads do the summing. Frequent reads use two stacks:
`front` holds a row for each way that the oldest samples can leave, and `back` sums what has come
since. Both are rebuilt from the ring when `front` runs out, so nothing is ever subtracted.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inputs import numbers
from offby.kernels import formulas, native, rows, samples
from offby.kernels.departures import Departures
from offby.metrics import plans
from offby.summaries import errors
from offby.summaries.accumulator import counter
from offby.summaries.summary import Summary

if TYPE_CHECKING:
    from offby.inputs.numbers import Column, Number
    from offby.kernels.formulas import Formula
    from offby.kernels.native import Floats
    from offby.kernels.samples import Samples
    from offby.metrics.plans import Plan
    from offby.summaries.accumulator import Accumulator, OnInvalid

MAX_SIZE = 100_000_000
_NO_ROOM = samples.over(0, b"", b"", b"", None, None)


class Rolling(Summary):
    """Error metrics over the last `size` valid samples.

    Rolling(size, metrics=None, *, on_invalid='raise')

    >>> window = Rolling(2, ["mae"])
    >>> window.update_many([1e20, 1.0, 2.0], [0.0, 0.0, 0.0])
    >>> window.mae
    1.5
    """

    def __init__(
        self, size: int, metrics: plans.Choice = None, *, on_invalid: OnInvalid = "raise"
    ) -> None:
        self._start(size, plans.plan(metrics), on_invalid)

    def _start(self, size: int, plan: Plan, on_invalid: OnInvalid) -> None:
        size = numbers.whole(size, "size", 1, MAX_SIZE)
        self._configure_row(plan, on_invalid)
        self.size = size
        self._forget()
        self.ready = True

    def _forget(self) -> None:
        Summary._forget(self)
        self.ring = _NO_ROOM
        if self.has_given:
            self.ring = samples.over(
                0, b"", b"", b"", None, None, np.empty((0, self.layout.n_given))
            )
        self.seen = self.head = 0  # samples are numbered from 0; the next one goes to `head`
        self._use_stacks(0)
        self.front_start, self.front_length = 0, -1
        self.back_stop = self.refreshed = 0
        self.departures = None if self.sketch is None else Departures()

    def update(self, y_true: Number, y_pred: Number, w: Number = 1.0) -> None:
        """Add one sample, and let the oldest go if the window is full."""
        y, p, weight = native.quick_float(y_true), native.quick_float(y_pred), native.quick_float(w)
        if (
            self._is_ready()
            and self.lock.depth == 0
            and not self.has_given
            and weight > 0.0
            and self._is_valid(y, p, weight)
        ):
            Rolling._add(self, y, p, weight, 0, 0.0)  # where `_update` would end
        else:
            self._update(y_true, y_pred, w, ...)

    def update_many(self, y_true: Column, y_pred: Column, w: Column | None = None) -> None:
        """Add a batch, in order: all of it, or none."""
        self._update_many(y_true, y_pred, w, None)

    def snapshot(self) -> errors.Errors:
        """Return the window's content as an `Errors`, which can be merged."""
        return errors.content_of(self)

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        if self.head == self.ring.n:
            self._make_room(1)
        ring, head = self.ring, self.head
        ring.y[head], ring.p[head], ring.w[head] = y, p, w
        self.head = head + 1
        self.seen += 1

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        start = max(start, stop - self.size)
        while start < stop:
            if self.head == self.ring.n:
                self._make_room(stop - start)
            ring, head = self.ring, self.head
            n = min(stop - start, ring.n - head)
            for i in range(n):
                ring.y[head + i], ring.p[head + i] = batch.y[start + i], batch.p[start + i]
                ring.w[head + i] = batch.w[start + i] if batch.weighted else 1.0
            if batch.n_given:
                given = native.at(batch.given, start * batch.n_given)
                native.copy(native.at(ring.given, head * batch.n_given), given, n * batch.n_given)
            self.head += n
            self.seen += n
            start += n

    def _make_room(self, wanted: int) -> None:
        """Wrap around a full ring, or grow one that has not reached `size`."""
        if self.ring.n == self.size:
            self.head = 0
            return
        with self.locked():
            n = min(self.size, max(2 * self.ring.n, self.ring.n + wanted, 8))
            ring = samples.like(self.ring, n)
            if self.head:
                native.copy(ring.y, self.ring.y, self.head)
                native.copy(ring.p, self.ring.p, self.head)
                native.copy(ring.w, self.ring.w, self.head)
                native.copy(ring.given, self.ring.given, self.head * ring.n_given)
            self.ring = ring

    def _read(self, metric: Formula) -> float:
        if metric.is_quotient:  # two sums need no whole rows combined
            front = self._catch_up()
            back, carry, zoom = self.back_hi, self.back_lo, self.layout.zoom
            if front[zoom] == back[zoom] or not (front[zoom] and back[zoom]):  # 0 if empty
                top, bottom = metric.top, metric.bottom
                return formulas.quotient(
                    front[top] + (back[top] + carry[top]),
                    front[bottom] + (back[bottom] + carry[bottom]),
                    formulas.unzoom_of(self.layout, front if front[zoom] else back, top),
                    metric.is_root,
                )
        elif metric.level and self.seen:
            front, column = self._catch_up(), self.layout.largest
            return self._quantile(metric.level, max(front[column], self.back_hi[column]))
        return Summary._read(self, metric)

    def _refresh(self) -> None:
        if self.refreshed != self.seen:
            front = self._catch_up()
            native.copy(self.hi, front, self.layout.width)
            native.copy(self.lo, self.layout.blank, self.layout.n_sums)
            rows.combine(self.layout, self.hi, self.lo, self.back_hi, self.back_lo)
            self.refreshed = self.seen

    def _refresh_sketch(self) -> None:
        if self.sketch is not None and self.departures is not None:
            start = max(self.seen - self.size, 0)
            self.departures.catch_up(self.sketch, self.ring, self.head, start, self.seen)

    def _catch_up(self) -> Floats:
        """Bring `back` up to date, and return the row of the rest of the window."""
        start = max(self.seen - self.size, 0)
        if start - self.front_start > self.front_length:
            self._rebuild(start)
        elif self.seen == self.back_stop + 1:
            rows.add_one_of(self.layout, self.back_hi, self.back_lo, self.ring, self.head - 1)
        else:
            self._sum_into_back(self.back_stop, self.seen)
        self.back_stop = self.seen
        return native.at(self.front, (start - self.front_start) * self.layout.width)

    def _rebuild(self, start: int) -> None:
        layout, ring = self.layout, self.ring
        length = min(self.seen - start, max(1024, self.size >> 3))
        if (self.seen - self.back_stop - 1) * 16 > self.size:
            length = 0  # reads this far apart are quicker straight from the ring
        if len(self.stacks) < 8 * ((length + 2) * layout.width + layout.n_sums):
            self._use_stacks(length)
        hi, lo = self.back_hi, self.back_lo
        rows.clear(layout, hi, lo)
        self._sum_into_back(start + length, self.seen)
        i = self._slot(start + length)
        for k in range(length, 0, -1):
            rows.flatten(layout, native.at(self.front, k * layout.width), hi, lo)
            i = (i or self.size) - 1
            rows.add_one_of(layout, hi, lo, ring, i)
        rows.flatten(layout, self.front, hi, lo)
        rows.clear(layout, hi, lo)
        self.front_start, self.front_length = start, length

    def _use_stacks(self, length: int) -> None:
        width, n_sums = self.layout.width, self.layout.n_sums
        self.stacks = native.allocate((length + 2) * width + n_sums)
        self.back_hi = native.floats(self.stacks)
        self.back_lo = native.at(self.back_hi, width)
        self.front = native.at(self.back_lo, n_sums)

    def _slot(self, number: int) -> int:
        slot = self.head - (self.seen - number)
        return slot + self.size if slot < 0 else slot

    def _sum_into_back(self, first: int, stop: int) -> None:
        while first < stop:
            slot = self._slot(first)
            n = min(stop - first, self.size - slot)
            rows.add_samples(self.layout, self.back_hi, self.back_lo, self.ring, slot, slot + n)
            first += n

    def _refusal(self, other: Any) -> str:
        return "count windows have no common order; merge their snapshot()s"

    def _sibling(self) -> Accumulator:
        return (
            empty(self.size, self.plan, self.on_invalid) if type(self) is Rolling else self.fresh()
        )

    def _title(self) -> str:
        return f"{type(self).__name__}({self.size})"

    def _settings(self) -> dict[str, Any]:
        return Summary._settings(self) | {"size": self.size}

    def _content(self) -> Any:
        with self.locked():
            n = min(self.seen, self.size)
            columns = [np.frombuffer(store)[:n] for store in self.ring.stores[:3]]
            if self.has_given:
                columns.append(self.ring.stores[5][:n])
            return [self.skipped, *[np.roll(column, -self.head, 0).ravel() for column in columns]]

    def _load(self, content: Any) -> None:
        self._require_ready()
        skipped, *saved = content
        y, p, w, *rest = [numbers.column(column, "a window's samples") for column in saved]
        given = rest[0].reshape(len(y), self.layout.n_given) if self.has_given else None
        if not len(y) == len(p) == len(w):
            raise ValueError("the columns of a window differ in length")
        self._ingest(samples.over(len(y), y, p, w, None, None, given))
        self.n_skipped = counter(skipped)


def empty(size: int, plan: Plan, on_invalid: OnInvalid) -> Rolling:
    window = Rolling.__new__(Rolling)
    window._start(size, plan, on_invalid)
    return window
