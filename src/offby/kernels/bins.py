"""Sorting a batch by code, so that each code's samples can be summed as a batch too.

It is a stable counting sort, of one slab of rows at a time. A sorted sample is a record, its
fields side by side, so that it touches one cache line.

The loops read a few rows before they write any, since a read may have to wait until the
processor knows where every earlier write goes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import native, rows, samples

if TYPE_CHECKING:
    from offby.kernels.samples import Samples

_ROWS_PER_BIN = 256  # enough to be worth a call
_FEWEST_PER_BIN = 32  # worth a slab that outgrows the cache
_LEAST_SLAB = 2**14
_CACHED_SLAB = 2**19
_MOST_SLAB = 3_000_000


class Bins:
    """Row `i` of `batch` has the code `codes[i] - base`. Of `n` rows, `n_bins` codes may be opened.

    For each slab: `begin`, place every row by `count` or `put`, `sort`, then `drain` each bin.
    Two more codes follow the `n_codes`: `spare`, to open at will, and `nowhere`, which drops a row.
    """

    def __init__(
        self, batch: Samples, codes: Any, base: int, n_codes: int, n_bins: int, n: int
    ) -> None:
        self.batch, self.base, self.spare, self.nowhere = batch, base, n_codes, n_codes + 1
        self.first_given = 2 + self.batch.weighted
        self.fields = self.first_given + self.batch.n_given + self.batch.timed + self.batch.precise
        self.n_bins, self.n_open = min(n_bins, n_codes, n) + 1, 0
        cached = min(max(_ROWS_PER_BIN * self.n_bins, _LEAST_SLAB), _CACHED_SLAB)
        most = min(max(cached, _FEWEST_PER_BIN * self.n_bins), _MOST_SLAB)
        self.slab = n // (n // most + 1) + 1
        self.start = self.stop = 0
        records = np.empty((self.slab + self.slab // 8) * self.fields)
        cursors, places = np.zeros(n_codes + 2, np.int32), np.empty(self.slab, np.int32)
        opened, spans = np.empty(self.n_bins, np.int64), np.empty(2 * self.n_bins, np.int64)
        self.stores = (records, cursors, places, opened, spans, codes)
        self.records, self.ticks = native.floats(records), native.integers(records)
        self.places, self.is_narrow = native.small_integers(places), codes.itemsize == 4
        self.code_bytes = native.octets(codes)
        if self.is_narrow:
            self.narrow_codes = native.small_integers(codes)
        else:
            self.codes = native.integers(codes)
        # An open code's rows so far, plus 1. During the sort, where its next record goes.
        self.cursors = native.small_integers(cursors)
        self.opened = native.integers(opened)  # each bin's code
        self.spans = native.integers(spans)  # each bin's first record not yet drained, and its end
        self.out = samples.like(batch, min(self.slab, rows.BLOCK))
        self.out.admitted = True

    def begin(self, start: int, stop: int) -> int:
        """Start a slab, and return where it stops, or -1 if a code is out of range."""
        self.start, self.stop = start, min(start + self.slab, stop)
        places, base, n_codes, is_narrow = self.places, self.base, self.spare, self.is_narrow
        strays = 0
        for i in range(self.stop - start):
            code = (self.narrow_codes[start + i] if is_narrow else self.codes[start + i]) - base
            strays |= code | (n_codes - 1 - code)
            places[i] = code
        return self.stop if strays >= 0 else -1

    def count(self, i: int, stop: int) -> int:
        """Place the rows from `i` on, up to one whose code is not open, and return that."""
        i, stop = i - self.start, stop - self.start
        return self.start + self._count(self._count(i, stop, 8), stop, 1)

    def _count(self, i: int, stop: int, few: int) -> int:
        cursors, places, codes = self.cursors, self.places, [0] * 8
        code_bytes, size, next_slab = self.code_bytes, 4 if self.is_narrow else 8, self.stop
        while i + few <= stop:
            native.prefetch(code_bytes, size * (next_slab + i))
            for j in range(few):
                codes[j] = places[i + j]
                if not cursors[codes[j]]:
                    return i
            for j in range(few):
                cursors[codes[j]] += 1
            i += few
        return i

    def put(self, i: int, code: int) -> None:
        """Place a row under an open code, or `nowhere`."""
        self.cursors[code] += 1
        self.places[i - self.start] = code

    def given_code(self, i: int) -> int:
        """Any row's code, which has not been checked."""
        return (self.narrow_codes[i] if self.is_narrow else self.codes[i]) - self.base

    def code_of(self, i: int) -> int:
        return self.places[i - self.start]

    def is_open(self, code: int) -> bool:
        return self.cursors[code] != 0

    def open(self, code: int) -> bool:
        """Bins are numbered in the order that they are opened. False says that none is left."""
        if self.n_open == self.n_bins:
            return False
        self.cursors[code] = 1
        self.opened[self.n_open] = code
        self.n_open += 1
        return True

    def sort(self) -> None:
        cursors, opened, spans, fields, at = self.cursors, self.opened, self.spans, self.fields, 0
        for number in range(self.n_open):
            n = cursors[opened[number]] - 1
            cursors[opened[number]] = spans[2 * number] = at
            at = spans[2 * number + 1] = at + n * fields
            if n and not n & 31:  # bins a power of two apart would share a place in the cache
                at += 4 * fields
        cursors[self.nowhere] = at
        n = self.stop - self.start
        if fields == 2:  # the usual case gets a loop of its own
            self._move(self.batch, 0, n & -8, 8, 2)
        else:
            self._move(self.batch, 0, n & -8, 8, fields)
        self._move(self.batch, n & -8, n, 1, fields)
        for number in range(self.n_open):
            cursors[opened[number]] = 1

    def _move(self, batch: Samples, first: int, stop: int, few: int, fields: int) -> None:
        places, cursors, records = self.places, self.cursors, self.records
        y, p = native.at(batch.y, self.start), native.at(batch.p, self.start)
        codes, ats, ys, ps = [0] * 8, [0] * 8, [0.0] * 8, [0.0] * 8
        while first < stop:
            native.fetch_ahead(y, p, first, few)
            for j in range(few):
                codes[j], ys[j], ps[j] = places[first + j], y[first + j], p[first + j]
            for j in range(few):
                ats[j] = cursors[codes[j]]
                cursors[codes[j]] = ats[j] + fields
            for j in range(few):
                records[ats[j]], records[ats[j] + 1] = ys[j], ps[j]
            for j in range(few):
                native.prefetch(records, ats[j] + 8)
            if fields > 2:
                i = self.start + first
                for j in range(few if batch.weighted else 0):
                    records[ats[j] + 2] = batch.w[i + j]
                for j in range(few if batch.n_given else 0):
                    given = native.at(batch.given, (i + j) * batch.n_given)
                    native.copy(native.at(records, ats[j] + self.first_given), given, batch.n_given)
                for j in range(few if batch.precise else 0):
                    records[ats[j] + fields - 2] = batch.rest[i + j]
                for j in range(few if batch.timed else 0):
                    self.ticks[ats[j] + fields - 1] = batch.t[i + j]
            first += few

    def drain(self, number: int) -> int:
        """Move a bin's next samples to `out`, and return how many. 0 says that it is empty."""
        return self._drain(number, self.out)

    def _drain(self, number: int, out: Samples) -> int:
        fields, start = self.fields, self.spans[2 * number]
        left = self.spans[2 * number + 1] - start
        if not left:
            return 0
        n = min(left // fields, rows.BLOCK)
        self.spans[2 * number] = start + n * fields
        records, y, p = native.at(self.records, start), out.y, out.p
        for i in range(n * fields, 2 * n * fields, 8):  # to come while these are summed
            native.prefetch(records, i)
        if fields == 2:  # a constant stride can be vectorised
            for i in range(n):
                y[i], p[i] = records[2 * i], records[2 * i + 1]
            return n
        for i in range(n):
            y[i], p[i] = records[fields * i], records[fields * i + 1]
            if out.weighted:
                out.w[i] = records[fields * i + 2]
            for k in range(out.n_given):
                out.given[i * out.n_given + k] = records[fields * i + self.first_given + k]
            if out.precise:
                out.rest[i] = records[fields * i + fields - 2]
            if out.timed:
                out.t[i] = self.ticks[start + fields * i + fields - 1]
        return n
