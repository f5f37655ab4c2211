# cython: nonecheck=True
"""Numbers the segments, and makes room for new ones by retiring those that are idle."""

from array import array
from itertools import compress
from typing import Any

import numpy as np

from offby.inputs import keys
from offby.inputs.keys import OVERFLOW
from offby.summaries.accumulator import counter

_INF = float("inf")
_RETIRED_AT_ONCE = 16  # one in this many, so that a search for idle keys serves many new ones


class LiveKeys:
    """Number 0 is `OVERFLOW`. So is a retired number, until its rows are folded into those.

    Numbers change when that is done. A key's serial number, by which the disk knows it, does not.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.keys: list[Any] = [OVERFLOW]
        self.serials, self.last_serial = array("q", [0]), 0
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

    def is_nearly_full(self) -> bool:
        """Whether a new key would need more room."""
        return len(self.numbers) >= self.limit or len(self.keys) == self.last_seen.shape[0]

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
        self.last_serial += 1
        self.serials.append(self.last_serial)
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

    def is_live(self) -> Any:
        return self.times() < _INF

    def serial_numbers(self) -> Any:
        """Each number's, in rising order."""
        return np.array(self.serials)

    def close_up(self) -> Any:
        """Forget the retired numbers. Returns the new number for each old one."""
        is_kept = self.is_live()
        numbers = is_kept.cumsum() * is_kept
        is_kept[0] = True
        if not is_kept.all():
            names = list(compress(self.keys, is_kept.tolist()))
            self._use(names, self.times()[is_kept], self.serial_numbers()[is_kept])
        return numbers

    def copy(self) -> "LiveKeys":
        twin = LiveKeys(self.limit)
        twin.keys, twin.numbers = self.keys.copy(), self.numbers.copy()
        twin.serials, twin.last_serial = self.serials[:], self.last_serial
        twin.last_seen, twin.least_recent = np.array(self.last_seen).data, self.least_recent
        return twin

    def content(self) -> dict[str, Any]:
        return {
            "names": [keys.encode(key) for key in self.keys],
            "last_seen": self.times(),
            "serials": self.serial_numbers(),
            "last_serial": self.last_serial,
        }

    def load(self, content: dict[str, Any]) -> None:
        """Keys past the limit, which may have been another, stay until they are idle."""
        names = [keys.decode(key) for key in content["names"]]
        last_seen = np.array(content["last_seen"], float).reshape(len(names))
        serials = np.array(content["serials"], np.int64).reshape(len(names))
        self.last_serial = counter(content["last_serial"])
        is_live = np.array([key is not OVERFLOW for key in names])
        self._use(names, np.where(is_live, last_seen, _INF), serials)
        is_sound = not is_live[0] and is_live.sum() == len(self.numbers) and serials[0] == 0
        is_sound = is_sound and (np.diff(serials, append=self.last_serial + 1) > 0).all()
        if not (is_sound and (last_seen[is_live] < 1e16).all()):
            raise ValueError("the history's segments are impossible")

    def _use(self, names: list[Any], last_seen: Any, serials: Any) -> None:
        self.keys, self.serials, self.spellings = names, array("q", serials.tobytes()), {}
        self.numbers = {keys.identity(key): n for n, key in enumerate(names) if key is not OVERFLOW}
        self.last_seen = np.append(last_seen, np.full(64, _INF)).data
        self.least_recent = last_seen.min()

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
