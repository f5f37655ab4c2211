"""What is normal for the whole stream, and how far a block may stray from it."""

import math
from enum import IntEnum
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from offby.inference.design import tolerated_invalid
from offby.inference.timed import blocks, cycles, early_rise, steps
from offby.inference.timed.blocks import DAILY, LEAST_ROWS, LENGTHS, N_SHORT, Blocks
from offby.inference.timed.steps import DAY, HOUR, WEEK, Floats, Integers, Steps, ratio
from offby.kernels.step_sums import (
    ABSOLUTE,
    COUNT,
    INVALID,
    SIGNED,
    SQUARED,
    TARGET,
    WEIGHT,
    WEIGHT2,
)

ENOUGH_SAMPLES = 100  # to be complete
LEAST_SAMPLES = 8  # to raise anything

SHARES = 6  # of the budget: the blocks overlap, so each may have more than its part
# Wander is how far a block's error strays beyond what sampling explains, as a logarithm. A young
# reference has not shown it yet, and is mixed with this much, for this many days.
PRIOR_WANDER, PRIOR_DAYS = 0.2, 2.0
LEAST_WANDER = 0.03
UNFINISHED = 1.5  # the limits of a day or more are so much wider while the reference grows
BIAS_MARGIN = 1.25  # a mean error wanders with the weather more than its size does
# Holidays and storms make single days stray further than a normal curve says.
HEAVY_TAILS = np.array([1.0, 1.0, 1.25, 1.15, 1.0, 1.0])[:, None]
WANDER_DECAY = 0.35  # of a long block's wander, as a power of its length

# The least rise that each block raises. A cycle that has not been seen may hide anything smaller.
FLOOR = (2.6, 2.0, 1.0, 1.0, 1.0, 1.0)
FIRST_DAY_FLOOR = (10.0, 10.0, 3.0, 3.0, 3.0, 3.0)
FIRST_WEEK_FLOOR = (2.6, 2.6, 2.6, 2.6, 1.5, 1.5)
DAYS_FLOOR = (4.0, 4.0, 1.0, 1.0, 1.0, 1.0)
TIMELESS_FLOOR = (4.0, 4.0, 1.7, 1.5, 1.0, 1.0)


class Grain(IntEnum):
    """How finely a reference tells time."""

    HOURS = 0
    DAYS = 1
    NONE = 2


class Rules(NamedTuple):
    """A detector's settings. `budget` is `false_alarm_every`, in steps."""

    tolerance: float
    budget: float
    is_relative: bool

    def deviations(self, length: float, tests: float = SHARES) -> float:
        """How far out a block of this length must be, for `tests` of them to keep the budget."""
        return -NormalDist().inv_cdf(min(length / self.budget / tests, 0.1))


def covered(at: Integers) -> Integers:
    """The time that steps cover, up to and with each. An outage or a stray time adds little."""
    gaps = np.diff(at)
    usual = int(np.median(gaps)) if len(gaps) > 2 else 1
    return np.cumsum(np.append(usual, gaps.clip(0, max(DAY, 2 * usual))))[: len(at)]


