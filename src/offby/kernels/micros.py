"""Times as whole microseconds since the epoch, in loops that are vectorised."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from offby.kernels import native

if TYPE_CHECKING:
    from offby.kernels.native import Floats, Integers

NEVER = -(2**62)


def from_epoch(number: float) -> int:
    """Seconds, milliseconds, microseconds or nanoseconds, by size, to the nearest microsecond.

    Each unit takes over where it reaches 1973, and the one before it is long past 2262.
    """
    size = math.fabs(number)
    scale = 1e6 if size < 1e11 else 1e3 if size < 1e14 else 1.0 if size < 1e17 else 1e-3
    scaled = number * scale if size < 1e20 else 0.0
    whole = int(scaled)
    whole += (scaled - whole >= 0.5) - (scaled - whole < -0.5)
    return whole if size < 1e20 else NEVER


def rest(seconds: float) -> float:
    """The fraction of a microsecond that `from_epoch` rounds off seconds."""
    seconds = seconds if math.fabs(seconds) < 1e11 else 0.0
    whole = int(seconds)
    return (seconds - whole) * 1e6 - (from_epoch(seconds) - whole * 1_000_000)


def convert(numbers: Floats, ticks: Integers, n: int) -> None:
    thread = native.let_go_for(n)
    for i in range(n):
        ticks[i] = from_epoch(numbers[i])
    native.take_back(thread)


def convert_rests(seconds: Floats, rests: Floats, n: int) -> None:
    thread = native.let_go_for(n)
    for i in range(n):
        rests[i] = rest(seconds[i])
    native.take_back(thread)


def earliest(ticks: Integers, start: int, stop: int) -> int:
    least = ticks[start]
    for i in range(start, stop):
        least = min(least, ticks[i])
    return least


def latest(ticks: Integers, start: int, stop: int) -> int:
    most = ticks[start]
    for i in range(start, stop):
        most = max(most, ticks[i])
    return most


def extremes(column: Any, least: int, most: int) -> tuple[int, int]:
    """The first and last of the times from `least` to `most`. With none, these two swapped."""
    ticks, n = native.integers(column), len(column)
    first, last = most, least
    thread = native.let_go_for(n)
    for i in range(n):
        t = ticks[i]
        first = min(first, t if t >= least else most)
        last = max(last, t if t <= most else least)
    native.take_back(thread)
    return first, last


def locate(column: Any, edges: Any, guesses: Any, shift: int, codes: Any) -> None:
    """Write to `codes` the last edge that each time has reached, or the last of all if outside.

    `guesses` has the answer at every `2**shift` microseconds from the first edge.
    """
    ticks, edge, n = native.integers(column), native.integers(edges), len(column)
    guess, out = native.small_integers(guesses), native.small_integers(codes)
    beyond = len(edges) - 1
    first, stop = edge[0], edge[beyond]
    thread = native.let_go_for(n)
    for i in range(n):
        t, code = ticks[i], beyond
        if first <= t < stop:
            code = guess[(t - first) >> shift]
            code += t >= edge[code + 1]  # without a branch, which would be hard to predict
            while t >= edge[code + 1]:
                code += 1
        out[i] = code
    native.take_back(thread)
