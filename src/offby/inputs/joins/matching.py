"""Finds each prediction's label: in memory if the labels fit, and else through DuckDB."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs import arrow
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
    """After `matched` has ended, `unused` says of each label whether no prediction has it."""

    unused: NDArray[np.bool_]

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
        self.unused = lookup.unused()

    def _by_query(
        self, batches: Iterable[Batch], labels: Iterable[Labels]
    ) -> Iterator[tuple[Batch, Columns]]:
        with workspace() as database, closing(Spool()) as spool:
            rows = 0
            for ids, columns in labels:
                line = rows + np.arange(len(columns["y"]))
                store(database, "labels", ids, columns | {"line": line})
                rows += len(line)
            for batch in batches:
                place = spool.rows + np.arange(len(batch.y_true))
                store(database, "predictions", self._ids_of(batch), {"place": place})
                spool.add(batch)
            self.unused = np.full(rows, not spool.rows)
            if not spool.rows:
                return
            on = id_list(len(ids))
            query = f"SELECT line FROM labels ANTI JOIN predictions USING ({on})"
            for lines in database.batches(query, lambda: 1):
                self.unused[arrow.to_numpy(lines["line"])] = True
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
        self._places, self._is_used = places, np.zeros(size, bool)

    def find(self, ids: Ids) -> Columns:
        places = self._index.numbers(ids, False) + 1
        self._is_used[places] = True
        return {name: column.take(places) for name, column in self._columns.items()}

    def unused(self) -> NDArray[np.bool_]:
        self._is_used[0] = False
        return ~self._is_used.take(self._places)


def _size(column: Any) -> int:
    """About the bytes that a column of ids takes."""
    if not isinstance(column, Coded):
        return int(column.nbytes)
    return 0 if isinstance(column.keys, range) else sum(map(sys.getsizeof, column.keys))


def _drained(held: list[Labels]) -> Iterator[Labels]:
    while held:
        yield held.pop(0)
