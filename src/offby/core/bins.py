"""Sorting a batch by code, so that each code's samples can be summed as a batch too.

Each code has a short bin of records, a sample's fields side by side, so that a sample touches one
cache line. A code's cursor is the place of its next record, shifted left, plus the room left.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby.core import native, samples

if TYPE_CHECKING:
    from offby.core.samples import Samples

_CACHED_FIELDS = 2**16  # as many as stay in the second-level cache
_LEAST_ROOM = 96
_MOST_ROOM = 1024
_ROOM_MASK = 2**16 - 1


class Bins:
    """Row `i` of `batch` has the code `codes[i] - base`. At most `n_bins` codes may be opened."""

    def __init__(self, batch: Samples, codes: Any, base: int, n_codes: int, n_bins: int) -> None:
        self.batch, self.base, self.n_codes = batch, base, n_codes
        self.fields = 2 + self.batch.weighted + self.batch.timed + self.batch.precise
        self.n_bins, self.n_open = max(min(n_bins, n_codes, self.batch.n), 1), 0
        room = min(max(_CACHED_FIELDS // (self.n_bins * self.fields), _LEAST_ROOM), _MOST_ROOM)
        self.room = min(room, 2 * self.batch.n // self.n_bins + 8) // 8 * 8
        self.length = (self.room * self.fields) | 8  # an odd number of cache lines spreads the bins
        # Bins that outgrow the cache are better emptied in turn than each as it fills.
        is_cached = self.n_bins * self.length <= 4 * _CACHED_FIELDS
        self.sweep_every = self.batch.n + 1 if is_cached else self.n_bins * self.room // 2
        records, cursors = np.empty(self.n_bins * self.length), np.zeros(n_codes, np.int64)
        opened = np.empty(self.n_bins, np.int64)
        self.stores = (records, cursors, opened, codes)
        self.opened = native.integers(opened)  # each bin's code
        self.records, self.ticks = native.floats(records), native.integers(records)
        self.cursors, self.codes = native.integers(cursors), native.integers(codes)
        self.out = samples.like(batch, self.room)
        self.out.admitted = True

    def fill(self, i: int, stop: int) -> int:
        """Bin the rows from `i` on, up to one whose bin is full or not open, and return that."""
        batch, codes, cursors, records = self.batch, self.codes, self.cursors, self.records
        y, p, base, n_codes, fields = batch.y, batch.p, self.base, self.n_codes, self.fields
        while i < stop:
            code = codes[i] - base
            cursor = cursors[code] if 0 <= code < n_codes else 0
            if not cursor & _ROOM_MASK:
                break
            cursors[code] = cursor + (fields << 16) - 1
            at = cursor >> 16
            records[at], records[at + 1] = y[i], p[i]
            native.prefetch(records, at + 8)
            if fields > 2:
                if batch.weighted:
                    records[at + 2] = batch.w[i]
                if batch.precise:
                    records[at + fields - 2] = batch.rest[i]
                if batch.timed:
                    self.ticks[at + fields - 1] = batch.t[i]
            i += 1
        return i

    def code_of(self, i: int) -> int:
        code = self.codes[i] - self.base
        if not 0 <= code < self.n_codes:
            raise ValueError("key changed while it was read")
        return code

    def is_open(self, code: int) -> bool:
        return self.cursors[code] != 0

    def is_filling(self, code: int) -> bool:
        return 4 * (self.cursors[code] & _ROOM_MASK) < 3 * self.room

    def open(self, code: int) -> None:
        """Bins are numbered in the order that they are opened."""
        if self.n_open == self.n_bins:
            raise ValueError("key changed while it was read")
        self.cursors[code] = (self.n_open * self.length << 16) + self.room
        self.opened[self.n_open] = code
        self.n_open += 1

    def drain(self, code: int) -> int:
        """Move an open bin's samples to `out`, and return the bin's number."""
        out, fields = self.out, self.fields
        n = out.n = self.room - (self.cursors[code] & _ROOM_MASK)
        start = (self.cursors[code] >> 16) - n * fields
        self.cursors[code] = (start << 16) + self.room
        records, y, p = native.at(self.records, start), out.y, out.p
        if fields == 2:  # a constant stride can be vectorised
            for i in range(n):
                y[i], p[i] = records[2 * i], records[2 * i + 1]
        else:
            for i in range(n):
                y[i], p[i] = records[fields * i], records[fields * i + 1]
                if out.weighted:
                    out.w[i] = records[fields * i + 2]
                if out.precise:
                    out.rest[i] = records[fields * i + fields - 2]
                if out.timed:
                    out.t[i] = self.ticks[start + fields * i + fields - 1]
        return start // self.length
