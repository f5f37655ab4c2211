"""A collector that shows a monitor, or any summary, to Prometheus."""

import heapq
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from offby.inputs import numbers
from offby.monitor.monitor import Monitor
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

_SCOPES = {"": "over all time", "window_": "in the window", "segment_": "of one segment"}
_JOIN_COUNTERS = {
    "matched": "Predictions that got their label",
    "expired": "Predictions that got no label within the timeout",
    "evicted": "Predictions dropped because too many were pending",
    "unmatched": "Labels dropped without a prediction",
    "duplicates": "Events that repeated an id",
}
_JOIN_GAUGES = {
    "pending": "Predictions that wait for a label",
    "early": "Labels that wait for a prediction",
    "coverage": "Share of all predictions that have their label",
}


class Collector:
    """Register it with prometheus-client. Each scrape reads one consistent moment.

    `source` is a `Monitor`, a summary (an `Errors`, a window or a `Grouped` of those), or a mapping
    from models' names to summaries. Only the `max_segments` largest segments get series.

    >>> import offby, prometheus_client
    >>> errors, registry = offby.Errors(), prometheus_client.CollectorRegistry()
    >>> registry.register(Collector({"eta": errors}))
    >>> errors.update(3.0, 5.0)
    >>> registry.get_sample_value("offby_sum_squared_error_total", {"model": "eta"})
    4.0
    """

    def __init__(self, source: Any, *, max_segments: int = 100) -> None:
        if not isinstance(source, Monitor):
            source = dict(source) if isinstance(source, Mapping) else {"y_pred": source}
            for summary in map(_template, source.values()):
                if not isinstance(summary, Summary):
                    raise TypeError(f"cannot export a {type(summary).__name__}: it has no metrics")
        self._source = source
        self._max_segments = numbers.whole(max_segments, "max_segments", 0, MAX_SEGMENTS)

    def collect(self) -> Iterator[Metric]:
        scrape = _Scrape()
        if isinstance(self._source, Monitor):
            with self._source.locked():
                self._collect_monitor(scrape, self._source)
        else:
            for model, summary in self._source.items():
                with summary.locked():
                    self._collect_summary(scrape, summary, {"model": str(model)})
        return iter(scrape.families.values())

    def _collect_summary(self, scrape: "_Scrape", source: Any, labels: dict[str, str]) -> None:
        whole = source.total() if isinstance(source, Grouped) else source
        scrape.summary("" if isinstance(_template(source), Errors) else "window_", whole, labels)
        scrape.counter("skipped", "Invalid samples", whole.skipped, labels)
        if isinstance(source, Grouped):
            self._collect_segments(scrape, source, source, labels)

    def _collect_monitor(self, scrape: "_Scrape", monitor: Monitor) -> None:
        for model, tracker in monitor.trackers.items():
            labels, total, window = {"model": model}, tracker.total(), tracker.window()
            scrape.summary("", total, labels)
            scrape.summary("window_", window, labels)
            scrape.counter("skipped", "Invalid samples", total.skipped, labels)
            scrape.counter("late", "Samples older than the window", window.late, labels)
            if tracker.segmented:
                self._collect_segments(scrape, tracker.totals, tracker.windows, labels)
            if tracker.drift is not None:
                scrape.gauge(
                    "drift_ready",
                    "1 once the reference is full",
                    not tracker.drift.learning,
                    labels,
                )
                scrape.gauge("drifting", "1 during a drift episode", tracker.drifting(), labels)
                scrape.counter("drift_episodes", "Episodes raised", tracker.episode_count(), labels)
        if monitor.comparison is not None:
            winner = monitor.comparison.winner
            for model in monitor.models:
                scrape.gauge(
                    "winner", "1 for a model proven best", model == winner, {"model": model}
                )
        for reason, count in monitor.bad.items():
            scrape.counter("bad_messages", "Messages refused", count, {"reason": reason})
        if monitor.join is not None:
            for name, meaning in _JOIN_COUNTERS.items():
                scrape.counter(f"join_{name}", meaning, getattr(monitor.join, name), {})
            for name, meaning in _JOIN_GAUGES.items():
                scrape.gauge(f"join_{name}", meaning, getattr(monitor.join, name), {})

    def _collect_segments(
        self, scrape: "_Scrape", sizes: Any, summaries: Any, labels: dict[str, str]
    ) -> None:
        largest = heapq.nlargest(self._max_segments, sizes.items(), key=lambda item: item[1].count)
        # Keys such as 7 and "7" have one label, and Prometheus refuses a repeated series.
        merged: dict[str, Any] = {}
        for key, _ in largest:
            if key in summaries:
                snapshot = summaries[key].snapshot()
                if merged.setdefault(_label(key), snapshot) is not snapshot:
                    merged[_label(key)].merge(snapshot)
        for label, snapshot in merged.items():
            scrape.summary("segment_", snapshot, {**labels, "segment": label})
        hidden = len(sizes) - len(largest)
        scrape.gauge("segments_hidden", "Segments past the cap on labels", hidden, labels)


class _Scrape:
    """Gathers samples into one family a name."""

    def __init__(self) -> None:
        self.families: dict[str, Metric] = {}

    def summary(self, scope: str, summary: Any, labels: Mapping[str, str]) -> None:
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

    def gauge(self, name: str, meaning: str, value: float, labels: Mapping[str, str]) -> None:
        family = self._family(name, meaning, "gauge")
        family.add_sample(family.name, dict(labels), float(value))

    def counter(self, name: str, meaning: str, value: float, labels: Mapping[str, str]) -> None:
        family = self._family(name, meaning, "counter")
        family.add_sample(f"{family.name}_total", dict(labels), float(value))

    def _family(self, name: str, meaning: str, kind: str) -> Metric:
        if name not in self.families:
            safe = re.sub(r"\W", "_", name.replace("+", ""))
            self.families[name] = Metric(f"offby_{safe}", meaning, kind)
        return self.families[name]


def _template(source: Any) -> Any:
    return source.template if isinstance(source, Grouped) else source


def _label(key: Any) -> str:
    if isinstance(key, tuple):
        text = json.dumps(key, ensure_ascii=False)
    else:
        text = "(missing)" if key is None else str(key)
    return text.encode(errors="backslashreplace").decode()
