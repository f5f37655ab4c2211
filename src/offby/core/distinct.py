"""Numbering the distinct byte strings in a buffer, with no Python object for each row.

The table is open-addressed. A slot is a string's code plus one, its length, and its first two or
six words. The last word of a string ends with it, so it may overlap the one before.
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
MAX_HEAPS = 256
_CACHED_WORDS = 2**12
_SPARSE_SLOTS = 2**16 - 1


class _Table:
    """`data` holds the rows, or their views, which point into `heaps`."""

    data: Integers
    size: int
    offsets: Integers
    views: Integers
    heaps: list[Integers]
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
    table = _Table()
    if offsets is not None:
        table.offsets = native.integers(offsets)
    return _number(table, data, n, width)


def number_views(
    views: NDArray[np.int32], heaps: list[Any]
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The same for Arrow's string views, with up to `MAX_HEAPS` buffers of longer strings.

    A view is the length, and then up to 12 bytes, or else 4 bytes, a buffer and a place in it.
    """
    table = _Table()
    table.views = native.small_integers(views)
    table.heaps = [native.octets(views)] * 256
    for i in range(len(heaps)):
        table.heaps[i] = native.octets(heaps[i])
    return _number(table, views, len(views), -1)


def _number(
    table: _Table, data: Any, n: int, width: int
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """A `width` of -1 stands for views."""
    codes, firsts = np.empty(n, np.int32), np.empty(n, np.int64)
    table.data, table.size = native.octets(data), memoryview(data).nbytes
    table.codes, table.firsts = native.small_integers(codes), native.integers(firsts)
    n_words = 2
    for row in range(0, n, 1 + n // 64):
        n_words = 6 if _length(table, width, row) > 16 else n_words
    table.n_codes, row, n_slots = 0, 0, 256
    while row < n:
        slots = np.zeros((n_words + 2) * n_slots + 8, np.int64)
        if n_slots > _CACHED_WORDS:
            slots = slots[-slots.ctypes.data % 64 // 8 :]  # so that no slot spans two cache lines
        table.slots, table.mask = native.integers(slots), n_slots - 1
        known, table.n_codes = table.n_codes, 0
        for code in range(known):
            _scan(table, width, n_words, table.firsts[code], table.firsts[code] + 1)
        if width == 8:  # the usual cases get loops of their own
            row = _scan(table, 8, 2, row, n)
        elif width == 16:
            row = _scan(table, 16, 2, row, n)
        elif n_words == 2:
            row = _scan(table, width, 2, row, n)
        else:
            row = _scan(table, width, 6, row, n)
        n_slots *= 4
    return codes, firsts[: table.n_codes]


def _scan(table: _Table, width: int, n_words: int, row: int, stop: int) -> int:
    """Code the rows until the table is too full, and return the next row.

    64 rows are hashed before any is searched for, which vectorises and lets their slots come.
    """
    slots, codes, stride = table.slots, table.codes, n_words + 2
    wrap, homes, words = table.mask * stride, [0] * 64, [0] * 384
    while row < stop:
        n = min(stop - row, 64)
        _load(table, width, n_words, row, n, words, homes)
        for j in range(n):
            state = homes[j]
            for k in range(n_words):
                state = native.mix(state, words[64 * k + j])
            homes[j] = (state >> 20) * stride & wrap
        for j in range(n if table.n_codes * n_words > _CACHED_WORDS else 0):
            native.prefetch(slots, homes[j])
            native.prefetch(slots, homes[j] + 4)
        for j in range(n):
            native.prefetch(_buffer(table, width, row), _start(table, width, row) + 4096)
            at, length = homes[j], _length(table, width, row)
            while slots[at]:
                difference = 0 if width > 0 else slots[at + 1] ^ length
                for k in range(n_words):
                    difference |= slots[at + 2 + k] ^ words[64 * k + j]
                if not difference and (length <= 8 * n_words or _is_same(table, width, row, at)):
                    break
                at = (at + stride) & wrap
            if not slots[at]:
                # A small table stays very sparse, since a collision costs a mispredicted branch.
                if table.n_codes * (16 if table.mask < _SPARSE_SLOTS else 2) > table.mask:
                    return row
                table.firsts[table.n_codes] = row
                table.n_codes += 1
                slots[at], slots[at + 1] = table.n_codes, length
                for k in range(n_words):
                    slots[at + 2 + k] = words[64 * k + j]
            codes[row] = slots[at] - 1
            row += 1
    return row


def _load(
    table: _Table, width: int, n_words: int, row: int, n: int, words: Integers, seeds: Integers
) -> None:
    """Write `n` rows' first words, 64 apart, and a hash of all else about each."""
    size, seed = table.size, _SEED
    for j in range(n):
        data = _buffer(table, width, row + j)
        start, length = _start(table, width, row + j), _length(table, width, row + j)
        state = seed + length
        if (n_words == 2 and width == 0) or length < 8:  # lengths near 8 would defeat a branch
            for k in range(n_words):
                at = start + max(min(8 * k, length - 8), 0)
                words[64 * k + j] = native.word(data, at, length, size)
        else:
            for k in range(n_words):
                words[64 * k + j] = _word(data, start, length, k)
        if length > 8 * n_words:
            for k in range(n_words, (length + 7) >> 3):
                state = native.mix(state, _word(data, start, length, k))
        seeds[j] = state


def _is_same(table: _Table, width: int, row: int, at: int) -> bool:
    """Whether a row has all the bytes of a slot's string, which is as long."""
    first, length = table.firsts[table.slots[at] - 1], _length(table, width, row)
    mine, theirs = _buffer(table, width, row), _buffer(table, width, first)
    start, other = _start(table, width, row), _start(table, width, first)
    for k in range((length + 7) >> 3):
        if _word(mine, start, length, k) != _word(theirs, other, length, k):
            return False
    return True


def _word(data: Integers, start: int, length: int, k: int) -> int:
    """Of a string of at least 8 bytes."""
    at = start + min(8 * k, length - 8)
    return native.word(data, at, 8, at + 8)


def _buffer(table: _Table, width: int, row: int) -> Integers:
    if width < 0 and table.views[4 * row] > 12:
        return table.heaps[table.views[4 * row + 2] & 255]
    return table.data


def _start(table: _Table, width: int, row: int) -> int:
    if width < 0:
        return table.views[4 * row + 3] if table.views[4 * row] > 12 else 16 * row + 4
    return row * width if width else table.offsets[row]


def _length(table: _Table, width: int, row: int) -> int:
    if width < 0:
        return table.views[4 * row]
    return width if width else table.offsets[row + 1] - table.offsets[row]
