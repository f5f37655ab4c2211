"""Keys in the order that people expect."""

import re
from typing import Any

from offby.inputs.keys import OVERFLOW, Key, identity

_NUMBER = re.compile(r"((?:^-)?[0-9]{1,30}(?:\.[0-9]{1,30})?)")


def place(key: Key) -> list[Any]:
    """What to sort by. Numbers go by size, in text too, and missing keys last.

    >>> sorted(["h10", None, "h2", 10, "-0.5", 2], key=place)
    ['-0.5', 2, 10, 'h2', 'h10', None]
    """
    return [_place(part) for part in (key if isinstance(key, tuple) else [key])]


def _place(part: Any) -> tuple[int, list[Any]]:
    if part is None or part is OVERFLOW:
        return 1 + (part is OVERFLOW), []
    if isinstance(part, int | float):
        return 0, ["", part, ""]
    pieces = _NUMBER.split(part if isinstance(part, str) else str(identity(part)))
    return 0, [(float if "." in p else int)(p) if i % 2 else p for i, p in enumerate(pieces)]
