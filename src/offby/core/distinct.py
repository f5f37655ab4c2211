"""Numbering the distinct byte strings in a buffer, with no Python object for each row."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.core import native

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.core.native import Integers

_SEED = int.from_bytes(os.urandom(7))  # so that no one can choose keys that all collide


class _Table:
    """Open addressing. A slot is a string's first word, its second word or the hash of the rest,
    its length, and its code plus one."""

    data: Integers
    size: int
    offsets: Integers
    width: int  # of every string, or 0 if `offsets` bound them
    firsts: Integers
    store: Any
    slots: Integers
    mask: int
    n_codes: int

    def number(self, codes: Integers, n: int) -> None:
        for row in range(n):
            code = self.find(row, self.n_codes)
            codes[row] = code
            if code == self.n_codes:
                self.firsts[code] = row
                self.n_codes += 1
                # A small table stays very sparse, since a collision costs a mispredicted branch.
                if self.n_codes * (16 if self.mask < 16383 else 2) > self.mask:
                    self.resize(4 * (self.mask + 1))

    def find(self, row: int, new_code: int) -> int:
        start = row * self.width if self.width else self.offsets[row]
        length = self.width if self.width else self.offsets[row + 1] - start
        head = native.word(self.data, start, length, self.size)
        rest = native.word(self.data, start + 8, length - 8, self.size)
        done = 16
        while done < length:
            more = native.word(self.data, start + done, length - done, self.size)
            rest = native.mix(native.mix(_SEED, rest), more)
            done += 8
        slot = native.mix(native.mix(_SEED + length, head), rest) >> 20
        slots = self.slots
        while True:
            at = 4 * (slot & self.mask)
            code = slots[at + 3] - 1
            if code < 0:
                slots[at], slots[at + 1] = head, rest
                slots[at + 2], slots[at + 3] = length, new_code + 1
                return new_code
            alike = slots[at] == head and slots[at + 1] == rest and slots[at + 2] == length
            if alike and (length <= 16 or self.same_tail(start, self.firsts[code], length)):
                return code
            slot += 1

    def same_tail(self, start: int, row: int, length: int) -> bool:
        other = row * self.width if self.width else self.offsets[row]
        differences, done = 0, 8
        while done < length:
            mine = native.word(self.data, start + done, length - done, self.size)
            differences |= mine ^ native.word(self.data, other + done, length - done, self.size)
            done += 8
        return differences == 0

    def resize(self, n_slots: int) -> None:
        self.store = np.zeros(4 * n_slots, np.int64)
        self.slots, self.mask = native.integers(self.store), n_slots - 1
        for code in range(self.n_codes):
            self.find(self.firsts[code], code)


def number(
    data: Any, n: int, width: int, offsets: NDArray[np.int64] | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each row's code, and each code's first row.

    The rows are `width` bytes each, or lie between `n + 1` ascending `offsets`.
    """
    codes, firsts = np.empty(n, np.int64), np.empty(n, np.int64)
    table = _Table()
    table.data, table.size = native.octets(data), memoryview(data).nbytes
    table.firsts, table.width, table.n_codes = native.integers(firsts), width, 0
    if offsets is not None:
        table.offsets = native.integers(offsets)
    table.resize(256)
    table.number(native.integers(codes), n)
    return codes, firsts[: table.n_codes]
