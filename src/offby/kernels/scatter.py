"""Summing a batch into a new table, with a row for each code that it uses.

The samples are sorted by code, so that each row gets a batch of its own for the vector loops.
Nothing that exists is changed, so this needs no lock, and it runs without the GIL.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import native, rows, samples, threads
from offby.kernels.bins import Bins
from offby.kernels.table import Table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.kernels.layout import Layout
    from offby.kernels.samples import Samples

_LONG_RUN = 256  # so many samples of one code need no sorting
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

    bins: Bins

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
        self.layout, self.batch = layout, batch
        self.has_codes = codes is not None
        capacity = max(min(n_codes, self.batch.n), 1)  # memory that is not used is not touched
        self.table = Table(layout)
        self.table.reserve(capacity)
        self.first_store, self.slot_store = (
            np.zeros(capacity, np.int64),
            np.zeros(n_codes + 1, np.int32),
        )
        self.firsts = native.integers(self.first_store)
        self.slots = native.small_integers(self.slot_store)  # each code's row, plus 1
        if self.has_codes:
            self.bins = Bins(batch, codes, base, n_codes, capacity, stop - start)
        self.kept = samples.like(batch, min(rows.BLOCK, stop - start))
        self.n_rows, self.capacity = 0 if self.has_codes else 1, capacity
        self.table.grow(self.n_rows)
        turn = _TURN if self.layout.has_sketch else 32 * _TURN
        while start < stop:
            self._take_turn(start, min(start + turn, stop))
            start += turn

    def _take_turn(self, start: int, stop: int) -> None:
        table, batch = self.table, self.batch
        thread = native.let_go_for(stop - start)
        is_sound = _add(self, start, stop)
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

    def row_of(self, i: int) -> int:
        """A sample's row, made if need be, or -1 if another thread has spoilt its code."""
        code = self.bins.given_code(i)
        if not 0 <= code < self.bins.spare:
            return -1
        if not self.slots[code] and self.n_rows < self.capacity:
            self.firsts[self.n_rows] = i
            self.n_rows += 1
            self.slots[code] = self.n_rows
        return self.slots[code] - 1


def _add(share: _Share, start: int, stop: int) -> bool:
    while start < stop:
        end = _end_of_run(share.bins, start, stop) if share.has_codes else stop
        if end == stop or end - start >= _LONG_RUN:  # as in a table sorted by its key or time
            while start < end and samples.is_absent_at(share.batch, start):
                start += 1
            row = share.row_of(start) if share.has_codes and start < end else 0
            if row < 0:
                return False
            _add_to_one_row(share.table, share.layout, row, share.batch, share.kept, start, end)
        else:
            end = share.bins.begin(start, stop)
            if end < 0 or not _add_slab(share, share.bins):
                return False
        start = end
    return True


def _end_of_run(bins: Bins, start: int, stop: int) -> int:
    code = bins.given_code(start)
    while start < stop and bins.given_code(start) == code:
        start += 1
    return start


def _add_slab(share: _Share, bins: Bins) -> bool:
    i = bins.count(bins.start, bins.stop)
    while i < bins.stop:
        code = bins.nowhere if samples.is_absent_at(share.batch, i) else bins.code_of(i)
        if code != bins.nowhere and (share.row_of(i) < 0 or not bins.open(code)):
            return False
        bins.put(i, code)
        i = bins.count(i + 1, bins.stop)
    bins.sort()
    for number in range(bins.n_open):
        row, n = max(share.slots[bins.opened[number]] - 1, 0), bins.drain(number)
        share.table.prefetch(row + 2)
        while n:
            _add_to_one_row(share.table, share.layout, row, bins.out, share.kept, 0, n)
            n = bins.drain(number)
    return True


def _add_to_one_row(
    table: Table, layout: Layout, row: int, batch: Samples, kept: Samples, start: int, stop: int
) -> None:
    hi, lo, invalid = table.hi(row), table.lo(row), 0
    while start < stop:
        if not invalid:  # checking while summing reads memory once
            start = rows.add_blocks(layout, hi, lo, batch, start, stop, False)
        end = min(start + rows.BLOCK, stop)
        if start == end:
            return
        invalid = samples.sift(batch, start, end, kept)
        rows.add_samples(layout, hi, lo, kept, 0, kept.n)
        table.count_in(row, 0, invalid)
        start = end
