# cython: nonecheck=True
"""A first-in, first-out table of ids that wait for something, with no object per entry."""

import math
import secrets
from typing import Any

import numpy as np

_LEAST_CAPACITY = 256
_GROWTH = 1.5
_REMOVED = float("nan")


class Waiting:
    """Rows of floats, found by a 128-bit digest of their id.

    Column 0 is the join's clock when the row arrived, and NaN once the row is removed. Rows are
    only appended, so they stay in order of arrival; the gaps are closed when the table is full.
    `slots` is an open-addressed index of row numbers, with -1 for empty.
    """

    def __init__(self, width: int, limit: int) -> None:
        self.width = width
        self.limit = limit
        self.lapsed = 0
        self.evicted = 0
        # Secret, so that no choice of ids can crowd into one run of slots.
        self.salt = secrets.randbits(64) | 1
        self.fill(np.empty((0, 2), np.uint64), np.empty((0, width)))

    def find(self, low: int, high: int) -> int:
        """The row that has this id, or -1."""
        slot = self._home(low)
        while True:
            row: int = self.slots[slot]
            if row < 0:
                return -1
            if self.ids[row, 0] == low and self.ids[row, 1] == high and self._is_live(row):
                return row
            slot = (slot + 1) & self.mask

    def append(self, low: int, high: int, since: float) -> int:
        """A new row for the caller to fill. Past the limit, the oldest row makes way."""
        if self.size == self.limit:
            self.remove(self.head)
            self.evicted += 1
        if self.tail == self.rows.shape[0]:
            self.fill(*self.live())
        row = self.tail
        self.ids[row, 0] = low
        self.ids[row, 1] = high
        self.rows[row, 0] = since
        self._index(row)
        self.tail += 1
        self.size += 1
        return row

    def remove(self, row: int) -> None:
        self.rows[row, 0] = _REMOVED
        self.size -= 1
        while self.head < self.tail and not self._is_live(self.head):
            self.head += 1

    def expire(self, before: float) -> None:
        while self.size and self.rows[self.head, 0] < before:
            self.remove(self.head)
            self.lapsed += 1

    def live(self) -> tuple[Any, Any]:
        """The ids and rows that are in the table, oldest first. They may be views."""
        ids = np.asarray(self.ids)[self.head : self.tail]
        rows = np.asarray(self.rows)[self.head : self.tail]
        if len(rows) == self.size:
            return ids, rows
        kept = ~np.isnan(rows[:, 0])
        return ids.compress(kept, axis=0), rows.compress(kept, axis=0)

    def column(self, index: int) -> Any:
        """A view of one column, removed rows included."""
        return np.asarray(self.rows)[self.head : self.tail, index]

    def fill(self, ids: Any, rows: Any) -> None:
        """Hold exactly these rows, with room to grow."""
        size = len(rows)
        capacity = max(_LEAST_CAPACITY, int(size * _GROWTH))
        new_ids, new_rows = np.empty((capacity, 2), np.uint64), np.empty((capacity, self.width))
        new_ids[:size], new_rows[:size] = ids, rows
        slots = np.full(1 << int(capacity * _GROWTH).bit_length(), -1, np.int32)
        self.ids: Any = new_ids.data
        self.rows: Any = new_rows.data
        self.slots: Any = slots.data
        self.mask: int = len(slots) - 1
        self.head = 0
        self.tail = self.size = size
        for row in range(size):
            self._index(row)

    def _index(self, row: int) -> None:
        slot = self._home(self.ids[row, 0])
        # A removed row's slot is free again, so an id that keeps returning leaves no long run.
        while self.slots[slot] >= 0 and self._is_live(self.slots[slot]):
            slot = (slot + 1) & self.mask
        self.slots[slot] = row

    def _home(self, low: int) -> int:
        return (low * self.salt >> 32) & self.mask

    def _is_live(self, row: int) -> bool:
        return not math.isnan(self.rows[row, 0])
