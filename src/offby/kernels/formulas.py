"""Each metric as a formula over a row."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from offby.kernels.layout import Layout
    from offby.kernels.native import Floats

Function = Callable[["Formula", "Floats", "Floats"], float]

UNDEFINED = float("nan")
_MOST_CANCELLED = 100.0  # of a second moment over its scatter, which leaves 13 digits


class Formula:
    """A function of a row, bound to the columns that it reads."""

    name: str
    function: Function
    layout: Layout
    top: int
    bottom: int
    is_quotient: bool  # of `top` and `bottom` alone, as `quotient` computes it
    is_root: bool
    level: float  # of a quantile, else 0
    needs: str  # the columns that it reads beside `top`, `bottom` and the weight


def quotient(top: float, bottom: float, unzoom: float, is_root: bool) -> float:
    """`unzoom` is one over the zoom where `top` is a sum of squares, and 1 elsewhere."""
    ratio = top / bottom if bottom > 0.0 else UNDEFINED
    return math.sqrt(ratio) * unzoom if is_root else ratio * unzoom * unzoom


def unzoom_of(layout: Layout, hi: Floats, column: int) -> float:
    return 1.0 / hi[layout.zoom] if layout.degrees[column] and hi[layout.zoom] else 1.0


def mean(metric: Formula, hi: Floats, lo: Floats) -> float:
    top, bottom = metric.top, metric.bottom
    unzoom = unzoom_of(metric.layout, hi, top)
    return quotient(hi[top] + lo[top], hi[bottom] + lo[bottom], unzoom, metric.is_root)


def total(metric: Formula, hi: Floats, lo: Floats) -> float:
    return hi[metric.top] + lo[metric.top]


def nrmse(metric: Formula, hi: Floats, lo: Floats) -> float:
    top, bottom, layout = metric.top, metric.bottom, metric.layout
    weight, unzoom = _weight(layout, hi, lo), unzoom_of(layout, hi, top)
    return _normalised(hi[top] + lo[top], hi[bottom] + lo[bottom], weight, unzoom)


def largest(metric: Formula, hi: Floats, lo: Floats) -> float:
    """It is negative in a monitor's rows from before it was tracked."""
    value = hi[metric.layout.largest]
    return value if hi[metric.layout.count] and value >= 0.0 else UNDEFINED


def bias(metric: Formula, hi: Floats, lo: Floats) -> float:
    layout = metric.layout
    return quotient(error_sum(layout, hi, lo), _weight(layout, hi, lo), 1.0, False)


def std(metric: Formula, hi: Floats, lo: Floats) -> float:
    layout = metric.layout
    scatter = _scatter(layout, hi, lo, layout.error)
    return quotient(scatter, _weight(layout, hi, lo), unzoom_of(layout, hi, layout.error), True)


def r2(metric: Formula, hi: Floats, lo: Floats) -> float:
    layout = metric.layout
    return _explained(hi[metric.top] + lo[metric.top], _scatter(layout, hi, lo, layout.target))


def explained_variance(metric: Formula, hi: Floats, lo: Floats) -> float:
    layout = metric.layout
    residual = _scatter(layout, hi, lo, layout.error)
    return _explained(residual, _scatter(layout, hi, lo, layout.target))


def pearson(metric: Formula, hi: Floats, lo: Floats) -> float:
    layout = metric.layout
    y, p = layout.target, layout.prediction
    comoment = _covariation(layout, hi, lo)
    return _correlation(comoment, _scatter(layout, hi, lo, y), _scatter(layout, hi, lo, p))


def concordance(metric: Formula, hi: Floats, lo: Floats) -> float:
    """Lin's. Its divisor, both variances and the squared bias, is the MSE plus two covariances."""
    agreement = 2.0 * _covariation(metric.layout, hi, lo)
    ratio = quotient(agreement, agreement + (hi[metric.top] + lo[metric.top]), 1.0, False)
    return math.copysign(1.0, ratio) if math.fabs(ratio) > 1.0 else ratio


def relative_bias(metric: Formula, hi: Floats, lo: Floats) -> float:
    level = hi[metric.bottom] + lo[metric.bottom]
    return quotient(error_sum(metric.layout, hi, lo), level, 1.0, False)


