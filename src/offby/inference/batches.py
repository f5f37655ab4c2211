"""A stream's losses in 32 to 64 consecutive batches, whose scatter gives a mean's uncertainty."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.summaries.accumulator import counter

if TYPE_CHECKING:
    from offby.kernels.samples import Samples

_NAN = float("nan")

COUNT, WEIGHT, ABSOLUTE, SQUARED = range(4)
MAX_BATCHES = 64
# In samples. A slower movement of the loss is a change in the model's error, not noise around it.
LONGEST_MEMORY = 500.0
# The last row takes the newest samples, at most this many, so that long batches keep their digits.
NEWEST, MAX_NEWEST = 64, 1024


class Batches:
    """Rows of sums: `full` whole batches of `size` samples or more, then the one being filled.

    If it `takes_losses`, an "error" is any loss: ABSOLUTE then sums it, and SQUARED its size.
    """

    def __init__(self, takes_losses: bool = False) -> None:
        self.takes_losses = takes_losses
        self.rows = [[0.0, 0.0, 0.0, 0.0] for _ in range(65)]
        self.full = 0
        self.size = self.room = 1
        self.count = 0
        self.fourth = self.largest = 0.0  # the sum and the largest of the squared losses' squares

    def add(self, error: float, w: float) -> None:
        absolute = w * math.fabs(error)
        squared = absolute * math.fabs(error)
        if self.takes_losses:
            absolute, squared = w * error, absolute
        newest = self.rows[64]
        newest[0] += 1.0
        newest[1] += w
        newest[2] += absolute
        newest[3] += squared
        self.fourth += squared * squared
        self.largest = max(self.largest, squared * squared)
        self.count += 1
        self.room -= 1
        if self.room <= 0:
            self._settle()

    def add_samples(self, batch: Samples, start: int, stop: int) -> None:
        for i in range(start, stop):
            self.add(batch.p[i] - batch.y[i], batch.w[i] if batch.weighted else 1.0)

    def _settle(self) -> None:
        self._move(NEWEST, self.full)
        if self.rows[self.full][COUNT] >= self.size:
            self.full += 1
            if self.full == MAX_BATCHES:
                for row in range(1, MAX_BATCHES):
                    self._move(row, row // 2)
                self.full //= 2
                self.size *= 2
        self.room = int(min(self.size - self.rows[self.full][COUNT], MAX_NEWEST))

    def _move(self, source: int, target: int) -> None:
        for column in range(4):
            self.rows[target][column] += self.rows[source][column]
            self.rows[source][column] = 0.0

    def total(self, column: int) -> float:
        total = 0.0
        for row in range(65):
            total += self.rows[row][column]
        return total

    def mean(self, loss: int) -> float:
        return self.total(loss) / self.total(WEIGHT) if self.count else _NAN

    def standard_error(self, loss: int, other: Batches | None) -> float:
        """Of the mean loss, or of its excess over that of `other`, which saw the same samples."""
        sums = [0.0] * 64
        total = weight = scale = 0.0
        for row in range(self.full):
            sums[row] = self.rows[row][loss] - (0.0 if other is None else other.rows[row][loss])
            total += sums[row]
            weight += self.rows[row][WEIGHT]
            scale += math.fabs(sums[row])
        if self.full < 2 or not (weight > 0.0 and math.isfinite(scale)):
            return _NAN
        if scale == 0.0:
            return 0.0
        squares = products = previous = 0.0
        for row in range(self.full):
            residual = (sums[row] - total * (self.rows[row][WEIGHT] / weight)) / scale
            squares += residual * residual
            products += residual * previous
            previous = residual
        # Neighbours that move together mean a memory longer than a batch. So few batches
        # understate that correlation, hence the addition.
        correlation = max(products / squares, 0.0) if squares else 0.0
        correlation = min(correlation, math.exp(-self.size / LONGEST_MEMORY))
        correlation = min(correlation + 6.0 / self.full, 0.9)
        variance = squares * self.full / (self.full - 1) * (1 + correlation) / (1 - correlation)
        return scale / weight * math.sqrt(variance * (weight / self.total(WEIGHT)))

    def has_heavy_tails(self) -> bool:
        """Whether the squared loss's own variance still hangs on a few samples.

        The largest sample's share of the fourth moment falls to zero only if that moment is
        finite. Times the kurtosis, it is below a half for light tails from 1,000 samples on.
        """
        squared = self.total(SQUARED)
        return squared > 0.0 and not self.count * (self.largest / squared) / squared < 0.5

    def absorb(self, other: Batches) -> None:
        """Lay the two streams side by side, which is sound whether or not they overlap in time."""
        if other.count > self.count:
            shorter = Batches(self.takes_losses)
            shorter.load(self.content())
            self.load(other.content())
            other = shorter
        self.spread(other, 0, self.full, other.full + 1)
        if self.full:
            self.size = max(self.size, self.count // (self.full + 1))

    def spread(self, other: Batches, first: int, n: int, over: int) -> None:
        """Add the rows of `other` from the row `first` on, `over` of them to each `n` of these."""
        for row in range(65):
            target = first + min(row, other.full) * n // over
            for column in range(4):
                self.rows[target][column] += other.rows[row][column]
        self.count += other.count
        self.fourth += other.fourth
        self.largest = max(self.largest, other.largest)

    def content(self) -> dict[str, Any]:
        return {
            "rows": np.ravel(self.rows),
            "counts": [self.count, self.full, self.size, self.room],
            "tails": np.array([self.fourth, self.largest]),
        }

    def load(self, content: dict[str, Any]) -> None:
        rows = np.asarray(content["rows"], float).reshape(65, 4)
        count, full, size, room = map(counter, content["counts"])
        fourth, largest = map(float, content["tails"])
        sizes = np.abs(rows) if self.takes_losses else rows
        is_sound: Any = (sizes >= 0).all() and (rows[:, :ABSOLUTE] >= 0).all()
        is_sound = is_sound and fourth >= 0 and largest >= 0
        is_sound = is_sound and rows[:, COUNT].max() <= count
        is_sound = is_sound and bool(count) == bool(rows[:, WEIGHT].sum())
        if not (is_sound and full < MAX_BATCHES and 1 <= size <= max(count, 1)):
            raise ValueError("the batches of losses are out of range")
        self.rows = rows.tolist()
        self.count, self.full, self.size, self.room = count, full, size, room
        self.fourth, self.largest = fourth, largest


def pool(segments: list[Batches], pooled: Batches) -> None:
    """Fill `pooled` from segments that ran side by side, however their samples were interleaved.

    A batch is the same stretch of every segment, so that what moves them all at once is seen.
    Segments that are too short for that are taken whole, as if they were independent.
    """
    longest = segments[0]
    for one in segments:
        longest = one if one.count > longest.count else longest
    is_whole = longest.full < min(MAX_BATCHES // 2, len(segments))
    pooled.full = min(len(segments), MAX_BATCHES - 1) if is_whole else longest.full
    pooled.size = longest.size
    for i in range(len(segments)):
        one = segments[i]
        if is_whole:
            pooled.spread(one, i * pooled.full // len(segments), 0, 1)
        else:
            pooled.spread(one, 0, pooled.full, max(one.full, 1))
