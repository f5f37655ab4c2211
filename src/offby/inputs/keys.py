"""A user's segment key, made plain."""

from __future__ import annotations

import enum
import math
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
Part = str | int | None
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
    if isinstance(key, float | np.floating):  # what pandas makes of integers with gaps
        if math.isnan(key):
            return None
        # A larger one may have been rounded.
        if float(key).is_integer() and abs(float(key)) < 2.0**53:
            return int(key)
    if hasattr(key, "as_py"):
        return _plain_part(key.as_py())
    raise TypeError(f"a key is a string, an integer, None or a flat tuple of them, not {key!r:.60}")
