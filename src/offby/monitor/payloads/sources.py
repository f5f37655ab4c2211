"""Sources that give events where the ones inside them give messages."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from offby.monitor.payloads.first_messages import FirstMessages
from offby.monitor.payloads.payloads import Item, Payloads, for_each_event
from offby.monitor.payloads.registry import RegistryDown
from offby.monitor.positions import Positions
from offby.monitor.sources.base import BATCH, CONNECT_SECONDS, WAIT_SECONDS, Notify, Source, Stream

_RETRY_SECONDS = 1.0
_LEAST_READ = 64


def decoded(
    source: Source, payloads: Payloads, first: FirstMessages, notify: Notify, until_end: bool
) -> Source:
    return cast(Source, _DecodedSource(source, payloads, first, notify, until_end))


class _Proxy:
    """Passes for the object inside it, in all that a subclass does not define."""

    _inner: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._inner)


class _Place:
    """One source's part of the positions, as it is now."""

    def __init__(self, source: Source, positions: Positions) -> None:
        self._source, self._positions = source, positions
        logs = [entry for entry in positions.to_list() if isinstance(entry, list)]
        self._logs = [entry for entry in logs if source.owns(entry[0])]
        self._lost = {name: n for name, n in positions.lost.items() if name == source.name}

    def restore(self) -> None:
        source, positions = self._source, self._positions
        for log in filter(source.owns, positions):
            positions.forget(log)
        for log, spans, *mark in self._logs:
            for start, stop in spans:
                positions.record(log, start, stop)
            if mark:
                positions.set_mark(log, mark)
        others = {name: n for name, n in positions.lost.items() if name != source.name}
        positions.lost = others | self._lost


@dataclass
class _Batch:
    """Messages that have been read, and are not yet events."""

    stream: Stream
    messages: list[bytes]
    records: Sequence[Any] | None
    stamps: Any
    due: float = 0.0
    down_since: float | None = None


class _DecodedSource(_Proxy):
    """While a batch waits for its schemas, the source stands still and its positions are put back.

    So a checkpoint taken meanwhile is from before that batch.
    """

    def __init__(
        self,
        source: Source,
        payloads: Payloads,
        first: FirstMessages,
        notify: Notify,
        until_end: bool,
    ) -> None:
        self._inner, self._payloads, self._first = source, payloads, first
        self._notify, self._until_end = notify, until_end
        self._streams: dict[Stream, _DecodedStream] = {}
        # A message may give many events, so a read is sized by what the last one gave.
        self._most_read = _LEAST_READ
        self.held: _Batch | None = None
        self._place: _Place | None = None  # after the last batch that was read

    def streams(self) -> Sequence["_DecodedStream"]:
        if self.held is None:
            known, found = self._streams, self._inner.streams()
            self._streams = {one: known.get(one) or _DecodedStream(one, self) for one in found}
        return list(self._streams.values())

    def has_ended(self) -> bool:
        return self.held is None and self._inner.has_ended()

    def events_of(self, stream: Stream, limit: int) -> tuple[Sequence[Item], Any]:
        """The stream's next events, and their stamps."""
        self._first.judge()
        events: Sequence[Item]
        if self._payloads.changes_nothing:
            events = stream.read(limit)
            stamps = stream.stamps() if events else None
        elif self._payloads.registry is None:
            batch = self._read(stream, limit)
            events, stamps = ([], None) if batch is None else self._decode(batch)
        else:
            events, stamps = self._decode_or_hold(stream, limit)
        self._first.notice(self._inner, stream, events)
        return events, stamps

    def _read(self, stream: Stream, limit: int) -> _Batch | None:
        messages = stream.read(min(limit, self._most_read))
        return _Batch(stream, messages, stream.records(), stream.stamps()) if messages else None

    def _decode(self, batch: _Batch) -> tuple[Sequence[Item], Any]:
        events, origins = self._payloads.events(batch.messages, batch.records, WAIT_SECONDS)
        self._most_read = max(BATCH * len(batch.messages) // len(events), _LEAST_READ)
        has_stamps = batch.stamps is not None
        return events, for_each_event(batch.stamps, origins, "stamps") if has_stamps else None

    def _decode_or_hold(self, stream: Stream, limit: int) -> tuple[Sequence[Item], Any]:
        if self.held is None:
            positions = self._payloads.monitor.positions
            before = self._place = self._place or _Place(self._inner, positions)
            self.held = self._read(stream, limit)
            if self.held is not None:
                self._place = _Place(self._inner, positions)
                before.restore()
        batch = self.held
        if batch is None or batch.stream is not stream or time.monotonic() < batch.due:
            return [], None
        try:
            decoded = self._decode(batch)
        except TimeoutError:
            return [], None
        except RegistryDown as outage:
            self._wait_out(outage, batch)
            return [], None
        if batch.down_since is not None:
            self._notify(f"the schema registry is back, and {self._inner.name} is read again")
        cast(_Place, self._place).restore()
        self.held = None
        return decoded

    def _wait_out(self, outage: RegistryDown, batch: _Batch) -> None:
        now = time.monotonic()
        if batch.down_since is None:
            batch.down_since = now
            self._notify(f"{outage}; {self._inner.name} waits for it, and nothing is skipped")
        if self._until_end and now > batch.down_since + CONNECT_SECONDS:
            raise ValueError(f"cannot read {self._inner.name} to its end: {outage}")
        batch.due = now + _RETRY_SECONDS


class _DecodedStream(_Proxy):
    def __init__(self, stream: Stream, source: _DecodedSource) -> None:
        self._inner, self._source = stream, source
        self._stamps: Any = None

    @property
    def caught_up(self) -> bool:
        return self._source.held is None and self._inner.caught_up

    @property
    def ended(self) -> bool:
        return self._source.held is None and self._inner.ended

    @property
    def is_down(self) -> bool:
        held = self._source.held
        return (held is not None and held.down_since is not None) or self._inner.is_down

    def read(self, limit: int = BATCH) -> Sequence[Item]:
        events, self._stamps = self._source.events_of(self._inner, limit)
        return events

    def stamps(self) -> Any:
        return self._stamps

    def lag(self) -> int | None:
        lag: int | None = self._inner.lag()
        held = self._source.held
        is_held = held is not None and held.stream is self._inner
        return lag + len(held.messages) if held and is_held and lag is not None else lag
