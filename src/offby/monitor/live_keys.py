# cython: nonecheck=True
"""Numbers the segments, and makes room for new ones by retiring those that are idle."""

from typing import Any

import numpy as np

from offby.inputs import keys
from offby.inputs.keys import OVERFLOW

_INF = float("inf")
_RETIRED_AT_ONCE = 16  # one in this many, so that a search for idle keys serves many new ones


class LiveKeys:
    """Number 0 is `OVERFLOW`. So is a retired number, until its rows are folded into those."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.keys: list[Any] = [OVERFLOW]
        self.numbers: dict[Any, int] = {}  # by identity
        self.spellings: dict[Any, int] = {}  # spares most look-ups the identity
        self.last_seen: Any = np.full(64, _INF).data
        self.least_recent = _INF  # no live key was last seen before this

    def number(self, key: Any, t: float, idle_before: float) -> int:
        """A key seen at `t`. If there is no room, keys not seen since `idle_before` make way."""
        is_cached = type(key) is str or not _has_flag(key)
        found = self.spellings.get(key) if is_cached else None
        if found is None:
            found = self._admit(key, t, idle_before)
            if is_cached and found and len(self.spellings) < 2 * self.limit:
                self.spellings[key] = found
        number: int = found
        if t > self.last_seen[number]:
            self.last_seen[number] = t
        return number

    def _admit(self, key: Any, t: float, idle_before: float) -> int:
        same = keys.identity(key)
        if key is OVERFLOW or same in self.numbers:
            return self.numbers.get(same, 0)
        if len(self.numbers) >= self.limit and self.least_recent < idle_before:
            self._retire(idle_before)
        if len(self.numbers) >= self.limit:
            return 0
        number = self.numbers[same] = len(self.keys)
        self.keys.append(key)
        if number == self.last_seen.shape[0]:
            self.last_seen = np.append(self.last_seen, np.full(number, _INF)).data
        self.last_seen[number], self.least_recent = t, min(self.least_recent, t)
        return number

    def _retire(self, idle_before: float) -> None:
        last_seen = np.asarray(self.last_seen)
        idle = np.flatnonzero(last_seen < idle_before)
        idle = idle[
            np.argsort(last_seen[idle], kind="stable")[: self.limit // _RETIRED_AT_ONCE + 1]
        ]
        for number in idle.tolist():
            del self.numbers[keys.identity(self.keys[number])]
            self.keys[number] = OVERFLOW
        last_seen[idle] = _INF
        self.least_recent = last_seen.min()
        if len(idle):
            self.spellings.clear()

    def times(self) -> Any:
        """When each number was last seen. It is infinite for `OVERFLOW`."""
        return np.array(self.last_seen[: len(self.keys)])

    def absorb(self, names: list[Any], last_seen: Any, idle_before: float) -> Any:
        """The number here of each of another's keys."""
        pairs = zip(names, last_seen.tolist(), strict=True)
        return np.array([self.number(key, t, idle_before) for key, t in pairs], np.int64)


def _has_flag(key: Any) -> bool:
    """A dictionary takes True for 1."""
    if type(key) is tuple:
        for part in key:
            if type(part) is bool:
                return True
    return type(key) is bool
