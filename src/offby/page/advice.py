"""Whether a model aims where its metric wants it to: at the mean, or at a quantile."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offby.metrics import catalogue
from offby.metrics.plans import CROSSED, TIED
from offby.page.phrases import Finding, listed, percent, rough, shortened, too
from offby.plot.view import View
from offby.plot.words import amount

_SURE = 4  # standard errors
_NOTABLE_BIAS = 0.25  # of the RMSE
_BIAS_BANDS = 5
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


def on_bias(views: dict[str, View], metric: str | None) -> Finding:
    return _of_mean(views) if wants_mean(metric) else _of_quantile(views, str(metric))


def _of_mean(views: dict[str, View]) -> Finding:
    sentences, fair = [], []
    for name, view in views.items():
        if bias := _overall_bias(view):
            cut = 1 - math.sqrt(max(1 - (bias / view.figures["rmse"]) ** 2, 0))
            sentences.append(
                f"{name} runs {too(bias)} on average. "
                f"Correcting that alone would cut its RMSE by {percent(cut)}."
            )
        elif hidden := _hidden_bias(view):
            sentences.append(f"{name} has little bias overall, but runs {hidden}.")
        elif {"bias", "rmse"} <= view.figures.keys() and view.figures["count"] > _SURE**2:
            fair.append(name)
    sentences, is_warning = shortened(sentences), bool(sentences)
    if fair:
        sentences.append(f"{listed(fair)} show{'s' * (len(fair) == 1)} no clear bias.")
    return Finding("Bias", sentences, is_warning)


def _of_quantile(views: dict[str, View], metric: str) -> Finding:
    """For a metric that the mean does not minimise, removing the bias could raise it."""
    sentences, fair, level = [], [], level_of(metric)
    for name, view in views.items():
        if level is None or view.sample is None or view.figures["count"] <= _SURE**2:
            continue
        if (miss := _miss(view, level)) is None:
            fair.append(name)
            continue
        title = view.title("mae" if metric == "mase" else metric)
        sentences.append(
            f"{name} runs {too(-miss.shift)}: {miss.share:.0%} of the targets are at or below it, "
            f"where {view.title(metric)} calls for {100 * level:g}%. "
            f"Correcting that alone would cut its {title} by {percent(miss.cut)}."
        )
    sentences, is_warning = shortened(sentences), bool(sentences)
    if fair and level:
        aim = "the median" if level == 0.5 else f"the {100 * level:g}% quantile"
        sentences.append(f"{listed(fair)} show{'s' * (len(fair) == 1)} no clear bias from {aim}.")
    return Finding("Bias", sentences, is_warning)


def on_calibration(views: dict[str, View]) -> Finding:
    faults = {name: " ".join(_faults(name, view)) for name, view in views.items()}
    sentences = shortened(list(filter(None, faults.values())))
    is_warning = bool(sentences)
    if fair := [name for name, view in views.items() if view.calibration and not faults[name]]:
        sentences.append(f"The quantiles of {listed(fair)} show no clear fault.")
    return Finding("Calibration", sentences, is_warning)


def lean(view: View, metric: str) -> float | None:
    """By how much a model's predictions are above the best ones for the metric, if clearly."""
    if wants_mean(metric):
        return _overall_bias(view)
    level = level_of(metric)
    miss = _miss(view, level) if level and view.sample else None
    return None if miss is None else -miss.shift


def _overall_bias(view: View) -> float | None:
    bias: float = view.figures.get("bias", math.nan)
    return bias if _is_notable(bias, view, view.figures["count"]) else None


def _is_notable(bias: float, view: View, count: int) -> bool:
    rmse: float = view.figures.get("rmse", math.nan)
    return abs(bias) > rmse * max(_NOTABLE_BIAS, _SURE / math.sqrt(max(count, 1))) > 0


def _hidden_bias(view: View) -> str:
    """The ranges of prediction whose biases cancel out in the mean."""
    bands = view.sample.bands(_BIAS_BANDS) if view.sample else []
    notable = [band for band in bands if _is_notable(band.bias, view, band.rows)]
    if not notable:
        return ""
    ends = {pick(notable, key=lambda band: band.bias) for pick in (min, max)}
    return " and ".join(
        f"{too(band.bias)} when it predicts {_range(band.low, band.high)}" for band in sorted(ends)
    )


def _range(low: float, high: float) -> str:
    spell = rough if high - low > 0.1 * abs(high) else amount
    return " to ".join(dict.fromkeys(map(spell, (low, high))))


def _miss(view: View, level: float) -> Miss | None:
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


def _faults(name: str, view: View) -> Iterator[str]:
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
    chance = _SURE * math.sqrt(level * (1 - level) / max(rows, 1))
    return abs(share - level) > max(chance, _NOTABLE_MISS * min(level, 1 - level))
