"""How far a metric would move by chance: measured on blocks of rows, or estimated from sums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from offby.inputs.batch import Floats
from offby.kernels.table import Table
from offby.metrics import catalogue
from offby.metrics.plans import NotTrackedError, Plan
from offby.metrics.record import Metric
from offby.summaries import errors
from offby.summaries.blocks import MOST_BLOCKS, Blocks, is_order_statistic
from offby.summaries.row_facts import SHAPE_METRICS

_SQUARES = ("r2", "explained_variance", "pearson", "concordance", "msle", "log_cosh", "skill")
_DEVIANCES = ("poisson", "gamma", "tweedie", "d2")
_FEWEST_BLOCKS = 4
_MOST_CORRELATION = 0.9
# Where sums do not tell: a row's relative variance, and the factor by which weights raise it.
_UNKNOWN_SHAPE = 2.0
_UNKNOWN_WEIGHTS = 3.0


@dataclass
class Measured:
    """One model on one side, with a row for each segment or one row for the total.

    `invalid` has the least and the most of each row's skipped samples that can be the model's own.
    """

    plan: Plan
    table: Table
    invalid: tuple[Floats, Floats]
    blocks: Sequence[Blocks] = ()
    has_rows: bool = False
    count: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.count = self.table.read([self.plan.count])[0]

    def get(self, metric: str) -> Floats:
        """NaN if it is not tracked."""
        try:
            return self.table.read([self.plan.formula(metric)])[0]  # type: ignore[no-any-return]
        except NotTrackedError:
            if self.has_rows and metric in SHAPE_METRICS:
                plan, table, owners, _ = self.blocks[0]
                whole = table.regrouped(owners, len(self.table))
                return np.asarray(whole.read([plan.formula(metric)])[0])
            return np.full(len(self.table), np.nan)


class Scale(NamedTuple):
    """Where a metric's noise is measured: on the log of its distance from `perfect`, or as it is.

    The distance grows as the errors' size to the power `degree`.
    """

    record: Metric
    perfect: float
    is_log: bool
    degree: float

    @staticmethod
    def of(name: str, record: Metric, values: Floats) -> "Scale":
        # Of a user's own scores, only a fraction is known to end at 1.
        is_bounded = catalogue.is_built_in(name) or record.unit == "fraction"
        perfect = float(record.better == "higher" and is_bounded)
        is_log = bool(perfect) or (record.better == "lower" and not (values < 0).any())
        is_square = record.unit == "squared" or record.name in _SQUARES + _DEVIANCES
        return Scale(record, perfect, is_log, 2.0 if is_square else 1.0)

    def distance(self, values: Floats) -> Floats:
        return np.abs(values - self.perfect)


class Noise(NamedTuple):
    """A variance for each row, with its degrees of freedom. NaN where it is not known."""

    variance: Floats
    freedom: Floats


def from_blocks(side: Measured, scales: dict[str, Scale], is_reference: bool) -> dict[str, Noise]:
    """The jackknife over blocks. Where rows are cut in two ways, the noisier one counts."""
    unknown = np.full(len(side.table), np.nan)
    found = dict.fromkeys(scales, Noise(unknown, unknown))
    names = [name for name, scale in scales.items() if not is_order_statistic(scale.record)]
    for blocks in side.blocks:
        sizes = np.bincount(blocks.owners, minlength=len(side.table))
        for name, values in zip(names, blocks.without_each(names, len(sizes)), strict=True):
            if (scale := scales[name]).is_log:
                shares = scale.distance(values) / scale.distance(side.get(name))
                values = np.log(np.maximum(shares, math.exp(-3 * scale.degree)))
            new, old = _jackknife(values, sizes), found[name]
            if is_reference and scale.is_log:
                new = _without_worst_block(new, values, sizes)
            is_noisier = (new.variance > old.variance) | np.isnan(old.variance)
            found[name] = Noise(*np.where(is_noisier, new, old))
    return found


def _jackknife(values: Floats, sizes: Any) -> Noise:
    is_block = (np.arange(len(values))[:, None] < sizes) & np.isfinite(values)
    mean = values.sum(axis=0, where=is_block) / is_block.sum(axis=0)
    residuals = np.where(is_block, values - mean, 0.0)
    squares = (residuals**2).sum(axis=0)
    # Neighbours that move together mean a memory longer than a block. Few blocks understate that.
    correlation = np.nan_to_num((residuals[1:] * residuals[:-1]).sum(axis=0) / squares)
    correlation = (correlation + (1 + 7 * correlation) / sizes).clip(0, _MOST_CORRELATION)
    memory = (1 + correlation) / (1 - correlation)
    variance = squares * (sizes - 1) / sizes * memory
    return Noise(np.where(sizes >= _FEWEST_BLOCKS, variance, np.nan), (sizes - 1) / memory)


def _without_worst_block(whole: Noise, values: Floats, sizes: Any) -> Noise:
    """What matters of a reference is how lucky it may have been. One outlier made it unlucky."""
    if len(values) < _FEWEST_BLOCKS:
        return whole
    second = np.partition(values, 1, axis=0)[1]
    variance = _jackknife(np.maximum(values, second), sizes).variance
    return whole._replace(variance=variance.clip(whole.variance / 2, whole.variance))


def from_sums(side: Measured, name: str, scale: Scale) -> Any:
    """The variance if the rows were independent and of equal weight, by the errors' shape."""
    record, n, rmse = scale.record, side.count, side.get("rmse")
    shape = np.nan_to_num((rmse / side.get("mae")) ** 2 - 1, nan=_UNKNOWN_SHAPE).clip(0)
    if is_order_statistic(record):
        return _of_order_statistic(side, name, shape)
    if record.ideal:  # a share of the rows, which is no steadier for having left its level
        shares = side.get(name)
        return np.maximum(shares * (1 - shares), record.ideal * (1 - record.ideal)) / n
    if not scale.is_log:
        spread = size_beside(side, record) if is_bias(record) else 2 * side.get(name)
        spread = rmse if record.unit == "target" else spread
        return np.where(np.isnan(spread), side.get(name) ** 2, spread**2) / n
    distance = scale.distance(side.get(name))
    if record.unit == "fraction" and (record.is_given or scale.perfect):  # a share of the rows
        return np.where(distance <= 1, 1 / distance - 1, _UNKNOWN_SHAPE) / n
    of_any_shape = 2 * np.maximum(shape, _UNKNOWN_SHAPE) / n
    if record.is_given or name == "mape":
        return of_any_shape
    if scale.degree == 1 and record.formula == "mean":
        return shape / n * (1 if name == "mae" else 2)
    # The first term is exact for Laplace errors, and near for normal ones. In heavier tails the
    # largest error takes over.
    largest = np.nan_to_num((side.get("max_error") / rmse) ** 2 / n).clip(0, 0.99)
    of_rmse = np.minimum((shape**2 + 0.25) / n, shape / n + 0.25) + np.log1p(-largest) ** 2 / 2
    variance = of_rmse * scale.degree**2 * (1 if name in ("rmse", "mse", "std") else 2)
    return np.maximum(variance, of_any_shape) if record.name in _DEVIANCES else variance


