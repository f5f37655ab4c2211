"""Numbering the distinct byte strings in a buffer, with no Python object for each row.

The table is open-addressed. A slot is a string's code above a byte that tells its length and is
never 0, and then the string's first few words.
"""

from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import locks, native, threads

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.kernels.native import Integers

_SEED = int.from_bytes(os.urandom(7))  # so that no one can choose keys that all collide
MAX_HEAPS = 256
_CACHED_WORDS = 2**12
_LEAST_SHARE = 2**16
_MASK_STORE = b"\xff" * 64 + bytes(64)
_MASKS = native.octets(_MASK_STORE)


class _Table:
    """`data` holds the rows, or their views, which point into `heaps`."""

    data: Integers
    offsets: Integers
    views: Integers
    heaps: list[Integers]  # and last `data`
    sizes: list[int]
    codes: Integers
    firsts: Integers
    listed: Integers
    slots: Integers
    mask: int
    room: int
    n_codes: int
    width: int
    n_words: int
    start: int  # its share of the rows
    stop: int
    first_store: Any
    slot_store: Any


def number(data: Any, n: int, width: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Each row's code, and each code's first row, for `n` rows of `width` bytes."""
    return _number(_table(data), n, width)


def number_strings(data: Any, offsets: NDArray[np.int64]) -> tuple[NDArray[np.int32], list[str]]:
    """Each row's code, and each code's text, for rows that lie between ascending `offsets`."""
    table = _table(data)
    table.offsets = native.integers(offsets)
    codes, firsts = _number(table, len(offsets) - 1, 0)
    return codes, _texts(table, 0, firsts)


def number_views(views: NDArray[np.int32], heaps: list[Any]) -> tuple[NDArray[np.int32], list[str]]:
    """The same for Arrow's string views, with up to `MAX_HEAPS` buffers of longer strings.

    A view is the length, and then up to 12 bytes, or else 4 bytes, a buffer and a place in it.
    """
    table, n = _table(views), len(views)
    table.views = native.small_integers(views)
    for i in range(len(heaps)):
        table.heaps[i], table.sizes[i] = native.octets(heaps[i]), len(heaps[i])
    is_inline = _typical_longest(table, -1, n) <= 12  # then the views themselves can be compared
    if is_inline:
        codes, firsts = _number(table, n, 16)
    if not is_inline or views[firsts, 0].max() > 12:
        codes, firsts = _number(table, n, -1)
    return codes, _texts(table, -1, firsts)


def _table(data: Any) -> _Table:
    table = _Table()
    table.data = native.octets(data)
    table.heaps, table.sizes = [table.data] * 257, [0] * 257
    table.sizes[256] = memoryview(data).nbytes
    return table


def _number(source: _Table, n: int, width: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """A `width` of 0 stands for offsets, and -1 for views."""
    codes = np.empty(n, np.int32)
    longest = _typical_longest(source, width, n)
    source.codes, source.width = native.small_integers(codes), width
    source.n_words = 1 if width == 8 else 2 if longest <= 16 else 4 if longest <= 32 else 7
    whole, *others = threads.share(functools.partial(_number_share, source, n), n, _LEAST_SHARE)
    for other in others:
        _number_rows(whole, other.first_store[: other.n_codes])
    for other in others:
        firsts = other.first_store[: other.n_codes]
        other.first_store = codes[firsts]  # from here on, what each of its codes stands for
        codes[firsts] = np.arange(len(firsts))
    threads.share(functools.partial(_renumber, others), len(others), 1)
    return codes, whole.first_store[: whole.n_codes]


def _number_share(source: _Table, n: int, start: int, stop: int) -> _Table:
    table = _Table()
    table.data, table.heaps, table.sizes = source.data, source.heaps, source.sizes
    table.codes, table.width, table.n_words = source.codes, source.width, source.n_words
    if table.width < 0:
        table.views = source.views
    elif table.width == 0:
        table.offsets = source.offsets
    table.first_store = np.empty(n, np.int64)  # memory that is not used is not touched
    table.firsts, table.start, table.stop = native.integers(table.first_store), start, stop
    table.n_codes, table.mask = 0, 63
    while start < stop:
        _enlarge(table)
        thread = native.let_go_for(stop - start)
        start = _scan_any(table, start, stop)
        native.take_back(thread)
    return table


def _enlarge(table: _Table) -> None:
    n_slots = 4 * (table.mask + 1)
    slots = np.zeros(_stride(table.n_words) * n_slots + 8, np.int64)
    if n_slots > _CACHED_WORDS:
        slots = slots[-slots.ctypes.data % 64 // 8 :]  # so that no slot spans two cache lines
    table.slot_store, table.slots, table.mask = slots, native.integers(slots), n_slots - 1
    # A collision costs a mispredicted branch, so the table stays very sparse if that pays.
    table.room = n_slots // min(max((table.stop - table.start) // (4 * n_slots), 2), 32)
    known, table.n_codes = table.n_codes, 0
    _number_rows(table, table.first_store[:known])


def _number_rows(table: _Table, store: NDArray[np.int64]) -> None:
    n, i = len(store), 0
    while True:
        table.listed = native.integers(store)
        thread = native.let_go_for(16 * (n - i))  # these rows lie far apart, and take longer
        i = _scan(table, table.width, table.n_words, i, n, True)
        native.take_back(thread)
        if i == n:
            return
        _enlarge(table)


def _renumber(tables: list[_Table], first: int, stop: int) -> None:
    for table in tables[first:stop]:
        codes, meanings = table.codes, native.small_integers(table.first_store)
        start, end = table.start, table.stop
        thread = native.let_go()
        for i in range(start, end):
            codes[i] = meanings[codes[i]]
        native.take_back(thread)


def _typical_longest(table: _Table, width: int, n: int) -> int:
    longest, gap = 0, 1 + n // 256
    for i in range(n // gap):
        longest = max(longest, _length(table, width, i * gap))
    return longest


def _texts(table: _Table, width: int, firsts: NDArray[np.int64]) -> list[str]:
    texts, rows = [], native.integers(firsts)
    for code in range(len(firsts)):
        data, start = _buffer(table, width, rows[code]), _start(table, width, rows[code])
        texts.append(native.text(data, start, _length(table, width, rows[code])))
        if code % 4096 == 4095:
            locks.breathe()
    return texts


def _scan_any(table: _Table, row: int, stop: int) -> int:
    """Constant arguments give each case a loop of its own."""
    width, n_words = table.width, table.n_words
    if width == 8:
        return _scan(table, 8, 1, row, stop, False)
    if width == 16:
        return _scan(table, 16, 2, row, stop, False)
    if n_words == 2:
        return _scan(table, width, 2, row, stop, False)
    if n_words == 4:
        return _scan(table, width, 4, row, stop, False)
    return _scan(table, width, 7, row, stop, False)


def _stride(n_words: int) -> int:
    return min(2 * n_words, 8)


def _scan(table: _Table, width: int, n_words: int, row: int, stop: int, is_listed: bool) -> int:
    """Code the rows, or those `listed` at these places, and return the first that found no room.

    Each step is taken for 64 rows at once, which vectorises and lets their slots come.
    """
    slots, codes, stride, seed = table.slots, table.codes, _stride(n_words), _SEED
    wrap, homes, lengths, words = table.mask * stride, [0] * 64, [0] * 64, [0] * 448
    while row < stop:
        n, longest = min(stop - row, 64), 0
        if width < 0:  # a loop for each kind of row
            _load(table, -1, n_words, row, n, words, lengths, is_listed)
        elif width == 0:
            _load(table, 0, n_words, row, n, words, lengths, is_listed)
        else:
            _load(table, width, n_words, row, n, words, lengths, is_listed)
        for j in range(n):
            length = width if width > 0 else lengths[j]
            state = seed + length
            for k in range(n_words):
                state = native.mix(state, words[64 * k + j])
            homes[j], longest = state, max(longest, length)
        is_long = (width if width > 0 else longest) > 8 * n_words
        for j in range(n if is_long else 0):
            homes[j] = _mix_rest(table, width, _row(table, row + j, is_listed), n_words, homes[j])
        for j in range(n):  # the last round brings a word's top bits into play
            homes[j] = (native.mix(homes[j], 0) >> 20) * stride & wrap
        for j in range(n if table.n_codes * n_words > _CACHED_WORDS else 0):
            native.prefetch(slots, homes[j])
        for j in range(n):
            if width and not is_listed:
                native.prefetch(table.data, (row + j) * (width if width > 0 else 16) + 4096)
            at, length = homes[j], width if width > 0 else lengths[j]
            if _difference(slots, at, length, words, n_words, j) or is_long:
                at = _search(table, width, n_words, _row(table, row + j, is_listed), at, words, j)
                if at < 0:
                    return row + j
            codes[_row(table, row + j, is_listed)] = slots[at] >> 8
        row += n
    return row


def _row(table: _Table, place: int, is_listed: bool) -> int:
    return table.listed[place] if is_listed else place


def _probe(
    table: _Table, width: int, n_words: int, row: int, at: int, words: Integers, j: int
) -> int:
    """The slot of a row's string, filled if need be, or -1 if the table is too full for that."""
    slots, stride, length = table.slots, _stride(n_words), _length(table, width, row)
    while slots[at]:
        if not _difference(slots, at, length, words, n_words, j) and (
            length <= 8 * n_words or _is_same(table, width, row, at)
        ):
            return at
        at = (at + stride) & table.mask * stride
    if table.n_codes == table.room:
        return -1
    table.firsts[table.n_codes] = row
    slots[at] = table.n_codes << 8 | _tag(length)
    table.n_codes += 1
    for k in range(n_words):
        slots[at + 1 + k] = words[64 * k + j]
    return at


# Called through a pointer, so that it is not inlined and leaves `_scan` its registers.
_search = _probe


def _tag(length: int) -> int:
    return min(length, 254) + 1


def _difference(
    slots: Integers, at: int, length: int, words: Integers, n_words: int, j: int
) -> int:
    difference = (slots[at] & 255) ^ _tag(length)
    for k in range(n_words):
        difference |= slots[at + 1 + k] ^ words[64 * k + j]
    return difference


def _load(
    table: _Table,
    width: int,
    n_words: int,
    row: int,
    n: int,
    words: Integers,
    lengths: Integers,
    is_listed: bool,
) -> None:
    """Write `n` rows' lengths, and their first words 64 apart."""
    for j in range(n):
        i = _row(table, row + j, is_listed)
        data, start = _buffer(table, width, i), _start(table, width, i)
        lengths[j] = length = _length(table, width, i)
        if width == 8 * n_words:
            for k in range(n_words):
                words[64 * k + j] = native.word(data, start + 8 * k, 8)
        elif start + 8 * n_words <= table.sizes[_heap(table, width, i)]:
            native.prefetch(data, start + 2048)
            mask = 64 - min(length, 64)  # whole words are read, so that no branch hangs on length
            for k in range(n_words):
                kept = native.word(_MASKS, mask + 8 * k, 8)
                words[64 * k + j] = native.word(data, start + 8 * k, 8) & kept
        else:
            for k in range(n_words):
                words[64 * k + j] = native.word(data, start + 8 * k, length - 8 * k)


def _mix_rest(table: _Table, width: int, row: int, n_words: int, state: int) -> int:
    data, start = _buffer(table, width, row), _start(table, width, row)
    length = _length(table, width, row)
    for k in range(n_words, (length + 7) >> 3):
        state = native.mix(state, _word(data, start, length, k))
    return state


def _is_same(table: _Table, width: int, row: int, at: int) -> bool:
    """Whether a row is a slot's string, whose first words it has."""
    first, length = table.firsts[table.slots[at] >> 8], _length(table, width, row)
    if length != _length(table, width, first):
        return False
    mine, theirs = _buffer(table, width, row), _buffer(table, width, first)
    start, other = _start(table, width, row), _start(table, width, first)
    for k in range(1, (length + 7) >> 3):
        if _word(mine, start, length, k) != _word(theirs, other, length, k):
            return False
    return True


def _word(data: Integers, start: int, length: int, k: int) -> int:
    """Of a string of over 8 bytes. Its last word ends with it, so may overlap the one before."""
    return native.word(data, start + min(8 * k, length - 8), 8)


def _buffer(table: _Table, width: int, row: int) -> Integers:
    return table.heaps[_heap(table, width, row)] if width < 0 else table.data


def _heap(table: _Table, width: int, row: int) -> int:
    if width < 0 and table.views[4 * row] > 12:
        return table.views[4 * row + 2] & 255
    return 256


def _start(table: _Table, width: int, row: int) -> int:
    if width < 0:
        return table.views[4 * row + 3] if table.views[4 * row] > 12 else 16 * row + 4
    return row * width if width else table.offsets[row]


def _length(table: _Table, width: int, row: int) -> int:
    if width < 0:
        return table.views[4 * row]
    return width if width else table.offsets[row + 1] - table.offsets[row]
