"""The sum or maximum of every run of `size` values, without subtraction (van Herk's method).

The values are cut into laps of `size`. A run is the end of one lap and the start of the next.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from offby.core import native

if TYPE_CHECKING:
    from offby.core.native import Floats

_STRETCH = 2048  # values summed before the running sum restarts, which bounds its rounding


def slide(
    values: Floats, n: int, size: int, is_max: bool, ends: Floats, out: Floats, y: Floats, p: Floats
) -> None:
    """Write the run that ends at each of `n` values, which begin at the start of a lap.

    `ends` has room for `size + n` numbers, and carries the last lap over to the next call.
    The `n` samples after those at `y` and `p` are fetched meanwhile, since memory is idle.
    """
    if is_max:
        _slide(values, n, size, True, ends, out, y, p)
    else:
        _slide(values, n, size, False, ends, out, y, p)
    native.copy(ends, native.at(ends, n), size)


def scale(values: Floats, weights: Floats, n: int) -> None:
    for i in range(n):
        values[i] *= weights[i]


def _slide(
    values: Floats, n: int, size: int, is_max: bool, ends: Floats, out: Floats, y: Floats, p: Floats
) -> None:
    lap = 0
    while lap < n:
        stop = min(lap + size, n)
        mirror = lap + stop - 1
        before = after = 0.0
        start = lap
        while start < stop:
            forward = backward = 0.0
            end = min(start + _STRETCH, stop)
            # Both ways at once, and two values a step, so that few additions wait for each other.
            for i in range(start, end - 1, 2):
                native.prefetch(y, n + i)
                native.prefetch(p, n + i)
                first, second = values[i], values[i + 1]
                out[i] = _join(_join(forward, first, is_max), ends[i], is_max)
                forward = _join(forward, _join(first, second, is_max), is_max)
                out[i + 1] = _join(forward, ends[i + 1], is_max)
                first, second = values[mirror - i], values[mirror - i - 1]
                ends[size + mirror - i] = backward
                ends[size + mirror - i - 1] = _join(backward, first, is_max)
                backward = _join(backward, _join(first, second, is_max), is_max)
            if (end - start) & 1:  # only a lap's last stretch can be odd
                out[end - 1] = _join(_join(forward, values[end - 1], is_max), ends[end - 1], is_max)
                ends[size + lap] = backward
            if start > lap:
                _join_each(native.at(out, start), end - start, before, is_max)
                _join_each(native.at(ends, size + mirror + 1 - end), end - start, after, is_max)
            before, after = _join(before, forward, is_max), _join(after, backward, is_max)
            start = end
        lap = stop


def _join_each(values: Floats, n: int, other: float, is_max: bool) -> None:
    for i in range(n):
        values[i] = _join(values[i], other, is_max)


def _join(first: float, second: float, is_max: bool) -> float:
    return max(first, second) if is_max else first + second
