"""The few sums that drift on time reads, in plain rows that NumPy can work on."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.kernels import native, samples

# INVALID counts the invalid predictions, and ROWS every sample, valid or not. PEAK is the largest
# term of SQUARED. The others are weighted sums over the valid samples.
COUNT, WEIGHT, WEIGHT2, ABSOLUTE, SIGNED, SQUARED, TARGET, INVALID, ROWS, PEAK = range(10)
WIDTH = 10
# Values are held within these, so that no sum or square of one overflows.
LARGEST_VALUE, LEAST_WEIGHT, LARGEST_WEIGHT = 1e100, 1e-30, 1e30


def of_samples(y_true: Any, y_pred: Any, w: Any, places: Any, n_rows: int) -> NDArray[np.float64]:
    """Add each sample to the row at its place. The columns are contiguous, and `w` may be None."""
    found = np.zeros((n_rows, WIDTH))
    batch = samples.over(len(places), y_true, y_pred, w)
    out, where = native.floats(found), native.small_integers(places)
    top, lightest, heaviest = float(LARGEST_VALUE), float(LEAST_WEIGHT), float(LARGEST_WEIGHT)
    for i in range(batch.n):
        y, p, weight = batch.y[i], batch.p[i], samples.weight_at(batch, i)
        row = native.at(out, 10 * where[i])
        if not samples.is_valid(y, p, weight):
            row[7] += 0.0 if samples.is_valid(0.0, p, 1.0) else 1.0
            row[8] += 1.0
        elif weight > 0.0:
            error, weight = max(-top, min(p - y, top)), max(lightest, min(weight, heaviest))
            square = weight * error * error
            row[0] += 1.0
            row[1] += weight
            row[2] += weight * weight
            row[3] += weight * math.fabs(error)
            row[4] += weight * error
            row[5] += square
            row[6] += weight * min(math.fabs(y), top)
            row[8] += 1.0
            row[9] = max(row[9], square)
    return found


def of_rows(rows: Any, places: Any, n_rows: int) -> NDArray[np.float64]:
    """Add each of some rows to the row at its place, which is from 0 to below `n_rows`."""
    found = np.zeros((n_rows, WIDTH))
    given, store = np.ascontiguousarray(rows, np.float64), np.ascontiguousarray(places, np.int64)
    n = len(store)
    if given.shape != (n, WIDTH) or (n and not 0 <= store.min() <= store.max() < n_rows):
        raise IndexError("the rows do not fit their places")
    out, source, where = native.floats(found), native.floats(given), native.integers(store)
    for i in range(n):
        row = native.at(out, 10 * where[i])
        for k in range(9):
            row[k] += source[10 * i + k]
        row[9] = max(row[9], source[10 * i + 9])
    return found
