"""Finds each prediction's label: in memory if the labels fit, and else through DuckDB."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs.batch import Batch
from offby.inputs.coding import Coded
from offby.inputs.joins.ids import IdIndex, Ids
from offby.inputs.joins.spool import Spool, id_list, store, workspace

Columns = dict[str, NDArray[Any]]
Labels = tuple[Ids, Columns]
# Beside the labels' own columns, which mean nothing where it is 0: how many have the row's id.
MATCHES = "matches"

MOST_HELD_ROWS = 2**23
_MOST_HELD_BYTES = 2**29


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
        rows = size = 0
        for ids, columns in labels:
            held.append((ids, columns))
            rows, size = rows + len(columns["y"]), size + sum(map(_size, ids))
            if rows > MOST_HELD_ROWS or size > _MOST_HELD_BYTES:
                yield from self._by_query(batches, chain(_drained(held), labels))
                return
        lookup = _Lookup(held)
        held.clear()
        for batch in batches:
            yield batch, lookup.find(self._ids_of(batch))
        self.unused = rows - lookup.used()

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


class _Lookup:
    """The labels' columns, with a row for each id. Row 0 is for all the ids that they lack."""

    def __init__(self, labels: list[Labels]) -> None:
        self._index = IdIndex(len(labels[0][0]))
        places = np.concatenate([self._index.numbers(ids, True) for ids, _ in labels]) + 1
        size = len(self._index) + 1
        self._columns = {MATCHES: np.bincount(places, minlength=size)}
        self._columns[MATCHES][0] = 0
        for name, first in labels[0][1].items():
            self._columns[name] = np.zeros(size, first.dtype)
            self._columns[name][places] = np.concatenate([columns[name] for _, columns in labels])
        self._is_used = np.zeros(size, bool)

    def find(self, ids: Ids) -> Columns:
        places = self._index.numbers(ids, False) + 1
        self._is_used[places] = True
        return {name: column.take(places) for name, column in self._columns.items()}

    def used(self) -> int:
        return int(self._columns[MATCHES].sum(where=self._is_used))


def _size(column: Any) -> int:
    """About the bytes that a column of ids takes."""
    if not isinstance(column, Coded):
        return int(column.nbytes)
    return 0 if isinstance(column.keys, range) else sum(map(sys.getsizeof, column.keys))


def _drained(held: list[Labels]) -> Iterator[Labels]:
    while held:
        yield held.pop()