class Reference:
    """Fitted to `rows`, which hold a valid sample. `is_final` says that they will not grow."""

    def __init__(self, rows: Steps, rules: Rules, is_final: bool, grain: Grain) -> None:
        rows = rows.telling()
        self.rows, self.rules, self.is_final, self.grain = rows, rules, is_final, grain
        self.age = int(covered(rows.at)[-1])
        sizes = ratio(rows.sums[:, ABSOLUTE], rows.sums[:, WEIGHT])
        self.has_errors = int((sizes > 0).sum())
        self.usual = (
            float(np.quantile(sizes[sizes > 0], 0.75, method="lower")) if sizes.any() else 0.0
        )
        self.rare = 2 * float(np.quantile(blocks.largest(rows.sums), 0.995, method="lower"))
        is_left_out = blocks.is_stray(rows, self.usual, self.rare) | (sizes > 100 * self.usual)
        if not rows.sums[~is_left_out, COUNT].any():
            is_left_out[:] = False
        self.n_left_out, rows = int(is_left_out.sum()), rows[~is_left_out]

        self.total = total = rows.sums.sum(axis=0)
        self.usual_target = (total[TARGET] / total[WEIGHT] or 1.0) if rules.is_relative else None
        exposure = steps.exposure(rows.sums, self.usual_target)
        # Sums are divided by this, so that their squares stay in range.
        self.unit = max(total[ABSOLUTE], 1e-12 * total[TARGET], 1e-100) / total[COUNT]
        level = self.unit * total[COUNT] / exposure.sum()
        if grain == Grain.HOURS:
            self.cycles = cycles.fit(rows.at, rows.sums[:, ABSOLUTE], exposure, total[COUNT], level)
        else:
            flat = np.full(WEEK // HOUR, level)
            self.cycles = cycles.Cycles(flat, flat, np.full(len(rows), level))
        self._learned = rows.at, rows.sums[:, ABSOLUTE], exposure
        expected = exposure * self.cycles.held_out
        square = total[SQUARED] / ratio(expected**2, rows.sums[:, WEIGHT]).sum()
        # The variance of one absolute error over its mean squared: 0.57 if errors are normal.
        self.scatter = max(square - 1, 0.5) + LEAST_SAMPLES / total[COUNT]
        self.own_noise = total[WEIGHT2] / total[WEIGHT] ** 2
        self.bias = total[SIGNED] / expected.sum()
        self.allowed = math.log1p(rules.tolerance)
        # The bias that would raise the RMSE by the tolerance.
        growth = (1 + rules.tolerance) ** 2 - 1
        self.allowed_bias = math.sqrt(growth * (self.scatter + 1) + self.bias**2)
        self.pace = steps.predictions(total) / self.age  # samples a step
        self.spans = np.maximum(LENGTHS, LEAST_ROWS / self.pace)
        self._measure(blocks.trailing(rows, np.array([expected, expected]), int(rows.at[0])))

    @property
    def can_judge(self) -> bool:
        is_varied = self.has_errors >= 3 and self.age >= HOUR
        return self.is_final or (is_varied and self.total[COUNT] >= LEAST_SAMPLES)

    @cached_property
    def rise(self) -> early_rise.Rise | None:
        """A lasting rise within the reference, which came too early to be raised."""
        return None if self.grain == Grain.NONE else early_rise.found(*self._learned)

    def expected(self, rows: Steps) -> Any:
        """Each step's expected sum of absolute errors, as `blocks.trailing` takes it."""
        hour, exposure = cycles.hour_of(rows.at), steps.exposure(rows.sums, self.usual_target)
        return exposure * np.array([self.cycles.ceiling[hour], self.cycles.hourly[hour]])

    def limits(self, noise: Floats) -> tuple[Floats, Floats]:
        """The highest normal rise and bias of blocks with this `noise`."""
        noise = noise + self.own_noise
        sampling = self.scatter * noise
        spread = self.allowed + self.deviations * np.sqrt(self.wander + sampling)
        spread = np.maximum(np.maximum(spread, self.worst), self.floor + np.sqrt(sampling))
        bias = BIAS_MARGIN * self.deviations * np.sqrt(self.bias_wander + sampling + noise)
        # A large bias is a large error, and so strays by factors as errors do.
        bias = np.maximum(self.allowed_bias + np.sinh(bias.clip(0, 20)), self.worst_bias)
        return spread, np.maximum(bias, np.where(self.floor > 0, np.exp(self.floor), 0))

    def _floor(self) -> tuple[float, ...]:
        if self.grain == Grain.NONE or (self.grain == Grain.DAYS and self.age < WEEK):
            return TIMELESS_FLOOR
        if self.grain == Grain.DAYS:
            return DAYS_FLOOR
        if self.is_final or self.age >= WEEK - 6 * HOUR:
            return FLOOR
        return FIRST_WEEK_FLOOR if self.age >= DAY - HOUR else FIRST_DAY_FLOOR

    def _measure(self, own: Blocks) -> None:
        """Learn from the reference's own blocks how far normal ones stray."""
        is_used = own.is_whole & (own.expected > 0)
        rise = np.log(ratio(own.absolute, own.expected, 1.0).clip(0.05))
        bias = ratio(own.signed, own.expected)
        days = 0.0 if self.grain == Grain.NONE else max(self.age / self.spans[DAILY] - 1, 0.0)

        def wander(deviation: Floats, scatter: float) -> Any:
            # Each block counts by its precision, or the near-empty ones would drown the rest.
            weight = is_used / (scatter * own.noise + PRIOR_WANDER**2) ** 2
            excess = ((deviation**2 - scatter * own.noise) * weight).sum(axis=1)
            seen = ratio(excess, weight.sum(axis=1)).clip(0)
            mixed = (days * seen + PRIOR_DAYS * PRIOR_WANDER**2) / (days + PRIOR_DAYS)
            decay = (self.spans[DAILY] / self.spans) ** (2 * WANDER_DECAY)
            longer = np.maximum(seen, mixed[DAILY] * decay)
            found = np.where(np.arange(len(LENGTHS)) > DAILY, longer, mixed)
            return found.clip(LEAST_WANDER**2)[:, None] * HEAVY_TAILS**2

        def most(values: Floats) -> Any:
            return np.where(is_used, values, 0.0).max(axis=1, keepdims=True)

        self.wander = wander(rise, self.scatter)
        self.bias_wander = wander(bias - self.bias, self.scatter + 1)
        self.worst = self.allowed + most(rise - np.sqrt(self.scatter * own.noise))
        self.worst_bias = most(np.abs(bias) - np.sqrt((self.scatter + 1) * own.noise))
        self.floor = np.log(self._floor())[:, None]
        self.deviations = np.array([[self.rules.deviations(span)] for span in self.spans])
        if not self.is_final:
            self.deviations[N_SHORT:] *= UNFINISHED
        self.invalid_share = float(self.total[INVALID] / steps.predictions(self.total))
        surely = (own.invalid - 2 * np.sqrt(own.invalid))[: N_SHORT + 1] / own.rows[: N_SHORT + 1]
        shares = surely.max(axis=1).clip(self.invalid_share, 0.99)
        self.allowed_invalid = np.array([[tolerated_invalid(share)] for share in shares])
