"""A collector that shows a monitor, or any summary, to Prometheus."""

import heapq
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from offby.inputs import numbers
from offby.monitor.health import KINDS, Health, label_delay
from offby.monitor.messages import MAX_MODELS
from offby.monitor.monitor import Monitor
from offby.monitor.results import Span
from offby.monitor.turns import taking_turns
from offby.summaries.errors import Errors
from offby.summaries.grouped import Grouped
from offby.summaries.summary import Summary

try:
    from prometheus_client import Metric
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'Prometheus metrics need a client: pip install "offby[prometheus]"', name=error.name
    ) from error

MAX_SEGMENTS = 10_000

_SCOPES = {
    "": "over all time",
    "window_": "in the window",
    "period_": "in one of several windows",
    "provisional_": "in the steps that have not settled",
    "segment_": "of one segment",
}
_JOIN_COUNTERS = {
    "matched": "Predictions that got their label",
    "expired": "Predictions that got no label within the timeout",
    "evicted": "Predictions dropped because too many were pending",
    "unmatched": "Labels dropped without a prediction",
    "duplicates": "Events that repeated an id",
    "conflicts": "Labels that differed from the one that counts",
    "corrected": "Labels that corrected an earlier one",
    "null_labels": "Labels that had no value",
}
_JOIN_GAUGES = {
    "pending": "Predictions that wait for a label",
    "early": "Labels that wait for a prediction",
    "coverage": "Share of all predictions that have their label",
}


class Collector:
    """Register it with prometheus-client. Each scrape reads one consistent moment.

    Only a monitor so large that this would hold up its counting is read a window at a time.

    `source` is a `Monitor`, a summary (an `Errors`, a window or a `Grouped` of those), or a mapping
    from models' names to summaries. Only the `max_segments` busiest segments get series.
    `name` tells a monitor from the others of its job in the alert that it is gone.

    >>> import offby, prometheus_client
    >>> errors, registry = offby.Errors(), prometheus_client.CollectorRegistry()
    >>> registry.register(Collector({"eta": errors}))
    >>> errors.update(3.0, 5.0)
    >>> registry.get_sample_value("offby_sum_squared_error_total", {"model": "eta"})
    4.0
    """

    def __init__(self, source: Any, *, max_segments: int = 100, name: str = "") -> None:
        if not isinstance(source, Monitor):
            source = dict(source) if isinstance(source, Mapping) else {"y_pred": source}
            for summary in map(_template, source.values()):
                if not isinstance(summary, Summary):
                    raise TypeError(f"cannot export a {type(summary).__name__}: it has no metrics")
        self._source: Any = source
        self._name = name
        self._max_segments = numbers.whole(max_segments, "max_segments", 0, MAX_SEGMENTS)

    def collect(self) -> Iterator[Metric]:
        scrape = _Scrape()
        self._collect(scrape)
        return scrape.families()

    def _collect(self, scrape: "_Scrape") -> None:
        if isinstance(self._source, Monitor):
            self._collect_name(scrape)
            self._collect_monitor(scrape, self._source)
        else:
            for model, summary in self._source.items():
                with summary.locked():
                    self._collect_summary(scrape, summary, {"model": str(model)})

    def _collect_name(self, scrape: "_Scrape") -> None:
        labels = {"monitor": _label(self._name)}
        scrape.gauge("monitor_info", "1 while the monitor runs", 1, labels)

    def _collect_summary(self, scrape: "_Scrape", source: Any, labels: dict[str, str]) -> None:
        whole = source.total() if isinstance(source, Grouped) else source
        scrape.summary("" if isinstance(_template(source), Errors) else "window_", whole, labels)
        scrape.counter("skipped", "Invalid samples", whole.skipped, labels)
        if isinstance(source, Grouped):
            sizes = ((member.count, key) for key, member in source.items())
            largest = heapq.nlargest(self._max_segments, sizes, key=lambda size: size[0])
            found = [(key, source[key].snapshot()) for _, key in largest]
            scrape.segments(found, len(source) - len(found), labels)

    def _collect_monitor(self, scrape: "_Scrape", monitor: Monitor) -> None:
        with taking_turns(monitor) as make_way:
            self._collect_counts(scrape, monitor)
            numbers = monitor._read().newest_models(MAX_MODELS)
            models = {number: {"model": _label(monitor.models[number])} for number in numbers}
            for number, labels in models.items():
                for _ in _model_readings(scrape, monitor, monitor.models[number], labels):
                    make_way()
            if not monitor.by:
                return
            readings = monitor._read().frozen()
        for number, labels in models.items():
            found = readings.busiest(number, monitor._periods[0], self._max_segments)
            scrape.segments(*found, labels)

    def _collect_counts(self, scrape: "_Scrape", monitor: Monitor) -> None:
        """Those that belong to no one model."""
        if monitor.settled is not None:
            meaning = "Where the newest settled step ends, and with it every window"
            scrape.gauge("settled_timestamp_seconds", meaning, monitor.settled, {})
        if (comparison := monitor.comparison) is not None:
            for model in comparison.models:
                is_best, labels = model == comparison.winner, {"model": _label(model)}
                scrape.gauge("winner", "1 for a model proven best", is_best, labels)
        for reason, count in monitor.bad.items():
            scrape.counter("bad_messages", "Messages refused", count, {"reason": reason})
        for source, count in self._lost(monitor).items():
            meaning = "Messages that were removed before they could be read"
            scrape.counter("lost_messages", meaning, count, {"source": _label(source)})
        if monitor.join is not None:
            counts = monitor.join.to_dict()
            for name, meaning in _JOIN_COUNTERS.items():
                scrape.counter(f"join_{name}", meaning, counts[name], {})
            for name, meaning in _JOIN_GAUGES.items():
                scrape.gauge(f"join_{name}", meaning, counts[name], {})
            meaning = "How long after its predictions a step settles"
            scrape.gauge("settling_seconds", meaning, label_delay(monitor), {})

    def _lost(self, monitor: Monitor) -> dict[str, int]:
        return dict(monitor.positions.lost)


