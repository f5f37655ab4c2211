"""Each segment's rows in a few consecutive blocks, whose scatter shows how sure its figures are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offby.inputs.batch import Batch
from offby.inputs.coding import Coded, combined
from offby.kernels.table import Table
from offby.metrics.plans import Plan
from offby.summaries import forecast_sums
from offby.summaries.cells import Integers

MOST_BLOCKS = 64
_MOST_CELLS = 2**19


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
    """Cuts valid rows into blocks by their times if they have them, and else by their order.

    Blocks double in length as rows come, so they do not depend on how the rows were batched.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._table = Table(plan.layout)
        self._owners: Integers = np.zeros(0, np.int64)
        self._starts: Integers = np.zeros(0, np.int64)
        self._counts: Integers = np.zeros(0, np.int64)
        self._time_bits = 0

    def add(self, batch: Batch, owners: Integers, t: Integers | None) -> None:
        if not len(owners):
            return
        sizes = np.bincount(owners, minlength=len(self._counts))
        before = np.pad(self._counts, (0, len(sizes) - len(self._counts)))
        self._counts = before + sizes
        # Very many segments get fewer blocks each, so that memory stays bounded.
        most = min(MOST_BLOCKS, max(_MOST_CELLS // len(sizes), 1))
        if t is None:
            bits = np.ceil(np.log2(np.maximum(self._counts / most, 1))).astype(np.int64)
            old = self._starts >> bits[self._owners]
            new = (before[owners] + _ranks(owners)) >> bits[owners]
        else:
            steps = np.unique(np.concatenate([self._starts, t]) >> self._time_bits)
            while len(steps) > max(most, 2):
                steps, self._time_bits = np.unique(steps >> 1), self._time_bits + 1
            old, new = (steps.searchsorted(each >> self._time_bits) for each in (self._starts, t))
        codes = owners * MOST_BLOCKS + new
        coded = Coded(codes, range(len(sizes) * MOST_BLOCKS))
        coded = combined([coded, *batch.series]) if batch.series else coded
        table, firsts = forecast_sums.tabulate(self._plan, batch, coded)
        cells, rows = np.unique(
            np.concatenate([self._owners * MOST_BLOCKS + old, codes[firsts]]), return_inverse=True
        )
        self._table = self._table.regrouped(rows[: len(old)], len(cells))
        self._table.absorb(table, rows[len(old) :])
        self._owners, places = np.divmod(cells, MOST_BLOCKS)
        self._starts = (
            places << bits[self._owners] if t is None else steps[places] << self._time_bits
        )

    def blocks(self, numbers: Integers) -> Blocks:
        """With each segment under its new number, or dropped if that is -1."""
        rows = np.flatnonzero(numbers[self._owners] >= 0)
        targets = np.full(len(self._table), -1)
        targets[rows] = np.arange(len(rows))
        table, owners = self._table.regrouped(targets, len(rows)), self._owners[rows]
        return Blocks(self._plan, table, numbers[owners], _ranks(owners))


def _ranks(owners: Integers) -> Integers:
    """How many earlier entries have the same owner."""
    sizes = np.bincount(owners)
    if len(sizes) < 2:
        return np.arange(len(owners))
    order, ranks = np.argsort(owners, kind="stable"), np.empty(len(owners), np.int64)
    ranks[order] = np.arange(len(owners)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return ranks
