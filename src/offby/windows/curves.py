"""A rolling metric's value at every sample."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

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
    values: NDArray[np.float64]
    ends: NDArray[np.float64]

    def fill(self, batch: Samples, start: int, n: int, out: Floats) -> None:
        values = native.floats(self.values)
        y, p = native.at(batch.y, start), native.at(batch.p, start)
        terms.fill(self.term, self.parameter, rows.FULL_ZOOM, y, p, values, n)
        if batch.weighted and not self.is_max:
            sliding.scale(values, native.at(batch.w, start), n)
        sliding.slide(values, n, self.size, self.is_max, native.floats(self.ends), out)


def _slider(window: Rolling, column: int, chunk: int) -> _Slider:
    layout, slider = window.layout, _Slider()
    slider.term, slider.parameter, slider.is_max = terms.unit, 0.0, False
    if column != layout.weight:
        slider.term = layout.terms[column - layout.first_term]
        slider.parameter = layout.parameters[column - layout.first_term]
    slider.size = window.size
    slider.values, slider.ends = np.empty(chunk), np.zeros(window.size + chunk)
    return slider


def _slide(window: Rolling, metric: Metric, batch: Samples, curve: NDArray[np.float64]) -> bool:
    """The quick way, or False: it needs ordinary samples, and a metric that is not a variance."""
    is_max = metric.formula == formulas.largest and not metric.level
    is_bias = metric.formula == formulas.bias
    size = window.size
    if not (metric.is_quotient or is_max or is_bias) or batch.n < size:
        return False
    chunk = min(size * max(rows.BLOCK // size, 1), batch.n)
    top, bottom = _slider(window, metric.top, chunk), _slider(window, metric.bottom, chunk)
    if is_max or is_bias:
        top.term = terms.signed_error
    if is_max:
        top.term, top.is_max = terms.absolute, True
    unzoom = 1.0 / rows.FULL_ZOOM if window.layout.degrees[metric.top] else 1.0
    divisors = np.full(chunk, float(size))
    out, bottoms = native.floats(curve), native.floats(divisors)
    start = 0
    while start < batch.n:
        n = min(chunk, batch.n - start)
        if not window._is_plain(batch, start, start + n):
            return False
        top.fill(batch, start, n, native.at(out, start))
        if not is_max:
            if batch.weighted or metric.bottom != window.layout.weight:
                bottom.fill(batch, start, n, bottoms)
            formulas.quotients(native.at(out, start), bottoms, n, unzoom, metric.is_root)
        start += n
    curve[: size - 1] = formulas.UNDEFINED
    return True
