"""Cuts bytes at places that their content chooses, so that an insertion moves no other cut."""

from typing import Any

from offby.kernels import native

# A large table is mostly appended to, and longer chunks spare it a key for every few rows.
_LARGE = 12_000_000


def cut(data: Any, stride: int) -> list[int]:
    """Where each chunk ends. `stride` is 8 for arrays, and 1 for text."""
    size, octets = len(data), native.octets(data)
    least = 256 if size < _LARGE else 1024
    mask, ends, start = 2 * least // stride - 1, [], 0
    while size - start > 2 * least:
        end, stop = start + least, min(start + 12 * least, size)
        while end < stop:
            state = native.mix(1, native.word(octets, end - 16, 8))
            if native.mix(state, native.word(octets, end - 8, 8)) & mask == 1:
                break
            end += stride
        start = min(end, size)
        ends.append(start)
    if start < size:
        ends.append(size)
    return ends
