"""Each metric as a formula over a row."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from offby.core.layout import Layout
    from offby.core.native import Floats

Formula = Callable[["Metric", "Floats", "Floats"], float]

UNDEFINED = float("nan")


class Metric:
    """A formula, bound to the columns that it reads."""

    name: str
    formula: Formula
    layout: Layout
    top: int
    bottom: int
    is_quotient: bool  # of `top` and `bottom` alone, as `quotient` computes it
    is_root: bool
    level: float  # of a quantile, else 0


def quotient(top: float, bottom: float, unzoom: float, is_root: bool) -> float:
    """`unzoom` is one over the zoom where `top` is a sum of squares, and 1 elsewhere."""
    ratio = top / bottom if bottom > 0.0 else UNDEFINED
    return math.sqrt(ratio) * unzoom if is_root else ratio * unzoom * unzoom


def quotients(tops: Floats, bottoms: Floats, n: int, unzoom: float, is_root: bool) -> None:
    """Replace each of `tops` by its `quotient`."""
    for i in range(n):
        tops[i] = quotient(tops[i], bottoms[i], unzoom, is_root)


def scatters(seconds: Floats, firsts: Floats, weights: Floats, n: int, zoom: float) -> None:
    """Replace each second moment by the scatter, or by NaN where that loses over a digit."""
    for i in range(n):
        scatter = _about_mean(firsts[i] * zoom, seconds[i], weights[i])
        seconds[i] = scatter if 10.0 * scatter >= seconds[i] else UNDEFINED


def unzoom_of(layout: Layout, hi: Floats, column: int) -> float:
    return 1.0 / hi[layout.zoom] if layout.degrees[column] and hi[layout.zoom] else 1.0


def mean(metric: Metric, hi: Floats, lo: Floats) -> float:
    top, bottom = metric.top, metric.bottom
    unzoom = unzoom_of(metric.layout, hi, top)
    return quotient(hi[top] + lo[top], hi[bottom] + lo[bottom], unzoom, metric.is_root)


def nrmse(metric: Metric, hi: Floats, lo: Floats) -> float:
    top, bottom, layout = metric.top, metric.bottom, metric.layout
    weight = _weight(layout, hi, lo)
    rmse = quotient(hi[top] + lo[top], weight, unzoom_of(layout, hi, top), True)
    return quotient(rmse, quotient(hi[bottom] + lo[bottom], weight, 1.0, False), 1.0, False)


def largest(metric: Metric, hi: Floats, lo: Floats) -> float:
    return hi[metric.layout.largest] if hi[metric.layout.count] else UNDEFINED


def bias(metric: Metric, hi: Floats, lo: Floats) -> float:
    layout = metric.layout
    return quotient(error_sum(layout, hi, lo), _weight(layout, hi, lo), 1.0, False)


def std(metric: Metric, hi: Floats, lo: Floats) -> float:
    layout = metric.layout
    scatter = _scatter(layout, hi, lo, layout.error)
    return quotient(scatter, _weight(layout, hi, lo), unzoom_of(layout, hi, layout.error), True)


def r2(metric: Metric, hi: Floats, lo: Floats) -> float:
    return _explained(metric.layout, hi, lo, hi[metric.top] + lo[metric.top])


def explained_variance(metric: Metric, hi: Floats, lo: Floats) -> float:
    layout = metric.layout
    return _explained(layout, hi, lo, _scatter(layout, hi, lo, layout.error))


def pearson(metric: Metric, hi: Floats, lo: Floats) -> float:
    layout = metric.layout
    y, p = layout.target, layout.prediction
    spread = math.sqrt(_scatter(layout, hi, lo, y)) * math.sqrt(_scatter(layout, hi, lo, p))
    if not spread > 0.0:
        return UNDEFINED
    drift = (hi[y] + lo[y]) / _weight(layout, hi, lo) * (hi[p] + lo[p])
    return max(-1.0, min(1.0, (hi[layout.cross] + lo[layout.cross] - drift) / spread))


def error_sum(layout: Layout, hi: Floats, lo: Floats) -> float:
    weight = _weight(layout, hi, lo)
    offsets = (hi[layout.error] + lo[layout.error]) * unzoom_of(layout, hi, layout.error)
    return hi[layout.error_pivot] * weight + (hi[layout.error_pivot + 1] * weight + offsets)


def _weight(layout: Layout, hi: Floats, lo: Floats) -> float:
    return hi[layout.weight] + lo[layout.weight]


def _scatter(layout: Layout, hi: Floats, lo: Floats, column: int) -> float:
    """The weighted sum of squared distances from the mean, zoomed."""
    first, second = hi[column] + lo[column], hi[column + 1] + lo[column + 1]
    return _about_mean(first, second, _weight(layout, hi, lo))


def _about_mean(first: float, second: float, weight: float) -> float:
    return max(second - first / weight * first, 0.0) if weight > 0.0 else 0.0


def _explained(layout: Layout, hi: Floats, lo: Floats, residual: float) -> float:
    return 1.0 - quotient(residual, _scatter(layout, hi, lo, layout.target), 1.0, False)
