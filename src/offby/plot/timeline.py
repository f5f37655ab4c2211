"""Errors step by step, along time or along rows, in steps that grow with the stream."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np

from offby.inputs import times
from offby.inputs.batch import Batch
from offby.inputs.periods import Period
from offby.metrics.plans import Choice
from offby.summaries.grouped import MAX_KEYS
from offby.summaries.scores import Scores
from offby.summaries.time_rolling import TimeRolling

MAX_STEPS = 200
_FEWEST_STEPS = 12
_ENOUGH_ROWS = 100
_STRAY_SHARE = 0.01

# Each length divides the next, so that longer steps are exact merges of shorter ones.
_DURATIONS = "1ms 10ms 100ms 1s 5s 15s 1m 5m 15m 1h 3h 6h 12h 1d 1w 4w 12w 48w 240w"
# Without times, each row takes a millisecond.
_ROW_DURATIONS = [f"{lead * 10**power}ms" for power in range(12) for lead in (1, 5)]
_MONTH = 30.44 * 86400

Figures = Mapping[str, Any]


class Timeline(NamedTuple):
    """Figures by the start of their step, in order: epoch seconds if `timed`, else a row number.

    `step` is a duration such as "1d" or "1mo", or a number of rows. `left_out` counts the rows
    whose time is missing, or so far from the rest that the axis would hide them all.
    """

    points: Mapping[float, Figures]
    step: str
    timed: bool = True
    left_out: int = 0

    @staticmethod
    def of(source: Scores | TimeRolling) -> Timeline | None:
        """The steps that have rows, of a window or of one model that has no segments."""
        if isinstance(source, Scores):
            rows, step = source.to_dicts(), str(source.every)
        else:
            rows, step = source.history(), source.step
        points = sorted((row["start"].timestamp(), row) for row in rows if row["count"])
        return Timeline(dict(points), step) if points else None

    @property
    def length(self) -> float:
        """A step's seconds or rows. Calendar months get their mean length."""
        if not self.timed:
            return float(self.step.replace(",", ""))
        if self.step.endswith("mo"):
            return int(self.step[:-2]) * _MONTH
        return times.duration(self.step, "step") / 1e6

    @property
    def counts(self) -> list[int]:
        return [figures["count"] for figures in self.points.values()]


class Stepper:
    """Steps of `every`, or else at most `MAX_STEPS`, whose length no order of the rows changes."""

    def __init__(
        self, metrics: Choice, every: str | timedelta | None, tz: str | tzinfo | None
    ) -> None:
        self._lengths: list[Any] = _DURATIONS.split() if every is None else [every]
        self._scores = Scores(every=self._lengths[0], tz=tz, metrics=metrics)
        self._timed: bool | None = None if every is None else True
        self._rows = 0

    @property
    def period(self) -> Period:
        assert self._scores.period is not None
        return self._scores.period

    def add(self, batch: Batch) -> None:
        if self._timed is None and batch.t is None:
            self._lengths = _ROW_DURATIONS
            self._scores = Scores(every=self._lengths[0], metrics=self._scores.plan.chosen)
        elif self._timed == (batch.t is None):
            raise ValueError("t must be given with every batch, or with none and without every=")
        if batch.series and not self._scores.schema.series:  # a step's MASE is a mean over them
            series = [str(k) for k in range(len(batch.series))]
            self._scores = self._scores._like(series=series, max_groups=MAX_KEYS)
        self._timed, n = batch.t is not None, len(batch.y_true)
        t = 1000 * np.arange(self._rows, self._rows + n) if batch.t is None else batch.t
        # Making a million steps is slow, and a few rows show that there would be far too many.
        while self._is_crowded(len({*self.period.starts(t[:: n // 10_000 + 1])}) // 2):
            self._lengthen()
        self._scores.add(replace(batch, keys=(), t=t))
        self._rows += n
        while self._is_crowded(len(self._scores)):
            self._lengthen()

    def read(self, count: int) -> Timeline | None:
        """Steps long enough to be read. `count` is the number of valid rows, timed or not."""
        if (line := Timeline.of(self._scores)) is None:
            return None
        if longer := self._lengths[1:]:
            usual = self._scores.between(*_usual_span(line))
            line = Timeline.of(usual) or line
            for step in longer:
                if not _is_better(coarser := Timeline.of(usual.rollup(every=step)) or line, line):
                    break
                line = coarser
        left_out = count - sum(line.counts)
        if self._timed:
            return line._replace(left_out=left_out)
        points = {float(round(1000 * start)): figures for start, figures in line.points.items()}
        return Timeline(points, f"{round(1000 * line.length):,}", False, left_out)

    def _is_crowded(self, n_steps: int) -> bool:
        return n_steps > MAX_STEPS and len(self._lengths) > 1

    def _lengthen(self) -> None:
        self._scores, self._lengths = self._scores.rollup(every=self._lengths[1]), self._lengths[1:]


def _is_better(coarser: Timeline, line: Timeline) -> bool:
    """Whether the steps are too many, or hold few rows while longer ones still make a line."""
    if round((max(line.points) - min(line.points)) / line.length) >= MAX_STEPS:
        return True
    return statistics.median(line.counts) < _ENOUGH_ROWS and len(coarser.points) >= _FEWEST_STEPS


def _usual_span(line: Timeline) -> list[Any]:
    """Bounds that leave out the few rows that are dated 1970, say, among this year's."""
    starts, levels = list(line.points), [_STRAY_SHARE, 1 - _STRAY_SHARE]
    first, last = np.quantile(starts, levels, weights=line.counts, method="inverted_cdf")
    reach = 2 * (last - first) + 2.5 * line.length
    bounds = round(1e6 * (first - reach)), round(1e6 * (last + reach))
    return [times.to_datetime(t) if t in times.VALID else None for t in bounds]
