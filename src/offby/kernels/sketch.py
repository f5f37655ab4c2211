"""Quantiles of the absolute error, from weights in logarithmic buckets.

A value's bucket is its float64 rounded to 6 bits of mantissa, so the answer is within 1/128 of
the true quantile and small integers are exact. Only the occupied range is held: 512 bytes per
factor of two, and under 1 MB for every valid error.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import locks, native

if TYPE_CHECKING:
    from offby.kernels.native import Floats
    from offby.kernels.samples import Samples

_N_BUCKETS = 2047 * 64
_MARGIN = 64
_UNDEFINED = float("nan")


def _bucket_of(error: float) -> int:
    return ((native.to_bits(math.fabs(error)) >> 45) + 1) >> 1


def _value_of(bucket: int) -> float:
    return native.from_bits(bucket << 46)


def rounded(error: float) -> float:
    """What a sketch keeps of an error."""
    return _value_of(_bucket_of(error))


class Sketch:
    """`weights[0]` is for errors of exactly 0, and the rest for `size` buckets from `first`."""

    store: bytearray
    weights: Floats
    first: int
    size: int
    top: int  # no weight beyond `weights[top]` is above 0
    total: float
    cursor: int  # where the last quantile was found
    above: float  # the weight beyond `weights[cursor]` then

    def clear(self) -> None:
        self.store = native.allocate(1)
        self.weights = native.floats(self.store)
        self.first = self.size = self.top = 0
        self.total = 0.0

    def slot(self, error: float) -> Floats:
        """Where an error's weight is kept, until the next call."""
        index = self._index(error)
        return native.at(self.weights, index)

    def _index(self, error: float) -> int:
        if error == 0.0:
            return 0
        bucket = _bucket_of(error)
        if not self.first <= bucket < self.first + self.top:
            self._cover(bucket, bucket + 1)
        return 1 + bucket - self.first

    def add(self, error: float, w: float) -> None:
        slot = self.slot(error)
        slot[0] += w
        self.total += w

    def add_samples(self, samples: Samples, start: int, stop: int) -> None:
        total = 0.0
        for i in range(start, stop):
            w = samples.w[i] if samples.weighted else 1.0
            slot = self.slot(samples.p[i] - samples.y[i])
            slot[0] += w
            total += w
        self.total += total

    def absorb(self, other: Sketch) -> None:
        self.total += other.total
        self.weights[0] += other.weights[0]
        if other.top:
            self._cover(other.first, other.first + other.top)
            mine, theirs = native.at(self.weights, other.first - self.first), other.weights
            for i in range(1, other.top + 1):
                mine[i] += theirs[i]

    def fade(self, factor: float) -> None:
        self.total *= factor
        for i in range(self.top + 1):
            self.weights[i] *= factor

    def quantile(self, level: float) -> float:
        """The least error with `level` of the weight at or below it; at a tie, the midpoint."""
        if not self.total > 0.0:
            return _UNDEFINED
        while self.top and self.weights[self.top] == 0.0:
            self.top -= 1
        # Down from the top, since the errors' long tail in logarithms is the one towards zero.
        self.cursor, self.above = self.top, 0.0
        return self._seek(level)

    def cap_curve(self, samples: Samples, size: int, level: float, curve: Floats) -> None:
        """Lower `curve` to the quantile of each run of `size` samples, in an empty sketch.

        They have no weights, so the buckets hold whole numbers and may be subtracted from.
        """
        for start in range(0, samples.n, 65536):  # so that no index moves from here on
            self.add_samples(samples, start, min(start + 65536, samples.n))
            locks.breathe()
        self.fade(0.0)
        self.cursor, self.above, self.total = self.top, 0.0, size
        for i in range(samples.n):
            self._count(samples.p[i] - samples.y[i], 1.0)
            if i % 65536 == 65535:
                locks.breathe()
            if i >= size - 1:
                curve[i] = min(self._seek(level), curve[i])
                self._count(samples.p[i - size + 1] - samples.y[i - size + 1], -1.0)

    def _count(self, error: float, change: float) -> None:
        index = self._index(error)
        self.weights[index] += change
        self.above += change * (index > self.cursor)

    def _seek(self, level: float) -> float:
        """Move the cursor to the quantile."""
        weights, i, above = self.weights, self.cursor, self.above
        allowed = (1.0 - level) * self.total
        slack = 1e-13 * self.total if allowed else 0.0  # a level such as 0.95 is rounded
        while above > allowed + slack and i < self.top:
            i += 1
            above -= weights[i]
        while i >= 8:
            stride = _sum_of_four(weights, i) + _sum_of_four(weights, i - 4)
            if above + stride > allowed + slack:
                break
            above += stride
            i -= 8
        while i and above + weights[i] <= allowed + slack:
            above += weights[i]
            i -= 1
        self.cursor, self.above = i, above
        value = _value_of(self.first + i - 1) if i else 0.0
        if above == 0.0 or above < allowed - slack:
            return value
        while i + 1 < self.top and weights[i + 1] == 0.0:
            i += 1
        return 0.5 * (value + _value_of(self.first + i))

    def content(self) -> list[Any]:
        return [self.first, self.total, bytes(self.store[: 8 * (1 + self.top)])]

    def _cover(self, first: int, stop: int) -> None:
        if first < self.first or stop > self.first + self.size:
            if not self.size:
                self.first = first
            margin = _MARGIN + self.size // 4
            low = max(first - margin, 0) if first < self.first else self.first
            high = stop + margin if stop > self.first + self.size else self.first + self.size
            store = native.allocate(1 + high - low)
            weights = native.floats(store)
            weights[0] = self.weights[0]
            moved = native.at(weights, 1 + self.first - low)
            native.copy(moved, native.at(self.weights, 1), self.size)
            self.top += self.first - low
            self.store, self.weights, self.first, self.size = store, weights, low, high - low
        self.top = max(self.top, stop - self.first)


def _sum_of_four(weights: Floats, last: int) -> float:
    return (weights[last] + weights[last - 1]) + (weights[last - 2] + weights[last - 3])


def empty() -> Sketch:
    sketch = Sketch.__new__(Sketch)
    sketch.clear()
    return sketch


def load(content: Any) -> Sketch:
    first, total, saved = content
    weights = np.frombuffer(saved)
    if not (len(weights) and 0 <= first <= _N_BUCKETS - len(weights) and weights.min() >= 0):
        raise ValueError("a quantile sketch is impossible")
    sketch = Sketch.__new__(Sketch)
    sketch.store = bytearray(weights.tobytes())
    sketch.weights = native.floats(sketch.store)
    sketch.first, sketch.total = int(first), float(total)
    sketch.size = sketch.top = len(weights) - 1
    return sketch
