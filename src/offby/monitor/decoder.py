# cython: nonecheck=True
"""Turns one JSON message into an event, or refuses it with a reason."""

import json
import math
import re
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import astuple

from offby.inputs import times
from offby.monitor.event import Event
from offby.monitor.messages import (
    MAX_MESSAGE_BYTES,
    MAX_SEGMENT_CHARACTERS,
    TIME_UNITS,
    Fields,
    Refusal,
)

ABSENT = msgspec.UNSET
_NAN = math.nan
_MAX_BYTES = MAX_MESSAGE_BYTES
_MAX_CHARACTERS = MAX_SEGMENT_CHARACTERS
_NUMBER = float | None
_PYTHON_DIALECT = re.compile(rb"\A\xef\xbb\xbf|NaN|Infinity")


class Decoder:
    """A message is decoded to the tuple: target, predictions, [weight], [time], [id], segments."""

    def __init__(self, fields: Fields) -> None:
        parts: list[tuple[str | None, Any]] = [
            *[(name, _NUMBER) for name in (fields.true, *fields.models)],
            (fields.weight, _NUMBER),
            (fields.time, float | str | None),
            (fields.id, int | str | None),
            *[(name, str | int | float | bool | None) for name in fields.by],
        ]
        used = [(name, kind) for name, kind in parts if name is not None]
        self.names = [name for name, _ in used]
        if repeated := [name for name in self.names if self.names.count(name) > 1]:
            raise ValueError(f"the field {repeated[0]!r} is given two parts to play")
        self.models = len(fields.models)
        self.weight_at, self.time_at, self.id_at = [
            -1 if name is None else self.names.index(name)
            for name in (fields.weight, fields.time, fields.id)
        ]
        self.segments = len(fields.by)
        self.per_second = TIME_UNITS[fields.time_unit]
        schema = msgspec.defstruct(
            "Message",
            [(f"field{at}", kind, ABSENT) for at, (_, kind) in enumerate(used)],
            rename={f"field{at}": name for at, name in enumerate(self.names)},
            gc=False,
        )
        self.parse = msgspec.json.Decoder(schema).decode

    def decode(self, message: bytes, event: Event, now: float) -> None:
        values = self._values(message)
        self._read_numbers(values, event)
        if self.id_at >= 0:
            event.id = self._required(values, self.id_at)
        if self.time_at < 0:
            event.t = now
        elif event.has_prediction or _is_given(values[self.time_at]):
            event.t = self._seconds(self._required(values, self.time_at))
        else:
            event.t = _NAN
        if not event.has_prediction:
            return
        event.w = 1.0
        if self.weight_at >= 0:
            if values[self.weight_at] is ABSENT:
                raise self._missing(self.weight_at)
            event.w = _number(values[self.weight_at])
        if self.segments == 1:
            event.key = segment(values[len(values) - 1])
        elif self.segments:
            event.key = tuple([segment(part) for part in values[len(values) - self.segments :]])

    def _values(self, message: bytes) -> tuple[Any, ...]:
        if len(message) > _MAX_BYTES:
            raise Refusal("too_large", "the message is over 1 MiB")
        try:
            try:
                return astuple(self.parse(message))
            except msgspec.DecodeError:
                if not _PYTHON_DIALECT.search(message):
                    raise
            # Python's `json` writes a missing value as NaN. Read it that way, and make it null.
            return astuple(self.parse(msgspec.json.encode(json.loads(message))))
        except msgspec.ValidationError as error:
            raise Refusal("wrong_type", str(error)) from None
        except ValueError as error:
            raise Refusal("not_json", str(error)) from None
        except RecursionError:
            raise Refusal("too_large", "the message is nested too deeply") from None

    def _read_numbers(self, values: tuple[Any, ...], event: Event) -> None:
        named = given = False
        for model in range(self.models):
            value = values[1 + model]
            event.y_preds[model] = _number(value)
            named = named or value is not ABSENT
            given = given or _is_given(value)
        target = values[0]
        event.y_true = _number(target)
        if self.id_at < 0:
            if target is ABSENT or not named:
                raise self._missing(0 if target is ABSENT else 1)
            event.has_prediction = event.has_label = True
            return
        # Where both kinds of event share one schema, the other kind's fields are null.
        event.has_label = _is_given(target) or (target is None and not named)
        event.has_prediction = given or (named and not event.has_label)
        if not (event.has_label or event.has_prediction):
            raise Refusal("missing_field", f"no {self.names[0]!r} and no {self.names[1]!r} field")

    def _seconds(self, value: Any) -> float:
        if type(value) is float:
            number = value
            return number / self.per_second
        try:
            # Without its dashes, a date cannot be told from an epoch time in quotes.
            moment = datetime.fromisoformat(value if value[4:5] == "-" else "")
        except ValueError:
            raise Refusal("invalid_time", f"{value!r:.60} is not an ISO 8601 time") from None
        return times.moment(moment, -1) / 1e6

    def _required(self, values: tuple[Any, ...], at: int) -> Any:
        if not _is_given(values[at]):
            raise self._missing(at)
        return values[at]

    def _missing(self, at: int) -> Refusal:
        return Refusal("missing_field", f"no value for {self.names[at]!r}")


def segment(value: Any) -> Any:
    """One part of a segment's key: text, a 64-bit integer or None."""
    if type(value) is not str:
        if not _is_given(value):
            return None
        if isinstance(value, bool):
            return "true" if value else "false"
        # A data frame writes 7 as 7.0 when its column has gaps.
        if isinstance(value, int | float) and -(2**63) <= value < 2**63 and value == int(value):
            return int(value)
        value = str(value)
    if len(value) > _MAX_CHARACTERS:
        raise Refusal("too_large", f"a segment is over {_MAX_CHARACTERS:,} characters")
    return value


def _is_given(value: Any) -> bool:
    return value is not None and value is not ABSENT


def _number(value: Any) -> float:
    return value if type(value) is float else _NAN
