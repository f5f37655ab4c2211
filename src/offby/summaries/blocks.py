"""Each segment's rows in a few consecutive blocks, whose scatter shows how sure its figures are."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offby.inputs.batch import Batch
from offby.inputs.coding import Coded, combined
from offby.kernels.table import Table
from offby.metrics.plans import Plan
from offby.metrics.record import Metric
from offby.summaries import forecast_sums
from offby.summaries.cells import Integers

MOST_BLOCKS = 64
_MOST_TIME_BITS = 62


class Blocks(NamedTuple):
    """Row `i` of `table` is block `places[i]`, counted from 0, of the segment `owners[i]`."""

    plan: Plan
    table: Table
    owners: Integers
    places: Integers

    @staticmethod
    def of_steps(plan: Plan, table: Table, owners: Integers, starts: Integers) -> "Blocks":
        """From rows that are steps of time, in any order. Empty ones are dropped."""
        rows = np.flatnonzero((table.read([plan.count])[0] > 0) & (owners >= 0))
        steps, ranks = np.unique(starts[rows], return_inverse=True)
        coarse = ranks // max(-(-len(steps) // MOST_BLOCKS), 1)
        cells, found = np.unique(owners[rows] * MOST_BLOCKS + coarse, return_inverse=True)
        targets = np.full(len(table), -1)
        targets[rows] = found
        owners = cells // MOST_BLOCKS
        return Blocks(plan, table.regrouped(targets, len(cells)), owners, _ranks(owners))

    def without_each(self, metrics: list[str], n_segments: int) -> NDArray[np.float64]:
        """`[k, j, s]` is metric `k` of segment `s` with its block `j` left out."""
        formulas = [self.plan.formula(name) for name in metrics]
        found = np.empty((len(metrics), int(self.places.max(initial=0)) + 1, n_segments))
        for j in range(found.shape[1]):
            kept = self.table.regrouped(np.where(self.places == j, -1, self.owners), n_segments)
            found[:, j] = kept.read(formulas)
        return found


class BlockCutter:
    """Cuts valid rows into blocks, by their order or by their times.

    Blocks double in length as rows come, so they do not depend on how the rows were batched.
    """

    def __init__(self, plan: Plan, most_cells: int, is_timed: bool) -> None:
        self._plan, self._most_cells, self._is_timed = plan, most_cells, is_timed
        self._table = Table(plan.layout)
        self._owners: Integers = np.zeros(0, np.int64)
        self._starts: Integers = np.zeros(0, np.int64)
        self._counts: Integers = np.zeros(0, np.int64)
        self._time_bits = 0

    def add(self, batch: Batch, owners: Integers) -> None:
        def tabulated(codes: Integers) -> tuple[Table, Integers]:
            coded = Coded(codes, range(len(self._counts) * MOST_BLOCKS))
            coded = combined([coded, *batch.series]) if batch.series else coded
            table, firsts = forecast_sums.tabulate(self._plan, batch, coded)
            return table, codes[firsts]

        if len(owners):
            starts = batch.t if self._is_timed and batch.t is not None else _ranks(owners)
            self._take(owners, starts, np.bincount(owners), tabulated)

    def absorb(self, other: "BlockCutter", numbers: Integers) -> None:
        """Add the blocks of later rows, whose segments have these `numbers` here, or -1."""
        rows = np.flatnonzero(numbers[other._owners] >= 0)
        if len(rows):
            self._time_bits = max(self._time_bits, other._time_bits)
            numbers = numbers[: len(other._counts)]
            sizes = np.bincount(numbers + 1, other._counts)[1:].astype(np.int64)
            table, owners = other._table_of(rows), numbers[other._owners[rows]]
            self._take(owners, other._starts[rows], sizes, lambda codes: (table, codes))

    def _take(
        self,
        owners: Integers,
        starts: Integers,
        sizes: Integers,
        tabulated: Callable[[Integers], tuple[Table, Integers]],
    ) -> None:
        """`starts` are times, or places among the new rows of a segment, which has `sizes` more."""
        n = max(len(sizes), len(self._counts))
        before, sizes = (np.pad(each, (0, n - len(each))) for each in (self._counts, sizes))
        self._counts = before + sizes
        # Very many segments get fewer blocks each, so that memory stays bounded.
        most = min(MOST_BLOCKS, max(self._most_cells // n, 1))
        if self._is_timed:
            steps = np.unique(np.concatenate([self._starts, starts]) >> self._time_bits)
            while len(steps) > max(most, 2):
                steps, self._time_bits = np.unique(steps >> 1), self._time_bits + 1
            old, new = (steps.searchsorted(t >> self._time_bits) for t in (self._starts, starts))
        else:
            bits = np.ceil(np.log2(np.maximum(self._counts / most, 1))).astype(np.int64)
            old = self._starts >> bits[self._owners]
            new = (before[owners] + starts) >> bits[owners]
        table, codes = tabulated(owners * MOST_BLOCKS + new)
        cells, rows = np.unique(
            np.concatenate([self._owners * MOST_BLOCKS + old, codes]), return_inverse=True
        )
        self._table = self._table.regrouped(rows[: len(old)], len(cells))
        self._table.absorb(table, rows[len(old) :])
        self._owners, places = np.divmod(cells, MOST_BLOCKS)
        self._starts = (
            steps[places] << self._time_bits if self._is_timed else places << bits[self._owners]
        )

    def blocks(self, numbers: Integers) -> Blocks:
        """With each segment under its new number, or dropped if that is -1."""
        rows = np.flatnonzero(numbers[self._owners] >= 0)
        owners = self._owners[rows]
        return Blocks(self._plan, self._table_of(rows), numbers[owners], _ranks(owners))

    def _table_of(self, rows: Integers) -> Table:
        targets = np.full(len(self._table), -1)
        targets[rows] = np.arange(len(rows))
        return self._table.regrouped(targets, len(rows))

    def content(self) -> list[Any]:
        places = (self._owners, self._starts, self._counts)
        return [self._table.content(), self._time_bits, *(each.copy() for each in places)]

    def load(self, content: Any, n_segments: int) -> None:
        table, bits, *places = content
        self._table.load(table)
        owners, starts, counts = (np.array(each, np.int64).reshape(-1) for each in places)
        if not (
            len(self._table) == len(owners) == len(starts)
            and len(counts) <= n_segments
            and bits in range(_MOST_TIME_BITS)
            and ((counts >= 0) & (counts < 2**53)).all()
            and ((owners >= 0) & (owners < len(counts))).all()
            and (self._is_timed or ((starts >= 0) & (starts < counts[owners])).all())
            and np.bincount(owners).max(initial=0) <= MOST_BLOCKS
        ):
            raise ValueError("the blocks of rows are impossible")
        self._owners, self._starts, self._counts = owners, starts, counts
        self._time_bits = int(bits)


def is_order_statistic(record: Metric) -> bool:
    """Leaving out a block tells nothing of their noise."""
    return record.formula in ("quantile", "largest")


def _ranks(owners: Integers) -> Integers:
    """How many earlier entries have the same owner."""
    sizes = np.bincount(owners)
    if len(sizes) < 2:
        return np.arange(len(owners))
    narrow = owners.astype(np.uint16) if len(sizes) <= 2**16 else owners  # for a radix sort
    order, ranks = np.argsort(narrow, kind="stable"), np.empty(len(owners), np.int64)
    ranks[order] = np.arange(len(owners)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return ranks
