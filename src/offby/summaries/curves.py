"""A rolling metric's value at every sample."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from offby.kernels import formulas, locks, native, ranks, rows, samples
from offby.metrics import plans
from offby.summaries import accumulator, errors
from offby.summaries import rolling as windows
from offby.summaries.window_sums import WindowSums

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.inputs.numbers import Column
    from offby.kernels.formulas import Formula
    from offby.kernels.native import Floats, Integers
    from offby.kernels.samples import Samples
    from offby.metrics.record import Metric
    from offby.summaries.accumulator import OnInvalid
    from offby.summaries.rolling import Rolling


def rolling(
    y_true: Column,
    y_pred: Column,
    size: int,
    metric: str | Metric = "rmse",
    *,
    w: Column | None = None,
    on_invalid: OnInvalid = "raise",
) -> NDArray[np.float64]:
    """Return what `Rolling(size)` reads after each sample, and NaN until it is full.

    >>> rolling([1, 2, 3, 4], [2, 5, 3, 2], 2, metric="mae")
    array([nan, 2. , 1.5, 1. ])
    """
    window = windows.empty(size, plans.plan([metric]), on_invalid)
    bound = window.plan.formula(window.plan.names[0])
    batch = window._read_batch(y_true, y_pred, w, None)
    curve = np.empty(batch.n)
    if _slide(window, bound, batch, curve):
        return curve
    y, p, weights = batch.stores[:3]
    kept = accumulator.counted(window, y, p, weights)
    n_kept = np.count_nonzero(kept)
    if n_kept == batch.n:
        _trace(window, bound, batch, curve)
        return curve
    present = samples.like(batch, batch.n)
    samples.sift(batch, 0, batch.n, present)
    if present.n != n_kept:
        raise ValueError("the samples changed while they were read")
    values = curve[batch.n - present.n :]
    if not _slide(window, bound, present, values):
        _trace(window, bound, present, values)
    _spread(native.floats(curve), native.octets(kept), batch.n, present.n)
    return curve


def _spread(curve: Floats, kept: Integers, n: int, n_kept: int) -> None:
    """Move the last `n_kept` values to their samples' places. One left out repeats the last."""
    latest = n - n_kept - 1
    curve[latest] = formulas.UNDEFINED
    for i in range(n):
        latest += kept[i]
        curve[i] = curve[latest]


def _trace(window: Rolling, metric: Formula, batch: Samples, curve: NDArray[np.float64]) -> None:
    out = native.floats(curve)
    with window.lock:
        for i in range(batch.n):
            window._add_samples(batch, i, i + 1)
            if i % 4096 == 4095:
                locks.breathe()
            out[i] = window._read(metric) if i + 1 >= window.size else formulas.UNDEFINED


def _slide(window: Rolling, metric: Formula, batch: Samples, curve: NDArray[np.float64]) -> bool:
    """The quick way, or False: it needs ordinary samples, and a quantile needs them unweighted."""
    if batch.n < window.size or batch.n_given or (metric.level and batch.weighted):
        return False
    sums = WindowSums(window, metric, batch)
    if not sums.write(native.floats(curve)):
        return False
    if metric.level:
        ranks.cap_curve(batch, window.size, metric.level, native.floats(curve))
    return not sums.n_lost or _mend(window, metric, batch, curve)


def _mend(window: Rolling, metric: Formula, batch: Samples, curve: NDArray[np.float64]) -> bool:
    """Sum afresh each window that lost its digits, unless there are too many."""
    size = window.size
    starts = np.flatnonzero(np.isnan(curve[size - 1 :]))
    if len(starts) * (size + 100) > 100 * batch.n:
        return False
    part = errors.empty(window.plan, False)
    with part.lock:
        for start in starts.tolist():
            rows.clear(part.layout, part.hi, part.lo)
            part._add_samples(batch, start, start + size)
            curve[start + size - 1] = part._read(metric)
    return True
