# cython: nonecheck=True, boundscheck=False, wraparound=False
"""Lists of the events on disk, in the order that they went, with a bit for each that is left.

They say how many have waited too long, and which, with no search of the events themselves.
"""

import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from offby.monitor.store.database import Shelf

ROLL_SIZE = 16384
_key = struct.Struct(">cq").pack
_CACHED = 4


class Roll:
    """`kind` is 0 for predictions and 1 for labels."""

    def __init__(self, number: int, kind: int, era: int) -> None:
        self.number, self.kind, self.era = number, kind, era
        self.size = self.live = 0
        # Bounds on when its events began to wait, and on the oldest prediction that is left.
        self.first = self.earliest = math.inf
        self.last = -math.inf
        self.bits = bytearray()

    def enter(self, low: int, high: int, since: float, t: float) -> int:
        place = self.size
        if not place:
            self.ids: Any = np.empty((ROLL_SIZE, 2), "<u8").data
            self.times: Any = np.empty((ROLL_SIZE, 2), "<f8").data
        self.ids[place, 0], self.ids[place, 1] = low, high
        self.times[place, 0], self.times[place, 1] = since, t
        self.first, self.last = min(self.first, since), max(self.last, since)
        self.earliest = min(self.earliest, t)
        self.size = self.live = place + 1
        return place

    def entered(self) -> bytes:
        """Its ids and then its times. No more can be entered."""
        block = bytes(self.ids[: self.size]) + bytes(self.times[: self.size])
        self.ids = self.times = None
        self.bits = bytearray(np.packbits(np.ones(self.size, bool), bitorder="little").tobytes())
        return block

    def is_live(self, place: int) -> bool:
        return bool(self.bits[place >> 3] >> (place & 7) & 1)

    def strike(self, place: int) -> None:
        self.bits[place >> 3] &= ~(1 << (place & 7))
        self.live -= 1


class Rolls:
    def __init__(self, shelf: Shelf) -> None:
        self.by_number: dict[int, Any] = {}
        self._shelf, self._next = shelf, 0
        self._blocks: dict[int, bytes] = {}
        #: When the join's clock began. Labels that came before that wait from then on.
        self.begun = -math.inf

    def begin(self, kind: int, era: int) -> Roll:
        self._next += 1
        roll = self.by_number[self._next] = Roll(self._next, kind, era)
        return roll

    def close(self, roll: Roll) -> None:
        self._shelf.blocks[_key(b"r", roll.number)] = roll.entered()

    def tidy(self) -> None:
        for roll in [roll for roll in self.by_number.values() if not roll.live]:
            del self.by_number[roll.number]
            self._shelf.blocks[_key(b"r", roll.number)] = None

    def sizes(self) -> list[int]:
        rolls = self.by_number.values()
        return [sum([roll.live for roll in rolls if roll.kind == kind]) for kind in range(2)]

    def lapsed(self, kind: int, due: float) -> int:
        """How many have waited since before `due`."""
        found = 0
        for roll in self.by_number.values():
            if roll.kind == kind and roll.live and roll.first < due:
                is_whole = self._last(roll) < due
                found += roll.live if is_whole else int((self._left(roll)[1] < due).sum())
        return found

    def earliest(self, due: float, bound: float) -> float:
        """The time of the oldest prediction that has not lapsed, or `bound` if that is less."""
        found = [
            (r.earliest, r.number) for r in self.by_number.values() if r.live and r.last >= due
        ]
        for earliest, number in sorted(found):
            if earliest >= bound:
                break
            _, since, t = self._left(self.by_number[number])
            self.by_number[number].earliest = t.min()
            bound = float(t.min(where=since >= due, initial=bound))
        return bound

    def gone(self, before: float, most: int) -> list[list[int]]:
        """The ids of about `most` events, from rolls that have all waited since `before`."""
        found: list[list[int]] = []
        for roll in self.by_number.values():
            if roll.live and len(found) < most and self._last(roll) < before:
                found += self._left(roll)[0].tolist()
        return found

    def ids(self) -> Iterator[list[int]]:
        """Of all the events, each once."""
        ids = np.concatenate(
            [np.empty((0, 2), "<u8"), *[self._left(r)[0] for r in self.by_number.values()]]
        )
        firsts = np.sort(np.unique(ids.view("V16"), return_index=True)[1])
        for start in range(0, len(firsts), ROLL_SIZE):
            yield from ids[firsts[start : start + ROLL_SIZE]].tolist()

    def _last(self, roll: Roll) -> float:
        return max(roll.last, self.begun) if math.isinf(roll.first) else roll.last

    def _left(self, roll: Roll) -> tuple[Any, Any, Any]:
        """The ids of the events that are left, since when they have waited, and their times."""
        if roll.number not in self._blocks:
            if len(self._blocks) >= _CACHED:
                del self._blocks[next(iter(self._blocks))]
            self._blocks[roll.number] = self._shelf.block(_key(b"r", roll.number))
        words = np.frombuffer(self._blocks[roll.number], "<u8").reshape(2, -1, 2)
        bits = np.unpackbits(np.array(roll.bits), count=roll.size, bitorder="little").view(bool)
        since, t = words[1][bits].view("<f8").T
        return words[0][bits], np.where(np.isinf(since), self.begun, since), t

    def content(self) -> list[Any]:
        rolls = self.by_number.values()
        facts = [[r.number, r.kind, r.era, r.size, r.first, r.last, r.earliest] for r in rolls]
        bits = b"".join([r.bits + bytes(-len(r.bits) & 7) for r in rolls])
        return [self._next, np.array(facts, float).ravel(), bits]

    def load(self, content: list[Any]) -> None:
        self._next, facts, bits = content
        start = 0
        for number, kind, era, size, first, last, earliest in facts.reshape(-1, 7).tolist():
            roll = self.by_number[int(number)] = Roll(int(number), int(kind), int(era))
            roll.size, roll.first, roll.last, roll.earliest = int(size), first, last, earliest
            roll.bits = bytearray(bits[start : start + (roll.size + 7) // 8])
            roll.live = int.from_bytes(roll.bits).bit_count()
            start += (roll.size + 63) // 64 * 8
