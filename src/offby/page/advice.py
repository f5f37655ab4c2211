"""Whether a model aims where its metric wants it to: at the mean, or at a quantile."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offby.metrics import catalogue
from offby.metrics.plans import CROSSED, TIED
from offby.plot.view import View

SURE = 4  # standard errors
_NOTABLE_MISS = 0.2  # of the smaller of a level and the rest
# The mean of what the target may be is the best prediction for these, and its median for those.
_OF_MEAN = {
    *("mse", "rmse", "nrmse", "r2", "explained_variance", "std", "bias", "pbias", "pearson"),
    *("concordance", "poisson", "gamma", "tweedie", "d2", "skill", "rmsse"),
}
_OF_MEDIAN = {"mae", "wape", "relative_mae", "mase"}


class Miss(NamedTuple):
    """Adding `shift` to each prediction would put `level` of the targets at or below it."""

    level: float
    share: float
    shift: float
    cut: float


def wants_mean(metric: str | None) -> bool:
    return metric is None or metric.partition(":")[0] in _OF_MEAN


def level_of(metric: str) -> float | None:
    """The quantile that is the best prediction for a metric, if one is."""
    if metric.startswith("pinball:") and 0 < (level := catalogue.parse(metric)[1]) < 1:
        return level
    return 0.5 if metric in _OF_MEDIAN else None


def miss(view: View, level: float) -> Miss | None:
    """From the sample. Targets that equal their prediction count for whichever side needs them."""
    assert view.sample is not None
    _, error, weights = view.sample
    share = float(np.clip(level, weights[error > 0].sum(), weights[error >= 0].sum()))
    if not _is_off(share, level, 1 / float(weights @ weights)):
        return None
    shift = float(view.sample.quantiles(-error, level))
    before, after = (
        weights @ np.maximum(-level * e, (1 - level) * e) for e in (error, error + shift)
    )
    return Miss(level, share, shift, float(1 - after / before))


def faults(name: str, view: View) -> Iterator[str]:
    """What is wrong with a model's intervals and quantiles."""
    count = view.figures["count"]

    def is_wrong(share: float, level: float) -> bool:
        """Where most targets are 0, say, a right quantile of 0 has more than its share."""
        least = share - view.figures[TIED] / count
        return _is_off(min(max(level, least), share), level, count)

    for level, share in view.shares("coverage").items():
        if is_wrong(share, level):
            yield (
                f"The {100 * level:g}% intervals of {name} hold {share:.1%} of the targets, so "
                f"they are too {'wide' if share > level else 'narrow, or off centre'}."
            )
    off = {q: share for q, share in view.calibration.items() if is_wrong(share, q)}
    if off:
        level = max(off, key=lambda q: abs(off[q] - q))
        yield (
            f"The {100 * level:g}% quantile of {name} is too "
            f"{'high' if off[level] > level else 'low'}: {off[level]:.1%} of the targets are at "
            "or below it."
        )
    if crossed := view.figures.get(CROSSED):
        yield f"The quantiles of {name} cross in {crossed:,} of {count:,} rows."


def _is_off(share: float, level: float, rows: float) -> bool:
    chance = SURE * math.sqrt(level * (1 - level) / max(rows, 1))
    return abs(share - level) > max(chance, _NOTABLE_MISS * min(level, 1 - level))
