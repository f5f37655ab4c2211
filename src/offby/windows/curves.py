"""A rolling metric's value at every sample."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offby import errors
from offby.core import accumulator, formulas, native, rows
from offby.core.guard import GUARD
from offby.windows import ranks
from offby.windows.count import Rolling
from offby.windows.sums import WindowSums

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.core.accumulator import OnInvalid
    from offby.core.formulas import Metric
    from offby.core.numbers import Column
    from offby.core.samples import Samples


def rolling(
    y_true: Column,
    y_pred: Column,
    size: int,
    metric: str = "rmse",
    *,
    w: Column | None = None,
    on_invalid: OnInvalid = "raise",
) -> NDArray[np.float64]:
    """Return what `Rolling(size)` reads after each sample, and NaN until it is full.

    >>> rolling([1, 2, 3, 4], [2, 5, 3, 2], 2, metric="mae")
    array([nan, 2. , 1.5, 1. ])
    """
    window = Rolling(size, [metric], on_invalid=on_invalid)
    bound = window.plan.metric(metric)
    batch = window._read_batch(y_true, y_pred, w, None)
    curve = np.empty(batch.n)
    if _slide(window, bound, batch, curve):
        return curve
    y, p, weights = batch.stores[:3]
    kept = accumulator.counted(window, y, p, weights)
    if kept.all():
        _trace(window, bound, batch, curve)
        return curve
    values = rolling(y[kept], p[kept], size, metric, w=None if weights is None else weights[kept])
    curve[:] = np.append(np.nan, values)[kept.cumsum()]  # one left out repeats the last value
    return curve


def _trace(window: Rolling, metric: Metric, batch: Samples, curve: NDArray[np.float64]) -> None:
    out = native.floats(curve)
    with GUARD:
        for i in range(batch.n):
            window._add_one_of(batch, i)
            out[i] = window._read(metric) if i + 1 >= window.size else formulas.UNDEFINED


def _slide(window: Rolling, metric: Metric, batch: Samples, curve: NDArray[np.float64]) -> bool:
    """The quick way, or False: it needs ordinary samples, and a quantile needs them unweighted."""
    if batch.n < window.size or (metric.level and batch.weighted):
        return False
    sums = WindowSums(window, metric, batch)
    if not sums.write(native.floats(curve)):
        return False
    if metric.level:
        ranks.cap_curve(batch, window.size, metric.level, native.floats(curve))
    return not sums.n_lost or _mend(window, metric, batch, curve)


def _mend(window: Rolling, metric: Metric, batch: Samples, curve: NDArray[np.float64]) -> bool:
    """Sum afresh each window that lost its digits, unless there are too many."""
    size = window.size
    starts = np.flatnonzero(np.isnan(curve[size - 1 :]))
    if len(starts) * (size + 100) > 100 * batch.n:
        return False
    part = errors.empty(window.plan, False)
    with GUARD:
        for start in starts.tolist():
            rows.clear(part.layout, part.hi, part.lo)
            part._add_samples(batch, start, start + size)
            curve[start + size - 1] = part._read(metric)
    return True
