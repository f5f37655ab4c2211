"""Turns a reference period's errors into eight CUSUM charts. docs/drift.md gives the method."""

import math
from typing import Any, NamedTuple

import numpy as np

from offby.inference.dependence import Dependence, Floats, dependence
from offby.inference.design import IDLE, OUTLIER_RATE, Chart, contrast, outlier_chart, shift_chart
from offby.inference.moments import average, moments
from offby.inputs import numbers, pairing
from offby.summaries.accumulator import OnInvalid, counted
from offby.summaries.errors import Errors

MIN_REFERENCE = 100
MAX_REFERENCE = 10_000_000

# The changes that the charts are tuned to, each on top of the tolerance.
STRETCHES = (1.1, 1.25, 1.5, 2.0)
SHIFT = 0.5  # of the RMSE
OUTLIER_RARITIES = (2e-3, 2e-5)  # how often the reference passes each outlier chart's edge

CLIP_QUANTILES = (0.7, 0.8, 0.9, 0.95, 0.98, 0.995)
# The charts overlap, so each can have more than an eighth of the budget. Set by simulation.
SHARES = 6
WILD = 1000  # times the 95th percentile of the errors

MIN_INDEPENDENT_SAMPLES = 130
MAX_WANDER = 5.0
TOO_SHORT = (
    "the reference is too short to show how the error varies over time, so normal variation may "
    "raise episodes: use a longer one"
)


class Calibration(NamedTuple):
    """All that a detector keeps of its reference."""

    size: int
    mae: float
    rmse: float
    bias: float
    unit: float
    """Errors are divided by this before they reach a chart."""
    charts: list[Chart]
    """Four for spread and two for outliers, of the squared error; two for bias, of the error."""
    warning: str | None
    invalid_share: float = 0.0
    """Of the predictions."""

    def gross_square(self) -> float:
        """The square, in units, above which an error is far beyond all that the reference shows."""
        rare = self.charts[5]
        return min(max(100 * rare.low, 100.0), WILD**2) if rare.slope else math.inf


def errors_of(reference: Any, on_invalid: OnInvalid) -> tuple[Floats, int]:
    """The valid errors of a `(y_true, y_pred)` pair or a column, and the invalid predictions."""
    is_pair = isinstance(reference, tuple | list) and len(reference) == 2
    is_pair = is_pair and hasattr(reference[0], "__len__")
    if is_pair:
        pairing.require_same_order(reference[0], reference[1], "y_pred")
    y_pred = numbers.column(reference[1] if is_pair else reference, "reference")
    y_true = numbers.column(reference[0], "reference") if is_pair else np.zeros(y_pred.size)
    try:
        valid = counted(Errors("mae", on_invalid=on_invalid), y_true, y_pred, None)
    except ValueError as error:
        raise ValueError(f"in the reference, {error}") from None
    if not MIN_REFERENCE <= valid.sum() <= MAX_REFERENCE:
        raise ValueError(
            f"the reference has {valid.sum():,} valid samples, and needs from {MIN_REFERENCE} to "
            f"{MAX_REFERENCE:,}; a few thousand show normal variation well"
        )
    return y_pred[valid] - y_true[valid], int((~(np.abs(y_pred) <= 1e150)).sum())


