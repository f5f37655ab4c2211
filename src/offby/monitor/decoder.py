# cython: nonecheck=True
"""Turns one JSON message into an event, or refuses it with a reason."""

import json
import math
import re
from typing import Any

import msgspec

from offby.inputs import keys, numbers, times
from offby.inputs.text import option
from offby.kernels import micros, native
from offby.monitor import event as events
from offby.monitor.event import Event
from offby.monitor.message_layout import Layout
from offby.monitor.messages import (
    MAX_MESSAGE_BYTES,
    MAX_SEGMENT_CHARACTERS,
    MICROSECONDS,
    Refusal,
    schema_id,
    schema_name,
    without_header,
)
from offby.monitor.settings import Fields

_NAN = float("nan")
UNSET = msgspec.UNSET
_MAX_BYTES = MAX_MESSAGE_BYTES
_MAX_CHARACTERS = MAX_SEGMENT_CHARACTERS
_SCALAR = float | bool | str | None
_NUMBER = _SCALAR | tuple[_SCALAR]
_KEY = str | int | float | bool | None
_DECIMAL = re.compile(r"\s*-?[0-9]+(\.[0-9]*)?\s*")
_BOOLEANS = {"true": 1.0, "false": 0.0}
_PYTHON_DIALECT = re.compile(rb"\A\xef\xbb\xbf|NaN|Infinity")


