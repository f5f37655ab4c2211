"""The curve of a quantile, for samples without weights."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from offby.kernels import locks, native, sketch

if TYPE_CHECKING:
    from offby.kernels.native import Floats
    from offby.kernels.samples import Samples

_INFINITY = float("inf")
_MOST_SORTED = 40  # a sketch of fewer errors is mostly empty buckets, and slow to search


def cap_curve(samples: Samples, size: int, level: float, curve: Floats) -> None:
    """Lower `curve` to each full window's quantile."""
    if size > _MOST_SORTED:
        sketch.empty().cap_curve(samples, size, level, curve)
        return
    low, high = _ranks(size, level)
    store = native.allocate(size + 1)
    ordered = native.floats(store)  # the window's errors, ascending; at first all are 0
    ordered[size] = _INFINITY
    y, p = samples.y, samples.p
    for i in range(samples.n):
        old = math.fabs(p[i - size] - y[i - size]) if i >= size else 0.0
        new = math.fabs(p[i] - y[i])
        previous = 0.0
        for j in range(size):  # no branch depends on the data
            staying = ordered[j + (ordered[j] >= old)]
            ordered[j] = max(previous, min(staying, new))
            previous = staying
        if i % 65536 == 65535:
            locks.breathe()
        if i >= size - 1:
            middle = 0.5 * (sketch.rounded(ordered[low]) + sketch.rounded(ordered[high]))
            curve[i] = min(middle, curve[i])


def _ranks(size: int, level: float) -> tuple[int, int]:
    """The places of the two errors whose midpoint a sketch would give, which may be the same."""
    places = sketch.empty()
    for place in range(size):
        places.add(place, 1.0)
    middle = places.quantile(level)
    return int(middle), int(middle + 0.5)
