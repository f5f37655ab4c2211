"""How each metric moved between a reference and the present, and whether that is a failure."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from offby.inference import noise
from offby.inference.noise import Measured, Noise, Scale
from offby.inputs.batch import Floats
from offby.metrics import catalogue
from offby.metrics.record import Domain
from offby.summaries.blocks import is_order_statistic

INVALID = "invalid predictions"
# The chances of a false failure, for all models, metrics and segments together.
ERROR_RISK, INVALID_RISK = 0.045, 0.005
_BOUND_RISK = 0.025
_ALWAYS_BOUNDED = ("rmse", "mse", "mae")
_LEAST_FREEDOM = 5
_NORMAL_VARIANCE = 0.5  # of the log of RMSE, times the rows
_EFFECTIVE_ROWS = 0.7
# A failure may not hide in the noise that it makes. An error is gross if a tail of the first index
# cannot lead to it from the reference's largest, and a rise is if one of the second cannot.
_HEAVY_TAIL, _HEAVIEST_TAIL = 2.5, 1.5
_MOST_EXCESS_NOISE = 3
# These rises always fail: of invalid predictions, and of rows skipped for an unknown cause.
_GROSS_INVALID_RISE, _GROSS_SKIPPED_RISE = 0.5, 0.9
# A new segment's errors may always be so many times the reference's, and its hardest segment's.
_HARDER_THAN_ALL, _HARDER_THAN_HARDEST = 4, 2


class Change(NamedTuple):
    """An entry for each segment. `worsening` is 0.1 for 10% worse, with 95% bounds."""

    metric: str
    reference: Floats
    current: Floats
    worsening: Floats
    low: Floats
    high: Floats
    verdict: NDArray[Any]


class Pair:
    """The two sides of one model, with the same rows. `whole` is the total's, for segments."""

    @np.errstate(all="ignore")
    def __init__(
        self, before: Measured, now: Measured, gated: Sequence[str], whole: "Pair | None" = None
    ) -> None:
        self.before, self.now, self._gated, self._whole = before, now, gated, whole
        tracked = [n for n in _ALWAYS_BOUNDED if n in before.plan.names and n in now.plan.names]
        self._scales = {
            name: Scale.of(name, now.plan.record(name), np.fmin(before.get(name), now.get(name)))
            for name in (*gated, *tracked)
        }
        self._measured, found = [], []
        for side in (before, now):
            own = {"mae": Scale(catalogue.describe("mae"), 0, True, 1)}
            own = own if side.has_rows or "mae" in side.plan.names else {}
            measured = noise.from_blocks(side, self._scales | own, side is before)
            self._measured.append(measured)
            found.append(noise.dependence(side, measured["mae"]) if own else side.count * np.nan)
        # A side that has kept no order is taken to be as dependent as the other.
        self.dependence = [
            np.where(np.isnan(mine), np.where(np.isnan(theirs), assumed, theirs), mine)
            for mine, theirs, assumed in zip(
                found, found[::-1], map(noise.assumed_dependence, (before, now)), strict=True
            )
        ]

    @np.errstate(all="ignore")
    def change(self, name: str, tolerance: float, risk: float) -> Change:
        """A gated metric is "worse" if it is beyond the tolerance but for a chance of `risk`."""
        old, new = self.before.get(name), self.now.get(name)
        scale = self._scales.get(name) or Scale.of(name, self.now.plan.record(name), old)
        yardstick = scale.distance(old)
        if noise.is_bias(scale.record):  # a good model's is near zero, so it is no yardstick
            size = noise.size_beside(self.before, scale.record)
            yardstick = np.where(np.isnan(size), yardstick, size)
        elif ideal := scale.record.ideal:  # an 80% interval is meant to miss 20%
            yardstick = np.full(len(old), min(ideal, 1 - ideal))
        rise = scale.record.badness(new) - scale.record.badness(old)
        worsening = np.where((yardstick == 0) & (rise <= 0), 0.0, rise / yardstick)
        low = high = np.full(len(old), np.nan)
        verdict: NDArray[Any] = np.full(len(old), None)
        if name not in self._scales:
            return Change(name, old, new, worsening, low, high, verdict)

        def moved(margin: Floats) -> Floats:
            return (1 + worsening) * np.exp(margin) - 1 if scale.is_log else worsening + margin

        unit = 1.0 if scale.is_log else yardstick
        before, now = self._noises(name, unit)
        margin = self._margin(scale, before, now, _BOUND_RISK)
        low, high = (np.where(yardstick > 0, moved(m), np.nan) for m in (-margin, margin))
        if name in self._gated:
            fine = tolerance + 1e-12  # rounding alone fails nothing
            limit = (1 + fine) * self._leeway(name, risk) - 1
            now = self._restrained(name, unit, before, now, risk)
            is_sure = moved(-self._margin(scale, before, now, risk)) > limit
            if (yardstick == 0).any():
                is_sure = np.where(yardstick == 0, self._spoils_perfect(name, risk), is_sure)
            is_sure |= self._is_gross(risk)
            verdict = self._verdicts(is_sure & (worsening > limit), worsening <= fine)
        return Change(name, old, new, worsening, low, high, verdict)

    @np.errstate(all="ignore")
    def invalid_change(self, tolerance: float, risk: float) -> Change | None:
        """Of the share of labelled rows whose prediction is invalid, if either side has any."""
        (_, old, old_rows), (sure, new, new_rows) = map(self._invalid, (self.before, self.now))
        if not (old.any() or new.any()):
            return None
        from scipy.stats import hypergeom  # slow to load

        def has_risen(bad: Floats) -> NDArray[np.bool_]:
            """Fisher's exact test, once the odds of a bad row are cut by the tolerance."""
            n = new_rows + bad
            cut = np.round(n * bad / (bad + (1 + tolerance) * new_rows))
            return hypergeom.sf(cut - 1, n + old + old_rows, cut + old, n) < risk  # type: ignore[no-any-return]

        before, least, most = old / (old + old_rows), *(k / (k + new_rows) for k in (sure, new))
        is_worse = has_risen(sure)
        if self._whole is None:
            is_worse |= (least - before >= _GROSS_INVALID_RISE) | (least == 1)
            is_worse |= most - before >= _GROSS_SKIPPED_RISE
        is_fine = ~(most > before * (1 + tolerance)) | ((sure == 0) & ~has_risen(new))
        worsening = np.where(most == before, 0.0, most / before - 1)
        unbounded = np.full(len(old), np.nan)
        verdict = self._verdicts(is_worse, is_fine)
        return Change(INVALID, before, most, worsening, unbounded, unbounded, verdict)

    def _invalid(self, side: Measured) -> tuple[Floats, Floats, Floats]:
        """The least and most invalid predictions, and the valid ones.

        A model must not improve its RMSLE by predicting what has no logarithm.
        """
        outside = np.zeros(len(side.count))
        for name in self._gated:
            domain, counter = side.plan.record(name).domain, f"{name}_skipped"
            if isinstance(domain, Domain) and counter in side.plan.figures:
                outside = np.maximum(outside, side.table.read([side.plan.figures[counter]])[0])
        return side.invalid[0] + outside, side.invalid[1] + outside, side.count - outside

    def _leeway(self, name: str, risk: float) -> float:
        """By what factor a metric may be worse for no fault of the model."""
        return 1.0

    def _verdicts(self, is_worse: Any, is_fine: Any) -> NDArray[Any]:
        return np.select([is_worse, is_fine], ["worse", "ok"], "unsure")

    def _noises(self, name: str, unit: Any) -> list[Noise]:
        scale, sides, found = self._scales[name], (self.before, self.now), []
        for k, side in enumerate(sides):
            estimate = noise.from_sums(side, name, scale) * self.dependence[k]
            variance, freedom = noise.known(self._measured[k][name], estimate, side)
            found.append(Noise(np.nan_to_num(variance / unit / unit, posinf=1e300), freedom))
        if is_order_statistic(scale.record):
            # More rows reach further into the tail than the reference could.
            beyond = np.maximum((1 - (catalogue.parse(name)[1] or 1)) * self.before.count, 1)
            growth = np.log(self.now.count / self.before.count).clip(0) / beyond
            found[0] = Noise(found[0].variance * (1 + growth) ** 2, found[0].freedom)
        return found

    def _restrained(self, name: str, unit: Any, before: Noise, now: Noise, risk: float) -> Noise:
        """The present's noise, less what only a failure can have caused."""
        scale, n_before, n_now = self._scales[name], self.before.count, self.now.count
        normal = _NORMAL_VARIANCE * scale.degree**2
        expected = np.maximum(before.variance * n_before, normal) / n_now
        independent = noise.from_sums(self.now, name, scale) / unit / unit
        reach = (2 * n_now / n_before / risk) ** (1 / _HEAVY_TAIL)
        is_gross = self.now.get("max_error") > reach.clip(2) * self.before.get("max_error")
        expected = np.where(is_gross, expected, np.fmax(expected, independent))
        return now._replace(variance=np.minimum(now.variance, _MOST_EXCESS_NOISE**2 * expected))

    def _margin(self, scale: Scale, before: Noise, now: Noise, risk: float) -> Floats:
        """The rise, on the metric's scale, that chance exceeds with probability `risk`."""
        # A short stretch cannot see the slow swings that it is part of. The reference can.
        swings = np.minimum(self.before.count / self.now.count / 2, before.freedom)
        present = np.maximum(now.variance, before.variance * swings)
        variance = before.variance + present
        doubt = sum(
            (part / variance) ** 2 / np.fmax(side.freedom, _LEAST_FREEDOM)
            for part, side in ((before.variance, before), (present, now))
        )
        margin = np.nan_to_num(-special.stdtrit(1 / doubt, risk) * np.sqrt(variance))
        least, most = (scale.degree * bound for bound in self._margin_bounds(risk))
        if scale.is_log:
            return np.asarray(np.clip(margin, least, most))
        is_bias = scale.record.better == "zero"
        return np.asarray(np.maximum(margin, np.expm1(least) if is_bias else least))

    def _margin_bounds(self, risk: float) -> tuple[Floats, Floats]:
        """For the log of the errors' size: under normal errors, and under the heaviest tail.

        A few rows can look alike by luck, so none count as steadier than the first.
        """
        rows = (np.maximum(_EFFECTIVE_ROWS * side.count, 1) for side in (self.before, self.now))
        least = -np.log(special.fdtri(*rows, risk)) / 2
        return least, np.maximum(least, -np.log(risk) / _HEAVIEST_TAIL)

    def _is_gross(self, risk: float) -> NDArray[np.bool_]:
        """By MAE, since a bounded metric such as `within` cannot show that in a few rows."""
        old, new = self.before.get("mae"), self.now.get("mae")
        return (old > 0) & (np.log(new / old) > self._margin_bounds(risk / 4)[1])

    def _spoils_perfect(self, name: str, risk: float) -> NDArray[np.bool_]:
        """Against no error at all: could chance put every row that has one on this side?"""
        scale, n = self._scales[name], self.now.count
        spread = noise.from_sums(self.now, name, scale) if scale.is_log else 0.0
        erring = 1 / (np.nan_to_num(spread) / scale.degree**2 + 1 / n) / self.dependence[1]
        is_sure: NDArray[np.bool_] = (n / (n + self.before.count)) ** erring < risk
        if self._whole is not None:  # or the error is gross beside that of the other segments
            usual = scale.distance(self._whole.before.get(name))
            is_sure |= (usual > 0) & (scale.distance(self.now.get(name)) * risk > usual)
        return is_sure


