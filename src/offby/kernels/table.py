"""Rows of sums in contiguous memory."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import locks, native, rows, sketch

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.kernels.formulas import Formula
    from offby.kernels.layout import Layout
    from offby.kernels.native import Floats
    from offby.kernels.sketch import Sketch

_TURN = 2**12  # rows between two chances for other threads


class Table:
    """Each row is its `hi`, its `lo` and then its counters, the first of which is `skipped`.

    A table takes no lock, and a pointer into it lasts only until it grows.
    """

    sketches: list[Sketch] | None

    def __init__(self, layout: Layout, n: int = 0, n_counters: int = 1) -> None:
        self.layout = layout
        self.first_counter = self.layout.width + self.layout.n_sums
        self.stride = self.first_counter + n_counters
        self.sketches = [] if self.layout.has_sketch else None
        self.n = 0
        self.reserve(n)
        self.grow(n)

    def __len__(self) -> int:
        return self.n

    def grow(self, n: int) -> None:
        """Have at least `n` rows. The new ones are empty."""
        if n > len(self.store):
            self.reserve(max(n, 2 * self.n))
        self.n = max(self.n, n)
        if self.sketches is not None:
            self.sketches += [sketch.empty() for _ in range(len(self.sketches), self.n)]

    def reserve(self, capacity: int) -> None:
        """Move to a store with room for `capacity` rows, which starts at a cache line."""
        size = capacity * self.stride
        room = np.zeros(size + 8)
        start = native.floats(room)
        lead = native.distance(start, native.on_line(start))
        if self.n:
            room[lead : lead + self.n * self.stride] = self.store[: self.n].ravel()
        self.store: NDArray[np.float64] = room[lead : lead + size].reshape(capacity, self.stride)
        self.rows = native.at(start, lead)

    def hi(self, row: int) -> Floats:
        return native.at(self.rows, row * self.stride)

    def lo(self, row: int) -> Floats:
        return native.at(self.rows, row * self.stride + self.layout.width)

    def sketch(self, row: int) -> Sketch | None:
        return None if self.sketches is None else self.sketches[row]

    def counter(self, index: int = 0) -> NDArray[np.float64]:
        """One counter of every row, as a view that may be written to."""
        return self.store[: self.n, self.first_counter + index]

    def weights(self) -> NDArray[np.float64]:
        """Every row's total weight."""
        column = self.layout.weight
        return self.store[: self.n, column] + self.store[: self.n, self.layout.width + column]

    def count_in(self, row: int, index: int, n: float) -> None:
        self.rows[row * self.stride + self.first_counter + index] += n

    def add(self, row: int, y: float, p: float, w: float) -> None:
        """Add one valid sample of positive weight. The layout must have no given terms."""
        rows.add(self.layout, self.hi(row), self.lo(row), y, p, w)
        quantiles = self.sketch(row)
        if quantiles is not None:
            quantiles.add(p - y, w)

    def add_row(self, row: int, hi: Floats, lo: Floats, other: Sketch | None) -> None:
        rows.combine(self.layout, self.hi(row), self.lo(row), hi, lo)
        quantiles = self.sketch(row)
        if quantiles is not None and other is not None:
            quantiles.absorb(other)

    def absorb(self, other: Table, places: Any) -> None:
        """Add each row of `other` to the row at its place, growing as needed. -1 drops a row."""
        store = np.ascontiguousarray(places, np.int64)
        if store.shape != (other.n,) or other is self or other.first_counter != self.first_counter:
            raise ValueError("the rows of two tables do not fit together")
        self.grow(int(store.max(initial=-1)) + 1)
        targets, n_counters = (
            native.integers(store),
            min(self.stride, other.stride) - self.first_counter,
        )
        for i in range(other.n):
            if i + 4 < other.n:
                self.prefetch(targets[i + 4])
            if targets[i] >= 0:
                self.add_row(targets[i], other.hi(i), other.lo(i), other.sketch(i))
                for k in range(n_counters):
                    self.count_in(targets[i], k, other.hi(i)[self.first_counter + k])
            if i % _TURN == _TURN - 1:
                locks.breathe()

    def discard(self, chosen: Any) -> None:
        """Count the samples of these rows as skipped instead."""
        for row in np.arange(self.n)[chosen].tolist():
            self.count_in(row, 0, self.hi(row)[0] + self.lo(row)[0])
            rows.clear(self.layout, self.hi(row), self.lo(row))
            if self.sketches is not None:
                self.sketches[row] = sketch.empty()

    def regrouped(self, places: Any, n: int) -> Table:
        """A new table of `n` rows that has absorbed this one."""
        table = Table(self.layout, n, self.stride - self.first_counter)
        table.absorb(self, places)
        return table

    def read(self, formulas: list[Formula], order: Any = None) -> NDArray[np.float64]:
        """A line of values for each formula: those of every row, or of the rows in `order`."""
        store = np.arange(self.n) if order is None else np.ascontiguousarray(order, np.int64)
        n, chosen = len(store), native.integers(store)
        if n and not 0 <= store.min() <= store.max() < self.n:
            raise IndexError("a table has no such row")
        values = np.empty((len(formulas), n))
        out = native.floats(values)
        for start in range(0, n, 64):  # so many rows stay in the cache for all the formulas
            stop = min(start + 64, n)
            for i in range(stop, min(stop + 64, n)):
                self.prefetch(chosen[i])
            for k in range(len(formulas)):
                formula = formulas[k]
                for i in range(start, stop):
                    out[k * n + i] = formula.function(
                        formula, self.hi(chosen[i]), self.lo(chosen[i])
                    )
                for i in range(start, stop if formula.level else start):
                    quantiles = self.sketch(chosen[i])
                    if quantiles is not None:
                        out[k * n + i] = min(quantiles.quantile(formula.level), out[k * n + i])
            if stop % _TURN == 0:
                locks.breathe()
        return values

    def prefetch(self, row: int) -> None:
        for line in range(0, self.stride, 8):
            native.prefetch(self.rows, row * self.stride + line)

    def content(self) -> list[Any]:
        """The rows one after another, and their sketches."""
        quantiles = []
        for one in self.sketches or ():
            quantiles.append(one.content())
        return [self.store[: self.n].flatten(), quantiles]

    def load(self, content: Any) -> None:
        """Replace the rows by saved ones, which may be forged."""
        saved, quantiles = content
        table = np.asarray(saved, np.float64).reshape(-1, self.stride)
        counters = table[:, self.first_counter :]
        if not ((counters >= 0) & (counters < 1e18)).all():
            raise ValueError("a table's counts are impossible")
        if self.sketches is not None:
            if len(quantiles) != len(table):
                raise ValueError("a table's sketches do not fit its rows")
            self.sketches = [sketch.load(one) for one in quantiles]
        self.n = 0
        self.reserve(len(table))
        self.store[:], self.n = table, len(table)
        for row in range(self.n):
            rows.check(self.layout, self.hi(row), self.lo(row))
