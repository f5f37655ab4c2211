# cython: nonecheck=True, boundscheck=False, wraparound=False
"""Rows of floats that are found by a 128-bit id, with no object per row."""

import math
import secrets
from typing import Any

import numpy as np

from offby.summaries.accumulator import counter

_INF = float("inf")
# Rows with one id share one run of slots, which takes quadratic time to build.
MOST_OF_ONE_ID = 64
_LEAST_CAPACITY = 256
_GROWTH = 1.5
_REMOVED = float("nan")
_RANGE = 2.0**64
_NARROWING = 0.875
_SLOT_BITS = 2**31 - 1


class IdTable:
    """Column 0 is the time from which a row has waited, and NaN once the row is removed.

    Rows are only appended, so they stay in order of arrival; the gaps are closed when the table
    is full. `slots` is an open-addressed index of row numbers, with -1 for empty. Their spare bits
    have a tag from the id, so that a search seldom has to fetch another id's row from memory.

    A row that has waited since before `due` counts as lapsed, and one from before `gone` is no
    longer found. Between the two, a source that is not yet known could still need it.

    A full table that `is_fair` keeps the ids whose digests are in a `share` of their range. To drop
    the oldest would leave only the rows whose wait is short, or none that lasts long enough.
    """

    head: int
    tail: int
    searched: int

    def __init__(self, width: int, limit: int, capacity: int = 0) -> None:
        self.width = width
        self.limit = limit
        self.dropped = self.evicted = self.slot = self.stored = self.offered = 0
        self.is_fair, self.share = False, 1.0
        self.due = self.gone = -_INF
        # Secret, so that no choice of ids can crowd into one run of slots.
        self.salt = secrets.randbits(64) | 1
        self.fill(np.empty((0, 2), np.uint64), np.empty((0, width)), capacity)

    def find(self, low: int, high: int) -> int:
        """A row that has this id, or -1. `find_next` gives the others, until a row is added."""
        self.slot = self._home(low)
        return self.find_next(low, high) if self.size else -1

    def find_next(self, low: int, high: int) -> int:
        tag = self._tag(low)
        while True:
            entry: int = self.slots[self.slot]
            if entry < 0:
                return -1
            self.slot, row = (self.slot + 1) & self.mask, entry ^ tag
            is_same = row <= self.mask and self.ids[row, 0] == low and self.ids[row, 1] == high
            if is_same and self.rows[row, 0] >= self.gone:
                return row

    def append(self, low: int, high: int, since: float) -> int:
        """A new row for the caller to fill. Past the limit, another makes way."""
        if self.tail == self.rows.shape[0]:
            self._compact()
        if self.size >= self.limit:
            is_lapsed = self.rows[self.head, 0] < self.due
            self.drop(self._outside_share() if self.is_fair and not is_lapsed else self.head)
        row = self.tail
        self.ids[row, 0] = low
        self.ids[row, 1] = high
        self.rows[row, 0] = since
        self._index(row)
        self.tail += 1
        self.size += 1
        return row

    def admits(self, high: int) -> bool:
        """Whether a new id is in the share, which grows again while there is room."""
        if self.share < 1.0:
            self.offered += 1
            if 8 * self.offered * self.share > self.limit / 4 and 4 * self.size < 3 * self.limit:
                self.share, self.offered = min(self.share / _NARROWING, 1.0), 0
        return self.is_in_share(high)

    def is_in_share(self, high: int) -> bool:
        return self.share >= 1.0 or high < self.share * _RANGE

    def _outside_share(self) -> int:
        while True:
            for row in range(max(self.searched, self.head), self.tail):
                if self.is_live(row) and not self.is_in_share(self.ids[row, 1]):
                    self.searched = row
                    return row
            self.share, self.searched, self.offered = self.share * _NARROWING, 0, 0
            if self.share * _RANGE < 1.0:  # the ids are forged
                self.share = 1.0
                return self.head

    def crowding(self, low: int, high: int) -> int:
        """A row that must make way before this id gets another, or -1."""
        row, found = self.find(low, high), 1
        while row >= 0 and found < MOST_OF_ONE_ID:
            row, found = self.find_next(low, high), found + 1
        return row

    def total(self) -> int:
        """With the rows that are `stored` on disk."""
        return self.size + self.stored

    def remove(self, row: int) -> None:
        self.rows[row, 0] = _REMOVED
        self.size -= 1
        while self.head < self.tail and not self.is_live(self.head):
            self.head += 1

    def drop(self, row: int) -> None:
        """Remove a row that never got what it waited for."""
        if self.rows[row, 0] < self.due:
            self.dropped += 1
        else:
            self.evicted += 1
        self.remove(row)

    def is_head_gone(self) -> bool:
        return bool(self.size > 0 and self.rows[self.head, 0] < self.gone)

    def overdue(self) -> int:
        """How many of the rows count as lapsed."""
        found = 0
        for row in range(self.head, self.tail):
            if self.rows[row, 0] < self.due:
                found += 1
            elif self.in_order and self.is_live(row):
                break
        return found

    def is_live(self, row: int) -> bool:
        return not math.isnan(self.rows[row, 0])

    def view(self) -> Any:
        """The rows themselves, removed ones included."""
        return np.asarray(self.rows)[self.head : self.tail]

    def fill(self, ids: Any, rows: Any, capacity: int) -> None:
        """Hold exactly these rows, with room to grow."""
        size = len(rows)
        capacity = max(capacity, _LEAST_CAPACITY, int(size * _GROWTH))
        new_ids, new_rows = np.empty((capacity, 2), np.uint64), np.empty((capacity, self.width))
        new_ids[:size], new_rows[:size] = ids, rows
        self.ids: Any = new_ids.data
        self.rows: Any = new_rows.data
        self.mask: int = (1 << int(capacity * _GROWTH).bit_length()) - 1
        self.slots: Any = np.empty(self.mask + 1, np.int32).data
        self._index_first(size)

    def _index_first(self, size: int) -> None:
        np.asarray(self.slots).fill(-1)
        self.head, self.tail = 0, size
        self.size, self.searched = size, 0
        self.latest, self.in_order = -_INF, True
        for row in range(size):
            self._index(row)

    def content(self) -> dict[str, Any]:
        ids, rows = np.asarray(self.ids)[self.head : self.tail], self.view()
        kept = ~np.isnan(rows[:, 0])
        return {
            "dropped": self.dropped,
            "evicted": self.evicted,
            "share": self.share,
            "ids": ids.compress(kept, axis=0).ravel().view(np.uint8).data,
            "rows": rows.compress(kept, axis=0).ravel().view(np.uint8).data,
        }

    def load(self, content: dict[str, Any]) -> None:
        ids = np.frombuffer(content["ids"], "<u8").reshape(-1, 2)
        rows = np.frombuffer(content["rows"], "<f8").reshape(-1, self.width)
        if len(ids) != len(rows) or not 0.0 < content["share"] <= 1.0 or np.isnan(rows[:, 0]).any():
            raise ValueError("a table of the join is unsound")
        ordered = np.sort(ids[:, 0])
        if (ordered[MOST_OF_ONE_ID:] == ordered[:-MOST_OF_ONE_ID]).any():
            raise ValueError("a table of the join repeats an id")
        self.dropped, self.evicted = counter(content["dropped"]), counter(content["evicted"])
        # What waits is kept even past the limit, which may have been another.
        self.share, self.limit = content["share"], max(self.limit, len(ids))
        self.fill(ids, rows, 0)

    def sweep(self) -> None:
        """Drop the rows that are gone but stand behind one that is not."""
        for row in range(self.head, self.head if self.in_order else self.tail):
            if self.rows[row, 0] < self.gone:
                self.drop(row)

    def _compact(self) -> None:
        """In place if the room will do, since a second table would double the memory."""
        self.sweep()
        size = 0
        for row in range(self.head, self.tail):
            if self.is_live(row):
                self.ids[size, 0], self.ids[size, 1] = self.ids[row, 0], self.ids[row, 1]
                for column in range(self.width):
                    self.rows[size, column] = self.rows[row, column]
                size += 1
        if 1.2 * size < self.rows.shape[0] <= 4 * size + _LEAST_CAPACITY:
            self._index_first(size)
        else:
            self.fill(self.ids[:size], self.rows[:size], 0)

    def _index(self, row: int) -> None:
        slot, tag = self._home(self.ids[row, 0]), self._tag(self.ids[row, 0])
        while self.slots[slot] >= 0:
            # An id that keeps returning takes its old slot again, and so leaves no long run.
            other = self.slots[slot] ^ tag
            if other <= self.mask and not self.is_live(other):
                break
            slot = (slot + 1) & self.mask
        self.slots[slot] = row | tag
        if self.rows[row, 0] < self.latest:
            self.in_order = False
        self.latest = self.rows[row, 0]

    def _tag(self, low: int) -> int:
        return (low * self.salt >> 1) & _SLOT_BITS & ~self.mask

    def _home(self, low: int) -> int:
        return (low * self.salt >> 32) & self.mask
