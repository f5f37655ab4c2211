"""An open episode, and the figures and causes that describe it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from offby.inference.timed import charts, steps
from offby.inference.timed.reference import Reference
from offby.inference.timed.segments import TALLY, Norms, padded
from offby.inference.timed.steps import Floats, Integers, Steps, ratio
from offby.inputs.keys import Key
from offby.kernels.step_sums import (
    ABSOLUTE,
    INVALID,
    ROWS,
    SIGNED,
    SQUARED,
    TARGET,
    WEIGHT,
    WEIGHT2,
    WIDTH,
)

MAX_CAUSES = 10
_ENOUGH_SHARE = 0.9
_SURE = 3.5  # standard errors, for a segment to be named beside the first
_OF_TRAFFIC = 0.7  # of the rise


class Severity(IntEnum):
    SEGMENTS = 0
    WHOLE = 1
    GROSS = 2


@dataclass(frozen=True)
class Open:
    """Times are steps. `raised` is the edge at which the evidence was in."""

    onset: int
    raised: int
    severity: Severity
    chart: int
    level: float
    """What that chart read."""
    hold: int
    """The shortest of the blocks that may clear it."""
    by_segment: Floats = field(default_factory=lambda: np.zeros((0, WIDTH)))
    """Sums from the onset up to `tallied`."""
    tallied: int = steps.FIRST
    named: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    """The segments that raised an alarm of their own."""
    suspects: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    """Those of them that are not calm yet, and for each a tally of its calm days."""
    calm: Floats = field(default_factory=lambda: np.zeros((0, TALLY)))


def of_whole(found: Open, reference: Reference, rows: Steps) -> dict[str, Any]:
    """An `Episode`'s figures from the steps since its onset, up to where the excess is greatest."""
    if len(rows):
        excess = np.cumsum(charts.excess(reference, rows, found.chart, found.level))
        rows = rows[: int(excess.argmax()) + 1]
    now, figures = rows.sums.sum(axis=0), {}
    if found.chart == charts.OF_INVALID:
        figures["invalid_share"] = float(ratio(now[INVALID], steps.predictions(now)))
        figures["reference_invalid_share"] = reference.invalid_share
    return figures | _figures(now, reference.total)


def of_segments(now: Floats, norms: Norms, keys: Integers) -> dict[str, Any]:
    """The figures of some segments, against their own references in the present mix."""
    now, before = padded(now, len(norms.tally))[keys], norms.tally[keys, :WIDTH]
    mix = ratio(now[:, WEIGHT], before[:, WEIGHT])
    return _figures(now.sum(axis=0), (before * mix[:, None]).sum(axis=0)) | {"scope": "segments"}


def _figures(now: Floats, before: Floats) -> dict[str, Any]:
    figures = {}
    for prefix, sums in (("", now), ("reference_", before)):
        means = ratio(sums, sums[WEIGHT], math.nan).tolist()
        figures[prefix + "mae"], figures[prefix + "bias"] = means[ABSOLUTE], means[SIGNED]
        figures[prefix + "rmse"] = math.sqrt(means[SQUARED])
        figures[prefix + "wape"] = means[ABSOLUTE] / means[TARGET] if means[TARGET] > 0 else None
    return figures


def causes(
    found: Open, now: Floats, norms: Norms, reference: Reference, names: Sequence[Key]
) -> dict[str, Any]:
    """The segments that account for the rise, and whether it is a change of traffic."""
    if not now[:, ROWS].any():
        return {}
    now, before = padded(now, len(norms.tally)), norms.tally
    targets = norms.usual_target
    if targets is not None:
        targets = np.where(targets > 0, targets, reference.usual_target or 1.0)
    exposure, usual = steps.exposure(now, targets), steps.exposure(before, targets)
    overall = ratio(
        reference.total[ABSOLUTE], steps.exposure(reference.total, reference.usual_target)
    )
    rate = np.where(norms.rate > 0, norms.rate, overall)
    rises = now[:, ABSOLUTE] - exposure * rate
    noise = ratio(exposure * rate, now[:, WEIGHT]) * np.sqrt(norms.scatter * now[:, WEIGHT2])
    # What each segment adds by being commoner or rarer than it was.
    shifts = (exposure - exposure.sum() * ratio(usual, usual.sum())) * (rate - overall)
    is_traffic = False
    if found.severity == Severity.SEGMENTS:
        rises = np.where(np.isin(np.arange(len(now)), found.named), rises, 0.0)
    elif found.chart == charts.OF_INVALID:
        share = ratio(before[:, INVALID], steps.predictions(before), reference.invalid_share)
        n_usual = share * steps.predictions(now)
        rises, noise = now[:, INVALID] - n_usual, np.sqrt(n_usual)
    elif found.chart == charts.OF_BIAS:
        shift = now[:, SIGNED] - ratio(before[:, SIGNED], before[:, WEIGHT]) * now[:, WEIGHT]
        rises = math.copysign(1, found.level) * shift
    elif is_traffic := bool(shifts.sum() > _OF_TRAFFIC * (shifts.sum() + rises.sum()) > 0):
        rises = np.where(rate > overall, shifts, 0.0)
    return {"causes": _largest(rises, noise, names), "is_traffic": is_traffic}


def _largest(rises: Floats, noise: Floats, names: Sequence[Key]) -> list[tuple[Key, float]]:
    is_sure = rises > _SURE * noise
    whole = max(rises.sum(), rises[is_sure].sum(), rises.max())
    keys = np.flatnonzero((is_sure | (rises == rises.max())) & (rises > 0)).tolist()
    bar = np.sort(rises[keys])[-MAX_CAUSES:].min(initial=math.inf)
    # Ties go by name, since a segment's number depends on the order of arrival.
    shares = [(names[key], float(rises[key] / whole)) for key in keys if rises[key] >= bar]
    shares.sort(key=lambda cause: (-round(cause[1], 9), str(cause[0])))
    enough = int(np.searchsorted(np.cumsum([share for _, share in shares]), _ENOUGH_SHARE)) + 1
    return shares[: min(enough, MAX_CAUSES)]
