"""The page at `/`: the monitor's health and windows, and then the report on its last commit."""

import base64
import hashlib
import time
from collections.abc import Callable, Iterator
from html import escape
from importlib import resources
from typing import Protocol

from offby.inputs.text import printable
from offby.monitor.health import Health, has_pairs
from offby.monitor.monitor import Monitor
from offby.monitor.turns import taking_turns
from offby.operations.drawing import Drawing

_COUNTS = {"lost": "Lost", "evicted": "Evicted", "commit_failures": "Failed commits"}
_PATIENCE_SECONDS = 30
# Reading the windows may take this share of the time, however many people look.
_READING_SHARE = 0.05


class Glance(Protocol):
    """What the terminal shows."""

    def alarms(self) -> list[str]: ...
    def rows(self) -> Iterator[list[str]]: ...


class LivePage:
    def __init__(
        self, monitor: Monitor, health: Health, glance: Glance, drawing: Drawing, name: str
    ) -> None:
        self._glance, self._now, self._due = glance, "", 0.0
        self._monitor, self._health, self._drawing = monitor, health, drawing
        self._name = _text(name)
        own = resources.files("offby.operations")
        sheets = (resources.files("offby.page") / "page.css", own / "live.css")
        self._style = "".join(sheet.read_text("utf-8") for sheet in sheets)
        self._script = (own / "live.js").read_text("utf-8")

    def parts(self) -> Iterator[str]:
        """A browser shows each while the next is made."""
        digest = base64.b64encode(hashlib.sha256(self._script.encode()).digest()).decode()
        policy = (
            "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
            f"script-src 'sha256-{digest}'"
        )
        yield (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
            f'<link rel="icon" href="data:,"><title>{self._name} · offby</title>'
            f"<style>{self._style}</style></head><body>{self._banner()}"
        )
        yield f"<main>{self._present()}"
        yield f"{self._report()}</main><script>{self._script}</script></body></html>\n"

    def _banner(self) -> str:
        health, problems = self._health, self._health.problems()
        state = "needs attention" if problems else "is running"
        facts = [(source.name, str(source)) for source in health.sources]
        facts += [(f"Last {what}", health.ago(what)) for what in ("event", "label", "commit")]
        counts = health.to_dict()
        facts += [(title, f"{counts[name]:,}") for name, title in _COUNTS.items() if counts[name]]
        return (
            f'<aside id="health" class="{"bad" * bool(problems)}" role="status"><div>'
            f"<h2>The monitor {self._name} {state}</h2>"
            + "".join(f"<p>{_text(problem.text)}</p>" for problem in problems)
            + "<ul>"
            + "".join(f"<li>{_text(name)} <b>{_text(value)}</b></li>" for name, value in facts)
            + f"<li>As of <b>{_clock(time.time())}</b></li></ul></div></aside>"
        )

    def _present(self) -> str:
        if self._health.is_stuck:  # it may hold the monitor's lock
            return ""
        with self._health.one_reader, taking_turns(self._monitor) as make_way:
            if (started := time.monotonic()) >= self._due:
                if not (self._health.has_saved_pairs or has_pairs(self._monitor)):
                    return f"<h1>Waiting for the first pair.</h1><p>{_text(self._awaited())}</p>"
                self._now = self._windows(make_way)
                self._due = started + (time.monotonic() - started) / _READING_SHARE
            return self._now

    def _windows(self, make_way: Callable[[], None]) -> str:
        alarms = "".join(f'<p class="alarm">{_text(text)}</p>' for text in self._glance.alarms())
        lines: list[str] = []
        for title, *cells in self._glance.rows():
            if not lines:
                first_metric = cells.index("count") + 1
            # A phone shows the first few columns, so the errors come before the counts and times.
            ordered = [*cells[first_metric:], *reversed(cells[:first_metric])]
            kind = "td" if lines else "th"
            figures = "".join(f'<{kind} class="n">{_text(cell)}</{kind}>' for cell in ordered)
            lines.append(f"<tr><{kind}>{_text(title)}</{kind}>{figures}</tr>")
            make_way()
        table = f'<div class="scroll" tabindex="0"><table>{"".join(lines)}</table></div>'
        caption = '<p class="caption">Each model over all time, and then its windows.</p>'
        return f'<section id="now"><h2>Now</h2>{alarms}{table}{caption}</section>'

    def _report(self) -> str:
        if not self._health.has_saved_pairs:
            return '<p class="origin">A report follows once a pair has been saved.</p>'
        html, at, failure = self._drawing.latest(_PATIENCE_SECONDS)
        notes = [f"The report cannot be drawn: {failure}."] * bool(failure)
        if html:
            notes.append(f"The report is of what was saved by {_clock(at)}.")
        return (
            f'<p class="origin">{_text(" ".join(notes) or "The report is being drawn.")}</p>{html}'
        )

    def _awaited(self) -> str:
        fields, status = self._monitor.fields, self._monitor.status()
        wanted = f"A pair is a prediction ({', '.join(fields.schema.preds)}) and its label "
        wanted += f"({fields.schema.true}), "
        if self._monitor.join is None:
            return f"{wanted}in one message. Messages refused so far: {status['bad']:,}."
        return (
            f"{wanted}with the same {fields.id}. Predictions that wait: {status['pending']:,}. "
            f"Labels that wait: {status['early']:,}. Messages refused: {status['bad']:,}."
        )


def _text(text: str) -> str:
    return escape(printable(text))


def _clock(seconds: float) -> str:
    return time.strftime("%H:%M:%S UTC", time.gmtime(seconds))
