"""The rules for when an episode is raised, grows more severe, and clears."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offby.inference.timed import charts, steps
from offby.inference.timed.blocks import LENGTHS, N_SHORT, WEEKLY
from offby.inference.timed.charts import Reading
from offby.inference.timed.findings import Open, Severity
from offby.inference.timed.learner import Learner
from offby.inference.timed.reference import Reference
from offby.inference.timed.segments import Alarm, Watch
from offby.inference.timed.steps import DAY, Flags, Floats, Integers, Steps
from offby.kernels.step_sums import ABSOLUTE

SEGMENT_MEMORY = 2 * DAY  # of the segments' own rows, before the steps being judged
_GROSS = math.log(10)
_HOLD_SHARE = 8  # an episode must be calm for an eighth of its age, up to a week


class Turn(NamedTuple):
    """What happens at one of a reading's steps."""

    index: int  # type: ignore[assignment]
    is_clear: bool
    is_new: bool = False
    """An alarm that is not new only makes the open episode more severe."""
    severity: Severity = Severity.WHOLE
    chart: int = 0
    block: int = 0
    level: float = 0.0


def first(reading: Reading, found: Open | None, learner: Learner) -> Turn | None:
    alarm = first_alarm(reading, found)
    if found is None or len(found.suspects) or learner.reference is None:
        return alarm
    is_calm = _is_calm(reading, found, learner.reference)[: None if alarm is None else alarm.index]
    return Turn(int(is_calm.argmax()), True) if is_calm.any() else alarm


def first_alarm(reading: Reading, found: Open | None) -> Turn | None:
    """An open episode must not hide a far worse failure, which after a day is a new one."""
    alarms = reading.alarms
    level = found.level if found is not None and found.chart == charts.OF_SPREAD else 0.0
    is_gross = alarms[charts.OF_SPREAD, :N_SHORT] & (reading.rise[:N_SHORT] > _GROSS + level)
    is_gross = is_gross.any(axis=0) | alarms[charts.OF_INVALID].any(axis=0)
    severities = np.where(is_gross, Severity.GROSS, alarms.any(axis=(0, 1)) * Severity.WHOLE)
    is_worse = severities > (Severity.SEGMENTS if found is None else found.severity)
    if found is not None:
        is_worse &= reading.at >= found.raised
    if not is_worse.any():
        return None
    index = int(is_worse.argmax())
    chart, block = np.argwhere(alarms[:, :, index])[0].tolist()
    levels = (reading.invalid_share, reading.rise, reading.bias)[chart]
    is_sudden = block < N_SHORT or chart == charts.OF_INVALID
    is_new = found is None or (is_sudden and reading.start[block, index] > found.raised + DAY)
    severity = Severity(severities[index])
    return Turn(index, False, bool(is_new), severity, chart, block, float(levels[block, index]))


def _is_calm(reading: Reading, found: Open, reference: Reference) -> Flags:
    """Whether a block since the alarm, long enough for this episode, is back to normal."""
    lengths = np.arange(len(LENGTHS))[:, None]
    by_age = LENGTHS.searchsorted((reading.at - found.onset) / _HOLD_SHARE)
    is_long = (lengths >= by_age.clip(found.hold, WEEKLY)) & (reading.start >= found.raised)
    level = found.level if found.chart == charts.OF_SPREAD else math.inf
    bar = np.minimum(level / 4, reading.limit / 2).clip(reference.allowed)
    bias_bar = (reference.allowed_bias + reading.bias_limit) / 2
    if found.chart == charts.OF_BIAS:
        bias_bar = np.minimum(bias_bar, max(reference.allowed_bias, abs(found.level) / 2))
    is_normal = (reading.rise <= bar) & (np.abs(reading.bias) <= bias_bar)
    is_normal &= reading.invalid_share <= reference.allowed_invalid[-1]
    is_quiet = ~np.logical_or.accumulate(reading.alarms.any(axis=0))
    return np.asarray((is_long & is_normal & is_quiet).any(axis=0))


def segment_onset(table: Steps, watch: Watch, alarm: Alarm, edge: int) -> int:
    """The start of the alarming segments' run, or more finely if that is recent."""
    if alarm.onset < edge - SEGMENT_MEMORY:
        return alarm.onset
    rows = table.between(edge - SEGMENT_MEMORY, edge)
    rows, targets = rows[np.isin(rows.key, alarm.keys)], watch.norms.usual_target
    exposure = steps.exposure(rows.sums, None if targets is None else targets[rows.key])
    excess = rows.sums[:, ABSOLUTE] - 1.4 * exposure * watch.norms.rate[rows.key]
    starts, places = np.unique(rows.at, return_inverse=True)
    return int(starts[-1 - np.cumsum(np.bincount(places, excess)[::-1]).argmax()])


def after_calm_day(found: Open, watch: Watch, keys: Integers, tally: Floats, edge: int) -> Open:
    """Add a day to each suspect's calm days, and release those that have enough of them."""
    calm = found.calm.copy()
    _, theirs, present = np.intersect1d(found.suspects, keys, return_indices=True)
    calm[theirs] += tally[present]
    calm[watch.is_high(calm)] = 0.0
    is_kept = watch.still_suspect(found.suspects, calm, edge)
    return replace(found, suspects=found.suspects[is_kept], calm=calm[is_kept])
