"""What a report is made of, gathered from data or from saved state."""

import importlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from offby import Errors, Grouped, Scores
from offby.inference import Comparison, Drift, drift_settings
from offby.inference.comparison import MAX_MODELS
from offby.inputs import coding, zones
from offby.inputs.batch import Batch
from offby.inputs.preparing import COLUMNS, FORECAST_COLUMNS, Layout, distributed_by
from offby.inputs.reading import Unmatched
from offby.inputs.schema import MIDDLE, FileOptions, Schema
from offby.inputs.text import option
from offby.metrics import plans
from offby.page import causes
from offby.plot import Profile, words
from offby.plot.profile import MAX_SEGMENTS
from offby.plot.sources import views_of, views_of_span
from offby.plot.view import View, have_same_rows, on_shared_rows, ranked
from offby.summaries.cells import used
from offby.summaries.score_table import DEFAULT_GROUPS
from offby.summaries.scoring import filled, of_quantiles, of_ratios, opened
from offby.summaries.state_files import (
    NO_HISTORY,
    content,
    files_of,
    is_monitor,
    saved_in,
    settled_history,
)
from offby.summaries.summary import Summary

_WIDE = Layout()
_SPAN = {"from": "start", "to": "end"}
_LOSSES = {"rmse": "squared", "mse": "squared", "mae": "absolute", "rmsle": "msle"}
_OF_SCHEMA = (*COLUMNS, *FORECAST_COLUMNS)
_MOST_COMPARED = 50_000  # segments times models, which take about 3 kB each


@dataclass
class Report:
    """`views` go best first. `metric` is None for a state that keeps no error metrics.

    `columns` is for data. A state says what it `holds`, and has `counts` that are no model's.
    If some rows are valid for only some models, `shared` has the figures of the rest, which rank.
    """

    views: Mapping[str, View]
    by: Sequence[str]
    comparison: Comparison | None
    columns: Schema | None = None
    holds: str | None = None
    counts: Mapping[str, Any] = field(default_factory=dict)
    metric: str | None = None
    asked: Sequence[str] = ()
    paths: Sequence[str] = ()
    explanations: Mapping[str, causes.Explanation] = field(default_factory=dict)
    shared: Mapping[str, View] = field(default_factory=dict)
    unmatched: Unmatched | None = None
    unscaled: Sequence[Any] = ()
    is_all_time: bool = False  # of a monitor, whose readers may expect its window

    @property
    def is_ranked(self) -> bool:
        """Whether the first view is best on equal terms: it could have left out the hard rows."""
        if self.shared or have_same_rows(self.views):
            return True
        paired = self.comparison.ranking if self.comparison and self.comparison.count else []
        return len(paired) == len(self.views) and paired[0][0] == next(iter(self.views))


def gather(
    data: Any,
    options: FileOptions,
    metrics: plans.Choice,
    given: dict[str, Any],
    layout: Layout = _WIDE,
) -> Report:
    """`given` has the other arguments of `offby.report`, of those that are not None."""
    if explains := given.pop("explain", False):
        causes.require_rereadable(data)
        causes.require_rereadable(layout.labels)
    saved = saved_in(data, plans.of_pairs(metrics))
    if given.keys() & _SPAN.values() or (
        given.keys() & {"every", "baseline"} and is_monitor(saved)
    ):
        report = _from_span(saved, given)
    elif saved is not None:
        report = _from_state(saved, given)
    else:
        if metrics is not None:  # they are shown beside the usual ones
            usual = of_ratios("baseline" in given, "train" in given)
            metrics = [*plans.for_scores(metrics).chosen, *usual]
        asked = given | {"metrics": metrics}
        with opened(data, asked, options, layout, others=explains) as (rows, named):
            metrics = _with_calibration(named, metrics)
            report = _ranked(_from_data(rows, options, metrics, given | named), metrics, given)
            if explains and (schema := report.columns):
                report.explanations = causes.from_data(rows, schema, options, report.views, given)
        return replace(report, paths=files_of(data))
    if layout:
        raise ValueError(
            f"{_flag('labels')} and {_flag('model_field')} are for data files: "
            "a state is drawn as it was saved"
        )
    _ranked(report, metrics, given)
    if explains:
        report.explanations = causes.from_state(saved, report.views, given)
    return replace(report, paths=files_of(data))


