"""Watches each segment for a rise that the others do not share."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from offby.inference.timed import blocks, steps
from offby.inference.timed.reference import (
    ENOUGH_SAMPLES,
    FIRST_WEEK_FLOOR,
    LEAST_SAMPLES,
    PRIOR_DAYS,
    PRIOR_WANDER,
    WANDER_DECAY,
    Rules,
)
from offby.inference.timed.steps import DAY, Flags, Floats, Integers, Steps, ratio
from offby.kernels import step_sums
from offby.kernels.step_sums import ABSOLUTE, COUNT, SQUARED, TARGET, WEIGHT, WEIGHT2, WIDTH

# A tally is a row of step sums over whole days, and then: the days, their expected errors, their
# exposure times what all segments shared, and the sum of each day's errors squared over that.
DAYS, EXPECTED, SHARED, DISPERSION = range(WIDTH, WIDTH + 4)
TALLY = WIDTH + 4

_RAISED = 1.25  # beyond the tolerance: a segment's days form a run while they stay above this
_LONGEST_RUN = 28
_WEEK_DAYS = 7
_CALM_DAYS, _CALM_SAMPLES = 2, 20
_MOST_IDLE_DAYS = 90
_IDLE_VOTES = 20  # samples that say nothing was shared, which outvote a few others
_HEAVY_TAILS = 1.25  # segments have bad days more often than a normal curve says


class Norms(NamedTuple):
    """For each segment, from its tally."""

    tally: Floats
    rate: Floats
    """Absolute error for each unit of exposure; 0 where it is not known."""
    usual_target: Floats | None
    scatter: Floats
    wander: Floats
    deviations: float


def norms_of(tally: Floats, rules: Rules) -> Norms:
    count, weight, absolute, days = (tally[:, k] for k in (COUNT, WEIGHT, ABSOLUTE, DAYS))
    target = ratio(tally[:, TARGET], weight) if rules.is_relative else None
    rate = ratio(absolute, steps.exposure(tally, target))
    is_known = (count >= LEAST_SAMPLES) & (rate > 0)
    scatter = ratio(ratio(tally[:, SQUARED], absolute) * weight, absolute) - 1
    scatter = _pooled(scatter, is_known, 0.5) + ratio(LEAST_SAMPLES, count)
    between = ratio(ratio(tally[:, DISPERSION], absolute) * tally[:, SHARED], absolute) - 1
    seen = _pooled(ratio(between * days, days - 1) - ratio(scatter * days, count), is_known, 0.0)
    wander = (days * seen + PRIOR_DAYS * PRIOR_WANDER**2 / 4) / (days + PRIOR_DAYS)
    deviations = _HEAVY_TAILS * rules.deviations(DAY, 4 * max(int(is_known.sum()), 1))
    return Norms(tally, rate * is_known, target, scatter, wander, deviations)


def _pooled(values: Floats, is_known: Flags, least: float) -> Floats:
    """A segment's own estimate is rough, so none is taken to be quieter than the average one."""
    usual = float(np.minimum(values[is_known], 10).mean()) if is_known.any() else least
    return np.maximum(values, max(usual, least))


class Alarm(NamedTuple):
    keys: Integers
    tallies: Floats
    onset: int


