"""The sum or maximum of every run of `size` values, without subtraction (van Herk's method).

The values are cut into laps of `size`. A run is the end of one lap and the start of the next.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from offby.core import native

if TYPE_CHECKING:
    from offby.core.native import Floats

_STRETCH = 2048  # values summed before the running sum restarts, which bounds its rounding


def slide(values: Floats, n: int, size: int, is_max: bool, ends: Floats, out: Floats) -> None:
    """Write the run that ends at each of `n` values, which begin at the start of a lap.

    `ends` has room for `size + n` numbers. It carries the last lap over to the next call.
    """
    if is_max:
        _slide(values, n, size, True, ends, out)
    else:
        _slide(values, n, size, False, ends, out)
    native.copy(ends, native.at(ends, n), size)


def scale(values: Floats, weights: Floats, n: int) -> None:
    for i in range(n):
        values[i] *= weights[i]


def _slide(values: Floats, n: int, size: int, is_max: bool, ends: Floats, out: Floats) -> None:
    lap = 0
    while lap < n:
        length = min(size, n - lap)
        last = lap + length - 1
        before = after = 0.0
        done = 0
        while done < length:
            forward = backward = 0.0
            stop = min(done + _STRETCH, length)
            for j in range(done, stop):  # both ways in one loop, so that their additions overlap
                forward = _join(forward, values[lap + j], is_max)
                out[lap + j] = _join(forward, _join(before, ends[lap + j], is_max), is_max)
                ends[size + last - j] = _join(after, backward, is_max)
                backward = _join(backward, values[last - j], is_max)
            before, after = _join(before, forward, is_max), _join(after, backward, is_max)
            done = stop
        lap += size


def _join(first: float, second: float, is_max: bool) -> float:
    return max(first, second) if is_max else first + second
