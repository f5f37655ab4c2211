"""A lasting table that numbers byte strings as they come, with no Python object for any.

It is open-addressed. A slot is 31 bits of a string's hash above the place of its record. A record
is a word that has the string's number above its length, and then the string's own words.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import locks, native

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.kernels.native import Integers

_SEED = int.from_bytes(os.urandom(7))  # so that no one can choose strings that all collide
_LOW = int("ffffffff", 16)
_LEAST_STEP = 4096


class TextIndex:
    """For one thread, and for up to 16 GiB of strings."""

    def __init__(self) -> None:
        self.count, self._used = 0, 1  # no record is at place 0, which marks a free slot
        self._slots, self._records = np.zeros(16, np.int64), np.zeros(1, np.int64)

    def numbers(self, data: Any, offsets: NDArray[np.int64], add: bool) -> NDArray[np.int64]:
        """The numbers of the strings between ascending `offsets`, or -1. An empty one has none."""
        found, done = np.empty(len(offsets) - 1, np.int64), 0
        while done < len(found):  # in steps, so that room is made only for strings that are new
            n = min(max(self.count, _LEAST_STEP), len(found) - done)
            if add:
                self._reserve(n, 2 * n + int(offsets[done + n] - offsets[done]) // 8)
            text, bounds = native.octets(data), native.integers(offsets[done:])
            slots, records = native.integers(self._slots), native.integers(self._records)
            mask, out = len(self._slots) - 1, native.integers(found[done:])
            thread = native.let_go_for(n)
            self._number(text, bounds, n, slots, mask, records, add, out)
            native.take_back(thread)
            locks.breathe()
            done += n
        return found

    def _reserve(self, strings: int, words: int) -> None:
        if self._used + words > len(self._records):
            larger = np.empty(4 * self._used + words, np.int64)  # only what is used is touched
            larger[: self._used] = self._records[: self._used]
            self._records = larger
        if 2 * (self.count + strings) > len(self._slots):
            store = np.zeros(2 << int(self.count + strings).bit_length(), np.int64)
            old, new, mask = native.integers(self._slots), native.integers(store), len(store) - 1
            for i in range(len(self._slots)):
                if old[i]:
                    at = old[i] >> 32 & mask
                    while new[at]:
                        at = (at + 1) & mask
                    new[at] = old[i]
            self._slots = store

    def _number(
        self,
        text: Integers,
        bounds: Integers,
        n: int,
        slots: Integers,
        mask: int,
        records: Integers,
        add: bool,
        out: Integers,
    ) -> None:
        """`out` holds the hashes at first, so that slots and records can be fetched ahead."""
        for i in range(n):
            out[i] = _hash(text, bounds[i], bounds[i + 1] - bounds[i])
        for i in range(n):
            if i + 32 < n:
                native.prefetch(slots, out[i + 32] & mask)
                native.prefetch(records, slots[out[i + 16] & mask] & _LOW)
            start, length, tag = bounds[i], bounds[i + 1] - bounds[i], out[i]
            at = tag & mask
            while slots[at] and not (
                slots[at] >> 32 == tag and _holds(records, slots[at] & _LOW, text, start, length)
            ):
                at = (at + 1) & mask
            if add and length and not slots[at]:
                slots[at], records[self._used] = tag << 32 | self._used, self.count << 32 | length
                for k in range((length + 7) >> 3):
                    records[self._used + 1 + k] = _word(text, start, length, k)
                self.count += 1
                self._used += 1 + ((length + 7) >> 3)
            out[i] = records[slots[at] & _LOW] >> 32 if slots[at] else -1


def _hash(text: Integers, start: int, length: int) -> int:
    state = _SEED + length
    for k in range((length + 7) >> 3):
        state = native.mix(state, _word(text, start, length, k))
    return native.mix(state, 0) >> 32


def _holds(records: Integers, place: int, text: Integers, start: int, length: int) -> bool:
    if records[place] & _LOW != length:
        return False
    for k in range((length + 7) >> 3):
        if records[place + 1 + k] != _word(text, start, length, k):
            return False
    return True


def _word(text: Integers, start: int, length: int, k: int) -> int:
    """The last word of a long string ends with it, so may overlap the one before."""
    if length < 8:
        return native.word(text, start, length)
    return native.word(text, start + min(8 * k, length - 8), 8)
