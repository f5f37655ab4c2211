"""The part of a history that is on disk.

Rows leave memory in blocks, each of one model, step and range of segments. Blocks are never
changed: rows add up, so those of one place are simply read together, and joined now and then.
"""

import copy
import struct
from collections.abc import Callable, Iterator
from typing import Any, Self

import msgspec
import numpy as np

from offby.kernels.table import Table
from offby.metrics import plans
from offby.monitor.cells import Cells, Mask
from offby.monitor.history import History
from offby.monitor.live_keys import LiveKeys
from offby.monitor.reshaping import reshaped
from offby.monitor.store.database import Shelf

# An entry of the catalogue is a cell, whose segment stands for a range of serial numbers, and:
NUMBER, BYTES, ERA = range(len(Cells._fields), len(Cells._fields) + 3)
_key = struct.Struct(">cq").pack
MOST_ROWS, BLOCK_ROWS = 32_000, 4096  # in memory, and in a block
_LEAST_JOINED = 4_000_000  # bytes at a commit
_CROWD = 4


class Archive:
    """`summary` has the same rows without their segments, so most readings need no disk.

    `eras` has each choice of metrics that the monitor has had, since a block keeps the columns of
    its time.
    """

    def __init__(self, history: History, shelf: Shelf) -> None:
        self.summary = History(history.plan, history.steps, 1)
        self.entries = np.empty((0, ERA + 1))
        self._eras = [history.plan]
        self._shelf, self._next = shelf, 0
        self._block: Callable[[bytes], bytes] = shelf.block
        has_sketch = any(record.formula == "quantile" for record in history.plan.records.values())
        size = 8 if has_sketch else 1  # of a row
        self.most_rows, self._range = MOST_ROWS // size, BLOCK_ROWS // size

    def cells(self) -> Any:
        return self.entries[:, :NUMBER]

    def frozen(self) -> Self:
        """A copy to read outside the monitor's lock."""
        twin = copy.copy(self)
        twin.summary, twin._block = self.summary.copy(), self._shelf.frozen()
        return twin

    def read(self, chosen: Mask, keys: LiveKeys) -> Iterator[tuple[int, Table, Any]]:
        """Each chosen entry's place, its rows, and their segments' numbers in `keys`."""
        serials, is_live = keys.serial_numbers(), keys.is_live()
        for place in np.flatnonzero(chosen).tolist():
            table, theirs = self._rows(self.entries[place])
            numbers = serials.searchsorted(theirs).clip(max=len(serials) - 1)
            yield place, table, numbers * ((serials[numbers] == theirs) & is_live[numbers])

    def add_to(self, history: History) -> None:
        for place, table, numbers in self.read(np.ones(len(self.entries), bool), history.keys):
            cells = np.tile(self.cells()[place], (len(table), 1))
            Cells.of(cells).segment[:] = numbers
            history.add_numbered(table, cells)

    def move_out(self, history: History, now: float) -> None:
        """Take the history's rows if they are many, and do a share of the joining."""
        before = self.entries[:, BYTES].sum()
        if len(history.table) > self.most_rows:
            self._take(history, now)
        moved = self.entries[:, BYTES].sum() - before
        if len(self.entries):
            self._age(history, now)
            self._join(history.keys, _LEAST_JOINED + 1.5 * moved, _CROWD if moved else 2)

    def _take(self, history: History, now: float) -> None:
        table, rows = history.take_all()
        cells = Cells.of(rows)
        _grow_old(cells, history, now)
        unsegmented = rows.copy()
        Cells.of(unsegmented).segment[:] = 0
        self.summary.add_numbered(table, unsegmented)
        self.summary.coarsen(now)
        order = np.lexsort((cells.segment, cells.length, cells.start, cells.model, cells.is_copy))
        firsts, sizes = _runs(rows[order])
        places = np.empty(len(rows), np.int64)
        places[order] = np.repeat(np.arange(len(firsts)), sizes)
        self._put(table.regrouped(places, len(firsts)), rows[order[firsts]])

    def _age(self, history: History, now: float) -> None:
        """Rename the steps that have grown, and the ranges whose segments have all retired."""
        entries = self.entries.copy()
        cells = Cells.of(entries)
        _grow_old(cells, history, now)
        in_use = np.unique(history.keys.serial_numbers()[history.keys.is_live()] // self._range)
        cells.segment[~np.isin(cells.segment, in_use)] = 0
        self.entries = entries

    def _join(self, keys: LiveKeys, budget: float, least: int) -> None:
        """Small blocks wait until they add up to a good part of a large one."""
        order = np.lexsort(self.entries[:, [BYTES, *range(NUMBER)]].T)
        firsts, sizes = _runs(self.cells()[order])
        crowded = np.flatnonzero(sizes >= least)
        joined, serials = [], keys.serial_numbers()
        for run in crowded[np.argsort(-sizes[crowded], kind="stable")].tolist():
            places = order[firsts[run] : firsts[run] + sizes[run]]
            lengths = self.entries[places, BYTES]
            before = lengths.cumsum() - lengths
            worth = np.flatnonzero((lengths <= 2 * before) & (before < max(budget, _LEAST_JOINED)))
            if len(worth) and worth[-1] + 1 >= least:
                joined.append(places := places[: worth[-1] + 1])
                pieces = list(self.read(np.isin(np.arange(len(self.entries)), places), keys))
                used = np.unique(np.concatenate([numbers for *_, numbers in pieces]))
                whole = Table(self.summary.plan.layout, len(used), 2)
                for _, table, numbers in pieces:
                    whole.absorb(table, used.searchsorted(numbers))
                rows = np.tile(self.cells()[places[0]], (len(used), 1))
                Cells.of(rows).segment[:] = serials[used]
                self._put(whole, rows)
                if (budget := budget - self.entries[places, BYTES].sum()) <= 0:
                    break
        if joined:
            self._delete(np.concatenate(joined))

    def _put(self, table: Table, rows: Any) -> None:
        """`rows` are the table's cells, distinct and in order, with segments by serial number."""
        serials = Cells.of(rows).segment.astype("<i8")
        Cells.of(rows).segment[:] = serials // self._range
        values, sketches = table.content()
        values, entries = values.reshape(len(rows), -1), []
        for first, size in zip(*_runs(rows), strict=True):
            part = slice(first, first + size)
            block = msgspec.msgpack.encode([serials[part].data, values[part].data, sketches[part]])
            self._next += 1
            self._shelf.blocks[_key(b"h", self._next)] = block
            entries.append([*rows[first], self._next, len(block), len(self._eras) - 1])
        self.entries = np.vstack([self.entries, *entries])

    def _rows(self, entry: Any) -> tuple[Table, Any]:
        block = self._block(_key(b"h", int(entry[NUMBER])))
        serials, values, sketches = msgspec.msgpack.decode(block)
        eras = self._eras[int(entry[ERA]) :]
        table = Table(eras[-1].layout, 0, 2)
        table.load(reshaped([np.frombuffer(values), sketches], eras))
        return table, np.frombuffer(serials, "<i8")

    def _delete(self, places: Any) -> None:
        for number in self.entries[places, NUMBER].astype(np.int64).tolist():
            self._shelf.blocks[_key(b"h", number)] = None
        self.entries = np.delete(self.entries, places, axis=0)

    def content(self) -> dict[str, Any]:
        return {
            "eras": [plan.chosen for plan in self._eras],
            "next": self._next,
            "entries": self.entries.ravel(),
            "summary": self.summary.content(),
        }

    def load(self, content: dict[str, Any], models: int) -> None:
        eras, plan = [plans.plan(chosen) for chosen in content["eras"]], self.summary.plan
        self._eras = [*(eras if eras[-1].difference(plan) else eras[:-1]), plan]
        self._next, self.entries = content["next"], content["entries"].reshape(-1, ERA + 1)
        self.summary.load(content["summary"], models)


def _grow_old(cells: Cells, history: History, now: float) -> None:
    starts, lengths = history.steps.aged(cells.start, cells.length, now)
    if (lengths > cells.length).any():
        history.coarse_until = max(history.coarse_until, now)
    cells.start[:], cells.length[:] = starts, lengths


def _runs(rows: Any) -> tuple[Any, Any]:
    """Where each run of equal rows begins, and its length."""
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    firsts = np.flatnonzero(is_first)
    return firsts, np.diff(firsts, append=len(rows))
