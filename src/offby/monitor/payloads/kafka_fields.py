"""A Kafka record's key, headers and time, as the field `kafka` of its events."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec

from offby.inputs import times
from offby.inputs.field_paths import steps
from offby.monitor.messages import Refusal, without_header
from offby.monitor.payloads.registry import Registry, framed
from offby.monitor.settings import Fields

_PARTS = ("key", "headers", "timestamp", "topic", "partition")
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{\s*")


class KafkaFields:
    """Reads only the parts that the monitor's fields name."""

    def __init__(self, fields: Fields, registry: Registry | None) -> None:
        schema, self._registry = fields.schema, registry
        names = [*fields.numeric(), *schema.by, fields.id, fields.label_id, fields.model_field]
        paths = [path[1:] for name in names if name and (path := steps(name))[0] == "kafka"]
        self.wanted = [part for part in _PARTS if any(path[:1] == (part,) for path in paths)]
        self._is_key_nested = any(path[0] == "key" for path in paths if len(path) > 1)
        # The others may be secret, and a bad event is logged.
        self._headers = {path[1] for path in paths if len(path) > 1 and path[0] == "headers"}

    def keys(self, records: Iterable[Any]) -> list[bytes]:
        """The keys that will be read, whose schemas are needed too."""
        if "key" not in self.wanted:
            return []
        return [framed(record.key() or b"", record, "key") for record in records]

    def added_to(self, events: list[bytes], record: Any) -> list[bytes]:
        """The field goes first, so that an event's own field of that name replaces it."""
        parts = {part: self._read(part, record) for part in self.wanted}
        start = b'{"kafka":' + msgspec.json.encode(parts)
        return [_spliced(start, event) for event in events]

    def _read(self, part: str, record: Any) -> Any:
        if part == "key":
            return None if record.key() is None else self._key(record)
        if part == "headers":
            headers = record.headers() or ()
            return {name: _text(value) for name, value in headers if name in self._headers}
        if part == "timestamp":
            return time_of(record)
        return getattr(record, part)()

    def _key(self, record: Any) -> Any:
        """A binary key may only look as if it had a schema, so one that cannot be read is text."""
        key = record.key()
        if self._registry is not None:
            with suppress(Refusal):
                decoded = self._registry.read(framed(key, record, "key"))
                if not isinstance(decoded, bytes):
                    return decoded
        if self._is_key_nested:
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(without_header(key))
        return _text(key)


def time_of(record: Any) -> datetime | None:
    ticks = record.timestamp()[1] * 1000
    return times.to_datetime(ticks) if 0 < ticks < times.VALID.stop else None


def names_in(record: Any) -> dict[str, Any]:
    """What a record offers, shaped as its events would have it."""
    key = {} if record.key() is None else {"key": None}
    headers = {"headers": dict(record.headers())} if record.headers() else {}
    return {"kafka": {**key, **headers, "timestamp": None}}


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode(errors="backslashreplace")


def _spliced(start: bytes, event: bytes) -> bytes:
    content = without_header(event)
    if not (opening := _OPENING.match(content)):
        return event
    rest = content[opening.end() :]
    return start + (b"" if rest.startswith(b"}") else b",") + rest
