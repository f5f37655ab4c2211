"""The one rule for segment keys: what is a key, and when two are the same."""

from __future__ import annotations

import enum
import math
import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Any

import numpy as np

from offby.inputs import numbers


class Overflow(enum.Enum):
    """The key of the group that takes every segment past `max_keys`."""

    OVERFLOW = "(other keys)"

    __hash__ = object.__hash__  # an enum's own is slow

    def __repr__(self) -> str:
        return "offby.OVERFLOW"

    def __str__(self) -> str:
        return self.value


OVERFLOW = Overflow.OVERFLOW
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,39})(?:\.0+)?")
_FLAGS = {"true": True, "false": False}
_SHOWN_AS_TEXT = ("Period", "Interval", "UUID", "time")

Part = str | int | float | date | None
Key = Part | tuple[Part, ...] | Overflow


def plain(key: Any) -> Key:
    if type(key) is str or type(key) is int or key is OVERFLOW:
        return key
    if isinstance(key, tuple):
        for part in key:
            if type(part) is not str and type(part) is not int:
                return tuple([_plain_part(part) for part in key])
        return key if type(key) is tuple else tuple(key)
    return _plain_part(key)


def _plain_part(key: Any) -> Part:
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, bool | np.bool_):
        return bool(key)
    if isinstance(key, int | np.integer) and not isinstance(key, np.timedelta64):
        return int(key)
    if numbers.is_missing(key):
        return None
    if isinstance(key, float | np.floating):
        if math.isnan(key):
            return None
        if abs(float(key)) < 2.0**53:  # a larger one is a whole number that may have been rounded
            # pandas makes floats of integers with gaps. Through text, a float32 keeps its digits.
            return int(key) if float(key).is_integer() else float(str(key))
    return _plain_object(key)


def _plain_object(key: Any) -> Part:
    if isinstance(key, datetime):
        # A fixed offset, since Python takes the two 01:30s of an autumn night for equal.
        offset = key.utcoffset()
        return datetime.combine(
            key.date(), key.time(), None if offset is None else timezone(offset)
        )
    if isinstance(key, date):
        return date(key.year, key.month, key.day)
    if isinstance(key, np.datetime64 | np.timedelta64) and np.isnat(key):
        return None
    if isinstance(key, np.datetime64):
        unit = np.datetime_data(key.dtype)[0]
        return (
            str(key)
            if unit in "YM"
            else _plain_part(key.astype("M8[D]" if unit in "WD" else "M8[us]").item())
        )
    if isinstance(key, timedelta | np.timedelta64):
        return _plain_part(
            key / (timedelta(seconds=1) if isinstance(key, timedelta) else np.timedelta64(1, "s"))
        )
    if type(key).__name__ == "Decimal":
        return (
            int(key) if key.is_finite() and key == int(key) else None if key.is_nan() else str(key)
        )
    if type(key).__name__ in _SHOWN_AS_TEXT:
        return str(key)
    if hasattr(key, "as_py"):
        return _plain_part(key.as_py())
    raise TypeError(
        "a key is text, a number (if a float, below 2**53), a date, None or a flat tuple of them, "
        f"not {key!r:.60}"
    )


def identity(key: Key) -> Any:
    """Equal for plain keys that are one value, however a file, a frame or a message spelled it.

    >>> identity("7.0") == identity(7), identity("007") == identity(7)
    (True, False)
    """
    if type(key) is str:
        return _text_identity(key)
    if type(key) is bool:
        return "true" if key else "false"
    if type(key) is tuple:
        return tuple([identity(part) for part in key])
    if isinstance(key, datetime):
        moment = key if key.tzinfo is None else key.astimezone(UTC).replace(tzinfo=None)
        return str(moment.date() if moment.time() == time() else moment)
    return str(key) if isinstance(key, float | date) else key


def _text_identity(text: str) -> Any:
    if not text:
        return text
    if text[0] not in "-0123456789":
        return text.lower() if text[0] in "TtFf" and text.lower() in _FLAGS else text
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    if 16 <= len(text) <= 35 and text[4] == text[7] == "-" and text[13] == ":":
        try:
            return identity(datetime.fromisoformat(text))
        except (ValueError, OverflowError):
            pass
    return text


def retyped(texts: list[Key]) -> list[Key]:
    """A text file's keys: whole numbers if they all are, flags if they all are, and else text."""
    values = []
    for text in texts:
        value = identity(text)
        if type(value) is str and value not in _FLAGS:
            return texts
        values.append(_FLAGS.get(value, value))
    return values if len({type(value) for value in values} - {type(None), Overflow}) == 1 else texts


def encode(key: Key) -> Any:
    """A plain key as JSON, for saved state."""
    if type(key) is tuple:
        return [encode(part) for part in key]
    if isinstance(key, date):
        return {"time" if isinstance(key, datetime) else "date": key.isoformat()}
    return {} if key is OVERFLOW else key


def decode(saved: Any) -> Key:
    return plain(
        tuple([_decoded(part) for part in saved]) if type(saved) is list else _decoded(saved)
    )


def _decoded(saved: Any) -> Any:
    if type(saved) is not dict:
        return saved
    if "time" in saved:
        return datetime.fromisoformat(saved["time"])
    return date.fromisoformat(saved["date"]) if saved else OVERFLOW


class KeyIndex:
    """Numbers plain keys from 0, as they come. Keys of one `identity` share a number.

    `keys` has each number's first spelling.
    """

    def __init__(self) -> None:
        self.keys: list[Key] = []
        self.numbers: dict[Any, int] = {}  # by identity; made only when a look-up needs it

    def __len__(self) -> int:
        return len(self.keys)

    def number(self, key: Key, add: bool = True) -> int:
        """The key's number. One that has none gets the next, or without `add` gives -1."""
        for i in range(len(self.numbers), len(self.keys)):
            self.numbers[identity(self.keys[i])] = i
        same = identity(key)
        number = self.numbers.get(same)
        if number is None and add:
            number = self.numbers[same] = len(self.keys)
            self.keys.append(key)
        return -1 if number is None else number

    def numbers_of(self, distinct: list[Key]) -> Any:
        """`number` for each of some keys, no two of them equal, as an array."""
        if not self.keys and _are_own_identities(distinct):
            self.keys = distinct.copy()
            return np.arange(len(distinct))
        return np.array([self.number(key) for key in distinct], np.int64)


def _are_own_identities(keys: list[Key]) -> bool:
    for key in keys:  # noqa: SIM110 (stays a C loop)
        if type(key) is not int and identity(key) is not key:
            return False
    return True
