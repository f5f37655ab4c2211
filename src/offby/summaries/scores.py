"""The one table: rows of sums by model, segment and step of time, and how it is read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta, tzinfo
from types import EllipsisType
from typing import Any, NamedTuple, Self

import numpy as np

from offby.inputs import coding, times
from offby.inputs.keys import Key
from offby.inputs.periods import NO_TIME, Period
from offby.inputs.time_columns import lacks_zone
from offby.kernels.table import Table
from offby.metrics import display
from offby.summaries import baselines, errors, forecast_sums, readings
from offby.summaries.cells import Integers
from offby.summaries.errors import Errors
from offby.summaries.grouped import MAX_KEYS, Grouped
from offby.summaries.multioutput import MultiOutput
from offby.summaries.row_facts import LONE_MODEL
from offby.summaries.score_parts import ScoreParts, period_starts
from offby.summaries.score_table import piece_starts
from offby.summaries.shared_rows import EVERY_METRIC
from offby.summaries.summary import Summary

_SHOWN_ROWS = 20


class Cell(NamedTuple):
    """One segment in one step. `key` has a part for each of `by`; `start` is epoch seconds."""

    key: tuple[Key, ...]
    start: float | None
    errors: Errors


class Scores(ScoreParts):
    """The errors of each model in `pred`, split by the columns `by` and into steps of `every`.

    `offby.score` makes one and fills it, and says what the arguments mean.

    >>> scores = Scores(by="store", metrics=["mae"])
    >>> scores.update({"y_true": [10, 20, 30], "y_pred": [11, 23, 28], "store": ["a", "b", "a"]})
    >>> scores.to_frame()
        model store  count  skipped  mae
    0  y_pred     a      2        0  1.5
    1  y_pred     b      1        0  3.0
    """

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the tracked metrics."""
        return self.plan.names

    @property
    def every(self) -> str | None:
        """The length of a step, such as "1w"."""
        return None if self.period is None else self.period.name

    @property
    def tz(self) -> str | None:
        """The zone whose clock the steps follow."""
        return None if self.period is None else self.period.tz

    @staticmethod
    def of(source: Any, by: Sequence[str] = ("key",)) -> Scores:
        """Return any summary, monitor or dict of summaries as a `Scores`, to read.

        A model that has no name is called `y_pred`. `by` names the parts of a `Grouped`'s keys.
        """
        if isinstance(source, Scores):
            return source
        if hasattr(source, "scores"):
            return Scores.of(source.scores())
        if isinstance(source, MultiOutput):
            source = {f"output {i}": source[i] for i in range(len(source))} or {"output": Errors()}
        parts = (
            {str(k): v for k, v in source.items()}
            if isinstance(source, Mapping)
            else {LONE_MODEL: source}
        )
        plans = [_summary_of(part).plan for part in parts.values()]
        for plan in plans[1:]:
            if reason := plans[0].difference(plan):
                raise ValueError(reason)
        is_split = all(isinstance(part, Grouped) for part in parts.values())
        scores = Scores(
            list(parts), by=by if is_split else (), metrics=plans[0].chosen, max_groups=MAX_KEYS
        )
        for model, part in parts.items():
            with part.locked():
                if is_split:
                    scores.add_rows(model, part._rows(), part.keys())
                else:
                    whole = part.total() if isinstance(part, Grouped) else part
                    scores.add_rows(model, errors.as_table(scores.plan, [whole]))
                    if isinstance(source, Errors) and (facts := source._current_facts()):
                        scores.facts = facts.joined(None)
        return scores

    def total(self, model: str | None = None) -> Errors:
        """Return a model's errors over all segments and steps. One model needs no name."""
        with self.locked():
            total = self._total(self._tables[name := self._model(model)])
            if self.facts is not None:
                total._facts = self.facts.of_total(name, total.count + total.skipped)
            return total

    def shared(self, model: str | None = None, metric: str | None = None) -> Errors | None:
        """Return a model's errors on the rows that are valid for every model that was scored.

        With `metric`, they are also in its domain for every model. It is None where no row is
        known to be fit for some models alone, or none is for all.
        """
        with self.locked():
            name = self._model(model)
            tables = self._shared.get(self._sharing(metric)) or self._shared.get(EVERY_METRIC)
            found = tables and self._total(tables[name])
        return found if found and found.count else None

    @property
    def unscaled(self) -> list[Key]:
        """The series that MASE and RMSSE leave out, as the training data gives them no scale."""
        names = [name for name in forecast_sums.POWERS if name in self.plan.records]
        with self.locked():
            counters = [self.plan.figures[f"{name}_skipped"] for name in names]
            counts = [table.read(counters) for table in self._tables.values() if counters]
            rows = np.flatnonzero(np.any(counts, axis=(0, 1))) if counts else np.zeros(0, np.int64)
            parts = [coding.keys_at(column, rows) for column in self._series()]
        found = zip(*parts, strict=True) if parts else [()] * len(rows)
        return [key[0] if len(key) == 1 else key for key in dict.fromkeys(found)]

    def against(self, baseline: str) -> Self:
        """Return the table with `relative_mae` and `skill` against one of its models.

        Where it has `shared` rows, it is the table of those. A row of the table in which a model
        and the baseline hold different samples is left out of the two metrics, and counted.
        """
        with self.locked():
            tables, plan = self._shared.get(EVERY_METRIC, self._tables), self.plan
            base = tables[self._model(baseline)]
            wider = self._like(metrics=[*baselines.possible(plan), *plan.chosen])
            found = {}
            for model, own in tables.items() if len(base) else ():
                is_paired = baselines.paired(plan, own, base, int(self.unlabelled[0]))
                is_paired |= tables is not self._tables
                if own.weights().any() and not own.weights()[is_paired].any():
                    raise ValueError(
                        f"{model} and {baseline} were not scored on the same samples, so their "
                        "sums do not tell how one does against the other"
                    )
                found[model] = baselines.against(plan, wider.plan, own, base, is_paired)
            wider._add(self._cells.columns(), self._cells.starts, found, True)
            wider.unlabelled, wider.unmatched = self.unlabelled, self.unmatched
            wider._is_cut = self._is_cut
        return wider

    def rollup(
        self,
        by: str | Iterable[str] | EllipsisType | None = ...,
        every: str | timedelta | EllipsisType | None = ...,
        tz: str | tzinfo | EllipsisType = ...,
    ) -> Self:
        """Return a coarser table, by fewer columns or in longer steps. What is left out is kept.

        `by=[]` adds up the segments, and `every=None` the steps.
        """
        given = {
            name: v for name, v in {"by": by, "every": every, "tz": tz}.items() if v is not ...
        }
        with self.locked():
            coarser = self._like(**given | ({"time": None} if every is None else {}))
            if unknown := [name for name in coarser.by if name not in self.by]:
                raise ValueError(f"the scores are by {list(self.by)}, so not by {unknown[0]!r}")
            columns, starts = (
                dict(zip(self.schema.grain, self._cells.columns(), strict=True)),
                self._cells.starts,
            )
            if coarser.period is None:
                starts = np.zeros_like(starts)
            else:
                coarser._is_cut = self._lie_within(coarser.period)
                starts = piece_starts(coarser.period, starts)
            kept = [columns[name] for name in coarser.schema.grain]
            coarser._add(kept, starts, self._tables, False, self._shared)
            coarser.unlabelled, coarser.unmatched = self.unlabelled, self.unmatched
        return coarser

    def between(self, start: Any = None, end: Any = None) -> Self:
        """Return the steps that start at `start` or later, and before `end`. None sets no bound.

        A date, or a time with no zone, is on the clock of the table's zone.
        """
        with self.locked():
            period = self._period("between")
            starts = period_starts(period, self._cells.starts)
            first = NO_TIME + 1 if start is None else instant(period, start, "start")
            stop = -NO_TIME if end is None else instant(period, end, "end")
            return self._part(np.flatnonzero((starts >= first) & (starts < stop)), self.models)

    def select(self, models: str | Iterable[str]) -> Self:
        """Return the table of some of the models."""
        with self.locked():
            chosen = [
                self._model(model) for model in ([models] if isinstance(models, str) else models)
            ]
            return self._part(np.arange(len(self._cells)), chosen)

    def ranked(self, metric: str | None = None) -> list[str]:
        """Return the models, best first, by RMSE or the first metric. An undefined one is last.

        They are ranked on the `shared` rows, so that none gains by leaving out the hard ones.
        Unless they are `comparable`, the order is that of each on its own rows, and names no best.
        """
        metric = metric or self.plan.headline
        with self.locked():
            values = {m: (self.shared(m, metric) or self.total(m)).get(metric) for m in self.models}
        badness = self.plan.record(metric).badness
        return sorted(
            values, key=lambda m: math.inf if math.isnan(values[m]) else badness(values[m])
        )

    def comparable(self) -> bool:
        """Return whether the models have the same rows, or some that are known to be `shared`.

        In long format without `id`, and among a monitor's versions, they may not.
        """
        with self.locked():
            if self.shared(self.models[0]):
                return True
            return baselines.all_paired(self.plan, self._tables.values(), int(self.unlabelled[0]))

    def worst(
        self, k: int = 5, metric: str | None = None, *, model: str | None = None, min_count: int = 1
    ) -> list[tuple[Key, float]]:
        """Return up to `k` segments with their metric over all time, as `Grouped.worst` does."""
        segments = self.rollup(every=None)._shown()
        table = segments._tables[self._model(model)]
        order, values = readings.worst_first(
            self.plan, table, metric or self.plan.headline, min_count
        )
        return list(zip(segments._names(order[: max(k, 0)]), values.tolist(), strict=False))

    def cells(self, model: str | None = None) -> list[Cell]:
        """Return a copy of each of a model's rows, in the order that they first came."""
        with self.locked():
            shown = self._shown()
            table, rows = shown._tables[self._model(model)], np.arange(len(shown._cells))
            starts = [
                t / 1e6 if self.period and t != NO_TIME else None
                for t in shown._cells.starts.tolist()
            ]
            found = zip(shown._keys(rows), starts, strict=True)
            return [
                Cell(*where, errors.of_row(self.plan, table, row))
                for row, where in enumerate(found)
            ]

    def rows(self, model: str) -> tuple[list[tuple[Key, ...]], Integers, Table]:
        """Return each row's key and start in microseconds, and a copy of a model's sums."""
        with self.locked():
            rows = np.arange(len(self._cells))
            table = self._tables[model].regrouped(rows, len(rows))
            return self._keys(rows), self._cells.starts.copy(), table

    def to_dicts(self, model: str | None = None) -> list[dict[str, Any]]:
        """Return a model's rows, in the order of `cells`: `key`, `start` and the figures."""
        with self.locked():
            shown = self._shown()
            rows = np.arange(len(shown._cells))
            columns: dict[str, Any] = {"key": shown._keys(rows)} if self.by else {}
            if (period := self.period) is not None:
                ticks = shown._cells.starts.tolist()
                local = {
                    t: times.to_datetime(t).astimezone(period.zone) for t in set(ticks) - {NO_TIME}
                }
                columns["start"] = [local.get(t) for t in ticks]
            return readings.as_dicts(columns | shown._figures(self._model(model), rows))

    def __len__(self) -> int:
        """The number of rows that each model has."""
        with self.locked():
            return len(self._shown()._cells)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        steps = [f"every={self.every!r}", f"tz={self.tz!r}"] if self.every else []
        parts = [f"models={list(self.models)}", *[f"by={list(self.by)}"] * bool(self.by), *steps]
        return f"<{type(self).__name__} {' '.join(parts)} rows={len(self):,}>"

    def _repr_html_(self) -> str:
        totals = [(model, self.total(model).to_dict()) for model in self.ranked()[:_SHOWN_ROWS]]
        return display.table(repr(self)[1:-1], "model", totals, self.plan.records)


def _summary_of(part: Any) -> Summary:
    summary = part.template if isinstance(part, Grouped) else part
    if not isinstance(summary, Summary):
        raise TypeError(f"a {type(summary).__name__} keeps no error metrics")
    return summary


def instant(period: Period, when: Any, name: str) -> int:
    t = times.moment(when, -1)
    if not times.is_valid(t):
        raise ValueError(f"{name} must be a time from 1678 to 2262, not {when!r:.60}")
    if lacks_zone(when, None):
        return int(period.instants(np.array([t]))[0])
    return t