def _model_readings(
    scrape: "_Scrape", monitor: Monitor, model: str, labels: dict[str, str]
) -> Iterator[None]:
    """Adds a model's series, and yields after each reading of the history."""
    total = monitor.total(model)
    scrape.summary("", total, labels)
    scrape.counter("skipped", "Invalid samples", total.skipped, labels)
    meaning = "Pairs that came more than a window behind their source"
    scrape.counter("late", meaning, monitor.late, labels)
    yield
    for period in monitor.windows:
        span = monitor.span(model, period)
        if period == monitor.windows[0]:
            scrape.span("window_", span, labels)
        # Under a name of their own, so that a query that sums `window_` pools no two windows.
        if len(monitor.windows) > 1:
            scrape.span("period_", span, {**labels, "period": period})
        yield
    if monitor.join is not None:
        scrape.span("provisional_", monitor.provisional(model), labels)
    if (detectors := monitor._detectors(model)) is not None:
        scrape.gauge("drift_ready", "1 once an episode can be raised", detectors.live.armed, labels)
        scrape.gauge("drifting", "1 during a drift episode", detectors.drifting(), labels)
        scrape.counter("drift_episodes", "Episodes raised", detectors.episode_count(), labels)
    yield


class WatchCollector(Collector):
    """That of `offby watch`, which also shows its health and its undelivered notifications."""

    def __init__(
        self, monitor: Monitor, health: Health, unsent: Callable[[], int] | None, **options: Any
    ) -> None:
        super().__init__(monitor, **options)
        self._health, self._unsent = health, unsent

    def _collect(self, scrape: "_Scrape") -> None:
        health = self._health
        self._collect_name(scrape)
        kinds = {problem.kind for problem in health.problems() if problem.is_urgent}
        for kind in KINDS:
            meaning = "1 while the monitor cannot see, cannot save or has just lost events"
            scrape.gauge("problem", meaning, kind in kinds, {"kind": kind})
        for name, down_since, lag, unit in health.sources:
            labels = {"source": _label(name)}
            scrape.gauge("source_up", "1 while it can be reached", down_since is None, labels)
            if lag is not None:
                scrape.gauge(f"source_lag_{unit}", f"The {unit} still unread", lag, labels)
        for what in ("event", "label", "commit"):
            meaning = f"Since the last {what}, or else since the start"
            scrape.gauge(f"last_{what}_age_seconds", meaning, health.age(what), {})
        scrape.counter("commit_failures", "Saves that failed", health.commit_failures, {})
        if self._unsent is not None:
            scrape.gauge("notifications_unsent", "Those not yet delivered", self._unsent(), {})
        # Counters that a crash has set back would be taken for a reset.
        if not health.is_replaying:
            with health.one_reader:
                self._collect_monitor(scrape, self._source)

    def _lost(self, monitor: Monitor) -> dict[str, int]:
        """From 0, or Prometheus would not see the first loss as an increase."""
        return {source.name: 0 for source in self._health.sources} | super()._lost(monitor)


