"""From the messages of a broker to the JSON events that a monitor takes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from offby.inputs import numbers
from offby.monitor.messages import MAX_MESSAGE_BYTES, BadMessage, Refusal, is_blank
from offby.monitor.monitor import Monitor
from offby.monitor.payloads.kafka_fields import KafkaFields, time_of
from offby.monitor.payloads.registry import Registry, framed
from offby.monitor.settings import require

Item = bytes | BadMessage

# The monitor passes over a blank line, so one keeps the place of a message that gives no event.
_NO_EVENT = b"\n"


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"an event cannot hold a {type(value).__name__}")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


class Payloads:
    """Feeds a monitor messages that need more than a JSON parser.

    `schema_registry` is the URL for Confluent's Avro, JSON Schema and Protobuf, and
    `registry_settings` go to its client. `decoder` gets each message's bytes, or the record that
    the registry's schema made of them, and returns an event, several, or None.

    >>> def split(message):
    ...     y_true, y_pred = message.split(b";")
    ...     return {"y_true": float(y_true), "y_pred": float(y_pred)}
    >>> monitor = Monitor()
    >>> Payloads(monitor, decoder=split).feed([b"90;93", b"oops"])
    >>> monitor.total().mae, monitor.bad["not_json"]
    (3.0, 1)
    """

    def __init__(
        self,
        monitor: Monitor,
        *,
        schema_registry: str | None = None,
        registry_settings: Mapping[str, Any] | None = None,
        decoder: Callable[[Any], Any] | None = None,
    ) -> None:
        if decoder is not None and not callable(decoder):
            raise TypeError(f"decoder must be a function, not {decoder!r:.60}")
        require(registry_settings or None, "registry_setting", schema_registry, "schema_registry")
        self.monitor, self._decoder = monitor, decoder
        self.registry = None
        if schema_registry is not None:
            self.registry = Registry(schema_registry, registry_settings or {})
        self._kafka = KafkaFields(monitor.fields, self.registry)
        #: Whether it would pass every message on as it is.
        self.changes_nothing = not (self.registry or decoder is not None or self._kafka.wanted)

    def feed(
        self,
        messages: bytes | Iterable[Any],
        *,
        source: str | None = None,
        offset: int | Sequence[int] | None = None,
        stamps: numbers.Column = None,
    ) -> None:
        """As `Monitor.feed`, for bytes or for the messages of confluent-kafka's consumer.

        Those bring their own stamps. If the registry cannot answer, this raises `RegistryDown`
        and counts nothing.
        """
        given: list[Any] = [messages] if isinstance(messages, bytes) else list(messages)
        records = given if given and all(hasattr(one, "headers") for one in given) else None
        values = given if records is None else [record.value() or b"" for record in records]
        if not all(isinstance(value, bytes) for value in values):
            raise TypeError("the messages must all be bytes, or all come from a Kafka consumer")
        events, origins = self.events(values, records)
        if offset is not None:
            offsets = offset + np.arange(len(given)) if np.ndim(offset) == 0 else offset
            offset = for_each_event(offsets, origins, "offsets").tolist()
        if stamps is None and records and self.monitor.fields.schema.time is None:
            stamps = [time_of(record) for record in records]
        if stamps is not None:
            stamps = for_each_event(stamps, origins, "stamps")
        self.monitor.feed(events, source=source, offset=offset, stamps=stamps)

    def events(
        self, messages: Sequence[bytes], records: Sequence[Any] | None, wait: float | None = None
    ) -> tuple[list[Item], list[int]]:
        """At least one item for each message, and the number of the message that each came from.

        Only fetching schemas can fail, and that comes first, so no message is decoded twice.
        """
        if self.registry is not None:
            if records is not None:
                messages = [framed(*both, "value") for both in zip(messages, records, strict=True)]
            self.registry.fetch([*messages, *self._kafka.keys(records or ())], wait)
        events: list[Item] = []
        origins: list[int] = []
        for number, message in enumerate(messages):
            try:
                found: Sequence[Item] = self._events(message, records[number] if records else None)
            except Refusal as refusal:
                found = [BadMessage(refusal.reason, str(refusal), message)]
            events += found
            origins += [number] * len(found)
        return events, origins

    def close(self) -> None:
        if self.registry is not None:
            self.registry.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _events(self, message: bytes, record: Any) -> list[bytes]:
        if len(message) > MAX_MESSAGE_BYTES or is_blank(message):
            return [message]  # for the monitor to refuse, or to pass over
        value = message if self.registry is None else self.registry.read(message)
        try:
            made = [value] if self._decoder is None else _listed(self._decoder(value))
            events = [_as_json(event) for event in made]
            if record is not None and self._kafka.wanted:
                events = self._kafka.added_to(events, record)
        except (Exception, SystemExit) as error:
            raise Refusal("not_json", f"decoding raised {error!r:.300}") from None
        return events or [_NO_EVENT]


def for_each_event(column: numbers.Column, origins: Sequence[int], name: str) -> Any:
    """A column that has a value for each message, with one for each event."""
    array, n = numbers.as_array(column, name), origins[-1] + 1 if origins else 0
    if len(array) != n:
        raise ValueError(f"there are {n} messages but {len(array)} {name}")
    return array[np.array(origins, np.intp)]


def _listed(result: Any) -> list[Any]:
    several = result if isinstance(result, list | tuple | Iterator) else [result]
    return [event for event in several if event is not None]


def _as_json(event: Any) -> bytes:
    if isinstance(event, bytes):
        return event
    return event.encode() if isinstance(event, str) else _encode(event)
