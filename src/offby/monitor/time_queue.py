# cython: nonecheck=True, boundscheck=False, wraparound=False
"""Rows that come in any order and leave in order of time."""

from typing import Any

import numpy as np

from offby.monitor.event import Event

_INF = float("inf")
# A row: its turn, the event's time, its model, weight and target, then its predictions.
TURN, TIME, MODEL, WEIGHT, TARGET, PREDICTIONS = range(6)
_LEAST_CAPACITY = 64


class TimeQueue:
    """A binary heap of events. Ties go by time, id and model, so arrival decides nothing.

    With a `width` of 0 it keeps no predictions.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.size = 0
        self._store(np.empty((0, 2), np.uint64), np.empty((0, PREDICTIONS + width)))

    def next_turn(self) -> float:
        return self.rows[0, TURN] if self.size else _INF

    def push(self, event: Event, turn: float) -> None:
        if self.size + 2 > self.rows.shape[0]:
            self._store(*self._live())
        new = self.size + 1  # past the heap, until its place is known
        self.ids[new, 0], self.ids[new, 1] = event.low, event.high
        self.rows[new, TURN], self.rows[new, TIME] = turn, event.t
        self.rows[new, MODEL], self.rows[new, WEIGHT] = event.model, event.w
        self.rows[new, TARGET] = event.y_true
        for i in range(self.width):
            self.rows[new, PREDICTIONS + i] = event.y_preds[i]
        place = self.size
        while place and self._is_before(new, (place - 1) // 2):
            self._move((place - 1) // 2, place)
            place = (place - 1) // 2
        self._move(new, place)
        self.size += 1

    def pop(self, event: Event) -> None:
        """Fill `event` from the first row, with that row's turn as `at`."""
        event.low, event.high = self.ids[0, 0], self.ids[0, 1]
        event.at, event.t = self.rows[0, TURN], self.rows[0, TIME]
        event.model, event.w = int(self.rows[0, MODEL]), self.rows[0, WEIGHT]
        event.y_true = self.rows[0, TARGET]
        for i in range(self.width):
            event.y_preds[i] = self.rows[0, PREDICTIONS + i]
        self.size -= 1
        place, child = 0, 1
        while child < self.size:
            if child + 1 < self.size and self._is_before(child + 1, child):
                child += 1
            if not self._is_before(child, self.size):
                break
            self._move(child, place)
            place, child = child, 2 * child + 1
        self._move(self.size, place)
        if self.rows.shape[0] > 8 * (self.size + 1024):
            self._store(*self._live())

    def content(self) -> list[bytes]:
        ids, rows = self._live()
        return [ids.astype("<u8", copy=False).tobytes(), rows.astype("<f8", copy=False).tobytes()]

    def absorb(self, content: list[bytes], models: list[int]) -> None:
        """Add saved rows, which may be forged. `models` has the number here of each of theirs."""
        saved_ids, saved_rows = content
        ids = np.frombuffer(saved_ids, "<u8").reshape(-1, 2)
        rows = np.frombuffer(saved_rows, "<f8").reshape(-1, PREDICTIONS + self.width).copy()
        theirs = rows[:, MODEL]
        is_known = (theirs >= 0) & (theirs + max(self.width, 1) <= len(models))
        if len(ids) != len(rows) or not (is_known & (np.abs(rows[:, TIME]) < 1e16)).all():
            raise ValueError("the pairs that wait their turn are unsound")
        rows[:, MODEL] = np.array(models, float)[theirs.astype(np.int64)]
        own_ids, own_rows = self._live()
        ids, rows = np.concatenate([own_ids, ids]), np.concatenate([own_rows, rows])
        order = np.lexsort((rows[:, MODEL], ids[:, 0], rows[:, TIME], rows[:, TURN]))
        self._store(ids[order], rows[order])  # what is sorted is a heap

    def _live(self) -> tuple[Any, Any]:
        return np.asarray(self.ids)[: self.size], np.asarray(self.rows)[: self.size]

    def _store(self, ids: Any, rows: Any) -> None:
        size = len(rows)
        capacity = size + size // 2 + _LEAST_CAPACITY
        new_ids, new_rows = np.empty((capacity, 2), np.uint64), np.empty((capacity, rows.shape[1]))
        new_ids[:size], new_rows[:size] = ids, rows
        self.ids: Any = new_ids.data
        self.rows: Any = new_rows.data
        self.size = size

    def _is_before(self, first: int, second: int) -> bool:
        if self.rows[first, TURN] != self.rows[second, TURN]:
            return bool(self.rows[first, TURN] < self.rows[second, TURN])
        if self.rows[first, TIME] != self.rows[second, TIME]:
            return bool(self.rows[first, TIME] < self.rows[second, TIME])
        if self.ids[first, 0] != self.ids[second, 0]:
            return bool(self.ids[first, 0] < self.ids[second, 0])
        return bool(self.rows[first, MODEL] < self.rows[second, MODEL])

    def _move(self, source: int, target: int) -> None:
        self.ids[target, 0], self.ids[target, 1] = self.ids[source, 0], self.ids[source, 1]
        for column in range(PREDICTIONS + self.width):
            self.rows[target, column] = self.rows[source, column]