def calibrate(
    errors: Floats, n_invalid: int, tolerance: float, false_alarm_every: float
) -> Calibration:
    """Charts that stay quiet on errors up to `1 + tolerance` times the size of these."""
    unit, charts, warning = _design(errors, tolerance, false_alarm_every)
    is_wild = np.abs(errors) > WILD * unit
    usual = errors
    if 0 < (n_wild := int(is_wild.sum())) <= max(1, errors.size // 1000):
        usual = errors[~is_wild]
        few = "one error" if n_wild == 1 else f"{n_wild:,} errors"
        warning = f"sizes of change leave out {few} that would outweigh the rest of the reference"
    summary = Errors(["mae", "rmse", "bias"])
    summary.update_many(usual * -0.5, usual * 0.5)  # halved, as an error may pass the input limit
    sizes = (summary.mae, summary.rmse, summary.bias)
    share = n_invalid / (n_invalid + errors.size)
    return Calibration(errors.size, *sizes, unit, charts, warning, share)


def restore(saved: dict[str, Any]) -> Calibration:
    """Check and rebuild what `Calibration._asdict` gave."""
    size = numbers.whole(saved["size"], "reference", MIN_REFERENCE, MAX_REFERENCE)
    mae, rmse, bias, unit = (float(saved[name]) for name in ("mae", "rmse", "bias", "unit"))
    table = np.array(saved["charts"], float).reshape(8, 4)
    if not (np.isfinite(table).all() and unit >= 1e-300 and abs(bias) + mae + rmse <= 1e151):
        raise ValueError("a drift reference is out of range")
    share = float(saved.get("invalid_share", 0.0))
    if not 0 <= share < 1 - 1e-12:
        raise ValueError("a drift reference's share of invalid predictions is out of range")
    warning = None if saved["warning"] is None else str(saved["warning"])
    charts = [Chart(*row) for row in table.tolist()]
    return Calibration(size, abs(mae), abs(rmse), bias, unit, charts, warning, share)


def _design(
    errors: Floats, tolerance: float, false_alarm_every: float
) -> tuple[float, list[Chart], str | None]:
    run_length = SHARES * false_alarm_every
    sizes = np.sort(np.abs(errors))
    nonzero = sizes[sizes.searchsorted(1e-300, "right") :]
    if not nonzero.size:
        any_error = outlier_chart(0.0, 1 / errors.size, 1.0, run_length)
        warning = "every reference error is zero, so any error that recurs counts as drift"
        return 1.0, [*[IDLE] * 4, any_error, *[IDLE] * 3], warning

    unit = float(nonzero[int(0.95 * (nonzero.size - 1))])
    with np.errstate(over="ignore"):
        errors, sizes = (errors / unit).clip(-1e60, 1e60), (sizes / unit).clip(0.0, 1e60)
    nonzero = sizes[-nonzero.size :]
    # One wild reference error must not blunt the charts that lean on a mean or an RMSE.
    wild = nonzero[int(0.999 * (nonzero.size - 1))]
    tame = errors.clip(-wild, wild)

    allowed = 1 + tolerance
    squares = (allowed * errors) ** 2
    clip = _best_clip(squares, (allowed * nonzero) ** 2)
    score = squares.clip(0.0, clip)
    spread = dependence(score)
    bursts = spread._replace(memory=_burst_memory(spread.memory, errors.size))
    # How far the loudest part of a cycle stands above the average.
    swing = 1.0 if spread.cycle is None else 1 + spread.cycle.max() * score.std() / score.mean()

    # Outliers below this size cannot raise the RMSE by the tolerance at the rate looked for.
    harmless = math.sqrt((allowed**2 - 1) * math.hypot(*moments(tame)) ** 2 / OUTLIER_RATE)
    charts = [
        shift_chart(squares, s * s * squares, 0.0, s * clip, bursts, run_length) for s in STRETCHES
    ]
    for rarity in OUTLIER_RARITIES:
        edge, bound = _tail_edge(sizes, rarity)
        edge = max(allowed * edge, harmless)
        charts.append(outlier_chart(edge, swing * bound, bursts.memory, run_length))
    bias_charts, memory = _bias_charts(tame, allowed, swing * spread.memory, run_length)
    return unit, charts + bias_charts, _warning(sizes, score, max(memory, spread.memory))


def _burst_memory(memory: float, size: int) -> float:
    """Bursts make sums heavier than their variance shows, and a short reference can miss them."""
    return memory * min(2.1, memory**0.25) * min(2.5, math.hypot(1, 1000 / size))


def _best_clip(squares: Floats, ascending: Floats) -> float:
    """The clip that best tells a stretch from noise: high for light tails, low for heavy ones."""
    stretched = STRETCHES[1] ** 2 * squares

    def separation(clip: float) -> float:
        gap, variance = contrast(
            moments(squares.clip(0.0, clip)), moments(stretched.clip(0.0, clip))
        )
        return gap * gap / variance

    clips = [max(float(ascending[int(ascending.size * q)]), 1e-60) for q in CLIP_QUANTILES]
    # Rounded, so that a tie falls the same way in every unit.
    return max(clips, key=lambda clip: np.float32(separation(STRETCHES[1] * clip)))


def _bias_charts(
    errors: Floats, allowed: float, unevenness: float, run_length: float
) -> tuple[list[Chart], float]:
    """Watch each side from the bias that would use up the tolerance, so less bias never alarms.

    Also returns the memory that the charts allow for.
    """
    bias, deviation = moments(errors)
    centred, mse = errors - bias, bias**2 + deviation**2
    limit = math.sqrt(allowed**2 * mse - deviation**2)
    shift = SHIFT * math.sqrt(mse)
    rank = int(0.85 * errors.size)
    reach = max(shift, float(np.partition(np.abs(centred), rank)[rank]))
    low, high = limit + shift / 2 - reach, limit + shift / 2 + reach

    memory, cycle = dependence(centred.clip(-reach, reach))
    memory = max(memory, math.sqrt(memory * unevenness))  # a mean is noisier in a loud spell
    charts = []
    for sign in (1, -1):
        tolerated = limit + sign * centred
        noise = Dependence(memory, None if cycle is None else sign * cycle)
        charts.append(shift_chart(tolerated, tolerated + shift, low, high, noise, run_length))
    over, under = charts
    return [over, Chart(-under.high, -under.low, -under.slope, under.drain)], memory


def _tail_edge(sizes: Floats, rarity: float) -> tuple[float, float]:
    """The size passed by this share of errors, and a bound on the share that truly passes it."""
    rank = int(sizes.size * rarity)
    if rank >= 8:
        return float(sizes[-1 - rank]), rarity * (1 + 1.5 / math.sqrt(rank))
    # Beyond the data, follow a Pareto tail with Hill's index, a standard error on the heavy side.
    top = max(20, sizes.size // 50)
    start, largest = float(sizes[-1 - top]), float(sizes[-1])
    if start < 1e-200:
        return 2 * largest, max(rarity, 1 / sizes.size)
    index = average(np.log(sizes[-top:] / start)) * (1 + 1 / math.sqrt(top))
    pareto = start * math.exp(min(index * math.log(top / sizes.size / rarity), 20))
    # Rounded errors hide their tail, so stay one step above the largest.
    smaller = sizes.searchsorted(0.999 * largest)
    runner_up = sizes[smaller - 1] if smaller else 0.0
    return max(pareto, 2 * largest - float(runner_up)), rarity


def _warning(sizes: Floats, score: Floats, memory: float) -> str | None:
    if sizes[-1] - sizes[0] <= 1e-6 * sizes[-1]:
        return "every reference error has the same size, so it shows nothing of normal variation"
    if sizes[-1] > sizes.sum() / 2:
        return "one error outweighs the rest of the reference, so sizes of change are unreliable"
    fifths = score[: score.size // 5 * 5].reshape(5, -1)
    wander = 5 / 4 * moments(fifths.sum(axis=1))[1] ** 2 / fifths.shape[1]
    is_wandering = wander > MAX_WANDER * moments(score)[1] ** 2 * memory
    if score.size < MIN_INDEPENDENT_SAMPLES * memory or is_wandering:
        return TOO_SHORT
    return None
