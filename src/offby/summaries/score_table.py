"""Filling, merging and saving a `Scores`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import timedelta, tzinfo
from itertools import batched
from typing import Any, ClassVar, Self

import numpy as np

from offby import state
from offby.inputs import coding, keys, numbers, times
from offby.inputs.batch import Batch
from offby.inputs.coding import Coded
from offby.inputs.periods import NO_TIME, Period
from offby.inputs.preparing import Layout, prepared
from offby.inputs.reading import Unmatched, read_batches
from offby.inputs.schema import MAX_MODELS, FileOptions, Schema
from offby.inputs.text import option
from offby.kernels.interrupts import Uninterrupted
from offby.kernels.table import Table
from offby.metrics import plans
from offby.metrics.catalogue import DEFAULTS
from offby.summaries import forecast_sums, shared_rows
from offby.summaries.accumulator import counter
from offby.summaries.cells import Cells, Integers, TooManyError, used
from offby.summaries.grouped import MAX_KEYS, spread
from offby.summaries.row_facts import RowFacts
from offby.summaries.scales import Scales
from offby.summaries.shared_rows import EVERY_METRIC
from offby.summaries.stateful import Stateful

DEFAULT_GROUPS = 1_000_000
Tables = dict[str, Table]


class ScoreTable(Stateful):
    """How a `Scores` is filled, merged and saved. Its models share their cells.

    A step of several days is kept in pieces, cut where months start, so that weeks can be rolled up
    into months exactly. `_is_cut` is false if some of the rows came without those cuts.

    `unlabelled` has the least and the most of a model's skipped rows that can be no fault
    of its predictions, for want of a valid target, weight or time.

    `_shared` has each model's sums over the rows that all of them share, under the names that
    `shared_rows.of` gives. Each is made when a first row is fit for some models alone.

    The cells are by `schema.grain`: series stay apart, shown or not, as a mean over them needs.
    """

    COUNTERS: ClassVar[tuple[str, ...]] = ("skipped",)
    unlabelled: Integers
    _is_cut: bool
    #: What a check needs of the rows, if it was asked for and every row has been through it.
    facts: RowFacts | None = None
    _shared: dict[str, Tables]
    #: The predictions with no label and the labels with no prediction, or None without a join.
    unmatched: Unmatched | None

    def __init__(
        self,
        pred: str | Iterable[str] = "y_pred",
        *,
        true: str = "y_true",
        weight: str | None = None,
        by: str | Iterable[str] | None = None,
        time: str | None = None,
        every: str | timedelta | None = None,
        tz: str | tzinfo | None = None,
        week_start: str = "monday",
        metrics: plans.Choice = None,
        max_groups: int = DEFAULT_GROUPS,
        baseline: str | None = None,
        quantiles: Any = None,
        series: str | Iterable[str] | None = None,
        scales: Any = None,
    ) -> None:
        self.schema = Schema.of(true, pred, weight, by, time, baseline, quantiles, series)
        self.scales = scales if isinstance(scales, Scales | None) else Scales(scales)
        self.models, self.by = self.schema.preds, self.schema.by
        if len(self.models) > MAX_MODELS:
            raise ValueError(f"there may be {MAX_MODELS:,} models, not {len(self.models):,}")
        self.period = None if every is None else Period(every, tz, week_start)
        self.max_groups = numbers.whole(max_groups, option("max_groups").rstrip("="), 1, MAX_KEYS)
        self._has_zone = tz is not None  # else the first rows will bring it
        self.plan = plans.for_scores(metrics)
        self._clear()
        Stateful.__init__(self)

    def update(
        self,
        data: Any,
        *,
        labels: Any = None,
        id: str | Iterable[str] | None = None,
        **file_options: Any,
    ) -> None:
        """Add more rows, given as to `offby.score`: all of them, or none."""
        part, options = self._like(max_groups=MAX_KEYS), FileOptions(**file_options)
        part.facts = self.facts and self.facts.fresh()
        if layout := Layout(labels, id):
            with prepared(data, self._settings(), options, layout) as (rows, _):
                part.add_batches(read_batches(rows, self.schema))
                part.unmatched = rows.unmatched
        else:
            part.add_batches(read_batches(data, self.schema, options))
        self.merge(part)

    def add_batches(self, batches: Any) -> None:
        """Add a generator's batches one by one, and close it."""
        has_text_keys = False
        with closing(batches):
            for batch in batches:
                self.add(batch)
                has_text_keys |= batch.has_text_keys
        if has_text_keys:
            with self.locked(), Uninterrupted():
                self._cells.retype()

    def scaled(self, batch: Batch) -> Batch:
        """The batch with the scales of its series, if this table has them."""
        return batch if self.scales is None else replace(batch, scales=self.scales)

    def add(self, batch: Batch) -> None:
        """Add a batch that has a column for each of `models` and `by`. Invalid rows are counted."""
        batch, period = self.scaled(batch), self.period
        series = zip(self.schema.series, batch.series, strict=False)
        columns = [*batch.keys, *(column for name, column in series if name not in self.by)]
        if period is not None:
            if batch.t is None:
                raise ValueError(f"{option('every', period.name)} needs {option('time')}")
            if not self._has_zone:
                period = Period(period.name, batch.zone, period.week_start)
            columns.append(period.pieces(batch.t, batch.is_local))
        coded = coding.combined(columns) if len(columns) > 1 else columns[0] if columns else None
        models = dict(batch.each(self.models))
        parts = [forecast_sums.tabulate(self.plan, own, coded) for own in models.values()]
        masks = shared_rows.of(self.plan, batch, [table for table, _ in parts])
        for is_shared in masks.values():
            y_true = np.where(is_shared, batch.y_true, np.nan)
            narrowed = (replace(own, y_true=y_true) for own in models.values())
            parts += [forecast_sums.tabulate(self.plan, own, coded) for own in narrowed]
        firsts, tables = _aligned(parts)
        starts = np.zeros(len(firsts), np.int64)
        if period is not None:
            codes, edges, base = used(taken(columns.pop(), firsts))
            starts = np.array(edges, np.int64)[codes - base]
            for table in tables:  # a row with no time is invalid
                table.discard(np.flatnonzero(starts == NO_TIME))
        unlabelled = 0
        if any(table.counter().any() for table in tables[: len(models)]):
            is_dated = period is None or batch.dated()
            unlabelled = int(np.count_nonzero(~(batch.labelled() & is_dated)))
        whole, *narrower = (
            dict(zip(models, part, strict=True))
            for part in batched(tables, len(models))  # noqa: B911
        )
        with self.locked(), Uninterrupted():
            columns = [taken(column, firsts) for column in columns]
            self._add(columns, starts, whole, True, dict(zip(masks, narrower, strict=True)))
            if self.facts is not None:
                self.facts.add(batch, self.models)
            # In long format, the row is one model's alone.
            bounds = np.array([unlabelled * (batch.model is None), unlabelled])
            self.unlabelled = self.unlabelled + bounds
            if period is not None and len(firsts):
                self.period, self._has_zone = period, True

    def add_rows(
        self, model: str, table: Table, found: Sequence[Any] = (), starts: Any = None
    ) -> None:
        """Add a table's rows to one model, given each row's key and the start of its step.

        A key is a tuple if there are several `by` columns. `starts` are microseconds since the
        epoch, of steps that each lie within one period.
        """
        parts = spread(found, len(self.by)) if len(self.by) > 1 else [list(found)] * len(self.by)
        pieces = np.zeros(len(table), np.int64)
        if self.period is not None:
            pieces = piece_starts(self.period, np.asarray(starts, np.int64))
        with self.locked(), Uninterrupted():
            self._add([coding.column(part) for part in parts], pieces, {model: table}, False)
            self.facts = None
            # Sums do not say why a row was skipped.
            self.unlabelled = self.unlabelled + np.array([0, table.counter().sum()], np.int64)
            self._has_zone = True

    def _add(
        self,
        columns: list[Coded],
        starts: Integers,
        tables: Tables,
        is_mine: bool,
        shared: Mapping[str, Tables] | None = None,
    ) -> None:
        """`is_mine` says that no one else holds the tables, so that they need not be copied."""
        is_first = not len(self._cells)
        try:
            rows = self._cells.rows_of(columns, starts)
        except TooManyError:
            if self.period is None:
                raise ValueError(
                    f"the series make more than {self.max_groups:,} groups: score with a higher "
                    f"{option('max_groups')}"
                ) from None
            raise ValueError(
                f"{option('every', self._settings()['every'])} makes more than "
                f"{self.max_groups:,} groups: score with a longer period or a higher "
                f"{option('max_groups')}"
            ) from None
        self._add_shared(rows, tables, shared or {})
        can_keep = (
            is_mine and is_first and len(rows) == len(self._cells) and (rows[1:] > rows[:-1]).all()
        )
        for model, own in self._tables.items():
            if can_keep and model in tables and len(self.COUNTERS) == 1:
                self._tables[model] = tables[model]
                continue
            own.grow(len(self._cells))
            if model in tables:
                own.absorb(tables[model], rows)

    def _add_shared(self, rows: Integers, tables: Tables, shared: Mapping[str, Tables]) -> None:
        """Until a choice of rows has sums of its own, it has those of the next wider choice."""
        for name in [name for name in shared if name not in self._shared]:
            wider = self._shared.get(EVERY_METRIC, self._tables).items()
            self._shared[name] = {m: t.regrouped(np.arange(len(t)), len(t)) for m, t in wider}
        for name, mine in self._shared.items():
            theirs = shared.get(name) or shared.get(EVERY_METRIC) or tables
            for model, own in mine.items():
                own.grow(len(self._cells))
                if model in theirs:
                    own.absorb(theirs[model], rows)

    def _like(self, **changes: Any) -> Self:
        """An empty table with some other settings."""
        return state.blank(type(self), self._settings() | changes)

    def _refusal(self, other: Any) -> str:
        mine, theirs = self._settings(), other._settings()
        mine["pred"], theirs["pred"] = sorted(self.models), sorted(other.models)
        for name in ("pred", "by", "every", "tz", "week_start"):
            if mine[name] != theirs[name] and (name != "tz" or (mine[name] and theirs[name])):
                return f"{option(name).rstrip('=')} differs: {mine[name]} and {theirs[name]}"
        return self.plan.difference(other.plan) or self._forecast_refusal(other)

    def _forecast_refusal(self, other: ScoreTable) -> str:
        mine, theirs = ([level for level, _ in one.schema.quantiles] for one in (self, other))
        if mine != theirs and "crps" in self.plan.records:
            return f"the quantiles differ: {mine} and {theirs}"
        if not (self.scales and other.scales) and forecast_sums.POWERS.keys() & self.plan.records:
            return "a mean over series needs each series' sums: merge the Scores, not their totals"
        if self.schema.series != other.schema.series:
            return f"the series differ: by {[*self.schema.series]} and by {[*other.schema.series]}"
        if self.scales and other.scales and not self.scales.agrees_with(other.scales):
            return "the scales differ: score both with the same training data and season"
        return ""

    def _absorb(self, other: Any) -> None:
        facts = self._facts_with(other)
        self._add(other._cells.columns(), other._cells.starts, other._tables, False, other._shared)
        if other.unmatched is not None:
            self.unmatched = other.unmatched.merged(self.unmatched)
        self._is_cut, self.facts = self._is_cut and other._is_cut, facts
        self.unlabelled = self.unlabelled + other.unlabelled
        if other._has_zone:
            self.period, self._has_zone = other.period, True

    def _facts_with(self, other: ScoreTable) -> RowFacts | None:
        parts = [part.facts for part in (self, other) if len(part._cells)] or [self.facts]
        first, second, *_ = *parts, None
        return first.joined(second) if first and all(parts) else None

    def _clear(self) -> None:
        self.facts = self.facts and self.facts.fresh()
        # Segments may share an overflow group. Periods and series may not: they would vanish.
        overflows = self.period is None and not self.schema.series
        self._cells = Cells(len(self.schema.grain), self.max_groups, overflows)
        self._tables = {
            model: Table(self.plan.layout, 0, len(self.COUNTERS)) for model in self.models
        }
        self._shared = {}
        self.unmatched = None
        self._is_cut = True
        self.unlabelled = np.zeros(2, np.int64)

    def _settings(self) -> dict[str, Any]:
        schema, period = self.schema, self.period
        return {
            "pred": list(self.models),
            "true": schema.true,
            "weight": schema.weight,
            "by": list(self.by),
            "time": schema.time,
            "every": period and period.name,
            "tz": period.tz if period and self._has_zone else None,
            "week_start": period.week_start if period and period.name.endswith("w") else "monday",
            "metrics": None if self.plan.chosen == DEFAULTS else self.plan.chosen,
            "max_groups": self.max_groups,
            **schema.forecast_columns(),
            **({"scales": self.scales} if self.scales else {}),
        }

    def _content(self) -> Any:
        columns = [used(column) for column in self._cells.columns()]
        return {
            "keys": [[keys.encode(key) for key in column.keys] for column in columns],
            "cells": np.column_stack(
                [*(column.codes for column in columns), self._cells.starts]
            ).ravel(),
            "tables": [table.content() for table in self._tables.values()],
            "shared": [[n, [t.content() for t in one.values()]] for n, one in self._shared.items()],
            "unmatched": self.unmatched
            and [self.unmatched.predictions, list(self.unmatched.unused.items())],
            "cut": self._is_cut,
            "unlabelled": self.unlabelled.tolist(),
            **({"facts": self.facts.content()} if self.facts else {}),
        }

    def _load(self, content: Any) -> None:
        matrix = np.asarray(content["cells"], np.int64).reshape(-1, len(self.schema.grain) + 1)
        starts, tables = matrix[:, -1], self._loaded(content["tables"])
        shared = {name: self._loaded(saved) for name, saved in content.get("shared") or ()}
        columns = [
            coding.from_dictionary(codes, [keys.decode(key) for key in names])
            for codes, names in zip(matrix.T[:-1], content["keys"], strict=True)
        ]
        # A long period may start a century before the earliest time.
        is_sound = (
            (np.abs(starts // 10**6) < 2e10) | (starts == NO_TIME) if self.period else starts == 0
        )
        if (
            not is_sound.all()
            or (matrix[:, :-1] < 0).any()
            or {len(t) for one in (tables, *shared.values()) for t in one.values()} != {len(matrix)}
            or not {*shared} <= {EVERY_METRIC, *shared_rows.by_domain(self.plan)}
        ):
            raise ValueError("the cells of a table of scores are impossible")
        self._add(columns, starts, tables, True, shared)
        if content.get("unmatched"):
            predictions, unused = content["unmatched"]
            self.unmatched = Unmatched.of(counter(predictions), {str(k): v for k, v in unused})
        self._is_cut = bool(content["cut"])
        fewest, most = map(counter, content["unlabelled"])
        self.unlabelled = np.array([fewest, most], np.int64)
        self.facts = RowFacts.loaded(content["facts"]) if "facts" in content else None

    def _loaded(self, saved: Any) -> Tables:
        tables = {model: Table(self.plan.layout, 0, len(self.COUNTERS)) for model in self.models}
        for table, content in zip(tables.values(), saved, strict=True):
            table.load(content)
        return tables


def taken(column: Coded, rows: Integers) -> Coded:
    return Coded(column.codes[rows], column.keys, column.base)


def from_earliest(starts: Integers) -> Integers:
    """A period may start before the earliest valid time, which then stands for its start."""
    return np.where(starts == NO_TIME, starts, starts.clip(times.VALID.start))


def piece_starts(period: Period, ticks: Integers) -> Integers:
    """The start of each time's piece."""
    codes, edges, base = used(period.pieces(from_earliest(ticks)))
    return np.array(edges, np.int64)[codes - base]


def _aligned(parts: list[tuple[Table, Integers]]) -> tuple[Integers, list[Table]]:
    """Models' tables with the same rows. They differ only where a row of weight 0 is invalid."""
    firsts = parts[0][1]
    if all(np.array_equal(own, firsts) for _, own in parts[1:]):
        return firsts, [table for table, _ in parts]
    firsts = np.unique(np.concatenate([own for _, own in parts]))
    return firsts, [table.regrouped(firsts.searchsorted(own), len(firsts)) for table, own in parts]