@dataclass(frozen=True)
class Watch:
    """Every array has a row for each segment number, and is replaced rather than changed."""

    rules: Rules
    wanted_days: float
    given: Floats
    is_given_final: bool
    learned: Floats
    runs: Floats
    """Days in a row that were high. They are learned only if the run ends without an alarm."""
    run_starts: Integers
    last_seen: Integers
    norms: Norms

    @staticmethod
    def start(rules: Rules, wanted_days: float, given: Floats, is_given_final: bool) -> Watch:
        blank, zeros = np.zeros_like(given), np.zeros(len(given), np.int64)
        norms = norms_of(given, rules)
        return Watch(rules, wanted_days, given, is_given_final, blank, blank, zeros, zeros, norms)

    def changed(self, **arrays: Any) -> Watch:
        """With other arrays, and the norms that follow from them."""
        new = replace(self, **arrays)
        has_own = (new.given[:, COUNT] < LEAST_SAMPLES) | (
            new.is_complete(new.learned) & (not new.is_given_final)
        )
        tally = np.where(has_own[:, None], new.learned, new.given)
        return replace(new, norms=norms_of(tally, new.rules))

    def arrays(self) -> dict[str, Any]:
        names = ("given", "learned", "runs", "run_starts", "last_seen")
        return {name: getattr(self, name) for name in names}

    def grown(self, n_keys: int) -> Watch:
        if n_keys <= len(self.given):
            return self
        return self.changed(**{name: padded(a, n_keys) for name, a in self.arrays().items()})

    def is_complete(self, tally: Floats) -> Flags:
        return (tally[:, DAYS] >= self.wanted_days) & (tally[:, COUNT] >= ENOUGH_SAMPLES)

    def tamed(self, rows: Steps) -> Floats:
        """The rows' sums, where one wild error counts for little and teaches nothing."""
        tally = self.norms.tally
        known = ratio(tally[:, ABSOLUTE][rows.key], tally[:, WEIGHT][rows.key])
        if not known.all():
            sizes = ratio(rows.sums[:, ABSOLUTE], rows.sums[:, WEIGHT])
            known = np.where(
                known > 0, known, 50 * np.quantile(sizes, 0.75, method="lower") or np.inf
            )
        wild = np.flatnonzero(blocks.is_outweighed(rows.sums, known))
        if not len(wild):
            return rows.sums
        sums = rows.sums.copy()
        sums[wild] = 0.0
        return sums

    def day(self, rows: Steps) -> tuple[Integers, Floats]:
        """The segments that have valid samples in a day's rows, and a tally for each."""
        sums = self.tamed(rows)
        is_present = np.bincount(rows.key, sums[:, COUNT]) > 0
        keys, is_used = np.flatnonzero(is_present), is_present[rows.key]
        places = (np.cumsum(is_present) - 1)[rows.key]
        if not is_used.all():
            sums, places = sums[is_used], places[is_used]
        tally = np.ones((len(keys), TALLY))
        tally[:, :WIDTH] = step_sums.of_rows(sums, places, len(keys))
        targets = self.norms.usual_target
        if targets is not None:
            own = tally[:, TARGET] / tally[:, WEIGHT]
            targets = np.where(targets[keys] > 0, targets[keys], own)
        exposure, absolute = steps.exposure(tally, targets), tally[:, ABSOLUTE]
        expected = exposure * self.norms.rate[keys]
        # What the other segments did that day, such as a weekend, is not this one's doing.
        known = self.norms.tally[keys]
        apart = exposure * ratio(known[:, ABSOLUTE], known[:, SHARED])
        apart = np.where((apart > 0) & (expected > 0), apart, expected)
        votes = tally[:, COUNT] * (expected > 0)
        rises = votes * ratio(absolute, apart).clip(0.25, 4)
        shared = (rises.sum() - rises + _IDLE_VOTES) / (votes.sum() - votes + _IDLE_VOTES)
        # That the others got better is no reason to blame it, beyond a little.
        tally[:, EXPECTED] = np.maximum(apart * shared, 0.85 * expected)
        tally[:, SHARED] = exposure * shared
        tally[:, DISPERSION] = ratio(absolute, tally[:, SHARED]) * absolute
        return keys, tally

    def is_alarming(self, keys: Integers, tally: Floats) -> Flags:
        norms, allowed = self.norms, math.log1p(self.rules.tolerance)
        rise = np.log(ratio(tally[:, ABSOLUTE], tally[:, EXPECTED]).clip(1e-9))
        known, days = norms.tally[keys], tally[:, DAYS]
        noise = sum(ratio(part[:, WEIGHT2], part[:, WEIGHT] ** 2) for part in (tally, known))
        sampling = norms.scatter[keys] * noise
        wander = norms.wander[keys] * days.clip(1) ** (-2 * WANDER_DECAY)
        limit = allowed + norms.deviations * np.sqrt(wander + sampling)
        floor = np.log(np.where(days < _WEEK_DAYS, FIRST_WEEK_FLOOR[0], FIRST_WEEK_FLOOR[-1]))
        is_young = known[:, DAYS] < min(_WEEK_DAYS, self.wanted_days)
        limit = np.where(is_young, np.maximum(limit, floor + np.sqrt(sampling)), limit)
        return (rise > limit) & (tally[:, COUNT] >= 3)  # type: ignore[no-any-return]

    def is_high(self, tally: Floats) -> Flags:
        bar = math.sqrt(_RAISED * (1 + self.rules.tolerance) ** 2)
        return (tally[:, ABSOLUTE] > bar * tally[:, EXPECTED]) & (tally[:, EXPECTED] > 0)

    def alarm(self, keys: Integers, tally: Floats, edge: int) -> Alarm | None:
        """From the day up to `edge`, and at midnight also from each run with that day added."""
        found, onsets = self.is_alarming(keys, tally), np.full(len(keys), edge - DAY)
        if edge % DAY == 0:
            runs = self.runs[keys]
            tally = runs + tally
            onsets = np.where(runs[:, DAYS] > 0, self.run_starts[keys], onsets)
            found |= self.is_alarming(keys, tally)
        return Alarm(keys[found], tally[found], int(onsets[found].min())) if found.any() else None

    def after_day(self, keys: Integers, tally: Floats, edge: int, is_sound: Flags) -> Watch:
        """Learn a whole day of the segments for which it `is_sound`, that is, in no episode."""
        learned, runs = self.learned.copy(), self.runs.copy()
        starts, last_seen = self.run_starts.copy(), self.last_seen.copy()
        starts[keys[runs[keys, DAYS] == 0]] = edge - DAY
        last_seen[keys] = edge
        run = (runs[keys] + tally) * is_sound[:, None]
        known = self.norms.tally[keys, DAYS]
        can_run = (known >= min(_WEEK_DAYS, self.wanted_days)) | (self.given[keys, COUNT] > 0)
        goes_on = self.is_high(run) & can_run & (run[:, DAYS] < _LONGEST_RUN)
        runs[keys] = run * goes_on[:, None]
        is_learned = ~goes_on & ~self.is_complete(learned[keys])
        learned[keys[is_learned]] += run[is_learned]
        # Keys come and go. One is kept for a week for each day that it has shown.
        patience = (_WEEK_DAYS * learned[:, DAYS]).clip(_WEEK_DAYS, _MOST_IDLE_DAYS) * DAY
        is_gone = edge - last_seen > patience
        learned[is_gone] = runs[is_gone] = 0.0
        return self.changed(learned=learned, runs=runs, run_starts=starts, last_seen=last_seen)

    def still_suspect(self, suspects: Integers, calm: Floats, edge: int) -> Flags:
        """`calm` has each one's tally since it was last high."""
        days, is_gone = calm[:, DAYS], edge - self.last_seen[suspects] > 2 * _WEEK_DAYS * DAY
        is_calm = (days >= _CALM_DAYS) & (calm[:, COUNT] >= _CALM_SAMPLES)
        return ~(is_calm | is_gone)


def padded(array: Any, n: int) -> Any:
    """With rows of zeros added, up to `n` rows."""
    return np.concatenate(
        [array, np.zeros((max(n - len(array), 0), *array.shape[1:]), array.dtype)]
    )
