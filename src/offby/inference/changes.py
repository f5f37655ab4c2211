"""How each metric moved between a reference and the present, and whether that is a failure."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

from offby.inference import Intervals
from offby.metrics.catalogue import is_built_in
from offby.summaries.summary import Summary

RISK = 0.05
MIN_ROWS = 30
# A segment that has no interval at all is judged by its estimate from this many rows on.
MIN_ROWS_UNAIDED = 1000


class Measured(NamedTuple):
    """One side's errors. `intervals` is there when the rows were read in order, from data."""

    errors: Summary
    intervals: Intervals | None


class Change(NamedTuple):
    """`worsening` is relative, 0.1 for 10% worse, and `low` and `high` are its 95% bounds."""

    metric: str
    reference: float
    current: float
    worsening: float
    low: float
    high: float
    verdict: str | None


def changes(
    reference: Measured,
    current: Measured,
    metrics: Sequence[str],
    gated: Sequence[str],
    tolerance: float,
    n_segments: int = 0,
) -> Iterator[Change]:
    """Each metric's change. Those in `gated` get a verdict: "ok", "worse", "unsure" or "new".

    The total is judged by its estimate. One of `n_segments` is "worse" only when chance, given
    that many tries, cannot explain it.
    """
    before, now = _relative_errors(reference), _relative_errors(current)
    noise = {name: math.hypot(before[name], now[name]) for name in before if name in now}
    rows = min(reference.errors.count, current.errors.count)
    is_unaided = rows >= MIN_ROWS_UNAIDED and not any(name in noise for name in gated)
    for name in metrics:
        worsening = _worsening(name, reference.errors, current.errors)
        low, high = _bounds(worsening, noise.get(name, math.nan), RISK / 2)
        verdict = None
        if name in gated:
            surely = worsening
            if n_segments and not is_unaided:
                risk = RISK / (n_segments * len(gated))
                surely, _ = _bounds(worsening, noise.get(name, math.nan), risk)
            limit = tolerance + 1e-12  # rounding alone fails nothing
            verdict = "worse" if surely > limit else "ok" if worsening <= limit else "unsure"
            verdict = verdict if reference.errors.count else "new"
        values = reference.errors.get(name), current.errors.get(name)
        yield Change(name, *values, worsening, low, high, verdict)


def _worsening(name: str, reference: Summary, current: Summary) -> float:
    """How far a metric moved the wrong way, over the reference's distance from perfect."""
    record, before = current.plan.record(name), reference.get(name)
    rise = record.badness(current.get(name)) - record.badness(before)
    # Of a user's own scores, only a fraction is known to end at 1.
    ends_at_one = record.better == "higher" and (is_built_in(name) or record.unit == "fraction")
    yardstick = abs(before - ends_at_one)
    if record.better == "zero" and record.unit == "target" and "rmse" in reference.metrics:
        yardstick = reference.get("rmse")  # a good model's bias is near zero, so it is none
    if math.isnan(rise) or yardstick:
        return rise / (yardstick or 1)
    return math.inf if rise > 0 else 0.0


def _relative_errors(side: Measured) -> dict[str, float]:
    """The standard error of each metric that has one, over the metric itself."""
    errors, found = side.errors, {}
    if side.intervals is not None:
        estimates: dict[str, Any] = side.intervals.to_dict()
        for name, error in side.intervals.standard_errors().items():
            found[name] = error / (estimates[name] or 1)
        found["mse"] = 2 * found["rmse"]
    elif errors.weight == errors.count >= MIN_ROWS and {"mae", "rmse"} <= {*errors.metrics}:
        # Sums keep no order, so this takes the rows to be independent.
        shape = errors.get("rmse") / errors.get("mae") if errors.get("mae") else 1.0
        found["mae"] = math.sqrt(max(shape * shape - 1, 0) / (errors.count - 1))
    return {name: error for name, error in found.items() if math.isfinite(error)}


def _bounds(worsening: float, relative_error: float, risk: float) -> tuple[float, float]:
    z = -NormalDist().inv_cdf(risk)
    student = z + (z**3 + z) / (4 * (MIN_ROWS - 1))
    factor = math.exp(min(student * relative_error, 700))
    return (1 + worsening) / factor - 1, (1 + worsening) * factor - 1
