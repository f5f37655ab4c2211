"""Readings of the history: totals, windows, the provisional steps, and any span as `Scores`."""

import math
import time
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offby.inputs import keys, times
from offby.inputs.periods import Period
from offby.kernels.table import Table
from offby.monitor import history as histories
from offby.monitor.counting import Counting
from offby.monitor.history import History
from offby.monitor.ordered_feed import OrderedFeed
from offby.monitor.results import HistoryScores, Span, Window
from offby.monitor.settling import Settling
from offby.monitor.steps import HOUR
from offby.summaries import errors
from offby.summaries.errors import Errors
from offby.summaries.grouped import MAX_KEYS, Grouped
from offby.summaries.readings import worst_first
from offby.summaries.scores import Scores
from offby.summaries.time_rolling import TimeRolling

Mask = NDArray[np.bool_]
_GRACE = 300e6


class Cells(NamedTuple):
    """The columns that say where each of the history's rows belongs."""

    is_copy: NDArray[np.float64]
    model: NDArray[np.float64]
    segment: NDArray[np.float64]
    start: NDArray[np.float64]
    length: NDArray[np.float64]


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
    def _history(self) -> History:
        return self._counting.whole_history()

    @cached_property
    def _cells(self) -> Cells:
        return Cells(*self._history.cells().T)

    def newest_models(self, k: int) -> list[int]:
        """The numbers of the `k` models that have predicted most recently."""
        newest = np.full(len(self._counting.names), -math.inf)
        if len(newest) > k:
            np.maximum.at(newest, self._cells.model.astype(np.int64), self._cells.start)
        return sorted(np.argsort(newest, kind="stable")[-k:].tolist())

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
        return errors.of_row(self._plan, self._history.table.regrouped(rows - 1, 1), 0)

    def by_segment(self, rows: Mask) -> tuple[list[Any], Table]:
        """The segments that have any of these rows, and a row for each."""
        used, places = _numbered(self._segments(rows))
        everywhere = np.full(len(rows), -1)
        everywhere[rows] = places
        names = self._history.keys.keys
        return [names[n] for n in used.tolist()], self._history.table.regrouped(
            everywhere, len(used)
        )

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
        in_window = self.in_window(model, period)
        recent = in_window | self.provisional(model)
        used, places = _numbered(self._segments(recent))
        sizes = np.bincount(places, self._history.table.counter(1)[recent], len(used))
        order = np.argsort(-sizes, kind="stable")[:k]
        ranks, everywhere = np.full(len(used), -1), np.full(len(recent), -1)
        ranks[order] = np.arange(len(order))
        everywhere[recent] = ranks[places]
        table = self._history.table.regrouped(np.where(in_window, everywhere, -1), len(order))
        names = [self._history.keys.keys[number] for number in used[order].tolist()]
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
        self._fill(window, np.flatnonzero(self.in_window(model, period)), period)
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
        rows = self.in_window(model, period) & self._has_pairs(self._history.table)
        segments = self._segments(rows)
        order = np.argsort(segments, kind="stable")
        used, firsts = np.unique(segments[order], return_index=True)
        parts = np.split(np.flatnonzero(rows)[order], firsts[1:])
        for number, chosen in zip(used.tolist(), parts, strict=False):
            member: Any = grouped._member(self._history.keys.keys[number])
            self._fill(member, chosen, period)
        return grouped

    def scores(self, start: float, end: float, period: Period | None) -> Scores:
        """The steps that start from `start` up to `end`, or if both are infinite, all time."""
        rows, starts, left_out = self._cells.is_copy == 0, self._cells.start, ""
        if period is not None or start > -math.inf or end < math.inf:
            rows, starts, left_out = self._steps_within(start, end, period)
        steps = {"every": period.name, "tz": period.tz} if period else {}
        scores = (HistoryScores if period else Scores)(
            self._counting.names or ["y_pred"],
            by=self._by,
            metrics=self._plan.chosen,
            max_groups=MAX_KEYS,
            **steps,
        )
        if isinstance(scores, HistoryScores):
            scores.settled = self.settled / 1e6 if self.settled > -math.inf else None
            scores.left_out = left_out
        names = self._history.keys.keys
        for number, model in enumerate(self._counting.names):
            own = rows & self._of(number)
            if period is None:
                found, table = self._with_pairs(*self.by_segment(own))
            else:
                found = [names[n] for n in self._segments(own).tolist()]
                table = _part(self._history.table, own)
            if len(table):
                scores.add_rows(model, table, found, starts[own].astype(np.int64))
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
        return list(compress(names, kept)), _part(table, kept)

    def _segments(self, rows: Mask) -> NDArray[np.int64]:
        """Their segments' numbers, with the retired ones as the one of `OVERFLOW`."""
        numbers = self._cells.segment[rows].astype(np.int64)
        return np.where(np.isinf(self._history.keys.times())[numbers], 0, numbers)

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

    def _fill(self, window: TimeRolling, rows: NDArray[np.int64], period: int) -> None:
        if self.settled > -math.inf:
            steps = (self._cells.start[rows] // self._steps.step_for(period)).astype(np.int64)
            order = np.argsort(steps, kind="stable")
            last = min(int(self.settled), times.VALID.stop) - 1
            histories.fill_window(window, self._history.table, rows[order], steps[order], last)

    def _span(self, rows: Mask, start: float, end: float, is_stale: bool) -> Span:
        predictions = int(self._history.table.counter(1)[rows].sum())
        edges = [None if math.isinf(t) else float(t) / 1e6 for t in (start, end)]
        return Span(self.total(rows), edges[0], edges[1], predictions, is_stale)


def _part(table: Table, rows: Mask) -> Table:
    return table.regrouped(np.where(rows, rows.cumsum() - 1, -1), int(rows.sum()))


def _numbered(numbers: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The distinct ones of some small numbers, and each number's place among them."""
    is_used = np.bincount(numbers) > 0
    return np.flatnonzero(is_used), (is_used.cumsum() - 1)[numbers]
