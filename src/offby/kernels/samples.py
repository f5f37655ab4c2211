"""Columns of samples, as pointers, and which of them are valid."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from offby.kernels import native

LIMIT = 1e150


class Samples:
    """`n` targets `y` and predictions `p`, and `w`, `t` and `rest` where their flag says so.

    `t` is in microseconds since the epoch, and `rest` is the fraction of a microsecond more.
    `given` has `n_given` terms for each sample in turn, with NaN where one is left out.
    """

    n: int
    y: native.Floats
    p: native.Floats
    w: native.Floats
    t: native.Integers
    rest: native.Floats
    given: native.Floats
    n_given: int
    weighted: bool
    timed: bool
    precise: bool
    admitted: bool  # already checked against the clock, so none is late
    earliest: int  # the range of valid times
    latest: int
    stores: tuple[Any, ...]


def over(
    n: int, y: Any, p: Any, w: Any, t: Any = None, rest: Any = None, given: Any = None
) -> Samples:
    """Point at buffers of at least `n` 8-byte numbers, and at a matrix of `n` rows for `given`."""
    samples = Samples.__new__(Samples)
    samples.n = n
    samples.stores = (y, p, w, t, rest, given)
    samples.weighted = w is not None
    samples.timed = t is not None
    samples.precise = rest is not None
    samples.admitted = False
    samples.earliest = samples.latest = 0
    samples.n_given = 0 if given is None else given.shape[1]
    samples.y = native.floats(y)
    samples.p = native.floats(p)
    samples.w = native.floats(w) if samples.weighted else samples.y
    samples.rest = native.floats(rest) if samples.precise else samples.y
    samples.given = native.floats(given) if samples.n_given else samples.y
    if samples.timed:
        samples.t = native.integers(t)
    return samples


def like(model: Samples, n: int) -> Samples:
    """Room for `n` samples with the same columns as `model`."""
    room = over(
        n,
        np.empty(n),
        np.empty(n),
        np.empty(n) if model.weighted else None,
        np.empty(n) if model.timed else None,
        np.empty(n) if model.precise else None,
        np.empty((n, model.n_given)) if model.n_given else None,
    )
    room.earliest, room.latest = model.earliest, model.latest
    return room


def untimed(batch: Samples) -> Samples:
    y, p, w, _, _, given = batch.stores
    return over(batch.n, y, p, w, None, None, given)


def is_valid(y: float, p: float, w: float) -> bool:
    return (math.fabs(y) <= LIMIT) & (math.fabs(p) <= LIMIT) & (w >= 0.0) & (w <= LIMIT)


def weight_at(batch: Samples, i: int) -> float:
    return batch.w[i] if batch.weighted else 1.0


def is_valid_at(batch: Samples, i: int) -> bool:
    if batch.timed and not batch.earliest <= batch.t[i] <= batch.latest:
        return False
    return is_valid(batch.y[i], batch.p[i], weight_at(batch, i))


def is_absent_at(batch: Samples, i: int) -> bool:
    """Whether a row leaves no mark, as a sample or as skipped."""
    return batch.weighted and batch.w[i] == 0.0 and is_valid_at(batch, i)


def sift(batch: Samples, start: int, stop: int, kept: Samples) -> int:
    """Copy the samples that count into `kept`, which may be `batch`, and set its `n`.

    Returns the number that were invalid.
    """
    n = invalid = 0
    if not (batch.weighted or batch.timed or batch.n_given):
        # Bare pairs, read two at a time so that reads need not wait for writes.
        y, p, kept_y, kept_p = batch.y, batch.p, kept.y, kept.p
        first = start
        while start + 2 <= stop:
            y0, p0, y1, p1 = y[start], p[start], y[start + 1], p[start + 1]
            kept_y[n], kept_p[n] = y0, p0
            n += is_valid(y0, p0, 1.0)
            kept_y[n], kept_p[n] = y1, p1
            n += is_valid(y1, p1, 1.0)
            start += 2
        invalid = start - first - n
    for i in range(start, stop):
        # Copied in any case, and overwritten if it does not count: a branch would be mispredicted.
        is_sound, has_weight = is_valid_at(batch, i), weight_at(batch, i) > 0.0
        kept.y[n], kept.p[n] = batch.y[i], batch.p[i]
        if batch.weighted:
            kept.w[n] = batch.w[i]
        if batch.timed:
            kept.t[n] = batch.t[i]
        if batch.precise:
            kept.rest[n] = batch.rest[i]
        for k in range(batch.n_given):
            kept.given[n * batch.n_given + k] = batch.given[i * batch.n_given + k]
        invalid += not is_sound
        n += is_sound & has_weight
    kept.n = n
    return invalid
