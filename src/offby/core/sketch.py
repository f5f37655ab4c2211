"""Quantiles of the absolute error, from weights in logarithmic buckets.

A value's bucket is its float64 rounded to 6 bits of mantissa, so the answer is within 1/128 of
the true quantile and small integers are exact. Only the occupied range is held: 512 bytes per
factor of two, and 0.8 MB for every valid error.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.core import native

if TYPE_CHECKING:
    from offby.core.samples import Samples

_DROPPED_BITS = 46
_N_BUCKETS = 2047 * 64
_MARGIN = 64
_UNDEFINED = float("nan")


class Sketch:
    store: bytearray
    weights: native.Floats
    first: int  # the bucket of weights[0]
    size: int
    top: int  # no bucket from here up holds anything
    exact: float  # the weight of errors that are exactly 0
    total: float

    def clear(self) -> None:
        self.store = native.allocate(0)
        self.first = self.size = self.top = 0
        self.exact = self.total = 0.0

    def add(self, error: float, w: float) -> None:
        """A weight of -1 takes a sample back, which is exact while every weight is 1."""
        self.total += w
        if error == 0.0:
            self.exact += w
            return
        bucket = ((native.to_bits(math.fabs(error)) >> (_DROPPED_BITS - 1)) + 1) >> 1
        if not self.first <= bucket < self.top:
            self._cover(bucket, bucket + 1)
        self.weights[bucket - self.first] += w

    def add_samples(self, samples: Samples, start: int, stop: int) -> None:
        for i in range(start, stop):
            self.add(samples.p[i] - samples.y[i], samples.w[i] if samples.weighted else 1.0)

    def absorb(self, other: Sketch) -> None:
        self.total += other.total
        self.exact += other.exact
        if other.top > other.first:
            self._cover(other.first, other.top)
            for i in range(other.top - other.first):
                self.weights[other.first - self.first + i] += other.weights[i]

    def fade(self, factor: float) -> None:
        self.total *= factor
        self.exact *= factor
        for i in range(self.size):
            self.weights[i] *= factor

    def quantile(self, level: float) -> float:
        """The least error with `level` of the weight at or below it; at a tie, the midpoint."""
        if not self.total > 0.0:
            return _UNDEFINED
        while self.top > self.first and self.weights[self.top - self.first - 1] == 0.0:
            self.top -= 1
        allowed = (1.0 - level) * self.total
        slack = 1e-13 * self.total if allowed else 0.0  # a level such as 0.95 is rounded
        # Down from the top, since the errors' long tail in logarithms is the one towards zero.
        above, bucket = 0.0, self.top - 1
        while bucket >= self.first and above + self.weights[bucket - self.first] <= allowed + slack:
            above += self.weights[bucket - self.first]
            bucket -= 1
        value = native.from_bits(bucket << _DROPPED_BITS) if bucket >= self.first else 0.0
        if above == 0.0 or above < allowed - slack:
            return value
        bucket += 1
        while self.weights[bucket - self.first] == 0.0:
            bucket += 1
        return 0.5 * (value + native.from_bits(bucket << _DROPPED_BITS))

    def content(self) -> list[Any]:
        weights = np.frombuffer(self.store)[: max(self.top - self.first, 0)].copy()
        return [self.first, self.exact, self.total, weights]

    def _cover(self, first: int, top: int) -> None:
        if first < self.first or top > self.first + self.size:
            margin = _MARGIN + self.size // 4
            start, stop = self.first, self.first + self.size
            if not self.size:
                start = stop = self.first = self.top = first
            if first < start:
                start = max(first - margin, 0)
            if top > stop:
                stop = top + margin
            store = native.allocate(stop - start)
            weights = native.floats(store)
            if self.size:
                native.copy(native.at(weights, self.first - start), self.weights, self.size)
            self.store, self.weights, self.first, self.size = store, weights, start, stop - start
        self.top = max(self.top, top)


def empty() -> Sketch:
    sketch = Sketch.__new__(Sketch)
    sketch.clear()
    return sketch


def load(content: Any) -> Sketch:
    first, exact, total, weights = content
    weights = np.array(weights, dtype=np.float64).ravel()
    if not (0 <= first <= _N_BUCKETS - len(weights) and exact >= 0 and (weights >= 0).all()):
        raise ValueError("a quantile sketch is impossible")
    sketch = empty()
    sketch.store = bytearray(weights.tobytes())
    sketch.weights = native.floats(sketch.store)
    sketch.first, sketch.size = int(first), len(weights)
    sketch.top = sketch.first + sketch.size
    sketch.exact, sketch.total = float(exact), float(total)
    return sketch
