"""What is known of one model, in the form that the charts draw."""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from offby import OVERFLOW
from offby.metrics.catalogue import DEFAULTS, describe
from offby.plot.sample import Sample
from offby.plot.timeline import Figures, Timeline
from offby.summaries.summary import Summary

if TYPE_CHECKING:
    from offby.inference import Drift, Episode

FEWEST_SEGMENT_ROWS = 30
_COUNTS = ("count", "skipped", "late", "zero_targets")


@dataclass
class View:
    """`episodes` is None where drift was not judged, and `drift_note` may say why."""

    figures: Figures
    timeline: Timeline | None = None
    segments: Mapping[Any, Any] = field(default_factory=dict)
    sample: Sample | None = None
    episodes: list[Episode] | None = None
    drift_note: str | None = None

    @property
    def metrics(self) -> list[str]:
        return [name for name in self.figures if name not in _COUNTS]

    def take_drift(self, drift: Drift) -> None:
        if drift.learning and not drift.episode_count:
            self.drift_note = "there are too few rows to learn the normal error from"
        else:
            self.episodes, self.drift_note = drift.episodes, drift.warning

    def worst_segments(self, k: int, metric: str) -> list[tuple[Any, Figures]]:
        """The segments that are too small to judge are left out, unless all of them are."""
        segments = {key: part for key, part in self.segments.items() if key is not OVERFLOW}
        large = {key: part for key, part in segments.items() if part.count >= FEWEST_SEGMENT_ROWS}
        values = {key: _read(part, metric) for key, part in (large or segments).items()}
        defined = (key for key, value in values.items() if not math.isnan(value))
        worst = heapq.nlargest(k, defined, key=lambda key: describe(metric).badness(values[key]))
        return [(key, segments[key].to_dict()) for key in worst]


def _read(segment: Any, metric: str) -> float:
    return segment.get(metric) if isinstance(segment, Summary) else float(segment.to_dict()[metric])


def choose_metric(views: Mapping[str, View], metric: str | None) -> str:
    """`metric` if every model has it. By default RMSE, or the first of the user's own choice."""
    first, *others = (view.metrics for view in views.values())
    shared = [name for name in first if all(name in metrics for metrics in others)]
    if not shared:
        raise ValueError("there is no metric that every model tracks")
    if metric is None:
        return "rmse" if tuple(shared[: len(DEFAULTS)]) == DEFAULTS else shared[0]
    if metric not in shared:
        raise ValueError(f"{metric!r:.60} is not tracked; choose from {', '.join(shared)}")
    return metric


def ranked(views: Mapping[str, View], metric: str) -> dict[str, View]:
    """Best first. An undefined figure is the worst."""

    def badness(name: str) -> float:
        value = views[name].figures[metric]
        return math.inf if math.isnan(value) else describe(metric).badness(value)

    return {name: views[name] for name in sorted(views, key=badness)}