def _with_calibration(named: dict[str, Any], asked: plans.Choice) -> plans.Choice:
    """A forecast's metrics, with those that the page draws of its quantiles."""
    levels = [level for level, _ in named.get("quantiles", ())]
    plan = plans.for_scores([*named["metrics"], *of_quantiles(levels)])
    return plan.chosen if plan.forecasts else asked


def _ranked(report: Report, metrics: plans.Choice, given: dict[str, Any]) -> Report:
    asked = () if metrics is None else plans.for_scores(metrics).names
    if any(view.metrics for view in report.views.values()):
        for name in reversed(asked or [None]):  # each must be tracked, and the first one ranks
            views, report.metric = ranked(report.views, name)
        report.views, report.asked = views, asked or [str(report.metric)]
        report.shared = on_shared_rows(views, str(report.metric))
    elif asked:
        raise ValueError(f"no metric can be chosen: the state holds {report.holds}")
    for view in report.views.values() if "tz" in given else ():
        view.zone = zones.named(zones.name_of(given["tz"]))
    return report


def _with_table(report: Report, table: Scores) -> Report:
    """With what only the table of all the models knows."""
    report.unmatched, report.unscaled = table.unmatched, table.unscaled
    return report


def _from_data(data: Any, options: FileOptions, metrics: Any, given: dict[str, Any]) -> Report:
    columns = {name: given[name] for name in given if name in _OF_SCHEMA}
    spent = (*_OF_SCHEMA, "train", "season", "scales", "metrics")
    schema, settings = Schema.of(**columns), {n: given[n] for n in given if n not in spent}
    if "every" in settings and schema.time is None:
        raise ValueError(f"{_flag('every')} needs {_flag('time')}, as in {option('time', 't')}")
    if len(schema.preds) > MAX_MODELS:
        raise ValueError(f"a report takes at most {MAX_MODELS} models; offby score takes more")
    tz = None if distributed_by(data) else settings.get("tz")  # as drift reads the stream's times
    reference = drift_settings.opened(settings.pop("reference", None), schema, options, tz)
    references = {name: drift_settings.of_model(reference, name) for name in schema.preds}
    profiles = {
        name: Profile(metrics, reference=references[name], on_invalid="skip", **settings)
        for name in schema.preds
    }
    columns |= {"metrics": profiles[schema.preds[0]].metrics, "scales": given["scales"]}
    if distributed_by(data):  # its rows stay where they are, so there are only sums to draw
        every = schema.time and settings.get("every", "1d")
        empty = Scores(**columns, every=every, tz=settings.get("tz"))
        views = views_of(table := filled(empty, data, options))
        for name, view in views.items():
            _judge_in_place(view, data, options, replace(schema, preds=(name,)), profiles[name])
        return _with_table(Report(views, schema.by, None, schema), table)

    comparison = _comparison(schema.preds, plans.for_scores(metrics))
    most = DEFAULT_GROUPS if schema.series else MAX_SEGMENTS
    empty = Scores(**columns, max_groups=most)

    def watch(batch: Batch) -> None:
        nonlocal comparison
        for name, own in batch.each(schema.preds):
            profiles[name].add(own, keeps_segments=False)
        if comparison and batch.model is None:
            # With its keys, a panel gets one verdict however its series are interleaved.
            parts = [*batch.keys, *batch.series]
            key = used(coding.combined(parts)) if parts else None
            if key and len(key.keys) * len(schema.preds) > _MOST_COMPARED:
                comparison = None
            else:
                comparison.update_many(batch.y_true, batch.y_preds, batch.w, key)
        if len(empty) * len(schema.preds) > _MOST_COMPARED:
            comparison = None

    table, views = filled(empty, data, options, watch), views_of(profiles)
    for name, view in views.items():
        view.table = table.select(name)
        view.figures = table.total(name).to_dict() | dict(view.figures)
    is_compared = len(table) * len(schema.preds) <= _MOST_COMPARED
    return _with_table(Report(views, schema.by, comparison if is_compared else None, schema), table)


def _comparison(models: Sequence[str], plan: plans.Plan) -> Comparison | None:
    """In the metric that ranks, if there are several models and that is a mean loss or its root."""
    record = plan.records[plan.headline]
    loss = record if record.is_given else _LOSSES.get(plan.headline, plan.headline)
    with suppress(ValueError):
        return Comparison(models, loss=loss, on_invalid="skip")
    return None


