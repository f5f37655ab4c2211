"""The mean and standard deviation of a clipped series, in a fraction of NumPy's time."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from offby.core import native, numbers

if TYPE_CHECKING:
    from offby.core.native import Floats
    from offby.core.numbers import Column


def moments(series: Column, low: float = -1e300, high: float = 1e300) -> tuple[float, float]:
    store = numbers.column(series, "series")
    values, n = native.floats(store), len(store)
    mean = _mean(values, n, low, high, 0.0, False)
    return mean, math.sqrt(_mean(values, n, low, high, mean, True))


def average(series: Column) -> float:
    """The first of `moments`, without the pass for the second."""
    store = numbers.column(series, "series")
    return _mean(native.floats(store), len(store), -1e300, 1e300, 0.0, False)


def _mean(values: Floats, n: int, low: float, high: float, centre: float, squares: bool) -> float:
    lanes, whole = [0.0] * 16, n - n % 16
    for i in range(0, whole, 16):
        for j in range(16):
            lanes[j] += _term(values[i + j], low, high, centre, squares)
    for i in range(whole, n):
        lanes[0] += _term(values[i], low, high, centre, squares)
    for j in range(1, 16):
        lanes[0] += lanes[j]
    return lanes[0] / n


def _term(value: float, low: float, high: float, centre: float, squares: bool) -> float:
    offset = min(max(value, low), high) - centre
    return offset * offset if squares else offset
