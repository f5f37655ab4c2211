"""A history's rows, in memory and on disk, read as one table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.kernels.table import Table
from offby.monitor.cells import Cells, Mask
from offby.monitor.history import History
from offby.monitor.store.archive import Archive

Numbers = NDArray[np.int64]


class Rows:
    """A mask over `cells` chooses rows by model and time.

    The cells are those of the rows in memory, of the archive's summary, and of its blocks. The
    last two are the same rows, without their segments and with them.
    """

    def __init__(self, history: History, archive: Archive | None) -> None:
        self._history, self._archive = history, archive
        self.keys = history.keys
        parts = [history.cells()]
        if archive is not None:
            parts += [archive.summary.cells(), archive.cells()]
        self.cells = Cells.of(np.concatenate(parts) if parts[1:] else parts[0])
        self._edges = np.cumsum([len(part) for part in parts[:2]])

    def frozen(self) -> "Rows":
        """A copy to read outside the monitor's lock. Masks fit both."""
        return Rows(self._history.copy(), self._archive and self._archive.frozen())

    def unsegmented(self, chosen: Mask) -> Iterator[tuple[Table, Mask, Any]]:
        """Tables that have the chosen rows between them: which they are, and when each starts."""
        histories = [self._history, *([self._archive.summary] if self._archive else [])]
        for history, own in zip(histories, np.split(chosen, self._edges), strict=False):
            yield history.table, own, Cells.of(history.cells()).start

    def segmented(self, chosen: Mask) -> Iterator[tuple[Table, Numbers, Numbers]]:
        """The chosen rows in pieces, with each one's segment and place in `cells`.

        Retired segments have the number of `OVERFLOW`.
        """
        own = chosen[: self._edges[0]]
        if len(places := np.flatnonzero(own)):
            numbers = self.cells.segment[places].astype(np.int64)
            yield part(self._history.table, own), numbers * self.keys.is_live()[numbers], places
        if self._archive is not None:
            first = self._edges[-1]
            for place, table, numbers in self._archive.read(chosen[first:], self.keys):
                yield table, numbers, np.full(len(table), first + place)

    def total(self, chosen: Mask) -> Table:
        """One row."""
        total = Table(self._history.plan.layout, 1, 2)
        for table, own, _ in self.unsegmented(chosen):
            total.absorb(table, own - 1)
        return total

    def by_segment(self, chosen: Mask) -> tuple[Numbers, Table]:
        """The segments that have any of these rows, in order, and a row for each."""
        sums, places = Table(self._history.plan.layout, 0, 2), np.full(len(self.keys.keys), -1)
        for table, numbers, _ in self.segmented(chosen):
            new = _distinct(numbers[places[numbers] < 0])
            places[new] = len(sums) + np.arange(len(new))
            sums.absorb(table, places[numbers])
        used = np.flatnonzero(places >= 0)
        order = np.argsort(places[used])
        return used, sums if (np.diff(order) == 1).all() else sums.regrouped(order, len(order))

    def names(self, numbers: Numbers) -> list[Any]:
        names = self.keys.keys
        return [names[number] for number in numbers.tolist()]


def part(table: Table, chosen: Mask) -> Table:
    return table.regrouped(np.where(chosen, chosen.cumsum() - 1, -1), int(chosen.sum()))


def _distinct(numbers: Numbers) -> Numbers:
    """Of small numbers, with no sort."""
    return np.flatnonzero(np.bincount(numbers))