def _judge_in_place(
    view: View, frame: Any, options: FileOptions, own: Schema, like: Profile
) -> None:
    """Drift on time merges, so each partition of a Dask or Spark frame is summed where it lies."""
    if own.time is None or (empty := like.empty_drift()) is None:
        view.drift_note = "drift by sample needs the rows, and a Dask or Spark frame keeps them"
        return
    if own.preds == (MIDDLE,):
        view.drift_note = f"drift needs a column of predictions: name one with {option('pred')}"
        return
    adapter = importlib.import_module(f"offby.{distributed_by(frame)}")
    key = own.by[0] if len(own.by) == 1 else own.by or None
    named = {"w": own.weight, "key": key, "t": own.time, **asdict(options)}
    view.take_drift(adapter.score(frame, own.true, own.preds[0], empty, **named))


def _from_span(monitor: Any, given: dict[str, Any]) -> Report:
    if not is_monitor(monitor):
        raise ValueError(NO_HISTORY)
    history = settled_history(monitor, **_changes(given, ("start", "end", "every", "tz")))
    views = views_of_span(monitor, _against(history, given))
    edges = [f" {word} {given[name]}" for word, name in _SPAN.items() if name in given]
    holds = "a monitor's settled history" + "".join(edges)
    return _chosen(Report(views, monitor.by, None, holds=holds), given)


def _against(saved: Any, given: dict[str, Any]) -> Any:
    return Scores.of(saved).against(given["baseline"]) if "baseline" in given else saved


def _changes(given: dict[str, Any], possible: Sequence[str]) -> dict[str, Any]:
    changes = {name: given[name] for name in given if name not in ("true", "pred", "baseline")}
    if refused := [name for name in changes if name not in possible]:
        raise ValueError(f"{_flag(refused[0])} is for data files: a state is drawn as it was saved")
    return changes


def _from_state(saved: Any, given: dict[str, Any]) -> Report:
    changes = _changes(given, ("by", "every", "tz") if isinstance(saved, Scores) else ("tz",))
    saved = _against(saved.rollup(**changes) if isinstance(saved, Scores) else saved, given)

    comparison = saved if isinstance(saved, Comparison) else getattr(saved, "comparison", None)
    report = Report(_views(saved), getattr(saved, "by", ()), comparison, holds=_holds(saved))
    if is_monitor(saved):
        report.counts = {name: n for name, n in saved.status().items() if n and n == n}
        report.is_all_time = True
    elif not report.views and not isinstance(saved, Grouped):
        is_metric = not hasattr(saved, "to_dict")
        report.counts = {type(saved).__name__: saved.get()} if is_metric else saved.to_dict()
    report = _chosen(report, given)
    return _with_table(report, saved) if isinstance(saved, Scores) else report


def _chosen(report: Report, given: dict[str, Any]) -> Report:
    if "pred" in given:
        models = Schema.of(pred=given["pred"]).preds
        if unknown := [name for name in models if name not in report.views]:
            known = ", ".join(report.views) or "none"
            raise ValueError(f"the state has no model '{unknown[0]}'; it has {known}")
        report.views, report.comparison = {name: report.views[name] for name in models}, None
    return report


def _views(saved: Any) -> dict[str, View]:
    if isinstance(saved, Grouped) and isinstance(saved.template, Drift):
        return views_of({words.label(k, 500): part for k, part in saved.items()}) if saved else {}
    try:
        return views_of(saved)
    except TypeError:
        if isinstance(saved, Mapping):
            raise
        return {}


def _holds(saved: Any) -> str:
    """The state in words. A window is named, since its figures are not those of all time."""
    if isinstance(saved, Mapping):
        return " and ".join(dict.fromkeys(map(_holds, saved.values())))
    if isinstance(saved, Grouped):
        return f"{_holds(saved.template)} for each of {len(saved):,} segments"
    if is_monitor(saved):
        return "a monitor's all-time errors"
    if isinstance(saved, Errors | Scores | Profile):
        return "all-time errors"
    if isinstance(saved, Summary):
        return f"the window {repr(saved)[1:].partition(' count=')[0]}"
    if not hasattr(saved, "to_dict") and hasattr(saved, "get"):
        return f"the river metric {type(saved).__name__}"
    return content(saved)


def _flag(name: str) -> str:
    return option(name).rstrip("=")
