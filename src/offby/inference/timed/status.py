"""Says where a detector stands, and what it can see."""

import math

import numpy as np

from offby.inference.timed.judge import Judge
from offby.inference.timed.learner import Learner
from offby.inference.timed.reference import ENOUGH_SAMPLES, Reference, covered
from offby.inference.timed.steps import DAY, HOUR
from offby.kernels.step_sums import COUNT


def sentence(judge: Judge) -> str:
    learner, reference = judge.learner, judge.learner.reference
    if judge.open is not None:
        paused = "" if learner.is_complete else "; learning waits until the episode ends"
        return f"drifting{paused}"
    standing = "steady" if learner.is_complete else f"learning, {_progress(learner)}"
    if reference is None:
        return f"{standing}; nothing can be raised yet"
    if reference.rise is not None:
        standing += ", but its reference holds a rise"
    if reference is learner.given and not learner.is_complete:
        standing += ", judged against its predecessor"
    return f"{standing}; {_sight(reference)}"


def warning(reference: Reference | None) -> str | None:
    if reference is not None and not reference.has_errors:
        return "every reference error is zero, so any error that recurs counts as drift"
    if reference is not None and (rise := reference.rise) is not None:
        return (
            f"errors became {rise.factor:.1f} times as large after the first {rise.days} days of "
            "the reference and stayed so, and that now counts as normal: if it is not, give a "
            "reference from when the model was good"
        )
    return None


def _progress(learner: Learner) -> str:
    age = int(covered(learner.rows.at)[-1]) if len(learner.rows) else 0
    count = int(learner.rows.sums[:, COUNT].sum())
    if age >= DAY and count / ENOUGH_SAMPLES < min(age / learner.wanted, 1):
        return f"{count} of {ENOUGH_SAMPLES} samples"
    name, unit = ("day", DAY) if learner.wanted >= 2 * DAY else ("hour", HOUR)
    whole = math.ceil(learner.wanted / unit)
    return f"{name} {min(age // unit + 1, whole)} of {whole}"


def _sight(reference: Reference) -> str:
    """The smallest whole rise that a block would show at the usual rate, and how soon."""
    if not reference.has_errors:
        return "any error that recurs would show"
    noise = reference.own_noise * reference.age / reference.spans
    limits = np.exp(reference.limits(noise[:, None])[0][:, 0].clip(0, 20))
    # While the reference grows, it would learn a rise before a longer block could show it.
    is_usable = reference.is_final | (reference.spans <= max(reference.age, reference.spans[0]))
    times = max(math.floor(1.1 * limits[is_usable].min()) + 1, 2)
    waits = np.where(
        is_usable & (limits < times), reference.spans * (limits - 1) / (times - 1), np.inf
    )
    wait = _spelled(max(float(waits.min()), float(reference.spans[0])))
    if times == 2:
        return f"a doubling would take about {wait} to show"
    return f"a doubling would not show, and errors {times} times as large would take about {wait}"


def _spelled(n_steps: float) -> str:
    if n_steps < HOUR - 1:
        return f"{15 * math.ceil(n_steps)} minutes"
    if n_steps < 1.5 * HOUR:
        return "an hour"
    return f"{round(n_steps / HOUR)} hours" if n_steps < 2 * DAY else f"{round(n_steps / DAY)} days"
