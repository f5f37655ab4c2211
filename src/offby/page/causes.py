"""The slices that account for each model's rise over the report's reference."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from offby.inference.drift_settings import DEFAULT_REFERENCE
from offby.inference.explain import Cause, explain
from offby.inference.slices import Slices
from offby.inputs import times, zones
from offby.inputs.periods import Period
from offby.inputs.preparing import distributed_by
from offby.inputs.reading import read_batches
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.text import option
from offby.plot.timeline import Timeline
from offby.plot.view import View
from offby.summaries.scores import Scores
from offby.summaries.state_files import files_of, is_monitor, settled_history

_LEAST_REFERENCE, _MOST_REFERENCE = 500, 100_000


class Explanation(NamedTuple):
    """The rows before `edge`, a time or a row number, are set against those in `spans`."""

    causes: list[Cause]
    edge: float
    spans: list[tuple[float, float]]
    is_timed: bool
    has_rows: bool = False


def require_rereadable(data: Any) -> None:
    """The reference and the episodes are known only at the end, so the rows are read again."""
    if any(
        not Path(path).is_file() for path in files_of(data) if path == "-" or Path(path).exists()
    ):
        raise ValueError(_refusal("reads the rows twice: write the pipe to a file first"))
    if distributed_by(data):
        raise ValueError(_refusal("does not collect rows: report on their offby.score instead"))


def from_data(
    data: Any, schema: Schema, options: FileOptions, views: Mapping[str, View], given: Any
) -> dict[str, Explanation]:
    is_timed = schema.time is not None
    found = {name: _periods(view, given, is_timed) for name, view in views.items()}
    sides = {name: [Slices([name], schema.by) for _ in range(2)] for name in views}
    rows = dict.fromkeys(views, 0)
    with closing(read_batches(data, replace(schema, others=True), options)) as batches:
        for batch in batches:
            for name, own in batch.each(schema.preds):
                places: Any = rows[name] + np.arange(len(own.y_true))
                rows[name] += len(places)
                if batch.t is not None:
                    days = Period("1d", zones.name_of(views[name].zone))
                    ticks = days.instants(batch.t) if batch.is_local else batch.t
                    places = np.where(batch.dated(), ticks / 1e6, np.nan)
                _, edge, spans, *_ = found[name]
                inside = np.any([(places >= start) & (places < end) for start, end in spans], 0)
                sides[name][0].add(own, places < edge)
                sides[name][1].add(own, inside & (places >= edge))
    if any(rows[name] < view.figures["count"] for name, view in views.items()):
        raise ValueError(_refusal("reads the rows twice: read the stream into a table first"))
    return {name: _explained(found[name], sides[name], name, given) for name in views}


def from_state(saved: Any, views: Mapping[str, View], given: Any) -> dict[str, Explanation]:
    if is_monitor(saved):
        saved = settled_history(saved, *map(given.get, ("start", "end", "every", "tz")))
    if not (isinstance(saved, Scores) and saved.every and Slices.of(saved).columns):
        remedy = f"{option('by')} and {option('every')}"
        raise ValueError(_refusal(f"needs the rows, or MAE and RMSE scored with {remedy}"))
    found = {}
    for name in views:
        steps = saved.select(name).rollup(by=[])
        whole = View(steps.total().to_dict(), timeline=Timeline.of(steps))
        periods = _periods(whole, given, True)
        if math.isfinite(edge := periods.edge):
            sides = [Slices.of(saved.between(*span)) for span in ((None, edge), (edge, None))]
            periods = _explained(periods, sides, name, given)
        found[name] = periods
    return found


def _periods(view: View, given: Any, is_timed: bool) -> Explanation:
    """The reference is drift's, in whole steps. The rise is that in the episodes, if any."""
    tenth = min(max(view.figures["count"] // 10, _LEAST_REFERENCE), _MOST_REFERENCE)
    edge = size = given.get("reference", tenth)
    points = view.timeline.points if view.timeline else {}
    onsets = [e.onset_time for e in view.episodes or () if e.onset_time is not None]
    if not isinstance(size, int) or (is_timed and onsets and "reference" not in given):
        try:
            length = times.duration(given.get("reference", DEFAULT_REFERENCE), "reference") / 1e6
        except (TypeError, ValueError):
            remedy = "give a duration or a count, or use offby check --explain"
            raise ValueError(_refusal(f"needs a reference within the data: {remedy}")) from None
        edge = min([min(points, default=math.inf) + length, *onsets])
    elif is_timed:
        before = np.cumsum([0, *(figures["count"] for figures in points.values())])
        edge = next((t for t, n in zip(points, before, strict=False) if n >= size), math.inf)
    edges = [
        (e.onset_time, e.cleared_time) if is_timed else (e.onset, e.cleared_at)
        for e in view.episodes or ()
    ]
    spans = [(start or edge, math.inf if end is None else end) for start, end in edges]
    return Explanation([], edge, spans or [(edge, math.inf)], is_timed)


def _explained(periods: Explanation, sides: list[Slices], model: str, given: Any) -> Explanation:
    causes = explain(sides[0], sides[1], (model, model), given.get("tolerance", 0.1))
    return periods._replace(causes=causes, has_rows=all(side.has_rows for side in sides))


def _refusal(reason: str) -> str:
    return f"{option('explain').rstrip('=')} {reason}"
