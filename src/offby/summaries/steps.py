"""The rows of a time window: one for each step that holds a sample, oldest first."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inputs import times
from offby.kernels import native, rows, sketch
from offby.summaries.summary import Summary

if TYPE_CHECKING:
    from offby.kernels.clock import Clock
    from offby.kernels.native import Floats
    from offby.kernels.sketch import Sketch

# Only the open row has a `lo`, which keeps the table small, and closing a row rounds it once.
# If large rows are reopened this often, those roundings could add up, so every row gets a `lo`.
_LARGE_ROW = 4096.0
_MAX_REOPENINGS = 1024


class Steps(Summary):
    """A ring of entries, each a step's number and its row, stored after the window's own row."""

    clock: Clock
    sketches: list[Sketch] | None
    open_sketch: Sketch | None
    open_hi: Floats
    open_lo: Floats

    def _configure_steps(self) -> None:
        self.first = self.length = self.capacity = self.reopenings = 0
        self.stride = 1 + self.layout.width
        self.open_start = self.open_stop = 0  # the times of the open row; equal if there is none
        self.first_step = times.NEVER
        self.sketches = None if self.sketch is None else []
        self.open_sketch = None
        self.is_current = False
        self._reallocate(0, self.stride)

    def _entry(self, index: int) -> Floats:
        slot = self.first + index
        if slot >= self.capacity:
            slot -= self.capacity
        return native.at(self.lo, 2 * self.layout.n_sums + slot * self.stride)

    def _lo_of(self, index: int) -> Floats:
        entry = self._entry(index)
        if self.stride > 1 + self.layout.width:
            return native.at(entry, 1 + self.layout.width)
        if self.open_start < self.open_stop and entry[0] == self.open_step:
            return native.at(self.lo, self.layout.n_sums)
        return self.layout.blank

    def _sketch_of(self, index: int) -> Sketch | None:
        return None if self.sketches is None else self.sketches[index]

    def _expire(self) -> None:
        self.first_step = self.clock.first_step
        gone = 0
        while gone < self.length and self._entry(gone)[0] < self.first_step:
            gone += 1
        if gone:
            self._close()
            self.first = (self.first + gone) % self.capacity
            self.length -= gone
            self.is_current = False
            if self.sketches is not None:
                del self.sketches[:gone]

    def _open(self, step: int) -> None:
        """Make a step of the window the one that samples go to."""
        self._expire()
        self._close()
        index = self._find(step)
        if index == self.length or self._entry(index)[0] != step:
            self._insert(index, step)
        elif self._entry(index)[1 + self.layout.count] > _LARGE_ROW:
            self.reopenings += 1
            if self.reopenings == _MAX_REOPENINGS:
                self._reallocate(self.capacity, self.stride + self.layout.n_sums)
        self.open_step = step
        self.open_start, self.open_stop = self.clock.start_of(step), self.clock.start_of(step + 1)
        self.open_hi, self.open_lo = native.at(self._entry(index), 1), self._lo_of(index)
        self.open_sketch = self._sketch_of(index)

    def _close(self) -> None:
        if self.open_start < self.open_stop:
            rows.settle(self.layout, self.open_hi, self.open_lo)
            n_sums = self.layout.n_sums
            native.copy(native.at(self.lo, n_sums), self.layout.blank, n_sums)
            self.open_stop = self.open_start

    def _find(self, step: int) -> int:
        """The index of the first entry that is not before `step`."""
        if not self.length:
            return 0
        newest = int(self._entry(self.length - 1)[0])
        behind = newest - step
        if behind < 0:
            return self.length
        low, high = max(self.length - 1 - behind, 0), self.length - 1
        if self._entry(low)[0] >= step:  # always, unless some steps are empty
            return low
        while low < high:
            middle = (low + high) >> 1
            if self._entry(middle)[0] < step:
                low = middle + 1
            else:
                high = middle
        return low

    def _insert(self, index: int, step: int) -> None:
        if self.length == self.capacity:
            self._reallocate(min(2 * self.capacity + 1, self.clock.n_steps), self.stride)
        if self.sketches is not None:
            self.sketches.insert(index, sketch.empty())
        if 2 * index < self.length:
            self.first = (self.first or self.capacity) - 1
            for i in range(index):
                native.copy(self._entry(i), self._entry(i + 1), self.stride)
        else:
            for i in range(self.length, index, -1):
                native.copy(self._entry(i), self._entry(i - 1), self.stride)
        self.length += 1
        entry = self._entry(index)
        for column in range(self.stride):
            entry[column] = 0.0
        entry[0] = step

    def _reallocate(self, capacity: int, stride: int) -> None:
        """No row may be open."""
        own = self.layout.width + self.layout.n_sums
        start = own + self.layout.n_sums
        store = native.allocate(start + capacity * stride)
        table = native.floats(store)
        native.copy(table, self.hi, own)
        for index in range(self.length):
            native.copy(native.at(table, start + index * stride), self._entry(index), self.stride)
        self._use(store)
        self.first, self.capacity, self.stride = 0, capacity, stride

    def _refresh(self) -> None:
        if self.first_step != self.clock.first_step:
            self._expire()
        if not self.is_current:
            rows.clear(self.layout, self.hi, self.lo)
            if self.sketch is not None:
                self.sketch.clear()
            for index in range(self.length):
                hi = native.at(self._entry(index), 1)
                self._add_row(hi, self._lo_of(index), self._sketch_of(index))
            self.is_current = True

    def _add_step(self, step: int, hi: Floats, lo: Floats, quantiles: Sketch | None) -> None:
        if step >= self.clock.first_step:
            self._open(step)
            rows.combine(self.layout, self.open_hi, self.open_lo, hi, lo)
            if self.open_sketch is not None and quantiles is not None:
                self.open_sketch.absorb(quantiles)
            self.is_current = False

    def _steps_content(self) -> list[Any]:
        self._expire()
        stride = 1 + self.layout.width
        store = native.allocate(self.length * stride)
        table = native.floats(store)
        quantiles = []
        for index in range(self.length):
            entry, saved = self._entry(index), native.at(table, index * stride)
            saved[0] = entry[0]
            rows.flatten(self.layout, native.at(saved, 1), native.at(entry, 1), self._lo_of(index))
            one = self._sketch_of(index)
            if one is not None:
                quantiles.append(one.content())
        return [bytes(store), quantiles]

    def _load_steps(self, saved: bytes, quantiles: Any) -> None:
        stride = 1 + self.layout.width
        store = np.frombuffer(saved).reshape(-1, stride).copy()
        table = native.floats(store)
        previous = -1e18
        for index in range(len(store)):
            step, hi = table[index * stride], native.at(table, index * stride + 1)
            if not previous < step < self.clock.first_step + self.clock.n_steps:
                raise ValueError("the steps of a time window are impossible")
            previous = step
            rows.check(self.layout, hi, self.layout.blank)
            one = None if self.sketches is None else sketch.load(quantiles[index])
            self._add_step(int(step), hi, self.layout.blank, one)
