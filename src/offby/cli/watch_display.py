"""What `offby watch` shows as it goes: a live table on a terminal, and log lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from offby.cli.output import format_time
from offby.cli.spans import format_coverage, format_span, spans
from offby.inputs.text import printable
from offby.metrics.text_tables import HEADLINE_METRICS, format_table, format_value
from offby.monitor import Monitor

if TYPE_CHECKING:
    from rich.live import Live

_LIVE_SECONDS = 0.5
_LOG_SECONDS = 10.0
_WORST_SEGMENTS = 5
_MOST_METRICS = 5
_MOST_MODELS = 32  # the newest
# Drawing may take this share of the time, however many segments there are.
_DRAWING_SHARE = 0.05


class Display:
    def __init__(self, monitor: Monitor, *, live: bool) -> None:
        self.is_live = live and sys.stdout.isatty()
        self._monitor = monitor
        tracked = monitor.metrics
        self._metrics = (
            HEADLINE_METRICS if set(HEADLINE_METRICS) <= set(tracked) else tracked[:_MOST_METRICS]
        )
        self._live: Live | None = None
        self._title = ""
        self._due = 0.0 if self.is_live else time.monotonic() + _LOG_SECONDS
        self._logged: list[str] = []

    @contextmanager
    def showing(self, source_name: str) -> Iterator[None]:
        self._title = f"watching {printable(source_name)}"
        if not self.is_live:
            self.notify(f"{self._title}, from a count of {self._monitor.count:,}")
            yield
            return
        from rich.live import Live

        with Live(auto_refresh=False, transient=True) as self._live:
            yield
        self._live = None

    def notify(self, message: str) -> None:
        """One line for the log. On a terminal it scrolls away above the table."""
        with suppress(OSError):
            print(f"{format_time(int(time.time()))} {printable(message)}", file=sys.stderr)

    def refresh(self) -> None:
        started = time.monotonic()
        if started < self._due:
            return
        if self._live:
            from rich.console import Group
            from rich.text import Text

            tables = Text(self._tables(), no_wrap=True, overflow="crop")
            self._live.update(Group(tables, Text(self._notes())), refresh=True)
        elif (lines := self._log_lines()) != self._logged:
            self._logged = lines
            for line in lines:
                self.notify(line)
        pause = _LIVE_SECONDS if self._live else _LOG_SECONDS
        self._due = started + max(pause, (time.monotonic() - started) / _DRAWING_SHARE)

    def _tables(self) -> str:
        monitor, lines = self._monitor, []
        with monitor.locked():
            for model in monitor.models[-_MOST_MODELS:]:
                total = self._cells(monitor.total(model))
                lines.append([model, "all time", "", *total, "", self._drift(model)])
                for title, span in spans(monitor, model):
                    coverage = format_coverage(span) if monitor.join else ""
                    lines.append(
                        ["", title, format_span(span), *self._cells(span.errors), coverage, ""]
                    )
            header = ["count", *self._metrics]
            labelled = "labelled" if monitor.join else ""
            titles = ["model", "", "predicted (UTC)", *header, labelled, "drift"]
            parts = [self._title, format_table(titles, lines, labels=3)]
            if monitor.by and monitor.models:
                model = monitor.models[-1 if monitor.fields.model_field else 0]
                worst = monitor.worst_segments(_WORST_SEGMENTS, self._metrics[0], model)
                lines = [[format_value("", key), *self._cells(errors)] for key, errors in worst]
                title = f"worst for {model}, {monitor.windows[0]} window"
                parts.append(format_table([title, *header], lines))
        return "\n\n".join(parts) + "\n"

    def _notes(self) -> str:
        comparison = printable(self._monitor.comparison or "")
        notes = [*self._sight(), self._status(), comparison, "Ctrl-C saves and stops"]
        return "\n".join(filter(None, notes))

    def log_sight(self) -> None:
        """At the end of a run, however short, so that no silence is taken for health."""
        for line in self._sight():
            self.notify(line)

    def _sight(self) -> list[str]:
        """What each detector on time can see."""
        with self._monitor.locked():
            named = [(m, self._monitor.drift(m)) for m in self._monitor.models[-_MOST_MODELS:]]
            return [f"drift for {printable(m)}: {d.status}" for m, d in named if d and d.is_timed]

    def _log_lines(self) -> list[str]:
        monitor, metric, lines = self._monitor, self._metrics[0], []
        for model in monitor.models[-_MOST_MODELS:]:
            total, window = monitor.total(model), monitor.window(model)
            settled = "none" if window.end is None else format_time(window.end)
            lines.append(
                f"model={model} count={total.count} skipped={total.skipped} late={window.late} "
                f"{metric}={total.get(metric):.6g} window_{metric}={window.get(metric):.6g} "
                f"settled={settled}{' stale=1' if window.stale else ''} drift={self._drift(model)}"
            )
        return [*lines, *self._sight(), *filter(None, [self._status()])]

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
        status = self._monitor.status().items()
        return " ".join(
            f"{name}={value:.1%}" if name == "coverage" else f"{name}={value}"
            for name, value in status
            if value > 0
        )
