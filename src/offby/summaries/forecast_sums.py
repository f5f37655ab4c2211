"""A batch's rows of sums with those of forecasts filled in, and the mean over series."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from offby.inputs.batch import Batch, Floats, is_valid
from offby.inputs.coding import Coded
from offby.inputs.forecasts import quantile_option
from offby.inputs.text import option
from offby.kernels import distinct
from offby.kernels.runs import Runs, pinball_sums, set_sums
from offby.kernels.table import Table
from offby.metrics import catalogue
from offby.metrics.plans import CROSSED, TIED, Plan
from offby.summaries import errors
from offby.summaries.cells import Integers

POWERS = {"mase": 1, "rmsse": 2}


def tabulate(plan: Plan, batch: Batch, coded: Coded | None) -> tuple[Table, Integers]:
    """As `errors.tabulate`, for a batch of one model. `coded` must keep its series apart."""
    table, firsts = errors.tabulate_for(plan, batch.y_true, batch.y_preds[0], batch.w, coded)
    if plan.forecasts and len(batch.y_true):
        levels = batch.quantiles[0] if batch.quantiles else ()
        require_inputs(plan, batch.baseline is not None, batch.scales is not None, levels)
        with np.errstate(all="ignore"):
            _Filler(plan, table, batch, coded, firsts).fill()
    return table, firsts


def require_inputs(
    plan: Plan, has_baseline: bool, has_train: bool, levels: Collection[float]
) -> None:
    """Refuse a metric that lacks its columns."""
    for name, record in plan.forecasts.items():
        if record.needs == "baseline" and not has_baseline:
            raise ValueError(f"{name} needs a baseline's column, as in {option('baseline', 'COL')}")
        if record.needs == "train" and not has_train:
            raise ValueError(f"{name} needs the training data, as in {option('train', 'FILE')}")
        if record.needs == "quantiles":
            lacking = [level for level in _levels(name, levels or [0.1]) if level not in levels]
            for level in lacking:
                raise ValueError(
                    f"{name} needs {f'the {level} quantile' if levels else 'quantiles'}, as in "
                    f"{quantile_option(level, 'COL')}, or columns named like MODEL-lo-80 and "
                    "MODEL-hi-80"
                )


def _levels(name: str, given: Collection[float]) -> list[float]:
    """The quantiles that a metric reads."""
    record, level = catalogue.parse(name)
    if record.name == "crps":
        return list(given)
    ends = [level] if record.name == "calibration" else [(1 - level) / 2, (1 + level) / 2]
    return [round(end, 12) for end in ends]


class _Filler:
    def __init__(
        self, plan: Plan, table: Table, batch: Batch, coded: Coded | None, firsts: Integers
    ) -> None:
        self._plan, self._table, self._batch = plan, table, batch
        self._y, self._p, self._w = batch.y_true, batch.y_preds[0], batch.w
        self._coded, self._firsts = coded, firsts
        self._crossed: Any = None

    def fill(self) -> None:
        for name, record in self._plan.forecasts.items():
            if record.needs == "quantiles":
                self._of_quantiles(name, record.name)
            elif record.needs == "baseline":
                self._against_baseline(name)
            else:
                self._scaled(name)
        if CROSSED in self._plan.figures:
            if self._crossed is None:
                _, self._crossed = pinball_sums(self._y, self._batch.quantiles[0])
            self._count(CROSSED, self._crossed)
        if TIED in self._plan.figures:
            columns = self._batch.quantiles[0].values()
            self._count(TIED, np.any([column == self._y for column in columns], axis=0))

    @cached_property
    def _runs(self) -> Runs:
        return self._runs_of(self._y)

    @cached_property
    def _scales(self) -> Any:
        return self._batch.scales.at(self._batch, self._firsts)

    def _runs_of(self, y: Floats) -> Runs:
        if self._coded is None:
            return Runs(self._table, y, self._p, self._w, None, None)
        codes, keys, base = self._coded
        codes, places = codes - np.int64(base) if base else codes, np.full(len(keys), -1)
        places[codes[self._firsts]] = np.arange(len(self._firsts))
        return Runs(self._table, y, self._p, self._w, codes, places)

    def _of_quantiles(self, name: str, family: str) -> None:
        y, w, add, column = self._y, self._w, self._runs.add, self._column(name)
        given = self._batch.quantiles[0]
        quantiles = {level: given[level] for level in _levels(name, given)}
        if family == "calibration":
            add(column, "at_or_below", y, quantiles[min(quantiles)], w)
        elif family == "coverage":
            lower, upper = quantiles.values()
            is_inside = ((lower <= y) & (y <= upper)).astype(np.float64)
            add(column, "size", is_inside, is_inside, w)
        else:
            # As two pinball losses, Winkler's score charges a crossed interval at both ends.
            scale = 2 / len(quantiles) if family == "crps" else 1 / min(quantiles)
            losses, crossed = pinball_sums(y, quantiles)
            add(column, "size", losses, losses, w, scale)
            self._crossed = crossed if len(quantiles) == len(given) else self._crossed

    def _against_baseline(self, name: str) -> None:
        y, p, w, baseline = self._y, self._p, self._w, self._batch.baseline
        assert baseline is not None
        add, top, bottom = self._within(name, is_valid(baseline)).add, *self._quotient(name)
        if name == "relative_mae":
            add(top, "absolute", y, p, w)
            add(bottom, "absolute", y, baseline, w)
            return
        # The difference of the two squared errors, which keeps its digits where they are alike.
        add(top, "first", (baseline - p) * ((baseline - y) + (p - y)), y, w)
        add(bottom, "squared", y, baseline, w)

    def _scaled(self, name: str) -> None:
        """A row of the table is of one series, so its own MAE or RMSE has one scale."""
        table, power, (top, bottom) = self._table, POWERS[name], self._quotient(name)
        size = "mae" if power == 1 else "rmse"
        counts, sizes = table.read([self._plan.count, self._plan.formula(size)])
        ratios = (sizes / self._scales[size]) ** power
        weights = np.where(is_scaled := ~np.isnan(ratios), table.weights(), 0.0)
        set_sums(table, top, np.where(is_scaled, ratios * weights, 0.0).clip(None, 1e300))
        set_sums(table, bottom, weights)
        set_sums(table, self._column(f"{name}_skipped"), np.where(is_scaled, 0.0, counts))

    def _within(self, name: str, is_inside: Any) -> Runs:
        """The runs that a metric takes. The rest are counted."""
        if is_inside.all():
            return self._runs
        self._count(f"{name}_skipped", ~is_inside)
        return self._runs_of(np.where(is_inside, self._y, np.nan))

    def _count(self, label: str, chosen: Any) -> None:
        if chosen.any():
            ones = chosen.astype(np.float64)
            self._runs.add(self._column(label), "size", ones, ones, None)

    def _column(self, label: str) -> int:
        return self._plan.columns[label, 0.0]

    def _quotient(self, name: str) -> tuple[int, int]:
        return self._column(name), self._column(f"{name}_weight")


def over_series(
    plan: Plan, table: Table, places: Integers, n: int, series: Sequence[Coded]
) -> Table:
    """`table.regrouped`, with each scaled metric as the mean over the series in a new row.

    Such rows can be read, but no longer added up.
    """
    joined, rows = table.regrouped(places, n), np.flatnonzero(places >= 0)
    names = [name for name in POWERS if name in plan.records]
    if not (names and series and len(rows)):
        return joined
    lines = np.column_stack([places[rows], *(column.codes[rows] for column in series)])
    lines = np.ascontiguousarray(lines, np.int64)
    codes, firsts = distinct.number(lines, len(lines), lines.strides[0])
    pairs, owners = np.full(len(places), -1), lines[firsts, 0]
    pairs[rows] = codes
    each = table if len(firsts) == len(places) else table.regrouped(pairs, len(firsts))
    for name in names:
        values: Floats = each.read([plan.formula(name)])[0]
        is_defined = ~np.isnan(values)
        counts = np.bincount(owners[is_defined], minlength=n)
        means = np.bincount(owners[is_defined], values[is_defined], n) / np.maximum(counts, 1)
        set_sums(joined, plan.columns[name, 0.0], means ** POWERS[name] * counts)
        set_sums(joined, plan.columns[f"{name}_weight", 0.0], counts)
    return joined
