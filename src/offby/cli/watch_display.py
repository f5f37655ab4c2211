"""What `offby watch` shows as it goes: a live table on a terminal, and log lines elsewhere."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from offby.cli.output import format_time
from offby.cli.spans import format_coverage, format_span, spans
from offby.inputs.text import printable
from offby.metrics.text_tables import HEADLINE_METRICS, format_table, format_value
from offby.monitor import Monitor
from offby.monitor.health import Health, minute
from offby.monitor.sources.base import in_background
from offby.summaries.errors import Errors

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

_LIVE_SECONDS = 0.5
_LOG_SECONDS = 10.0
_WORST_SEGMENTS = 5
_MOST_METRICS = 5
_MOST_MODELS = 32  # the newest
# Drawing may take this share of the time, however many segments there are.
_DRAWING_SHARE = 0.05
_WIDE = 120
_PATIENCE_SECONDS = 0.03
_ALARM = "bold red"


def log(message: str) -> None:
    """One line for the log. On a terminal it scrolls away above the table."""
    with suppress(OSError):
        sys.stderr.write(f"{format_time(int(time.time()))} {printable(message)}\n")
        sys.stderr.flush()


class Display:
    def __init__(self, monitor: Monitor, health: Health, *, live: bool, is_replay: bool) -> None:
        """A replay of the past, which is stale by design, is not marked so."""
        self.is_live = live and sys.stdout.isatty()
        #: Of the live page, if there is one.
        self.address = ""
        self._monitor, self._health, self._is_replay = monitor, health, is_replay
        tracked = monitor.metrics
        self._metrics = (
            HEADLINE_METRICS if set(HEADLINE_METRICS) <= set(tracked) else tracked[:_MOST_METRICS]
        )
        self._live: Live | None = None
        self._due = 0.0 if self.is_live else time.monotonic() + _LOG_SECONDS
        self._logged: list[str] = []
        self._search: Future[list[tuple[Any, Errors]]] | None = None
        self._found: list[tuple[Any, Errors]] = []
        self._searched_at = self._search_due = 0.0

    @contextmanager
    def showing(self, source_name: str) -> Iterator[None]:
        log(f"watching {source_name}, from a count of {self._monitor.count:,}")
        if not self.is_live:
            yield
            return
        from rich.live import Live

        with Live(auto_refresh=False, transient=True) as self._live:
            yield
        self._live = None

    def refresh(self) -> None:
        started = time.monotonic()
        if started < self._due:
            return
        if self._live:
            from rich.console import Group

            self._live.update(Group(*self._screen(self._live.console.width)), refresh=True)
        elif (lines := self._log_lines()) != self._logged:
            self._logged = lines
            for line in lines:
                log(line)
        pause = _LIVE_SECONDS if self._live else _LOG_SECONDS
        self._due = started + max(pause, (time.monotonic() - started) / _DRAWING_SHARE)

    def log_end(self) -> None:
        """At the end of a run, however short, so that no silence is taken for health."""
        for line in [*self._sight(), *self._problems()]:
            log(line)
        if failures := self._health.commit_failures:
            log(f"commits that failed in this run: {failures:,}")

    def alarms(self) -> list[str]:
        """The sentence of each open episode."""
        monitor = self._monitor
        return [
            printable(f"DRIFT in {model}: {episodes[-1]}")
            for model in self._models()
            if monitor.drifting(model) and (episodes := monitor.episodes(model))
        ]

    def rows(self, *, is_brief: bool = True) -> Iterator[list[str]]:
        """A header, and each model's total and windows. In brief, a span is only its end."""
        monitor = self._monitor

        def row(title: str, when: str, labelled: str, *figures: str) -> list[str]:
            return [title, when, *[labelled] * (monitor.join is not None), *figures]

        predicted = "up to (UTC)" if is_brief else "predicted (UTC)"
        yield row("model", predicted, "labelled", "count", *self._metrics)
        for model in self._models():
            yield row(printable(model), "all time", "", *self._cells(monitor.total(model)))
            for title, span in spans(monitor, model):
                when = format_span(span._replace(stale=False))
                if is_brief:
                    when = "not yet settled" if span.end is None else minute(span.end)[:-4]
                mark = " STALE" if span.stale and not self._is_replay else ""
                yield row(
                    f"  {title}{mark}", when, format_coverage(span), *self._cells(span.errors)
                )

    def _screen(self, width: int) -> Iterator[Text]:
        """The gravest comes first, since a small terminal loses the last lines."""
        from rich.text import Text

        monitor, health = self._monitor, self._health
        page = f"  page: {self.address}/" if self.address else ""
        yield Text(f"{time.strftime('%H:%M:%S', time.gmtime())} UTC{page}  Ctrl-C saves and stops")
        for problem in health.problems():
            yield Text(printable(problem.text), _ALARM)
        for alarm in self.alarms():
            yield Text(alarm, _ALARM)
        yield Text("; ".join(printable(f"{source.name}: {source}") for source in health.sources))
        whats = ("event", "label", "commit") if monitor.join else ("event", "commit")
        yield Text("last " + "; ".join(f"{what}: {health.ago(what)}" for what in whats))
        yield Text(f"\n{self._windows(width)}\n", no_wrap=True, overflow="ellipsis")
        comparison = printable(monitor.comparison or "")
        yield Text("\n".join(filter(None, [*self._sight(), self._status(), comparison])))
        if monitor.by and monitor.models:
            yield Text(f"\n{self._segments(width)}", no_wrap=True, overflow="ellipsis")

    def _windows(self, width: int) -> str:
        header, *lines = self.rows(is_brief=width < _WIDE)
        return self._fitted(header, lines, 2, width)

    def _segments(self, width: int) -> str:
        monitor = self._monitor
        model = monitor.models[-1 if monitor.fields.model_field else 0]
        lines = [
            [format_value("", key), *self._cells(errors)] for key, errors in self._worst(model)
        ]
        title = f"worst for {model}, {monitor.windows[0]} window"
        return self._fitted([title, "count", *self._metrics], lines, 1, width)

    def _worst(self, model: str) -> list[tuple[Any, Errors]]:
        """Many segments take long to read, and meanwhile the table shows the last answer."""
        now = time.monotonic()
        if self._search is None and now >= self._search_due:
            search = partial(self._monitor.worst_segments, _WORST_SEGMENTS, self._metrics[0], model)
            self._search, self._searched_at = in_background(search), now
        if self._search is not None and wait([self._search], _PATIENCE_SECONDS).done:
            self._found, self._search = self._search.result(), None
            self._search_due = now + (now - self._searched_at) / _DRAWING_SHARE
        return self._found

    def _fitted(self, header: list[str], lines: list[list[str]], labels: int, width: int) -> str:
        """Without its last metrics, where a figure would otherwise be cut in half."""
        for n in range(len(header), len(header) - len(self._metrics), -1):
            table = format_table(header[:n], [line[:n] for line in lines], labels)
            if len(table.splitlines()[1]) <= width:  # the rule under the header
                break
        return table

    def _models(self) -> tuple[str, ...]:
        return self._monitor.models[-_MOST_MODELS:]

    def _sight(self) -> list[str]:
        """What each detector can see."""
        with self._monitor.locked():
            named = [(model, self._monitor.drift(model)) for model in self._models()]
            return [
                f"drift for {printable(model)}: {d.status if d.is_timed else self._drift(model)}"
                for model, d in named
                if d and (d.is_timed or self._live)
            ]

    def _problems(self) -> list[str]:
        return [f"problem: {problem.text}" for problem in self._health.problems()]

    def _log_lines(self) -> list[str]:
        monitor, metric, lines = self._monitor, self._metrics[0], []
        for model in self._models():
            total, window = monitor.total(model), monitor.span(model)
            settled = "none" if window.end is None else format_time(window.end)
            lines.append(
                f"model={model} count={total.count} skipped={total.skipped} late={monitor.late} "
                f"{metric}={total.get(metric):.6g} window_{metric}={window.errors.get(metric):.6g} "
                f"settled={settled}{' stale=1' if window.stale else ''} drift={self._drift(model)}"
            )
        return [*lines, *self._sight(), *filter(None, [self._status()]), *self._problems()]

    def _cells(self, errors: Any) -> list[str]:
        figures = [format_value(name, errors.get(name)) for name in self._metrics]
        return [format_value("count", errors.count), *figures]

    def _drift(self, model: str) -> str:
        drift = self._monitor.drift(model)
        if drift is None:
            return "off"
        return (
            "DRIFTING" if self._monitor.drifting(model) else "learning" if drift.learning else "ok"
        )

    def _status(self) -> str:
        status = self._monitor.status() | {"commit_failures": self._health.commit_failures}
        return " ".join(
            f"{name}={value:.1%}" if name == "coverage" else f"{name}={value}"
            for name, value in status.items()
            if value > 0
        )
