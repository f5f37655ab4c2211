"""Reads any of offby's accumulators as a `View` of each model in it."""

from collections.abc import Mapping
from typing import Any

from offby.inference import Comparison, Drift, Intervals
from offby.metrics.plans import plan
from offby.plot.profile import Profile
from offby.plot.timeline import Timeline
from offby.plot.view import View, ranked
from offby.summaries.grouped import Grouped
from offby.summaries.merging import merge
from offby.summaries.multioutput import MultiOutput
from offby.summaries.scores import Scores
from offby.summaries.state_files import is_monitor
from offby.summaries.time_rolling import TimeRolling

UNNAMED = "y_pred"


def ranked_views(source: Any, metric: str | None) -> tuple[dict[str, View], str]:
    """The models, best first, and the metric that ranks them."""
    return ranked(views_of(source), metric)


def views_of(source: Any) -> dict[str, View]:
    """A `TypeError` says that `source` holds neither errors nor drift."""
    if isinstance(source, MultiOutput) and len(source):
        source = {f"output {i}": source[i] for i in range(len(source))}
    if isinstance(source, Mapping):
        if not source:
            raise ValueError("there is nothing to draw: the dict of models is empty")
        return {
            f"{name}: {model}" if len(views) > 1 else str(name): view
            for name, views in zip(source, map(views_of, source.values()), strict=True)
            for model, view in views.items()
        }
    if isinstance(source, Comparison):
        metric = source.metric
        chosen = plan(metric if isinstance(source.loss, str) else source.loss)
        counts = {"count": source.count, "skipped": source.skipped}
        return {name: View(counts | {metric: loss}, chosen) for name, loss in source.ranking}
    if view := _without_table(source):
        return {UNNAMED: view}
    if is_monitor(source):
        return _monitor_views(source)
    try:
        scores = Scores.of(source)
    except TypeError:
        raise TypeError(f"cannot draw a {type(source).__name__}: it has no error metrics") from None
    return {model: _view(source, scores.select(model)) for model in scores.models}


def views_of_span(monitor: Any, history: Scores) -> dict[str, View]:
    """A part of a monitor's history, with the episodes that reach into it."""
    views = {model: view for model, view in views_of(history).items() if view.timeline}
    for model, view in views.items():
        _take_drift(view, monitor, model)
        if view.episodes and view.timeline:
            first, end = min(view.timeline.points), max(view.timeline.points) + view.timeline.length
            view.episodes = [
                episode
                for episode in view.episodes
                if (episode.onset_time or first) < end and (episode.cleared_time or end) > first
            ]
    return views


def _monitor_views(monitor: Any) -> dict[str, View]:
    with monitor.locked():
        views = views_of(monitor.scores())
        steps = monitor.history(None, settled_only=True).rollup(by=[])
        for model in monitor.models:
            view, window = views[model], monitor.span(model).errors
            view.timeline = Timeline.of(steps.select(model))
            view.recent = window.to_dict() if window.count else None
            _take_drift(view, monitor, model)
    return views


def _take_drift(view: View, monitor: Any, model: str) -> None:
    if (drift := monitor.drift(model)) is not None:
        view.take_drift(drift)
        view.episodes = monitor.episodes(model) or view.episodes  # those of merged shards too


def _view(source: Any, scores: Scores) -> View:
    """A model's table, and the steps of a window that it came from."""
    view = View(scores.total().to_dict(), scores.plan, scores.rollup(every=None))
    window = source.total() if isinstance(source, Grouped) else source
    if isinstance(window, TimeRolling):
        view.figures = window.to_dict()
    if scores.period:
        view.timeline, view.zone = Timeline.of(scores.rollup(by=[])), scores.period.zone
    elif isinstance(window, TimeRolling):
        view.timeline = Timeline.of(window)
    return view


def _without_table(source: Any) -> View | None:
    if isinstance(source, View):
        return source
    if isinstance(source, Profile):
        return source._view()
    if isinstance(source, Drift):
        (view := View({"count": source.count, "skipped": source.skipped})).take_drift(source)
        return view
    if not isinstance(template := getattr(source, "template", source), Intervals):
        return None
    segments = {} if template is source else dict(source.items())
    view = View(merge([template, *segments.values()]).to_dict(), plan(["rmse", "mae"]))
    view.segments = {key: part.to_dict() for key, part in segments.items()}
    return view
