# cython: nonecheck=True
"""The monitor's one table: a row of sums for each model, segment and step of prediction time."""

import logging
import math
from typing import Any

import numpy as np

from offby.kernels import native, rows, samples
from offby.kernels.table import Table
from offby.metrics.plans import Plan
from offby.monitor import event as events
from offby.monitor.event import Event
from offby.monitor.id_table import IdTable
from offby.monitor.live_keys import LiveKeys
from offby.monitor.messages import saved_time
from offby.monitor.steps import Steps
from offby.summaries.errors import Errors
from offby.summaries.time_rolling import TimeRolling

_NAN = float("nan")
_INF = float("inf")
# The columns of `Cells`.
IS_COPY, MODEL, SEGMENT, START, LENGTH = range(5)
SKIPPED, PREDICTIONS = range(2)
_LEAST_ROOM = 2048
_RECENT = 4096
_log = logging.getLogger("offby")


class History:
    """A pair is filed under a step of the finest length, however old. `coarsen` joins old steps."""

    def __init__(self, plan: Plan, steps: Steps, max_keys: int) -> None:
        self.plan, self.steps = plan, steps
        self.finest = steps.finest
        self.newest = self.coarse_until = self.idle_before = self.step_start = -_INF
        self.deferred: list[Any] | None = [] if plan.given else None
        self.looked: tuple[Any, int] = None, 0  # the edges and the size at the last look
        self.table = Table(self.plan.layout, 0, 2)
        self.keys = LiveKeys(max_keys)
        self._forget_places(0)

    def file(self, event: Event, predictions: int, is_pair: bool) -> None:
        if not self.step_start <= event.t < self.step_start + self.finest:
            self.step_start = math.floor(event.t / self.finest) * self.finest
        segment = -1
        for i in range(event.width):
            y_pred = event.y_preds[i]
            is_valid = not is_pair or samples.is_valid(event.y_true, y_pred, event.w)
            if y_pred == events.ABSENT or (is_valid and event.w == 0.0):
                continue
            if segment < 0:
                segment = self.keys.number(event.key, event.t, self.idle_before)
                self.newest = max(self.newest, event.t)
            row = self._fine_row(event.model + i, segment, self.step_start)
            if predictions:
                self.table.count_in(row, PREDICTIONS, predictions)
            if not is_pair:
                continue
            if not is_valid:
                self.table.count_in(row, SKIPPED, 1.0)
            elif self.deferred is None:
                self.table.add(row, event.y_true, y_pred, event.w)
            else:
                self.deferred.append((row, event.y_true, y_pred, event.w))

    def flush(self) -> None:
        """Add the samples that waited for users' own metrics, which are functions of arrays."""
        if not self.deferred:
            return
        places, y, p, w = np.array(self.deferred).T.copy()
        self.deferred = []
        judge: Errors = Errors(self.plan.chosen, on_invalid="skip")
        try:
            given = judge._given_terms(y, p)
        except Exception:  # the pairs are already part of all else, so they must count
            _log.exception("a metric's function failed, so these pairs are left out of it")
            given = np.full((len(y), len(self.plan.given)), _NAN)
        batch, table = samples.over(len(y), y, p, w, None, None, given), self.table
        for i in range(batch.n):
            row = int(places[i])
            rows.add_one_of(table.layout, table.hi(row), table.lo(row), batch, i)
            quantiles = table.sketch(row)
            if quantiles is not None:
                quantiles.add(batch.p[i] - batch.y[i], batch.w[i])

    def coarsen(self, now: float) -> None:
        """Join the steps that are old at `now`, and the retired segments, if that frees much."""
        n, edges = self.table.n, self.steps.edges(now)
        self.room = _room(n)
        if edges == self.looked[0] and n < 2 * self.looked[1]:
            return
        self.looked = edges, n
        self.flush()
        cells = self.cells()
        starts, lengths = self.steps.aged(cells[:, START], cells[:, LENGTH], now)
        is_retired = ~self.keys.is_live()[cells[:, SEGMENT].astype(np.int64)]
        moving = (lengths > cells[:, LENGTH]) | (is_retired & (cells[:, SEGMENT] > 0))
        if 16 * np.count_nonzero(moving) < n:
            return
        cells[:, START], cells[:, LENGTH] = starts, lengths
        del starts, lengths
        cells[:, SEGMENT] = self.keys.close_up()[cells[:, SEGMENT].astype(np.int64)]
        self._forget_places(_room(n))
        self._close_up(self._places(cells))
        self.looked, self.coarse_until = (edges, self.table.n), max(self.coarse_until, now)

    def cells(self) -> Any:
        """Where each row of `table` belongs, as a view."""
        return self.index.view()

    def add_rows(self, table: Table, cells: Any, names: list[Any], last_seen: Any) -> None:
        """Add another table's rows. Its segments are numbered as `names` has them."""
        cells = np.array(cells, float, order="C")
        numbers = self.keys.absorb(names, last_seen, self.idle_before)
        cells[:, SEGMENT] = numbers[cells[:, SEGMENT].astype(np.int64)]
        self.add_numbered(table, cells)

    def add_numbered(self, table: Table, cells: Any) -> None:
        """Add rows whose segments have the numbers that they have here."""
        self.table.absorb(table, self._places(np.ascontiguousarray(cells)))

    def copy(self) -> "History":
        twin = History(self.plan, self.steps, 0)
        twin.keys, twin.idle_before = self.keys.copy(), self.idle_before
        twin.newest, twin.coarse_until = self.newest, self.coarse_until
        twin.add_numbered(self.table, self.cells())
        return twin

    def take_all(self) -> tuple[Table, Any]:
        """Give up the rows, and their cells with the segments' serial numbers."""
        table, cells = self.table, self.cells().copy()
        serials = self.keys.serial_numbers() * self.keys.is_live()
        cells[:, SEGMENT] = serials[cells[:, SEGMENT].astype(np.int64)]
        self.table, self.looked = Table(self.plan.layout, 0, 2), (None, 0)
        self.keys.close_up()
        self._forget_places(0)
        return table, cells

    def absorb(self, other: "History", models: list[int]) -> None:
        """`models` has the number here of each of the other's."""
        cells = other.cells().copy()
        cells[:, MODEL] = np.array(models, float)[cells[:, MODEL].astype(np.int64)]
        self.newest = max(self.newest, other.newest)
        self.coarse_until = max(self.coarse_until, other.coarse_until)
        self.add_rows(other.table, cells, other.keys.keys, other.keys.times())

    def content(self) -> dict[str, Any]:
        return {
            "keys": self.keys.content(),
            "cells": self.cells().flatten(),
            "table": self.table.content(),
            "times": [self.newest, self.coarse_until],
        }

    def load(self, content: dict[str, Any], models: int) -> None:
        table = Table(self.plan.layout, 0, 2)
        table.load(content["table"])
        cells = np.asarray(content["cells"], float).reshape(len(table), LENGTH + 1)
        self.keys.load(content["keys"])
        numbered = cells[:, :START]
        is_sound = ((numbered >= 0) & (numbered < [2, models, len(self.keys.keys)])).all()
        is_long_ago = np.isinf(cells[:, LENGTH]) & (cells[:, START] == -(2.0**62))
        is_step = (
            (cells[:, LENGTH] >= 1) & (cells[:, LENGTH] <= 86400e6) & (abs(cells[:, START]) < 1e16)
        )
        if not (is_sound and (is_long_ago | is_step).all()):
            raise ValueError("the history's steps are impossible")
        self.newest, self.coarse_until = map(saved_time, content["times"])
        self.add_numbered(table, cells)

    def _forget_places(self, capacity: int) -> None:
        self.index = IdTable(LENGTH + 1, 2**31 - 1, capacity)
        self.room = _LEAST_ROOM
        self.recent_store = native.allocate(3 * _RECENT)
        self.recent = native.floats(self.recent_store)

    def _places(self, cells: Any) -> Any:
        """The row for each of these cells."""
        store = np.empty(len(cells), np.int64)
        places, first = native.integers(store), native.floats(cells)
        for i in range(len(cells)):
            cell = native.at(first, i * (LENGTH + 1))
            model, segment = int(cell[MODEL]), int(cell[SEGMENT])
            places[i] = self._row(cell[IS_COPY], model, segment, cell[START], cell[LENGTH])
        self.room = _room(self.index.size)
        return store

    def _close_up(self, store: Any) -> None:
        """Move each row up to its place, where it lies: a second table would double the memory."""
        table, places, filled = self.table, native.integers(store), 0
        for row in range(table.n):
            place = places[row]
            if place < filled:
                table.add_row(place, table.hi(row), table.lo(row), table.sketch(row))
                for counter in range(PREDICTIONS + 1):
                    table.count_in(place, counter, table.hi(row)[table.first_counter + counter])
                continue
            filled += 1
            if place < row:
                native.copy(table.hi(place), table.hi(row), table.stride)
                if table.sketches is not None:
                    table.sketches[place] = table.sketches[row]
        table.store[filled : table.n], table.n = 0.0, filled
        if table.sketches is not None:
            del table.sketches[filled:]
        if len(table.store) > 4 * self.room:
            table.reserve(2 * self.room)

    def _fine_row(self, model: int, segment: int, start: float) -> int:
        """Most events go where their segment's last one went, which spares them the index."""
        series = (model << 16 << 16) + segment
        last = native.at(self.recent, 3 * ((segment + 1021 * model) & (_RECENT - 1)))
        if last[0] != series + 1 or last[1] != start:
            row = self._row(0.0, model, segment, start, self.finest)
            if row >= self.table.n:
                self.table.grow(row + 1)
            last[0], last[1], last[2] = series + 1, start, row
        return int(last[2])

    def _row(self, is_copy: float, model: int, segment: int, start: float, length: float) -> int:
        high = ((model << 16 << 16) + segment) * 2 + (is_copy > 0.0)
        low = native.mix(native.mix(high, int(start)), native.to_bits(length))
        row = self.index.find(low, high)
        if row < 0:
            row = self.index.append(low, high, is_copy)
            self.index.rows[row, MODEL], self.index.rows[row, SEGMENT] = model, segment
            self.index.rows[row, START], self.index.rows[row, LENGTH] = start, length
        return row


def _room(rows: int) -> int:
    """The size at which to look again for rows to join."""
    return rows + rows // 16 + _LEAST_ROOM


def fill_window(window: TimeRolling, table: Table, chosen: Any, steps: Any, last: int) -> None:
    """Put rows into an empty window that ends at `last`, each at its step's number, in order."""
    window._load_time(last)
    for row, step in zip(chosen.tolist(), steps.tolist(), strict=True):
        if not 0 <= row < table.n:
            raise IndexError("the table has no such row")
        if table.hi(row)[table.layout.count] > 0.0:
            window._add_step(step, table.hi(row), table.lo(row), table.sketch(row))
        window._skip(int(table.hi(row)[table.first_counter + SKIPPED]))


def set_late(window: TimeRolling, late: int) -> None:
    window.n_late = late
