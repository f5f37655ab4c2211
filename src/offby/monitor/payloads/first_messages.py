"""Notices a source whose messages have all been bad, and says what they do hold."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from offby.inputs.field_paths import MAX_DEPTH
from offby.inputs.text import printable
from offby.monitor.messages import MAX_MESSAGE_BYTES, is_blank, without_header
from offby.monitor.monitor import Monitor
from offby.monitor.payloads.kafka_fields import names_in
from offby.monitor.payloads.payloads import Item
from offby.monitor.sources.base import Notify, Source, Stream

_SAMPLE = 20
_MOST_FIELDS = 50
_MOST_POSITIONS = 2  # that are shown of a list


@dataclass
class _Tally:
    name: str
    advice: str
    read: int = 0
    bad: int = 0
    is_told: bool = False


class FirstMessages:
    """It looks at a source's batches only until one of its messages has been good."""

    def __init__(self, monitor: Monitor, notify: Notify) -> None:
        self._monitor, self._notify = monitor, notify
        self._tallies: dict[Source, _Tally] = {}
        #: The source of the batch that is being counted, and the bad messages before it.
        self._last: tuple[_Tally, int] | None = None

    def notice(self, source: Source, stream: Stream, events: Sequence[Item]) -> None:
        """Before a batch is counted."""
        tally = self._tallies.get(source)
        if not events or (tally is not None and tally.bad < tally.read):
            return
        if given := [event for event in events if not is_blank(event)]:
            if tally is None:
                advice = _advice(given[:_SAMPLE], (stream.records() or ())[:1])
                tally = self._tallies[source] = _Tally(source.name, advice)
            tally.read += len(given)
            self._last = tally, self._bad()

    def judge(self) -> None:
        """After it has been counted."""
        if self._last is None:
            return
        (tally, before), self._last = self._last, None
        tally.bad += self._bad() - before
        if tally.bad >= tally.read and not tally.is_told:
            tally.is_told = True
            self._notify(f"every message so far from {tally.name} is bad: {tally.advice}")

    def refuse_if_all_bad(self) -> None:
        self.judge()
        tallies = self._tallies.values()
        if tallies and all(tally.bad >= tally.read for tally in tallies):
            read = sum(tally.read for tally in tallies)
            raise ValueError(f"every message was bad ({read:,} read), so nothing was measured")

    def _bad(self) -> int:
        return sum(self._monitor.bad.values())


def _advice(events: Sequence[Item], records: Sequence[Any]) -> str:
    documents = []
    for event in events:
        with suppress(ValueError, RecursionError):
            if isinstance(event, bytes) and len(event) <= MAX_MESSAGE_BYTES:
                documents.append(json.loads(without_header(event)))
    if not (objects := [document for document in documents if isinstance(document, dict)]):
        return "none gave a JSON object; other formats take --schema-registry or --decoder"
    names: dict[str, None] = {}
    for document in [*objects, *map(names_in, records)]:
        names |= dict.fromkeys(islice(_paths(document, "", 0), _MOST_FIELDS + 1))
    listed = ", ".join(printable(name, 80) for name in islice(names, _MOST_FIELDS)) or "none"
    more = " and more" if len(names) > _MOST_FIELDS else ""
    return f"their fields are {listed}{more}; options such as --true take these names"


def _paths(value: Any, path: str, depth: int) -> Iterator[str]:
    """The name of each value in a document, as an option would take it."""
    if depth == MAX_DEPTH or not (value and isinstance(value, dict | list)):
        yield from [path] if depth else []
    elif isinstance(value, list):
        for position, item in enumerate(value[:_MOST_POSITIONS]):
            yield from _paths(item, f"{path}[{position}]", depth + 1)
    else:
        for name, item in value.items():
            is_plain = re.fullmatch(r"[^.\[\]]+", name) or not (
                depth or isinstance(item, dict | list)
            )
            step = f'["{name}"]' if not is_plain else f".{name}" if depth else name
            yield from _paths(item, path + step, depth + 1)
