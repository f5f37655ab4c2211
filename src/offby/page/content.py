"""What a report is made of, gathered from data files or from saved state."""

import argparse
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from offby import Errors, Grouped
from offby.cli import options
from offby.cli.merge import merge_files
from offby.inference import Comparison, Drift
from offby.inference.comparison import MAX_MODELS
from offby.inputs.schema import Schema
from offby.monitor import Monitor
from offby.plot import Profile, words
from offby.plot.sources import views_of
from offby.plot.timeline import Figures, Timeline
from offby.plot.view import View, choose_metric, ranked
from offby.summaries.scores import Scores
from offby.summaries.summary import Summary

_DATA_OPTIONS = ("weight", "by", "time", "every", "reference", "tolerance")
_LOSSES: dict[str, Any] = {"rmse": "squared", "mse": "squared", "mae": "absolute"}


@dataclass
class Report:
    """`views` go best first. `metric` is None for a state that keeps no error metrics.

    `columns` is for data files. The rest is for a state: what it `holds`, a monitor's `recent`
    window, and `counts` that belong to no model.
    """

    paths: Sequence[str]
    views: Mapping[str, View]
    metric: str | None = None
    asked: Sequence[str] = ()
    columns: Schema | None = None
    by: Sequence[str] = ()
    comparison: Comparison | None = None
    holds: str | None = None
    recent: Mapping[str, Figures] = field(default_factory=dict)
    counts: Mapping[str, Any] = field(default_factory=dict)


def from_data(paths: Sequence[str], args: argparse.Namespace) -> Report:
    from offby.inputs.reading import read_batches

    columns = options.schema(args)
    if args.every is not None and columns.time is None:
        raise ValueError("--every needs --time, as in --time t --every 1d")
    if len(columns.preds) > MAX_MODELS:
        raise ValueError(f"a report takes at most {MAX_MODELS} models; offby score takes more")
    drift = {name: getattr(args, name) for name in ("reference", "tolerance")}
    drift = {name: value for name, value in drift.items() if value is not None}
    profiles = {name: Profile(args.metric, on_invalid="skip", **drift) for name in columns.preds}
    metric = args.metric[0] if args.metric else "rmse"
    periods = comparison = None
    if args.every is not None:
        periods = Scores(columns.preds, every=args.every, metrics=[metric, "bias"])
    if len(profiles) > 1 and metric in _LOSSES:
        comparison = Comparison(columns.preds, loss=_LOSSES[metric], on_invalid="skip")

    with closing(read_batches(paths, columns, options.file_options(args))) as batches:
        for batch in batches:
            key = batch.keys or None
            t = None if batch.t is None else batch.t.view("M8[us]")
            for profile, y_pred in zip(profiles.values(), batch.y_preds, strict=True):
                profile.update_many(batch.y_true, y_pred, batch.w, key=key, t=t)
            if periods:
                periods.update(replace(batch, keys=()))
            if comparison:
                comparison.update_many(batch.y_true, batch.y_preds, batch.w)

    views = views_of(profiles)
    if periods:
        for model, view in views.items():
            view.timeline = _timeline(periods, model, view)
    asked = args.metric or ()
    return Report(paths, ranked(views, metric), metric, asked, columns, columns.by, comparison)


def from_states(paths: Sequence[str], args: argparse.Namespace) -> Report:
    for option in _DATA_OPTIONS:
        if getattr(args, option) not in (None, []):
            raise ValueError(f"--{option} is for data files: a state is drawn as it was saved")
    saved: Any = merge_files(paths)
    report = Report(paths, _chosen(_views(saved), args.pred), holds=_holds(saved))
    report.by = getattr(saved, "by", ())
    if isinstance(saved, Comparison | Monitor) and not args.pred:
        report.comparison = saved.comparison if isinstance(saved, Monitor) else saved
    if isinstance(saved, Monitor):
        windows = {model: saved.window(model) for model in report.views}
        report.recent = {model: w.to_dict() for model, w in windows.items() if w.count}
        report.counts = {name: n for name, n in saved.status().items() if n and n == n}
    elif not report.views and not isinstance(saved, Grouped):
        is_metric = not hasattr(saved, "to_dict")
        report.counts = {type(saved).__name__: saved.get()} if is_metric else saved.to_dict()
    if any(view.metrics for view in report.views.values()):
        report.asked = [choose_metric(report.views, name) for name in args.metric or [None]]
        report.metric = report.asked[0]
        report.views = ranked(report.views, report.metric)
    elif args.metric:
        raise ValueError(f"--metric does not apply: the state holds {report.holds}")
    return report


def _views(saved: Any) -> dict[str, View]:
    if isinstance(saved, Scores):
        views = {model: View(saved.total(model).to_dict()) for model in saved.models}
        for model, view in views.items():
            view.segments, view.timeline = saved.segments(model), _timeline(saved, model, view)
        return views
    if isinstance(saved, Grouped) and isinstance(saved.template, Drift):
        return views_of({words.label(k, 500): part for k, part in saved.items()}) if saved else {}
    try:
        return views_of(saved)
    except TypeError:
        return {}


def _timeline(scores: Scores, model: str, view: View) -> Timeline | None:
    points = {start: e.to_dict() for start, e in scores.periods(model).items() if e.count}
    if not points or scores.every is None:
        return None
    left_out = view.figures["count"] - sum(figures["count"] for figures in points.values())
    return Timeline(points, scores.every, left_out=left_out)


def _chosen(views: dict[str, View], names: Sequence[str] | None) -> dict[str, View]:
    for name in names or ():
        if name not in views:
            raise ValueError(
                f"the state has no model '{name}'; it has {', '.join(views) or 'none'}"
            )
    return {name: views[name] for name in names} if names else views


def _holds(saved: Any) -> str:
    """The state in words. A window is named, since its figures are not those of all time."""
    if isinstance(saved, Grouped):
        return f"{_holds(saved.template)} for each of {len(saved):,} segments"
    if isinstance(saved, Errors | Scores):
        return "all-time errors"
    if isinstance(saved, Summary):
        return f"the window {saved._title()}"
    name = type(saved).__name__
    if not hasattr(saved, "to_dict") and hasattr(saved, "get"):
        return f"the river metric {name}"
    return f"an {name}" if name[0] in "AEIOU" else f"a {name}"
