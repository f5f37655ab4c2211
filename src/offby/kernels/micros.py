"""Times as whole microseconds since the epoch, in loops that are vectorised."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from offby.kernels.native import Floats, Integers

NEVER = -(2**62)


def from_seconds(seconds: float) -> int:
    scaled = seconds * 1e6 if _fits(seconds) else 0.0
    whole = int(scaled)
    return whole - (whole > scaled) if _fits(seconds) else NEVER


def rest(seconds: float) -> float:
    """The fraction of a microsecond that `from_seconds` leaves out."""
    seconds = seconds if _fits(seconds) else 0.0
    whole = int(seconds)
    return (seconds - whole) * 1e6 - (from_seconds(seconds) - whole * 1_000_000)


def convert(seconds: Floats, ticks: Integers, n: int) -> None:
    for i in range(n):
        ticks[i] = from_seconds(seconds[i])


def convert_rests(seconds: Floats, rests: Floats, n: int) -> None:
    for i in range(n):
        rests[i] = rest(seconds[i])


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


def _fits(seconds: float) -> bool:
    return math.fabs(seconds) < 1e11
