"""A reference that is given up front: as data, a `Scores`, a saved state or another detector."""

from __future__ import annotations

import os
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from offby import storage
from offby.inference.timed import steps
from offby.inference.timed.reference import ENOUGH_SAMPLES, Grain, Rules
from offby.inference.timed.segments import TALLY, Watch
from offby.inference.timed.steps import DAY, EMPTY, SEGMENT_STEP, STEP_TICKS, Floats, Steps, ratio
from offby.inputs import keys, numbers, times
from offby.inputs.keys import Key, KeyIndex
from offby.inputs.periods import NO_TIME
from offby.kernels import step_sums
from offby.kernels.step_sums import COUNT, INVALID, ROWS, WIDTH
from offby.metrics.plans import NotTrackedError
from offby.summaries.accumulator import OnInvalid, counted
from offby.summaries.errors import Errors
from offby.summaries.scores import Scores
from offby.summaries.stateful import Stateful

LEAST_GIVEN = ENOUGH_SAMPLES // 4


class Basis(NamedTuple):
    """The steps of the whole stream, and a tally for each of the segments in `names`."""

    whole: Steps
    grain: Grain
    is_final: bool
    names: list[Key]
    tallies: Floats

    def content(self) -> dict[str, Any]:
        return {
            "whole": self.whole.content(),
            "grain": int(self.grain),
            "is_final": self.is_final,
            "names": [keys.encode(name) for name in self.names],
            "tallies": steps.pack(self.tallies),
        }


def is_duration(value: Any) -> bool:
    return isinstance(value, str | timedelta | np.timedelta64)


def is_timed(reference: Any, false_alarm_every: Any) -> bool:
    """Whether these settings of a `Drift` select the detector on time."""
    if isinstance(reference, dict):
        return "whole" in reference
    if is_duration(reference) or isinstance(reference, Stateful | os.PathLike):
        return True
    return len(_columns(reference)) == 3 or (
        is_duration(false_alarm_every) and hasattr(reference, "__len__")
    )


def length(duration: Any, name: str) -> int:
    """Microseconds in a duration, which may also be in years."""
    if (
        isinstance(duration, str)
        and (years := duration.strip().removesuffix("y")) != duration.strip()
    ):
        is_number = years.strip().replace(".", "", 1).isdecimal()
        duration = timedelta(days=365 * min(float(years), 1000)) if is_number else duration
    return times.duration(duration, name)


def basis_of(source: Any, rules: Rules, on_invalid: OnInvalid) -> Basis:
    if isinstance(source, os.PathLike):
        source = storage.load(os.fsdecode(source))
    if isinstance(source, dict):
        return restore(source)
    if hasattr(source, "detector"):
        if not source.is_timed:
            raise ValueError("a Drift by sample has no times: give its data or their Scores")
        with source.locked():
            return source.detector.basis()  # type: ignore[no-any-return]
    if isinstance(source, Stateful):
        basis = _of_scores(Scores.of(source), rules)
    else:
        basis = _of_columns(_columns(source) or [np.zeros(len(source)), source], on_invalid)
    n_valid = int(basis.whole.sums[:, COUNT].sum())
    if n_valid < LEAST_GIVEN:
        raise ValueError(f"the reference has {n_valid:,} valid samples, and needs {LEAST_GIVEN}")
    return basis


def grain_of(scores: Scores) -> Grain:
    """Steps of over a day tell nothing of cycles."""
    if scores.period is None or scores.period.is_cut or str(scores.every).endswith("mo"):
        return Grain.NONE
    is_fine = times.duration(str(scores.every), "every") <= steps.HOUR * STEP_TICKS
    return Grain.HOURS if is_fine else Grain.DAYS


