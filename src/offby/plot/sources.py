"""Reads any of offby's accumulators as a `View` of each model in it."""

from collections.abc import Mapping
from typing import Any

from offby import Grouped, MultiOutput, TimeRolling, merge
from offby.inference import Comparison, Drift, Intervals
from offby.inputs import times
from offby.monitor import Monitor
from offby.plot.profile import Profile
from offby.plot.timeline import Timeline
from offby.plot.view import View, choose_metric, ranked
from offby.summaries.summary import Summary

UNNAMED = "y_pred"


def views_of(source: Any) -> dict[str, View]:
    """A `TypeError` says that `source` holds neither errors nor drift."""
    if isinstance(source, Mapping):
        if not source:
            raise ValueError("there is nothing to draw: the dict of models is empty")
        return {str(name): _view(part) for name, part in source.items()}
    if isinstance(source, MultiOutput):
        return views_of({f"output {i}": source[i] for i in range(len(source))})
    if isinstance(source, Comparison):
        metric = "mae" if source.loss == "absolute" else "mse"
        counts = {"count": source.count, "skipped": source.skipped}
        return {name: View(counts | {metric: loss}) for name, loss in source.ranking}
    if isinstance(source, Monitor):
        return {model: _monitored(source, model) for model in source.models}
    return {UNNAMED: _view(source)}


def ranked_views(source: Any, metric: str | None) -> tuple[dict[str, View], str]:
    """The models, best first, and the metric that ranks them."""
    views = views_of(source)
    metric = choose_metric(views, metric)
    return ranked(views, metric), metric


def _view(part: Any) -> View:
    if isinstance(part, View):
        return part
    if isinstance(part, Profile):
        return part._view()
    if isinstance(part, Grouped) and isinstance(part.template, Summary | Intervals):
        is_summary = isinstance(part.template, Summary)
        view = _view(part.total() if is_summary else merge([part.template, *part.values()]))
        view.segments = dict(part.items())
        return view
    if isinstance(part, Summary):
        return View(part.to_dict(), _steps(part) if isinstance(part, TimeRolling) else None)
    if isinstance(part, Intervals):
        figures = part.to_dict()
        return View({name: figures[name] for name in ("count", "skipped", "rmse", "mae")})
    if isinstance(part, Drift):
        view = View({"count": part.count, "skipped": part.skipped})
        view.take_drift(part)
        return view
    raise TypeError(f"cannot draw a {type(part).__name__}: it holds no error metrics")


def _steps(window: TimeRolling) -> Timeline | None:
    points = {row["start"].timestamp(): row for row in window.history() if row["count"]}
    settings = window._settings()
    step = settings["step"] or times.spell(round(times.duration(settings["period"], "period") / 60))
    return Timeline(points, step) if points else None


def _monitored(monitor: Monitor, model: str) -> View:
    view = View(monitor.total(model).to_dict(), _steps(monitor.window(model)))
    if segments := monitor.segments(model):
        view.segments = dict(segments.items())
    if (drift := monitor.trackers[model].drift) is not None:
        view.take_drift(drift)
        view.episodes = monitor.episodes(model) or view.episodes  # those of merged shards too
    return view
