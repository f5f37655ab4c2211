"""Numbering the distinct byte strings in a buffer, with no Python object for each row.

The table is open-addressed. A slot is a string's first word, its second word or the hash of the
rest, its length, and its code plus one.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.core import native

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.core.native import Integers

_SEED = int.from_bytes(os.urandom(7))  # so that no one can choose keys that all collide
_CACHED_CODES = 2**11
_SPARSE_SLOTS = 2**16 - 1


class _Table:
    data: Integers
    size: int
    offsets: Integers
    codes: Integers
    firsts: Integers
    slots: Integers
    mask: int
    n_codes: int


def number(
    data: Any, n: int, width: int, offsets: NDArray[np.int64] | None
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Each row's code, and each code's first row.

    The rows are `width` bytes each or, if that is 0, lie between `n + 1` ascending `offsets`.
    """
    codes, firsts = np.empty(n, np.int32), np.empty(n, np.int64)
    table = _Table()
    table.data, table.size = native.octets(data), memoryview(data).nbytes
    table.codes, table.firsts = native.small_integers(codes), native.integers(firsts)
    table.offsets = table.firsts if offsets is None else native.integers(offsets)
    table.n_codes, row, n_slots = 0, 0, 256
    while row < n:
        slots = np.zeros(4 * n_slots + 4, np.int64)
        if n_slots > _CACHED_CODES:
            slots = slots[-slots.ctypes.data % 32 // 8 :]  # so that no slot spans two cache lines
        table.slots, table.mask = native.integers(slots), n_slots - 1
        known, table.n_codes = table.n_codes, 0
        for code in range(known):
            _scan(table, width, table.firsts[code], table.firsts[code] + 1)
        if width == 8:  # the usual widths get loops of their own
            row = _scan(table, 8, row, n)
        elif width == 16:
            row = _scan(table, 16, row, n)
        else:
            row = _scan(table, width, row, n)
        n_slots *= 4
    return codes, firsts[: table.n_codes]


def _scan(table: _Table, width: int, row: int, stop: int) -> int:
    """Code the rows until the table is too full, and return the next row."""
    data, slots, codes, wrap = table.data, table.slots, table.codes, table.mask << 2
    heads, rests, homes = [0] * 64, [0] * 64, [0] * 64
    while row < stop:
        n = min(stop - row, 64)
        _hash(table, width, row, n, heads, rests, homes)
        for j in range(n if table.n_codes > _CACHED_CODES else 0):
            native.prefetch(slots, homes[j])
            native.prefetch(slots, homes[j] + 4)
        for j in range(n):
            head, rest, at, length = heads[j], rests[j], homes[j], _length(table, width, row)
            native.prefetch(data, (row + 128) * width)
            while slots[at + 3] and not (
                slots[at] == head
                and slots[at + 1] == rest
                and (width != 0 or slots[at + 2] == length)
                and (length <= 16 or _is_same(table, width, row, slots[at + 3] - 1))
            ):
                at = (at + 4) & wrap
            if not slots[at + 3]:
                # A small table stays very sparse, since a collision costs a mispredicted branch.
                if table.n_codes * (16 if table.mask < _SPARSE_SLOTS else 2) > table.mask:
                    return row
                table.firsts[table.n_codes] = row
                table.n_codes += 1
                slots[at], slots[at + 1] = head, rest
                slots[at + 2], slots[at + 3] = length, table.n_codes
            codes[row] = slots[at + 3] - 1
            row += 1
    return row


def _hash(
    table: _Table, width: int, row: int, n: int, heads: Integers, rests: Integers, homes: Integers
) -> None:
    """Write each row's two words, and the slot at which the search for them starts."""
    data, size, mask, seed = table.data, table.size, table.mask, _SEED
    for j in range(n):
        start, length = _start(table, width, row + j), _length(table, width, row + j)
        end = start + width if width == 8 or width == 16 else size  # a constant spares a test
        head = native.word(data, start, length, end)
        rest = native.word(data, start + 8, length - 8, end)
        done = 16
        while done < length:
            more = native.word(data, start + done, length - done, size)
            rest = native.mix(native.mix(seed, rest), more)
            done += 8
        heads[j], rests[j] = head, rest
        homes[j] = (native.mix(native.mix(seed + length, head), rest) >> 20 & mask) << 2


def _start(table: _Table, width: int, row: int) -> int:
    return row * width if width else table.offsets[row]


def _length(table: _Table, width: int, row: int) -> int:
    return width if width else table.offsets[row + 1] - table.offsets[row]


def _is_same(table: _Table, width: int, row: int, code: int) -> bool:
    start, other = _start(table, width, row), _start(table, width, table.firsts[code])
    length, done = _length(table, width, row), 8
    while done < length:
        mine = native.word(table.data, start + done, length - done, table.size)
        if mine != native.word(table.data, other + done, length - done, table.size):
            return False
        done += 8
    return True
