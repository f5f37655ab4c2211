"""Schema of samples, as pointers."""

from __future__ import annotations

from typing import Any

import numpy as np

from offby.kernels import native


class Samples:
    """`n` targets `y` and predictions `p`, and `w`, `t` and `rest` where their flag says so.

    `t` is in microseconds since the epoch, and `rest` is the fraction of a microsecond more.
    """

    n: int
    y: native.Floats
    p: native.Floats
    w: native.Floats
    t: native.Integers
    rest: native.Floats
    weighted: bool
    timed: bool
    precise: bool
    admitted: bool  # already checked against the clock, so none is late
    stores: tuple[Any, ...]


def over(n: int, y: Any, p: Any, w: Any, t: Any, rest: Any) -> Samples:
    """Point at buffers of at least `n` 8-byte numbers. The last three may be None."""
    samples = Samples.__new__(Samples)
    samples.n = n
    samples.stores = (y, p, w, t, rest)
    samples.weighted = w is not None
    samples.timed = t is not None
    samples.precise = rest is not None
    samples.admitted = False
    samples.y = native.floats(y)
    samples.p = native.floats(p)
    samples.w = native.floats(w) if samples.weighted else samples.y
    samples.rest = native.floats(rest) if samples.precise else samples.y
    if samples.timed:
        samples.t = native.integers(t)
    return samples


def like(model: Samples, n: int) -> Samples:
    """Room for `n` samples with the same columns as `model`."""
    return over(
        n,
        np.empty(n),
        np.empty(n),
        np.empty(n) if model.weighted else None,
        np.empty(n) if model.timed else None,
        np.empty(n) if model.precise else None,
    )


def untimed(batch: Samples) -> Samples:
    y, p, w = batch.stores[:3]
    return over(batch.n, y, p, w, None, None)


def copy_one(source: Samples, i: int, target: Samples, at: int) -> None:
    target.y[at], target.p[at] = source.y[i], source.p[i]
    if source.weighted:
        target.w[at] = source.w[i]
    if source.timed:
        target.t[at] = source.t[i]
    if source.precise:
        target.rest[at] = source.rest[i]