class Decoder:
    """A message is decoded to numbered fields: target, predictions, other parts, segments."""

    def __init__(self, fields: Fields) -> None:
        schema = fields.schema
        parts: list[tuple[str | None, Any]] = [
            *[(name, _NUMBER) for name in schema.numbers],
            *[
                (name, float | str | None)
                for name in dict.fromkeys([schema.time, fields.label_time])
            ],
            *[
                (name, int | float | str | None)
                for name in dict.fromkeys([fields.id, fields.label_id])
            ],
            *[(name, _KEY) for name in (fields.model_field, *schema.by)],
        ]
        used = [(name, kind) for name, kind in parts if name is not None]
        self.names = [name for name, _ in used]
        if repeated := [name for name in self.names if self.names.count(name) > 1]:
            raise ValueError(f"the field {repeated[0]!r} is given two parts to play")
        self.models, self.segments = len(schema.preds), len(schema.by)
        self.weight_at, self.time_at = self._place(schema.weight), self._place(schema.time)
        self.id_at, self.label_id_at = self._place(fields.id), self._place(fields.label_id)
        self.label_time_at = self._place(fields.label_time)
        self.version_at = self._place(fields.model_field)
        self.unit = MICROSECONDS.get(fields.time_unit or "", 0.0)
        words = [word.lower() for word in fields.spelling.missing_words]
        self.missing_words = frozenset([*numbers.MISSING_WORDS, *words])
        self.missing_codes = frozenset(fields.spelling.missing_codes) or None
        self.first_segment = len(used) - self.segments
        self.layout = layout = Layout(dict(used))
        self.parse, self.flatten_if = layout.parse, layout.flatten_if
        self.slots, self.routes, self.has_paths = layout.slots, layout.routes, layout.has_paths

    def decode(self, message: bytes, event: Event) -> None:
        """Without a time field, or for a label that has none, the event's times are NaN."""
        values = self._values(message)
        self._read_numbers(values, event)
        if self.id_at >= 0:
            event.id = self._id(values, event.has_prediction)
        event.t = event.at = _NAN
        if self.time_at >= 0:
            self._read_times(values, event)
        if not event.has_prediction:
            return
        event.w = 1.0
        if self.weight_at >= 0:
            if self._get(values, self.weight_at) is UNSET:
                raise self._missing(self.weight_at)
            event.w = self._number(self._get(values, self.weight_at), self.weight_at)
        if self.version_at >= 0:
            event.version = segment(self._required(values, self.version_at))
        if self.segments == 1:
            event.key = segment(self._get(values, self.first_segment))
        elif self.segments:
            event.key = tuple(
                [segment(self._get(values, self.first_segment + i)) for i in range(self.segments)]
            )

    def explain(self, message: bytes) -> dict[str, Any]:
        """What a message is read as, by the names of its fields. Times are in microseconds."""
        event = Event(self.models)
        self.decode(message, event)
        found: dict[int, Any] = {self.id_at: event.id}
        if event.has_label:
            found[0] = event.y_true
        if event.has_prediction:
            found |= {1 + i: event.y_preds[i] for i in range(self.models)}
            found |= {self.weight_at: event.w, self.version_at: event.version}
            key = event.key if self.segments > 1 else [event.key][: self.segments]
            found |= dict(enumerate(key, self.first_segment))
        values = {self.names[at]: value for at, value in found.items() if at >= 0}
        return {
            "kind": ("label", "prediction", "pair")[event.has_prediction * (1 + event.has_label)],
            "time": event.t,
            "values": values,
        }

    def masked(self, number: float) -> float:
        """NaN for one of the user's codes for a missing value."""
        return _NAN if self.missing_codes is not None and number in self.missing_codes else number

    def _get(self, values: Any, at: int) -> Any:
        value = native.read_slot(self.slots[at], values)
        return self._follow(values, at) if self.has_paths and value is UNSET else value

    def _follow(self, value: Any, at: int) -> Any:
        route = self.routes[at]
        for i in range(len(route)):
            if not _is_given(value):
                return UNSET
            value = native.read_slot(route[i], value)
        return value

    def _place(self, name: str | None) -> int:
        return -1 if name is None else self.names.index(name)

    def _values(self, message: bytes) -> Any:
        if len(message) > _MAX_BYTES:
            raise Refusal("too_large", "the message is over 1 MiB")
        content = without_header(message) if len(message) and message[0] == 0 else message
        if content is not message and not content.lstrip().startswith(b"{"):
            raise _not_json(message, "it is not a JSON object")
        try:
            try:
                if self.flatten_if is None or self.flatten_if not in content:
                    return self.parse(content)
            except msgspec.DecodeError as error:
                may_be_off_path = self.has_paths and isinstance(error, msgspec.ValidationError)
                if not (may_be_off_path or _PYTHON_DIALECT.search(content)):
                    raise
            # Python's `json` writes a missing value as NaN. Read it that way, and make it null.
            return self.parse(self.layout.flattened(json.loads(content)))
        except msgspec.ValidationError as error:
            raise Refusal("wrong_type", str(error)) from None
        except ValueError as error:
            raise _not_json(message, str(error)) from None
        except RecursionError:
            raise Refusal("too_large", "the message is nested too deeply") from None

    def _read_numbers(self, values: Any, event: Event) -> None:
        named = given = False
        for i in range(self.models):
            value = self._get(values, 1 + i)
            if value is UNSET:
                # With ids, this model's prediction may come in an event of its own.
                event.y_preds[i] = _NAN if self.id_at < 0 else events.ABSENT
            else:
                y_pred = event.y_preds[i] = self._number(value, 1 + i)
                named, given = True, given or not math.isnan(y_pred)
        target = self._get(values, 0)
        event.y_true = self._number(target, 0)
        if self.id_at < 0:
            if target is UNSET or not named:
                raise self._missing(0 if target is UNSET else 1)
            event.has_prediction = event.has_label = True
            return
        if target is UNSET and not named:
            raise Refusal("missing_field", f"no {self.names[0]!r} and no {self.names[1]!r} field")
        # Where both kinds of event share one schema, the other kind's fields are null.
        event.has_label = not math.isnan(event.y_true)
        event.has_prediction = given or (named and not event.has_label)

    def _number(self, value: Any, at: int) -> float:
        return self.masked(value) if type(value) is float else self._other_number(value, at)

    def _other_number(self, value: Any, at: int) -> float:
        if type(value) is tuple:
            return self._number(value[0], at)
        if type(value) is not str:
            return 1.0 if value is True else 0.0 if value is False else _NAN
        if value.strip().lower() in self.missing_words:
            return _NAN
        number = _spelled_number(value)
        if number is None:
            raise Refusal("wrong_type", f"{self.names[at]!r} is {value!r:.60}, which is no number")
        return self.masked(number) if math.isfinite(number) else _NAN

    def _id(self, values: Any, is_prediction: bool) -> Any:
        at = self.id_at
        if self.label_id_at >= 0 and not (is_prediction and _is_given(self._get(values, at))):
            at = (
                self.label_id_at
                if _is_given(self._get(values, self.label_id_at))
                or not _is_given(self._get(values, at))
                else at
            )
        value = self._required(values, at)
        if type(value) is not float:
            return value
        if not (value.is_integer() and abs(value) < 2.0**53):
            raise Refusal("wrong_type", f"the id {value!r} is neither text nor an exact integer")
        return int(value)

    def _read_times(self, values: Any, event: Event) -> None:
        """A whole pair that has both times belongs to the first, and came at the second."""
        if event.has_prediction or _is_given(self._get(values, self.time_at)):
            event.t = event.at = self._ticks(self._required(values, self.time_at))
        if self.label_time_at < 0 or not _is_given(self._get(values, self.label_time_at)):
            return
        if not event.has_prediction:
            event.t = event.at = self._ticks(self._get(values, self.label_time_at))
        elif event.has_label:
            event.at = max(event.t, self._ticks(self._get(values, self.label_time_at)))

    def _ticks(self, value: Any) -> float:
        if self.unit and type(value) is str and _DECIMAL.fullmatch(value):
            value = float(value)
        if type(value) is float:
            number = value
            if not self.unit:
                return micros.from_epoch(number)
            return math.floor(max(min(number, 1e30), -1e30) * self.unit + 0.5)
        try:
            return times.moment(value, -1)
        except (ValueError, OverflowError):
            raise Refusal("invalid_time", f"{value!r:.60} is not an ISO 8601 time") from None

    def _required(self, values: Any, at: int) -> Any:
        value = self._get(values, at)
        if not _is_given(value):
            raise self._missing(at)
        return value

    def _missing(self, at: int) -> Refusal:
        return Refusal("missing_field", f"no value for {self.names[at]!r}")