class _Scrape:
    """Gathers samples into one family a name."""

    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def families(self) -> Iterator[Metric]:
        return iter(self._families.values())

    def summary(self, scope: str, summary: Any, labels: dict[str, str]) -> None:
        where = _SCOPES[scope]
        for name in summary.metrics:
            self.gauge(scope + name, f"{name} {where}", summary.get(name), labels)
        additive = self.gauge if scope else self.counter
        additive(f"{scope}samples", f"Valid samples {where}", summary.count, labels)
        for name, value in summary.sums().items():
            meaning = f"Weighted sum of {name} {where}; adds up across instances"
            # The signed error can fall, so it is no counter.
            add = self.gauge if name == "error" else additive
            add(f"{scope}sum_{name}", meaning, value, labels)

    def span(self, scope: str, span: Span, labels: dict[str, str]) -> None:
        where = _SCOPES[scope]
        self.summary(scope, span.errors, labels)
        self.gauge(f"{scope}predictions", f"Predictions made {where}", span.predictions, labels)
        meaning = f"Share of the predictions {where} that have their label"
        self.gauge(f"{scope}coverage", meaning, span.coverage, labels)
        if span.start is not None:
            meaning = f"The earliest time of a prediction {where}"
            self.gauge(f"{scope}start_timestamp_seconds", meaning, span.start, labels)
        if scope != "provisional_":
            meaning = "1 if it ends longer ago than the labels' delays explain"
            self.gauge(f"{scope}stale", meaning, span.stale, labels)

    def segments(
        self, found: Sequence[tuple[Any, Errors]], hidden: int, labels: dict[str, str]
    ) -> None:
        # Keys such as None and "(missing)" have one label, and Prometheus refuses a repeat.
        merged: dict[str, Errors] = {}
        for key, errors in found:
            if merged.setdefault(_label(key), errors) is not errors:
                merged[_label(key)].merge(errors)
        for label, errors in merged.items():
            self.summary("segment_", errors, {**labels, "segment": label})
        self.gauge("segments_hidden", "Segments past the cap on labels", hidden, labels)

    def gauge(self, name: str, meaning: str, value: float, labels: dict[str, str]) -> None:
        family = self._family(name, meaning, "gauge")
        family.add_sample(family.name, labels, float(value))

    def counter(self, name: str, meaning: str, value: float, labels: dict[str, str]) -> None:
        family = self._family(name, meaning, "counter")
        family.add_sample(f"{family.name}_total", labels, float(value))

    def _family(self, name: str, meaning: str, kind: str) -> Metric:
        if name not in self._families:
            safe = re.sub(r"\W", "_", name.replace("+", ""))
            self._families[name] = Metric(f"offby_{safe}", meaning, kind)
        return self._families[name]


def _template(source: Any) -> Any:
    return source.template if isinstance(source, Grouped) else source


def _label(key: Any) -> str:
    if isinstance(key, tuple):
        text = json.dumps(key, ensure_ascii=False, default=str)
    else:
        text = "(missing)" if key is None else str(key)
    return text.encode(errors="backslashreplace").decode()
