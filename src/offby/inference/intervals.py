"""Confidence intervals for MAE and RMSE that hold however often they are read."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from offby.inference import batches
from offby.inference.batches import Batches
from offby.inputs import numbers
from offby.summaries.accumulator import Accumulator, counter

if TYPE_CHECKING:
    from offby.inputs.numbers import Column, Number
    from offby.kernels.samples import Samples
    from offby.summaries.accumulator import OnInvalid

MIN_SAMPLES = 1000
TOO_FEW = "an interval needs 1,000 samples"
HEAVY_TAILS = (
    "a few large errors dominate the squared error, so its uncertainty cannot be estimated"
)
TOO_LARGE = "the losses overflow a float64"

_NAN = float("nan")


class Interval(NamedTuple):
    """An estimate and its bounds. Where there are none they are NaN, and `reason` says why."""

    estimate: float
    low: float
    high: float
    reason: str | None = None

    def __str__(self) -> str:
        bounds = (
            f"no interval: {self.reason}" if self.reason else f"{self.low:.4g} to {self.high:.4g}"
        )
        return f"{self.estimate:.4g} ({bounds})"


class Intervals(Accumulator):
    """MAE and RMSE, each with bounds that cover the truth at every reading in `level` of streams.

    Intervals(level=0.95, *, on_invalid='raise')

    >>> import numpy as np
    >>> intervals = Intervals()
    >>> intervals.update_many(np.zeros(10_000), np.random.default_rng(0).normal(size=10_000))
    >>> intervals.rmse.low < 1 < intervals.rmse.high
    True
    """

    def __init__(self, level: float = 0.95, *, on_invalid: OnInvalid = "raise") -> None:
        self._configure(on_invalid)
        self.level = numbers.number(level, "level", -1)
        if not 0.5 <= self.level < 1:
            raise ValueError(f"level must be from 0.5 to below 1, such as 0.95, not {level!r:.60}")
        self.losses = Batches()
        self.ready = True

    def update(self, y_true: Number, y_pred: Number, w: Number = 1.0) -> None:
        """Add one sample."""
        self._update(y_true, y_pred, w, None)

    def update_many(self, y_true: Column, y_pred: Column, w: Column = None) -> None:
        """Add a batch, in the order of the stream."""
        self._update_many(y_true, y_pred, w, None)

    @property
    def count(self) -> int:
        """The number of valid samples."""
        self._require_ready()
        return self.losses.count

    @property
    def mae(self) -> Interval:
        """The mean absolute error and its interval."""
        return self._interval(batches.ABSOLUTE, 1.0)

    @property
    def rmse(self) -> Interval:
        """The root mean squared error and, unless the tails are too heavy, its interval."""
        return self._interval(batches.SQUARED, 0.5)

    def standard_errors(self) -> dict[str, float]:
        """Of `mae` and `rmse`, for one look at a sample of fixed size. NaN where unsound."""
        with self.locked():
            if self.losses.full < 30:
                return {"mae": _NAN, "rmse": _NAN}
            rmse = math.sqrt(self.losses.mean(batches.SQUARED))
            of_mse = self.losses.standard_error(batches.SQUARED, None)
            of_rmse = of_mse / (2 * rmse) if rmse else 0.0
            return {
                "mae": self.losses.standard_error(batches.ABSOLUTE, None),
                "rmse": _NAN if self.losses.has_heavy_tails() else of_rmse,
            }

    def to_dict(self) -> dict[str, Any]:
        """The counts, and each metric with its `_low` and `_high` bound."""
        with self.locked():
            fields: dict[str, Any] = {"count": self.count, "skipped": self.skipped}
            for name, found in (("mae", self.mae), ("rmse", self.rmse)):
                fields |= {
                    name: found.estimate,
                    f"{name}_low": found.low,
                    f"{name}_high": found.high,
                }
            return fields

    def __repr__(self) -> str:
        with self.locked():
            return f"<{type(self).__name__} count={self.count}, mae={self.mae}, rmse={self.rmse}>"

    def _interval(self, loss: int, power: float) -> Interval:
        with self.locked():
            mean = self.losses.mean(loss)
            radius = self._radius(loss, None, 1 - self.level, loss == batches.SQUARED)
            reason = self._obstacle(radius, loss == batches.SQUARED)
        if reason:
            return Interval(math.pow(mean, power), _NAN, _NAN, reason)
        # On the log scale, since a mean loss is positive and skewed to the right.
        estimate = math.pow(mean, power)
        factor = math.exp(min(power * radius / mean, 700.0)) if mean else 1.0
        return Interval(estimate, estimate / factor, estimate * factor, None)

    def _radius(self, loss: int, other: Batches | None, risk: float, is_steep: bool) -> float:
        """Robbins's normal mixture boundary, widened as Student's t for the few batches.

        A loss `is_steep` if it grows faster than the error, as its square does.
        """
        if self.losses.count < MIN_SAMPLES or self.losses.full < 3:
            return _NAN
        ratio = self.losses.count / 500.0
        normal = (1 + 1 / ratio) * math.log((1 + ratio) / (risk * risk))
        student = (self.losses.full - 1) * math.expm1(normal / (self.losses.full - 1.5))
        skew = 1.2 if is_steep else 1.0  # means of squares are slow to look normal
        return skew * math.sqrt(student) * self.losses.standard_error(loss, other)

    def _obstacle(self, radius: float, is_steep: bool) -> str | None:
        if self.losses.count < MIN_SAMPLES or self.losses.full < 3:
            return TOO_FEW
        if not math.isfinite(radius):
            return TOO_LARGE
        return HEAVY_TAILS if is_steep and self.losses.has_heavy_tails() else None

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        self.losses.add(p - y, w)

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        self.losses.add_samples(batch, start, stop)

    def _merge(self, other: Accumulator) -> None:
        peer: Intervals = other  # type: ignore[assignment]
        self.losses.absorb(peer.losses)

    def _forget(self) -> None:
        self.losses = Batches()

    def _settings(self) -> dict[str, Any]:
        return {"level": self.level, "on_invalid": self.on_invalid}

    def _content(self) -> dict[str, Any]:
        with self.locked():
            return {"skipped": self.skipped, **self.losses.content()}

    def _load(self, content: dict[str, Any]) -> None:
        self._require_ready()
        self.losses.load(content)
        self.n_skipped = counter(content["skipped"])
