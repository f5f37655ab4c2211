"""A monitor's windows and provisional steps, for people and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from offby.cli.output import format_time

if TYPE_CHECKING:  # most commands never load the monitor
    from offby.monitor import Monitor
    from offby.monitor.results import Span


def spans(monitor: Monitor, model: str | None) -> Iterator[tuple[str, Span]]:
    """Each window under its length, and then any steps that have not settled."""
    for period in monitor.windows:
        yield period, monitor.span(model, period)
    if (newer := monitor.provisional(model)).predictions:
        yield "provisional", newer


def span_fields(span: Span) -> dict[str, Any]:
    edges = [None if t is None else format_time(t) for t in (span.start, span.end)]
    counts = {"predictions": span.predictions, "coverage": span.coverage}
    return {"from": edges[0], "to": edges[1], "stale": span.stale} | counts


def format_span(span: Span) -> str:
    """Such as `2024-05-01 09:00 to 10:00`."""
    if span.start is None or span.end is None:
        return "nothing has settled yet"
    start, end = (format_time(t)[:-1].replace("T", " ") for t in (span.start, span.end))
    if span.start % 60 == span.end % 60 == 0:
        start, end = start[:16], end[:16]
    shown = f"{start} to {end[11:] if start[:10] == end[:10] else end}"
    return f"{shown}, STALE" if span.stale else shown


def format_coverage(span: Span) -> str:
    return f"{span.coverage:.1%}" if span.predictions else "-"
