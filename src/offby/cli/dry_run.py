"""`offby watch --dry-run`: how the first messages of each source are understood."""

import argparse
import math
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

from offby.cli.output import format_time, print_json
from offby.cli.watch_setup import new_monitor, opened_sources
from offby.inputs.text import note, printable
from offby.monitor import BadMessage, Monitor
from offby.monitor.decoder import Decoder
from offby.monitor.messages import is_blank
from offby.monitor.sources.base import CONNECT_SECONDS, WAIT_SECONDS, Source

SHOWN = 10  # of each source
_FIRST_SECONDS = 2 * CONNECT_SECONDS  # that a source has for its first message
_NEXT_SECONDS = 2.0


def run(args: argparse.Namespace) -> int:
    """It uses a monitor in memory, and opens neither the state nor any output."""
    args.until_end = True
    monitor = new_monitor(args)
    monitor.on_note = lambda sentence: None
    with opened_sources(args, monitor, note) as sources:
        for source in sources:
            rows = list(_rows(source, monitor))
            if args.json:
                print_json(rows)
            else:
                lines = map(_line, rows) if rows else ["no events yet"]
                print(printable(source.name), *lines, sep="\n  ", flush=True)
    return 0


def _rows(source: Source, monitor: Monitor) -> Iterator[dict[str, Any]]:
    shown, deadline = 0, time.monotonic() + _FIRST_SECONDS
    while shown < SHOWN and not source.has_ended() and time.monotonic() < deadline:
        before = shown
        for stream in source.streams():
            if stream.ended or shown == SHOWN or not (events := stream.read(SHOWN)):
                continue
            stamps = stream.stamps()
            numbered = ((at, event) for at, event in enumerate(events) if not is_blank(event))
            for at, event in islice(numbered, SHOWN - shown):
                stamp = None if stamps is None else stamps[at : at + 1]
                yield {
                    "source": source.name,
                    **_understood(monitor, event, stream.clock_name, stamp),
                }
                shown += 1
            # The rest were read too, and a run is judged on all that it read.
            monitor.feed([event for _, event in numbered], source=stream.clock_name)
        if shown > before:
            deadline = time.monotonic() + _NEXT_SECONDS
        elif all(one.caught_up or one.is_down for one in source.streams()):
            time.sleep(WAIT_SECONDS)
    if not shown and any(stream.is_down for stream in source.streams()):
        raise ValueError(f"cannot read {source.name}")


def _understood(monitor: Monitor, event: Any, stream: str, stamp: Any) -> dict[str, Any]:
    refused: list[BadMessage] = []
    monitor.on_bad = refused.append
    monitor.feed([event], source=stream, stamps=stamp)
    if refused:
        reason, detail, message = refused[-1]
        text = message[:200].decode(errors="backslashreplace").strip()
        return {"kind": "bad", "reason": reason, "detail": detail, "message": text}
    row = Decoder(monitor.fields).explain(event)
    row["time"] = None if math.isnan(row["time"]) else format_time(row["time"] / 1e6)
    row["values"] = {name: _defined(value) for name, value in row["values"].items()}
    return row


def _defined(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _line(row: dict[str, Any]) -> str:
    if row["kind"] == "bad":
        said = f"{row['reason']}: {printable(row['detail'], 200)}: {printable(row['message'], 80)}"
    else:
        values = [f"{name}={_shown(value)}" for name, value in row["values"].items()]
        said = printable("  ".join(filter(None, [row["time"], *values])))
    return f"{row['kind']:<10}  {said}"


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return "null" if value is None else f"{value!r:.80}"
