"""What is known of one model, in the form that the charts draw."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING

from offby.inputs.keys import OVERFLOW, Key
from offby.metrics.catalogue import describe, parse
from offby.metrics.plans import Plan
from offby.metrics.record import Metric
from offby.plot import words
from offby.plot.sample import Sample
from offby.plot.timeline import Figures, Timeline
from offby.summaries.baselines import all_paired
from offby.summaries.scores import Scores

if TYPE_CHECKING:
    from offby.inference import Drift, Episode

FEWEST_SEGMENT_ROWS = 30


@dataclass
class View:
    """`table` is by segment alone, and `recent` has the figures of a monitor's window.

    `episodes` is None where drift was not judged, and `drift_note` may say why.
    """

    figures: Figures
    plan: Plan | None = None
    table: Scores | None = None
    timeline: Timeline | None = None
    zone: tzinfo = UTC
    sample: Sample | None = None
    episodes: list[Episode] | None = None
    drift_note: str | None = None
    drift_status: str | None = None
    recent: Figures | None = None

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.plan.names if self.plan else ()

    def record(self, name: str) -> Metric:
        return (self.plan and self.plan.records.get(name)) or describe(name)

    def title(self, name: str) -> str:
        """The record's, unless it stands for a whole family, as for p95 or huber:5."""
        record = self.record(name)
        if record.needs and record.parameter:
            return f"{100 * parse(name)[1]:g}% {record.title}"
        return words.label(record.title if record.name == name else name)

    def amount(self, name: str, figures: Figures | None = None) -> str:
        """A figure of the whole, or of some part."""
        return words.amount((figures or self.figures)[name], self.record(name))

    def shares(self, family: str) -> dict[float, float]:
        """The defined figures of `coverage` or `calibration`, by level, lowest first."""
        records = {name: self.record(name) for name in self.metrics}
        found = {r.ideal: self.figures[name] for name, r in records.items() if r.name == family}
        return {level: found[level] for level in sorted(found) if not math.isnan(found[level])}

    @property
    def calibration(self) -> dict[float, float]:
        return self.shares("calibration")

    def take_drift(self, drift: Drift) -> None:
        if drift.is_timed and drift.armed:
            self.drift_status = drift.status
        if not drift.armed and not drift.episode_count:
            self.drift_note = "there are too few rows to learn the normal error from"
        else:
            self.episodes, self.drift_note = drift.episodes, drift.warning

    @cached_property
    def segments(self) -> dict[Key, Figures]:
        rows = self.table.to_dicts() if self.table and self.table.by else []
        return {_whole(row["key"]): row for row in rows}

    def worst_segments(self, k: int, metric: str) -> list[tuple[Key, Figures]]:
        """The segments that are too small to judge are left out, unless all of them are."""
        sizes = {key: row["count"] for key, row in self.segments.items() if key is not OVERFLOW}
        least = FEWEST_SEGMENT_ROWS if max(sizes.values(), default=0) >= FEWEST_SEGMENT_ROWS else 1
        if self.table and sizes:
            order = [_whole(key) for key, _ in self.table.worst(k + 1, metric, min_count=least)]
        else:  # those of an `Intervals`, which keeps no row of sums
            large = [key for key, size in sizes.items() if size >= least]
            order = sorted(large, key=lambda key: -self.segments[key][metric])
        return [(key, self.segments[key]) for key in order if key in sizes][:k]


def _whole(key: Key) -> Key:
    """One part stands for itself, and so do the parts of the overflow group."""
    while isinstance(key, tuple) and (len(key) == 1 or OVERFLOW in key):
        key = key[0]
    return key


def on_shared_rows(views: Mapping[str, View], metric: str) -> dict[str, View]:
    """The models' figures on the rows that rank them, if those are not simply their own."""
    found = {}
    for name, view in views.items() if len(views) > 1 else ():
        if not (view.table and metric in view.table.metrics):
            return {}
        if (shared := view.table.shared(metric=metric)) is None:
            return {}
        found[name] = View(shared.to_dict(), shared.plan)
    return found


def have_same_rows(views: Mapping[str, View]) -> bool:
    """Whether the models that have rows have the same ones, as far as their sums tell."""
    found = [view for view in views.values() if view.figures["count"]]
    tables = [view.table for view in found if view.table is not None]
    if len(tables) < max(len(found), 1) or len({table.metrics for table in tables}) > 1:
        return len({view.figures["count"] for view in found}) < 2
    sums = (table.rows(table.models[0])[2] for table in tables)
    return all_paired(tables[0].plan, sums, int(tables[0].unlabelled[0]))


def ranked(views: Mapping[str, View], metric: str | None) -> tuple[dict[str, View], str]:
    """The models, best first, and the metric that ranks them. An undefined figure is the worst."""
    first, *others = views.values()
    shared = [name for name in first.metrics if all(name in view.metrics for view in others)]
    if not (shared and first.plan):
        raise ValueError("there is no metric that every model tracks")
    chosen = metric or (first.plan.headline if first.plan.headline in shared else shared[0])
    if chosen not in shared:
        raise ValueError(f"{chosen!r:.60} is not tracked; choose from {', '.join(shared)}")

    judged = on_shared_rows(views, chosen) or views

    def badness(name: str) -> float:
        value = judged[name].figures[chosen]
        return math.inf if math.isnan(value) else first.record(chosen).badness(value)

    return {name: views[name] for name in sorted(views, key=badness)}, chosen