def segment(value: Any) -> Any:
    """One part of a segment's key: text, a 64-bit integer or None."""
    if type(value) is not str:
        if not _is_given(value):
            return None
        # A larger number is no key: it may have been rounded, or would not fit a frame's column.
        if abs(value) < (2.0**53 if type(value) is float else 2.0**63):
            return keys.identity(keys.plain(value))
        value = str(value)
    if len(value) > _MAX_CHARACTERS:
        raise Refusal("too_large", f"a segment is over {_MAX_CHARACTERS:,} characters")
    return value


def _spelled_number(text: str) -> float | None:
    """As in a file of this one cell. So "1,234", which may be either of two numbers, is neither."""
    if text.isascii():
        try:
            return float(text)
        except ValueError:
            if text.strip().lower() in _BOOLEANS:
                return _BOOLEANS[text.strip().lower()]
    if not re.search("[0-9]", text):
        return None
    from offby.inputs.files.numbers import marks_that_fit  # slow to import, and seldom needed

    marks = marks_that_fit(text)
    if not marks or (len(marks) > 1 and "," in text):
        return None
    digits = re.sub(f"[^-+0-9eE{marks[0]}]", "", text.replace("\u2212", "-")).replace(",", ".")
    try:
        return float(digits)
    except ValueError:
        return None


def _not_json(message: bytes, detail: str) -> Refusal:
    if name := schema_name(message):
        remedy = option("schema_registry")
        detail = f"it has Confluent's header, for schema {schema_id(name)}: give {remedy}"
    return Refusal("not_json", detail)


def _is_given(value: Any) -> bool:
    return value is not None and value is not UNSET
