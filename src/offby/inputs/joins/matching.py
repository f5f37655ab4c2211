"""Finds each prediction's label: in a grid if the ids fill one, and else through DuckDB."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs.batch import Batch
from offby.inputs.joins.ids import Ids, numbered
from offby.inputs.joins.spool import Spool, id_list, store, workspace
from offby.inputs.keys import KeyIndex

Columns = dict[str, NDArray[Any]]
Labels = tuple[Ids, Columns]
# Beside the labels' own columns, which mean nothing where it is 0: how many have the row's id.
MATCHES = "matches"

MOST_GRID_ROWS = 2**23
_MOST_GRID_KEYS = 2**17
_MOST_GRID_CELLS = 2**25
_CELLS_PER_LABEL = 16


class Matcher:
    """After `matched` has run to its end, `unused` counts the labels that no prediction has."""

    unused = 0

    def __init__(self, ids_of: Callable[[Batch], Ids]) -> None:
        self._ids_of = ids_of

    def matched(
        self, batches: Iterable[Batch], labels: Iterator[Labels]
    ) -> Generator[tuple[Batch, Columns]]:
        """Each batch, in order, with its rows' labels. There must be some."""
        held: list[Labels] = []
        rows = 0
        for ids, columns in labels:
            held.append((ids, columns))
            rows += len(ids[0].codes)
            if rows > MOST_GRID_ROWS or max(len(c.keys) for c in ids) > _MOST_GRID_KEYS:
                break
        else:
            if (grid := _Grid.of(held, rows)) is not None:
                held.clear()
                for batch in batches:
                    yield batch, grid.find(self._ids_of(batch))
                self.unused = grid.unused()
                return
        yield from self._by_query(batches, chain(_drained(held), labels))

    def _by_query(
        self, batches: Iterable[Batch], labels: Iterable[Labels]
    ) -> Iterator[tuple[Batch, Columns]]:
        with workspace() as database, closing(Spool()) as spool:
            for ids, columns in labels:
                store(database, "labels", ids, columns)
            for batch in batches:
                place = spool.rows + np.arange(len(batch.y_true))
                store(database, "predictions", self._ids_of(batch), {"place": place})
                spool.add(batch)
            if not spool.rows:
                return
            on = id_list(len(ids))
            [(self.unused,)] = database.rows(
                f"SELECT count(*) FROM labels ANTI JOIN predictions USING ({on})"
            )
            # Grouped first, so that repeated ids cannot multiply the rows before they are refused.
            firsts = ", ".join(f"first({name}) AS {name}" for name in columns)
            found = ", ".join(f"coalesce({name}, 0) AS {name}" for name in [*columns, MATCHES])
            yield from spool.beside(
                database,
                f"SELECT {found} FROM predictions LEFT JOIN (SELECT {on}, {firsts}, count(*) AS "
                f"{MATCHES} FROM labels GROUP BY {on}) USING ({on}) ORDER BY place",
            )


class _Grid:
    """A cell for each combination of keys, such as series by day. Cell 0 is for all other ids."""

    def __init__(self, indexes: list[KeyIndex]) -> None:
        self._indexes = indexes
        self._size = math.prod(map(len, indexes)) + 1
        self._columns: Columns = {}
        self._is_used = np.zeros(0, bool)
        self._rows = 0

    @classmethod
    def of(cls, labels: list[Labels], rows: int) -> "_Grid | None":
        """None if the keys are too many, or the grid would be mostly empty."""
        indexes, numbers = [KeyIndex() for _ in labels[0][0]], []
        for ids, _ in labels:
            numbers.append([numbered(*pair, True) for pair in zip(ids, indexes, strict=True)])
            if max(map(len, indexes)) > _MOST_GRID_KEYS:
                return None
        grid = cls(indexes)
        if grid._size > min(_CELLS_PER_LABEL * max(rows, 2**12), _MOST_GRID_CELLS):
            return None
        cells = np.concatenate([grid._cells(each) for each in numbers])
        for name, first in labels[0][1].items():
            grid._columns[name] = np.zeros(grid._size, first.dtype)
            grid._columns[name][cells] = np.concatenate([columns[name] for _, columns in labels])
        grid._columns[MATCHES] = np.bincount(cells, minlength=grid._size)
        grid._columns[MATCHES][0] = 0
        grid._is_used, grid._rows = np.zeros(grid._size, bool), rows
        return grid

    def find(self, ids: Ids) -> Columns:
        cells = self._cells([numbered(*p, False) for p in zip(ids, self._indexes, strict=True)])
        self._is_used[cells] = True
        return {name: column.take(cells) for name, column in self._columns.items()}

    def unused(self) -> int:
        return self._rows - int(self._columns[MATCHES].sum(where=self._is_used))

    def _cells(self, numbers: list[NDArray[np.int64]]) -> NDArray[np.int64]:
        cells, is_absent = numbers[0], numbers[0] < 0
        for index, part in zip(self._indexes[1:], numbers[1:], strict=True):
            cells *= len(index)
            cells += part
            is_absent |= part < 0
        cells += 1
        cells[is_absent] = 0
        return cells


def _drained(held: list[Labels]) -> Iterator[Labels]:
    while held:
        yield held.pop()
