"""Readings of the history: totals, windows, the provisional steps, and any span as `Scores`."""

import copy
import math
import time
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from offby.inputs import keys, times
from offby.inputs.periods import Period
from offby.kernels.table import Table
from offby.monitor import history as histories
from offby.monitor.cells import Cells, Mask
from offby.monitor.counting import Counting
from offby.monitor.ordered_feed import OrderedFeed
from offby.monitor.results import HistoryScores, Span, Window
from offby.monitor.rows import Rows, part
from offby.monitor.settling import Settling
from offby.monitor.steps import HOUR
from offby.summaries import errors
from offby.summaries.errors import Errors
from offby.summaries.grouped import MAX_KEYS, Grouped
from offby.summaries.readings import worst_first
from offby.summaries.scores import Scores
from offby.summaries.time_rolling import TimeRolling

_GRACE = 300e6


class Readings:
    """Of one moment: it is of no use once the monitor has changed. Read it under the lock."""

    def __init__(self, counting: Counting, by: tuple[str, ...]) -> None:
        self._counting, self._by, self.changes = counting, by, counting.changes
        self._plan, self._steps = counting.history.plan, counting.history.steps

    @cached_property
    def feed(self) -> OrderedFeed:
        return self._counting.whole_feed()

    @cached_property
    def settled(self) -> float:
        return self._counting.settled(self._settling)

    @cached_property
    def _settling(self) -> Settling | None:
        return None if self._counting.tables is None else self.feed.settling

    @cached_property
    def lag(self) -> float:
        """How long steps take to settle. It is NaN until a label has shown it."""
        if self._settling is None:
            return 0.0
        lag = self._settling.lag
        return lag + self._counting.corrections if lag < math.inf else math.nan

    @cached_property
    def _rows(self) -> Rows:
        shelved = self._counting.shelved
        archive = shelved.archive if shelved and len(shelved.archive.entries) else None
        return Rows(self._counting.whole_history(), archive)

    @property
    def _cells(self) -> Cells:
        return self._rows.cells

    def frozen(self) -> Self:
        """A copy whose `worst` and `busiest`, which may read the disk, need no lock."""
        twin = copy.copy(self)
        twin.settled, twin._rows = self.settled, self._rows.frozen()
        return twin

    def newest_models(self, k: int) -> list[int]:
        """The numbers of the `k` models that have predicted most recently."""
        newest = np.full(len(self._counting.all_names()), -math.inf)
        if len(newest) > k:
            np.maximum.at(newest, self._cells.model.astype(np.int64), self._cells.start)
        return sorted(np.argsort(newest[: len(self._counting.names)], kind="stable")[-k:].tolist())

    def all_time(self, model: int | None) -> Mask:
        """Of one model, or with None, of all."""
        rows: Mask = self._cells.is_copy == 0
        return rows if model is None else rows & self._of(model)

    def in_window(self, model: int, period: int) -> Mask:
        start, cells = self._window_start(period), self._cells
        return self._of(model) & (cells.start >= start) & (cells.start < self.settled)

    def provisional(self, model: int) -> Mask:
        return self._of(model) & (self._cells.start >= max(self.settled, times.VALID.start - 1e11))

    def total(self, rows: Mask) -> Errors:
        return errors.of_row(self._plan, self._rows.total(rows), 0)

    def by_segment(self, rows: Mask) -> tuple[list[Any], Table]:
        """The segments that have any of these rows, and a row for each."""
        used, table = self._rows.by_segment(rows)
        return self._rows.names(used), table

    def worst(
        self, model: int, period: int, k: int, metric: str | None
    ) -> list[tuple[Any, Errors]]:
        names, table = self.by_segment(self.in_window(model, period))
        order, _ = worst_first(self._plan, table, metric or self._plan.headline)
        return [
            (names[i], errors.of_row(self._plan, table, i)) for i in order[: max(k, 0)].tolist()
        ]

    def busiest(self, model: int, period: int, k: int) -> tuple[list[tuple[Any, Errors]], int]:
        """The window's errors in the `k` segments with most predictions since it began.

        Also returns how many more segments have had any.
        """
        settled, table = self._rows.by_segment(self.in_window(model, period))
        newer, newer_table = self._rows.by_segment(self.provisional(model))
        used, places = np.unique(np.concatenate([settled, newer]), return_inverse=True)
        predictions = np.concatenate([table.counter(1), newer_table.counter(1)])
        order = np.argsort(-np.bincount(places, predictions, len(used)), kind="stable")[:k]
        ranks = np.full(len(used), -1)
        ranks[order] = np.arange(len(order))
        table = table.regrouped(ranks[places[: len(settled)]], len(order))
        names = self._rows.names(used[order])
        found = [(name, errors.of_row(self._plan, table, i)) for i, name in enumerate(names)]
        return found, len(used) - len(order)

    def window_span(self, model: int, period: int) -> Span:
        rows, start = self.in_window(model, period), self._window_start(period)
        lag = 0.0 if math.isnan(self.lag) else self.lag
        heard, settling = self.settled, self._settling
        if settling is not None and settling.last > -math.inf:
            heard = min(heard, settling.last - lag)
        is_stale = time.time() * 1e6 - heard > 2 * lag + period + _GRACE
        return self._span(rows, start, self.settled, is_stale and self.settled > -math.inf)

    def provisional_span(self, model: int) -> Span:
        rows, cells = self.provisional(model), self._cells
        start = cells.start.min(where=rows, initial=math.inf)
        end = (cells.start + cells.length).max(where=rows, initial=self.settled)
        return self._span(rows, start if math.isinf(self.settled) else self.settled, end, False)

    def window(self, model: int, period: int) -> Window:
        window = Window(**self._window_settings(period))
        steps, starts = Table(self._plan.layout, 0, 2), np.zeros(0)
        for table, own, all_starts in self._rows.unsegmented(self.in_window(model, period)):
            steps.absorb(table, np.where(own, len(steps) + own.cumsum() - 1, -1))
            starts = np.append(starts, all_starts[own])
        self._fill(window, steps, np.arange(len(steps)), starts, period)
        histories.set_late(window, self._counting.late)
        _, window.start, window.end, window.predictions, window.stale = self.window_span(
            model, period
        )
        return window

    def segments(self, model: int, max_keys: int) -> Grouped[Errors]:
        names, table = self._with_pairs(*self.by_segment(self.all_time(model)))
        plain = Table(self._plan.layout)
        plain.absorb(table, np.arange(len(table)))
        grouped = Grouped(Errors(self._plan.chosen, on_invalid="skip"), max_keys)
        grouped._load([None, [keys.encode(name) for name in names], plain.content()])
        return grouped

    def window_segments(self, model: int, period: int, max_keys: int) -> Grouped[TimeRolling]:
        grouped = Grouped(TimeRolling(**self._window_settings(period)), max_keys)
        steps, found = Table(self._plan.layout, 0, 2), [np.zeros((2, 0), np.int64)]
        for table, numbers, places in self._rows.segmented(self.in_window(model, period)):
            kept = self._has_pairs(table)
            steps.absorb(table, np.where(kept, len(steps) + kept.cumsum() - 1, -1))
            found.append(np.array([numbers[kept], places[kept]]))
        segments, places = np.hstack(found)
        order, starts = np.argsort(segments, kind="stable"), self._cells.start[places]
        used, firsts = np.unique(segments[order], return_index=True)
        for name, chosen in zip(self._rows.names(used), np.split(order, firsts[1:]), strict=False):
            member: Any = grouped._member(name)
            self._fill(member, steps, chosen, starts, period)
        return grouped

    def scores(self, start: float, end: float, period: Period | None) -> Scores:
        """The steps that start from `start` up to `end`, or if both are infinite, all time."""
        rows, starts, left_out = self._cells.is_copy == 0, self._cells.start, ""
        if period is not None or start > -math.inf or end < math.inf:
            rows, starts, left_out = self._steps_within(start, end, period)
        steps = {"every": period.name, "tz": period.tz} if period else {}
        # A model that the monitor no longer has is shown where it has rows.
        models = {
            model: rows & self._of(number)
            for number, model in enumerate(self._counting.all_names())
            if model not in self._counting.former or (rows & self._of(number)).any()
        }
        scores = (HistoryScores if period else Scores)(
            list(models) or ["y_pred"],
            by=self._by,
            metrics=self._plan.chosen,
            max_groups=MAX_KEYS,
            **steps,
        )
        if isinstance(scores, HistoryScores):
            scores.settled = self.settled / 1e6 if self.settled > -math.inf else None
            scores.left_out = left_out
        for model, own in models.items():
            if period is None:
                found, table = self._with_pairs(*self.by_segment(own))
                if len(table):
                    scores.add_rows(model, table, found, np.zeros(len(table), np.int64))
                continue
            for table, numbers, places in self._rows.segmented(own):
                found = self._rows.names(numbers)
                scores.add_rows(model, table, found, starts[places].astype(np.int64))
        return scores

    def period_for(self, start: float, end: float, tz: Any) -> Period:
        starts, lengths = self._steps.aged(self._cells.start, self._cells.length, self.settled)
        inside = np.isfinite(lengths) & (starts >= start) & (starts < end)
        length = int(lengths.max(where=inside, initial=self._steps.finest))
        return Period(times.spell(length), tz if length <= HOUR else None)

    def _steps_within(
        self, start: float, end: float, period: Period | None
    ) -> tuple[Mask, Any, str]:
        """A step that is too long for what is asked is never passed off as a shorter one."""
        starts, lengths = self._steps.aged(self._cells.start, self._cells.length, self.settled)
        is_kept = np.isfinite(lengths)
        ends = np.where(is_kept, starts + lengths, starts)
        rows = is_kept & (starts >= start) & (starts < end)
        unfit = np.zeros(len(rows), bool)
        for edge in (start, end):
            unfit |= (starts < edge) & (edge < ends) & (lengths > self._steps.finest)
        if period is not None:
            firsts, lasts = (
                t[rows].clip(times.VALID.start).astype(np.int64) for t in (starts, ends - 1)
            )
            unfit[rows] |= period.starts(firsts) != period.starts(lasts)
        if not unfit.any():
            return rows, starts, ""
        since, length = ends[unfit].max(), times.spell(int(lengths[unfit].max()))
        reason = (
            f"up to {times.to_datetime(int(since)):%Y-%m-%d %H:%M} UTC the history has steps of "
            f"{length} in UTC"
        )
        if period is not None and math.isinf(start):
            # With no start given, begin at the first whole period that the steps allow.
            later = rows & (starts >= period.ends(np.array([int(since) - 1]))[0])
            if later.any():
                return later, starts, f"{reason}, which are left out"
        raise ValueError(f"{reason}: ask for times and periods that are made of whole ones")

    def _of(self, model: int) -> Mask:
        return self._cells.model == model

    def _has_pairs(self, table: Table) -> Mask:
        """A row may hold only predictions."""
        found: Mask = (table.read([self._plan.count])[0] > 0) | (table.counter() > 0)
        return found

    def _with_pairs(self, names: list[Any], table: Table) -> tuple[list[Any], Table]:
        kept = self._has_pairs(table)
        return list(compress(names, kept)), part(table, kept)

    def _window_start(self, period: int) -> float:
        if math.isinf(self.settled):
            return self.settled
        step, cells = self._steps.step_for(period), self._cells
        start = math.ceil(self.settled / step) * step - period
        # A window that is newer than the state may begin inside a step that is already long.
        ends = cells.start + cells.length
        cut = (cells.start < start) & (ends > start) & (ends <= self.settled)
        return float(ends.max(where=cut, initial=start))

    def _window_settings(self, period: int) -> dict[str, Any]:
        return {
            "period": times.spell(period),
            "step": times.spell(self._steps.step_for(period)),
            "metrics": self._plan.chosen,
            "on_invalid": "skip",
            "week_start": "thursday",  # steps are counted from 1 January 1970
        }

    def _fill(
        self, window: TimeRolling, table: Table, rows: NDArray[np.int64], starts: Any, period: int
    ) -> None:
        if self.settled > -math.inf:
            steps = (starts[rows] // self._steps.step_for(period)).astype(np.int64)
            order = np.argsort(steps, kind="stable")
            last = min(int(self.settled), times.VALID.stop) - 1
            histories.fill_window(window, table, rows[order], steps[order], last)

    def _span(self, rows: Mask, start: float, end: float, is_stale: bool) -> Span:
        total = self._rows.total(rows)
        edges = [None if math.isinf(t) else float(t) / 1e6 for t in (start, end)]
        figures = errors.of_row(self._plan, total, 0)
        return Span(figures, edges[0], edges[1], int(total.counter(1)[0]), is_stale)