def d2(metric: Formula, hi: Floats, lo: Floats) -> float:
    """`bottom` is the null deviance, which a mean target that is no valid prediction lacks."""
    layout, null = metric.layout, hi[metric.bottom] + lo[metric.bottom]
    if hi[layout.first_mean + metric.bottom - layout.first_null] <= 0.0 or math.isinf(null):
        return UNDEFINED
    return _explained(hi[metric.top] + lo[metric.top], null)


def _covariation(layout: Layout, hi: Floats, lo: Floats) -> float:
    y, p = layout.target, layout.prediction
    cross = hi[layout.cross] + lo[layout.cross]
    return _comoment(cross, hi[y] + lo[y], hi[p] + lo[p], _weight(layout, hi, lo))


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
    return max(_comoment(second, first, first, weight), 0.0)


def _comoment(cross: float, first: float, other_first: float, weight: float) -> float:
    """A sum of products of offsets from pivots, restated about the means."""
    return cross - first / weight * other_first if weight > 0.0 else 0.0


def _explained(residual: float, scatter: float) -> float:
    return 1.0 - quotient(residual, scatter, 1.0, False)


def _normalised(squares: float, levels: float, weight: float, unzoom: float) -> float:
    rmse = quotient(squares, weight, unzoom, True)
    return quotient(rmse, quotient(levels, weight, 1.0, False), 1.0, False)


def _correlation(comoment: float, y_scatter: float, p_scatter: float) -> float:
    spread = math.sqrt(y_scatter) * math.sqrt(p_scatter)
    return max(-1.0, min(1.0, comoment / spread)) if spread > 0.0 else UNDEFINED


def named(name: str) -> Formula:
    """A new formula of the kind that a metric's record names, not yet bound."""
    if name in ("mean", "root_mean"):
        return _unbound(mean, "")
    if name == "nrmse":
        return _unbound(nrmse, "")
    if name == "total":
        return _unbound(total, "")
    if name == "largest":
        return _unbound(largest, "largest")
    if name == "quantile":  # read from the sketch, and capped by the largest error
        return _unbound(largest, "largest sketch")
    if name == "bias":
        return _unbound(bias, "error")
    if name == "std":
        return _unbound(std, "error")
    if name == "r2":
        return _unbound(r2, "target")
    if name == "explained_variance":
        return _unbound(explained_variance, "error target")
    if name == "pearson":
        return _unbound(pearson, "target prediction")
    if name == "concordance":
        return _unbound(concordance, "target prediction")
    if name == "relative_bias":
        return _unbound(relative_bias, "error")
    if name == "d2":
        return _unbound(d2, "")
    raise ValueError(f"there is no formula called {name!r:.60}")


def _unbound(function: Function, needs: str) -> Formula:
    formula = Formula()
    formula.function, formula.needs, formula.is_quotient = function, needs, function == mean
    formula.level = 0.0
    return formula


# The same formulas over `n` windows' sums, for curves.


def quotients(
    tops: Floats, bottoms: Floats, out: Floats, n: int, unzoom: float, is_root: bool
) -> None:
    for i in range(n):
        out[i] = quotient(tops[i], bottoms[i], unzoom, is_root)


def scatters(seconds: Floats, firsts: Floats, weights: Floats, n: int) -> int:
    """Replace each second moment by the scatter. Where digits are lost, write NaN and count it."""
    n_lost = 0
    for i in range(n):
        scatter = _about_mean(firsts[i], seconds[i], weights[i])
        is_lost = _MOST_CANCELLED * scatter < seconds[i]
        n_lost += is_lost
        seconds[i] = UNDEFINED if is_lost else scatter
    return n_lost


def comoments(crosses: Floats, y_firsts: Floats, p_firsts: Floats, weights: Floats, n: int) -> None:
    for i in range(n):
        crosses[i] = _comoment(crosses[i], y_firsts[i], p_firsts[i], weights[i])


def explained(residuals: Floats, scatter: Floats, out: Floats, n: int) -> None:
    for i in range(n):
        out[i] = _explained(residuals[i], scatter[i])


def nrmses(
    squares: Floats, levels: Floats, weights: Floats, out: Floats, n: int, unzoom: float
) -> None:
    for i in range(n):
        out[i] = _normalised(squares[i], levels[i], weights[i], unzoom)


def correlations(
    crosses: Floats, y_scatters: Floats, p_scatters: Floats, out: Floats, n: int
) -> None:
    for i in range(n):
        out[i] = _correlation(crosses[i], y_scatters[i], p_scatters[i])
