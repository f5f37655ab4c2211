"""A rolling metric's value at every sample."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby import errors
from offby.core import accumulator, formulas, native, rows, sliding, terms
from offby.core.guard import GUARD
from offby.windows.count import Rolling

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.core.accumulator import OnInvalid
    from offby.core.formulas import Metric
    from offby.core.layout import Term
    from offby.core.native import Floats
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


class _Slider:
    """One term's sum, or its maximum, over every window."""

    term: Term
    parameter: float
    is_max: bool
    size: int
    stores: tuple[Any, ...]
    values: Floats
    ends: Floats
    out: Floats

    def fill(self, batch: Samples, start: int, n: int) -> bool:
        """Write the windows that end at these samples to `out`, if the samples are ordinary."""
        y, p = native.at(batch.y, start), native.at(batch.p, start)
        if not terms.fill(self.term, self.parameter, terms.FULL_ZOOM, y, p, self.values, n):
            return False
        if batch.weighted and not self.is_max:
            sliding.scale(self.values, native.at(batch.w, start), n)
        sliding.slide(self.values, n, self.size, self.is_max, self.ends, self.out, y, p)
        return True


def _slider(window: Rolling, column: int, chunk: int, other: Term) -> _Slider:
    """For a column's term, or for the `other` term if the column is the weight's."""
    layout, slider = window.layout, _Slider()
    slider.term, slider.parameter, slider.size = other, 0.0, window.size
    slider.is_max = other == terms.absolute
    if column != layout.weight:
        slider.term = layout.terms[column - layout.first_term]
        slider.parameter = layout.parameters[column - layout.first_term]
    values, ends, out = slider.stores = (
        np.empty(chunk),
        np.zeros(window.size + chunk),
        np.empty(chunk),
    )
    slider.values, slider.ends, slider.out = (
        native.floats(values),
        native.floats(ends),
        native.floats(out),
    )
    return slider


def _slide(window: Rolling, metric: Metric, batch: Samples, curve: NDArray[np.float64]) -> bool:
    """The quick way, or False: it needs ordinary samples, and a metric of the errors' own sums."""
    size, layout, out = window.size, window.layout, native.floats(curve)
    is_max = metric.formula == formulas.largest and not metric.level
    is_bias, is_std = metric.formula == formulas.bias, metric.formula == formulas.std
    if not (metric.is_quotient or is_max or is_bias or is_std) or batch.n < size:
        return False
    chunk = min(size * max(rows.BLOCK // size, 1), batch.n)
    other = terms.squared
    if is_max or is_bias:
        other = terms.absolute if is_max else terms.signed_error
    top, bottom = (
        _slider(window, metric.top, chunk, other),
        _slider(window, metric.bottom, chunk, terms.unit),
    )
    firsts = _slider(window, layout.weight, chunk, terms.signed_error) if is_std else top
    for i in range(chunk):
        bottom.out[i] = size
    unzoom = 1.0 / terms.FULL_ZOOM if is_std or layout.degrees[metric.top] else 1.0
    start = 0
    while start < batch.n:
        n = min(chunk, batch.n - start)
        if (batch.weighted or window.takes_logs) and not window._is_plain(batch, start, start + n):
            return False
        top.out = native.at(out, start)
        if not top.fill(batch, start, n):
            return False
        if not is_max and (batch.weighted or metric.bottom != layout.weight):
            bottom.fill(batch, start, n)
        if is_std:
            firsts.fill(batch, start, n)
            formulas.scatters(top.out, firsts.out, bottom.out, n, terms.FULL_ZOOM)
        if not is_max:
            formulas.quotients(top.out, bottom.out, n, unzoom, metric.is_root or is_std)
        start += n
    curve[: size - 1] = formulas.UNDEFINED
    return not is_std or _mend(window, metric, batch, curve)


def _mend(window: Rolling, metric: Metric, batch: Samples, curve: NDArray[np.float64]) -> bool:
    """Sum afresh each window whose bias drowned its spread, unless there are too many."""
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
