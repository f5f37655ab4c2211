"""Summing a batch into a new table, with a row for each code that it uses.

Nothing that exists is changed, so this needs no lock, and it runs without the GIL.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import native, rows, samples, terms, threads
from offby.kernels.table import Table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.kernels.layout import Layout
    from offby.kernels.samples import Samples

_STRETCH = 256  # samples whose rows are looked up together
_TURN = 2**18  # samples that are put in sketches, which need the GIL, at one go
# A thread must have enough samples to pay for its start, and for a table of its own.
_LEAST_SHARE = 2**16
_LEAST_PLAIN_SHARE = 2**19
_SAMPLES_PER_CODE = 8


def tabulate(
    layout: Layout, batch: Samples, codes: Any = None, base: int = 0, n_codes: int = 1
) -> tuple[Table, NDArray[np.int64]]:
    """The table, and the first sample of each of its rows, in ascending order.

    Sample `i` has the code `codes[i] - base`; without `codes` there is always one row. Invalid
    samples are counted, and a valid one of weight 0 makes no row.
    """
    least = _LEAST_PLAIN_SHARE if codes is None else max(_LEAST_SHARE, _SAMPLES_PER_CODE * n_codes)
    work = functools.partial(_Share, layout, batch, codes, base, n_codes)
    whole, *others = threads.share(work, batch.n, least)
    for other in others:
        whole.absorb(other)
    return whole.table, whole.first_store[: len(whole.table)]


class _Share:
    """One thread's part of the batch, which is summed as this is made."""

    def __init__(
        self,
        layout: Layout,
        batch: Samples,
        codes: Any,
        base: int,
        n_codes: int,
        start: int,
        stop: int,
    ) -> None:
        self.layout, self.batch, self.base, self.n_codes = layout, batch, base, n_codes
        self.has_codes = codes is not None
        self.is_narrow = self.has_codes and codes.itemsize == 4
        if self.is_narrow:
            self.narrow_codes = native.small_integers(codes)
        elif self.has_codes:
            self.codes = native.integers(codes)
        self.capacity = max(min(n_codes, self.batch.n), 1)  # memory that is not used is not touched
        self.table = Table(layout)
        self.table.reserve(self.capacity)
        self.first_store = np.zeros(self.capacity, np.int64)
        self.stores = np.zeros(max(n_codes, 1), np.int32), native.allocate(_STRETCH + 12)
        self.firsts = native.integers(self.first_store)
        self.slots = native.small_integers(self.stores[0])  # each code's row, plus 1
        self.places = native.integers(self.stores[1])
        self.kept = samples.like(batch, min(rows.BLOCK, stop - start))
        self.n_rows = 0 if self.has_codes else 1
        self.table.grow(self.n_rows)
        turn = _TURN if self.layout.has_sketch else 32 * _TURN
        while start < stop:
            self._take_turn(start, min(start + turn, stop))
            start += turn

    def _take_turn(self, start: int, stop: int) -> None:
        table, batch, kept, layout = self.table, self.batch, self.kept, self.layout
        thread = native.let_go_for(stop - start)
        is_sound = _add(self, table, layout, batch, kept, start, stop)
        native.take_back(thread)
        if not is_sound:
            raise ValueError("key changed while it was read")
        table.grow(self.n_rows)
        for i in range(start, start if table.sketches is None else stop):
            w = samples.weight_at(batch, i)
            if w > 0.0 and samples.is_valid_at(batch, i):
                quantiles = table.sketch(max(self.row_of(i), 0) if self.has_codes else 0)
                if quantiles is not None:
                    quantiles.add(batch.p[i] - batch.y[i], w)
        native.check_signals()

    def absorb(self, other: _Share) -> None:
        store = np.zeros(other.n_rows, np.int64)
        places = native.integers(store)
        for row in range(other.n_rows if self.has_codes else 0):
            places[row] = self.row_of(other.firsts[row])
        self.table.absorb(other.table, store)

    def code_of(self, i: int) -> int:
        return (self.narrow_codes[i] if self.is_narrow else self.codes[i]) - self.base

    def row_of(self, i: int) -> int:
        """A sample's row, made if need be, or -1 if another thread has spoilt its code."""
        code = self.code_of(i)
        if not 0 <= code < self.n_codes:
            return -1
        if not self.slots[code] and self.n_rows < self.capacity:
            self.firsts[self.n_rows] = i
            self.n_rows += 1
            self.slots[code] = self.n_rows
        return self.slots[code] - 1


def _add(
    share: _Share,
    table: Table,
    layout: Layout,
    batch: Samples,
    kept: Samples,
    start: int,
    stop: int,
) -> bool:
    if not share.has_codes:
        _add_to_one_row(table, layout, 0, batch, kept, start, stop)
        return True
    places, stride = share.places, table.stride
    while start < stop:
        n, variety = min(stop - start, _STRETCH), 0
        for j in range(n):
            code = share.code_of(start + j)
            row = share.slots[code] - 1 if 0 <= code < share.n_codes else -1
            if row < 0:
                row = 0 if samples.is_absent_at(batch, start + j) else share.row_of(start + j)
                if row < 0:
                    return False
            places[j] = row * stride
            variety |= places[j] ^ places[0]
        if variety:
            _add_to_their_rows(table, layout, places, batch, start, n)
        else:  # as in a table that is sorted by its key or time
            _add_to_one_row(table, layout, places[0] // stride, batch, kept, start, start + n)
        start += n
    return True


def _add_to_their_rows(
    table: Table, layout: Layout, places: native.Integers, batch: Samples, start: int, n: int
) -> None:
    y, p, w = native.at(batch.y, start), native.at(batch.p, start), native.at(batch.w, start)
    j = 0
    while True:
        if not batch.n_given:
            j = terms.try_add_each(layout, table.rows, places, y, p, w, batch.weighted, j, n)
        if j == n:
            return
        hi = native.at(table.rows, places[j])
        if not samples.is_valid_at(batch, start + j):
            hi[table.first_counter] += 1.0
        elif samples.weight_at(batch, start + j) > 0.0:
            rows.add_one_of(layout, hi, native.at(hi, layout.width), batch, start + j)
        j += 1


def _add_to_one_row(
    table: Table, layout: Layout, row: int, batch: Samples, kept: Samples, start: int, stop: int
) -> None:
    hi, lo, invalid = table.hi(row), table.lo(row), 0
    while start < stop:
        if not invalid:  # checking while summing reads memory once
            start = rows.add_blocks(layout, hi, lo, batch, start, stop, False)
        end = min(start + rows.BLOCK, stop)
        invalid = samples.sift(batch, start, end, kept)
        rows.add_samples(layout, hi, lo, kept, 0, kept.n)
        table.count_in(row, 0, invalid)
        start = end