class Newcomers(Pair):
    """Segments that the reference lacks, each against the reference's total.

    They may just be harder, so they fail only far beyond how the reference's `others` differ.
    """

    def __init__(self, now: Measured, gated: Sequence[str], whole: Pair, others: Measured) -> None:
        super().__init__(whole.before, now, gated, whole)
        self._others = others

    def _leeway(self, name: str, risk: float) -> float:
        scale = self._scales[name]
        if not scale.is_log:  # no factor says how much harder
            return np.inf
        ratios = scale.distance(self._others.get(name)) / scale.distance(self.before.get(name))
        logs = np.log(ratios[(ratios > 0) & (ratios < np.inf)])
        bounds = [np.log(_HARDER_THAN_ALL) * scale.degree]
        bounds.append(logs.max(initial=0) + np.log(_HARDER_THAN_HARDEST) * scale.degree)
        if (n := len(logs)) > 1:  # where one more segment like them may lie
            reach = -special.stdtrit(max(n - 1, _LEAST_FREEDOM), risk) * np.sqrt(1 + 1 / n)
            bounds.append(logs.mean() + reach * logs.std(ddof=1))
        return float(np.exp(max(bounds)))

    def _verdicts(self, is_worse: Any, is_fine: Any) -> NDArray[Any]:
        return np.select([is_worse, is_fine], ["worse", "new"], "unsure")
