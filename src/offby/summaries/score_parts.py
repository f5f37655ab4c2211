"""The parts and regroupings of a `Scores` that its readings are made of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from offby.inputs import coding, times
from offby.inputs.coding import Coded
from offby.inputs.keys import Key
from offby.inputs.periods import NO_TIME, Period
from offby.kernels.table import Table
from offby.summaries import errors, export, forecast_sums, readings
from offby.summaries.cells import Integers
from offby.summaries.errors import Errors
from offby.summaries.grouped import MAX_KEYS
from offby.summaries.score_table import ScoreTable, Tables, from_earliest, piece_starts, taken
from offby.summaries.shared_rows import EVERY_METRIC


class ScoreParts(ScoreTable):
    """The callers of its private methods hold the lock."""

    def regrouped(self, model: str, places: Integers, n: int) -> Table:
        """Return `n` rows to read, each of those of a model's `rows` that have that place."""
        with self.locked():
            table = self._tables[model]
            return forecast_sums.over_series(self.plan, table, places, n, self._series())

    def _columns(self) -> dict[str, Any]:
        """Sorted by model, in the order given, and then by each key and by time."""
        import pyarrow as pa
        import pyarrow.compute as pc

        shown = self._shown()
        starts, columns = shown._cells.starts, shown._cells.columns()
        labels = [export.key_column(column.keys).take(column.codes) for column in columns]
        if self.period is not None:
            labels.append(
                pa.array(starts, pa.timestamp("us", self.period.tz), mask=starts == NO_TIME)
            )
        order = np.arange(len(starts))
        if labels:
            by = [(str(k), "ascending") for k in range(len(labels))]
            order = (
                pc.sort_indices(pa.table(labels, [name for name, _ in by]), by)
                .to_numpy()
                .astype(np.int64)
            )
        parts = [shown._figures(model, order) for model in self.models]
        figures = (
            parts[0]
            if len(parts) == 1
            else {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        )
        taken_names = {"model", "start", *figures} - ({"start"} if self.period is None else set())
        names = [f"{name}_key" if name in taken_names else name for name in self.by] + ["start"]
        models = export.key_column(self.models).take(np.repeat(np.arange(len(parts)), len(order)))
        everywhere = np.tile(order, len(parts))
        return (
            {"model": models}
            | {n: c.take(everywhere) for n, c in zip(names, labels, strict=False)}
            | figures
        )

    def _figures(self, model: str, order: Integers) -> dict[str, Any]:
        table = self._tables[model]
        counts = {
            name: table.counter(k)[order].astype(np.int64)
            for k, name in enumerate(self.COUNTERS)
            if k
        }
        return readings.figures(self.plan, table, order) | counts

    def _keys(self, rows: Integers) -> list[tuple[Key, ...]]:
        parts = [coding.keys_at(column, rows) for column in self._cells.columns()[: len(self.by)]]
        return list(zip(*parts, strict=True)) if parts else [()] * len(rows)

    def _names(self, rows: Integers) -> list[Any]:
        """The keys as users write them: with one `by` column, no tuples."""
        return [key[0] if len(key) == 1 else key for key in self._keys(rows)]

    def _shown(self) -> Self:
        """With whole steps and segments for its rows, where they are kept in pieces. To read."""
        is_cut, starts = self.period is not None and self.period.is_cut, self._cells.starts
        if not is_cut and self.schema.grain == self.by:
            return self
        whole = self._like(max_groups=MAX_KEYS, series=None)
        starts = period_starts(self.period, starts) if self.period and is_cut else starts
        places = whole._cells.rows_of(self._cells.columns()[: len(self.by)], starts)
        whole._tables = {m: self.regrouped(m, places, len(whole._cells)) for m in self.models}
        return whole

    def _total(self, table: Table) -> Errors:
        places = np.zeros(len(table), np.int64)
        whole = forecast_sums.over_series(self.plan, table, places, 1, self._series())
        return errors.of_row(self.plan, whole, 0)

    def _series(self) -> list[Coded]:
        columns = dict(zip(self.schema.grain, self._cells.columns(), strict=True))
        return [columns[name] for name in self.schema.series]

    def _sharing(self, metric: str | None) -> str:
        """The tracked metric that has the domain of `metric`, as `rmsle` has that of `msle`."""
        if metric is None or metric in self.plan.records:
            return metric or EVERY_METRIC
        domain, records = self.plan.record(metric).domain, self.plan.records
        return next((n for n in records if domain and records[n].domain == domain), EVERY_METRIC)

    def _part(self, rows: Integers, models: Sequence[str]) -> Self:
        part, places = self._like(pred=models), np.full(len(self._cells), -1)
        places[rows] = np.arange(len(rows))

        def chosen(tables: Tables) -> Tables:
            return {m: tables[m].regrouped(places, len(rows)) for m in part.models}

        columns = [taken(column, rows) for column in self._cells.columns()]
        starts = self._cells.starts[rows]
        shared = {name: chosen(tables) for name, tables in self._shared.items()}
        part._add(columns, starts, chosen(self._tables), True, shared)
        part.unmatched = self.unmatched if len(rows) == len(places) else None
        part._is_cut = self._is_cut
        part.unlabelled = self.unlabelled * np.array([len(rows) == len(places), 1], np.int64)
        return part

    def _lie_within(self, longer: Period) -> bool:
        """Refuse rows that straddle two steps of `longer`. Return whether all fit its pieces."""
        period = self._period("every=")
        firsts = np.unique(self._cells.starts)
        firsts = firsts[firsts != NO_TIME].clip(times.VALID.start)
        ends = period.ends(firsts)
        if self._is_cut and period.is_cut:
            ends = np.minimum(ends, Period("1mo", period.tz).ends(firsts))
        lasts = ends.clip(None, times.VALID.stop) - 1
        if not np.array_equal(longer.starts(firsts), longer.starts(lasts)):
            raise ValueError(
                f"steps of {period.name} in {period.tz} do not add up to steps of {longer.name} in "
                f"{longer.tz}: score the rows again with those, or with shorter ones"
            )
        return np.array_equal(piece_starts(longer, firsts), piece_starts(longer, lasts))

    def _period(self, use: str) -> Period:
        if self.period is None:
            raise ValueError(f"{use} needs steps of time: score with time= and every=")
        return self.period

    def _model(self, model: str | None) -> str:
        name = self.models[0] if model is None and len(self.models) == 1 else model
        if name not in self._tables:
            raise ValueError(f"name one of the models {list(self.models)}, not {model!r:.60}")
        return name


def period_starts(period: Period, pieces: Integers) -> Integers:
    codes, firsts, base = coding.column(np.ascontiguousarray(pieces))
    return period.starts(from_earliest(np.array(firsts, np.int64)))[codes - base]