def is_bias(record: Metric) -> bool:
    return record.name == "pbias" or (record.better == "zero" and record.unit == "target")


def size_beside(side: Measured, bias: Metric) -> Floats:
    """The errors' size in the unit of a bias."""
    return side.get("rmse" if bias.unit == "target" else "nrmse")


def _of_order_statistic(side: Measured, name: str, shape: Floats) -> Floats:
    """From the quantiles two deviations of rank either side, or near the top from the shape."""
    level = catalogue.parse(name)[1] or 1.0
    variance = (0.4 * shape.clip(0.5, 3)) ** 2 / np.maximum((1 - level) * side.count / 2, 1)
    for row in np.flatnonzero((side.count > 0) & (level < 1)).tolist():
        reach = 2 * math.sqrt(level * (1 - level) / side.count[row])
        one = errors.of_row(side.plan, side.table, row)
        low, high = (
            one.get(f"p{100 * min(max(q, 1e-6), 1):.6f}") for q in (level - reach, level + reach)
        )
        spread = (math.log(high / max(low, high / 50)) / 4) ** 2 if high else 0.0
        variance[row] = spread if level + reach < 1 else max(spread, variance[row])
    return np.asarray(variance)


def dependence(side: Measured, of_mae: Noise) -> Floats:
    """By what factor order and weights raise a variance above that `from_sums`. NaN if unknown."""
    scale = Scale(catalogue.describe("mae"), 0.0, True, 1.0)
    independent = np.maximum(from_sums(side, "mae", scale), 0.1 / side.count)
    return np.asarray(np.maximum(of_mae.variance / independent, 1.0))


def assumed_dependence(side: Measured) -> Floats:
    """For sums that have no blocks, when the other side has none either."""
    if side.has_rows:
        return np.ones(len(side.table))
    weights = [errors.of_row(side.plan, side.table, row).weight for row in range(len(side.table))]
    return np.where(np.isclose(weights, side.count), 1.0, _UNKNOWN_WEIGHTS)


def known(measured: Noise, estimated: Floats, side: Measured) -> Noise:
    """What blocks measured, or else the estimate. A few steps of time can only add to that."""
    variance = measured.variance
    is_measured = ~np.isnan(variance) if side.has_rows else variance > estimated
    return Noise(
        np.where(is_measured, variance, estimated),
        np.where(is_measured, measured.freedom, np.minimum(side.count - 1, MOST_BLOCKS)),
    )