def rows_of(
    scores: Scores, model: str | None, rules: Rules, index: KeyIndex
) -> tuple[Steps, Steps]:
    """A model's rows for the whole stream and for its segments, which `index` numbers."""
    with scores.locked():
        table, plan = scores._tables[scores._model(model)], scores.plan

        def figure(name: str, is_needed: bool = True) -> Any:
            try:
                return np.nan_to_num(table.read([plan.formula(name)])[0], posinf=0.0)
            except NotTrackedError:
                if is_needed:
                    raise ValueError(f"drift needs scores that track {name}") from None
                return 0.0

        count = table.read([plan.count])[0]
        weight = table.weights()
        weight = weight.clip(count * step_sums.LEAST_WEIGHT, count * step_sums.LARGEST_WEIGHT)
        mae, rmse, bias, largest = (
            np.clip(
                figure(name, name != "max_error"), -step_sums.LARGEST_VALUE, step_sums.LARGEST_VALUE
            )
            for name in ("mae", "rmse", "bias", "max_error")
        )
        target = np.minimum(ratio(mae, figure("wape", rules.is_relative)), step_sums.LARGEST_VALUE)
        each = ratio(weight, count)
        means = [np.ones(len(table)), each, mae, bias, rmse**2, target]
        peak = np.minimum(each * largest**2, weight * rmse**2)
        columns = [
            count,
            *(weight * mean for mean in means),
            0 * count,
            count + table.counter(),
            peak,
        ]
        rows = np.flatnonzero((scores._cells.starts != NO_TIME) & (columns[ROWS] > 0))
        at, sums = scores._cells.starts[rows] // STEP_TICKS, np.column_stack(columns)[rows]
        names = scores._names(rows) if scores.by else []
    whole = Steps(at.clip(steps.FIRST), np.zeros_like(at), sums)
    if not names:
        return whole, EMPTY
    numbered = np.array([index.number(name) for name in names], np.int64)
    return whole, Steps(whole.at - whole.at % SEGMENT_STEP, numbered, sums)


def _of_scores(scores: Scores, rules: Rules) -> Basis:
    if len(scores.models) > 1:
        raise ValueError(f"the reference has the models {list(scores.models)}: select() one")
    index, grain = KeyIndex(), grain_of(scores)
    whole, parts = (EMPTY.joined([rows]) for rows in rows_of(scores, None, rules, index))
    # Scores do not say why a sample was skipped, so any may have been an invalid prediction.
    whole.sums[:, INVALID] = whole.sums[:, ROWS] - whole.sums[:, COUNT]
    watch = Watch.start(rules, np.inf, np.zeros((len(index), TALLY)), False)
    for day in np.unique(parts.at // DAY).tolist():
        present, tally = watch.day(parts.between(day * DAY, (day + 1) * DAY))
        learned = watch.learned.copy()
        learned[present] += tally
        watch = watch.changed(learned=learned)
    tallies = watch.learned.copy()
    if grain == Grain.NONE:
        tallies[:, WIDTH:] = 0.0
    return Basis(whole, grain, _is_long(whole, grain), index.keys, tallies)


def _of_columns(columns: list[Any], on_invalid: OnInvalid) -> Basis:
    try:
        counted(Errors("mae", on_invalid=on_invalid), columns[0], columns[1], None)
    except ValueError as error:
        raise ValueError(f"in the reference, {error}") from None
    y, p = (numbers.column(column, "reference") for column in columns[:2])
    if len(columns) == 2:  # in many steps, so that one wild error takes few others with it
        at, grain = np.arange(len(y)) % DAY, Grain.NONE
    else:
        ticks = times.column(columns[2], False)[0]
        if len(ticks) != len(y):
            raise ValueError(f"the reference has {len(y)} targets but {len(ticks)} times")
        has_time = times.in_range(ticks)
        if on_invalid == "raise" and not has_time.all():
            raise ValueError(f"in the reference, t[{has_time.argmin()}] is missing or out of range")
        y, p, at, grain = y[has_time], p[has_time], ticks[has_time] // STEP_TICKS, Grain.HOURS
    whole = EMPTY.joined([steps.of_samples(y, p, None, at)])
    return Basis(whole, grain, _is_long(whole, grain), [], np.zeros((0, TALLY)))


def _is_long(whole: Steps, grain: Grain) -> bool:
    """Whether it can stand for every hour of the day."""
    return grain != Grain.HOURS or bool(
        len(whole) > 0 and whole.at[-1] - whole.at[0] >= DAY - steps.HOUR
    )


def _columns(reference: Any) -> list[Any]:
    """The columns of a `(y_true, y_pred)` or `(y_true, y_pred, t)` tuple, or none."""
    is_tuple = isinstance(reference, tuple | list) and len(reference) in (2, 3)
    return list(reference) if is_tuple and hasattr(reference[0], "__len__") else []


def restore(saved: dict[str, Any]) -> Basis:
    names = [keys.decode(name) for name in saved["names"]]
    tallies = steps.restore_sums(saved["tallies"], TALLY)
    if len(names) != len(tallies):
        raise ValueError("a drift reference's segments do not fit its sums")
    whole, grain = steps.restore(saved["whole"]), Grain(saved["grain"])
    if not whole.sums[:, COUNT].any():
        raise ValueError("a drift reference has no valid sample")
    return Basis(whole, grain, bool(saved["is_final"]), names, tallies)
