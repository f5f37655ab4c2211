"""`offby.check`: is the error worse than in a reference, by more than the tolerance?"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from offby.inference import explain as explaining
from offby.inference.changes import ERROR_RISK, INVALID_RISK, Newcomers, Pair
from offby.inference.sides import Side, sides
from offby.inference.slices import Slices
from offby.inference.verdict import DRIFT, Row, Verdict
from offby.inputs import numbers, times
from offby.inputs.paths import STDIN
from offby.inputs.preparing import Layout
from offby.inputs.schema import FileOptions, Quantiles
from offby.inputs.text import option
from offby.metrics import plans
from offby.summaries.state_files import files_of

_MAE_WEIGHT = 8


def check(
    current: Any,
    reference: Any,
    tolerance: float = 0.1,
    metrics: plans.Choice = None,
    *,
    strict: bool = False,
    explain: bool = False,
    true: str | None = None,
    pred: str | Iterable[str] | None = None,
    weight: str | None = None,
    by: str | Iterable[str] | None = None,
    time: str | None = None,
    labels: Any = None,
    id: str | Iterable[str] | None = None,
    model_field: str | None = None,
    baseline: str | None = None,
    quantiles: Quantiles = None,
    train: Any = None,
    season: int | None = None,
    series: str | Iterable[str] | None = None,
    start: times.Time = None,
    end: times.Time = None,
    reference_start: times.Time = None,
    reference_end: times.Time = None,
    **file_options: Any,
) -> Verdict:
    """Judge whether `current` is worse than `reference` in `metrics`, by default RMSE and MAE.

    Each side is data as for `offby.score`, a summary, a `Scores`, a monitor or files of saved
    state. Where one side is a `Scores`, the columns that are not named here are its own. With
    `strict`, a rise that chance can explain fails too. `explain` looks for its `causes`.
    `labels` are joined to the current data, and to a reference that has no targets of its own.
    Forecasts are judged by default in `crps`, `mase` and `relative_mae`, as their columns allow.

    A current monitor gives its latest settled window, and fails during an open episode. Of a
    monitor, `start` and `end` take a span of the settled history, on either side.

    >>> before = {"y_true": [10, 20], "y_pred": [11, 19]}
    >>> check({"y_true": [10, 20], "y_pred": [110, 120]}, before).ok
    False
    """
    if not 0 <= (tolerance := numbers.number(tolerance, "tolerance", -1)) < math.inf:
        raise ValueError(f"tolerance must be a share of 0 or more, such as 0.1, not {tolerance}")
    if STDIN in files_of(current) and STDIN in files_of(reference):
        raise ValueError("standard input can be only one of the two sides")
    asked = None if metrics is None else plans.for_scores(metrics)
    columns = {"true": true, "pred": pred, "weight": weight, "by": by, "time": time}
    named: dict[str, Any] = {**columns, "metrics": asked and asked.chosen, "baseline": baseline}
    named |= {"quantiles": quantiles, "train": train, "season": season, "series": series}
    given = {name: value for name, value in named.items() if value is not None}
    spans = (reference_start, reference_end), (start, end)
    options, layout = FileOptions(**file_options), Layout(labels, id, model_field)
    before, now, shown, gated = sides((reference, current), spans, given, options, layout, explain)

    rows: list[Row] = []
    causes: list[explaining.Cause] = []
    has_order = True
    olds, news = before.scores.models, now.scores.models
    for new in news:
        # Each current model is set against its namesake, or against the reference's only model.
        if (old := new if olds[1:] else olds[0]) not in olds:
            raise ValueError(f"the reference has no model {new!r}, only {list(olds)}")
        total = Pair(before.measured(old), now.measured(new), gated)
        has_order &= bool(total.before.blocks or total.now.blocks)
        segments = now.segments(new) if before.scores.by else {}
        # The total has half of the model's chance of a false failure, if there are segments.
        part = 1 / len(news) / (2 if segments else 1)
        naming = {"model": new} if news[1:] else {}
        own = list(_rows(total, [naming], shown, gated, tolerance, part))
        if new in now.drifting:
            figures = dict.fromkeys(("reference", "current", "worsening", "low", "high"), math.nan)
            own.append(own[0] | figures | {"metric": DRIFT, "verdict": "worse"})
        _require_judged(total, gated, own)
        known = before.labelled_segments(old) if segments else {}
        if keys := [key for key in segments if key in known]:
            split = Pair(before.measured(old, keys), now.measured(new, keys), gated, total)
            each = [naming | {"key": segments[key]} for key in keys]
            own += _rows(split, each, shown, gated, tolerance, part / len(segments))
        if keys := [key for key in segments if key not in known]:
            split = Newcomers(now.measured(new, keys), gated, total, before.measured(old, [*known]))
            each = [naming | {"key": segments[key]} for key in keys]
            found_rows = _rows(split, each, shown, gated, tolerance, part / len(segments))
            own += (row | {"reference_count": 0, "reference_skipped": 0} for row in found_rows)
        if explain:
            has_risen = any(row["verdict"] == "worse" for row in own)
            has_risen |= any(row["low"] > 0 for row in own if "key" not in row)
            dependence = 1.0 if has_risen else float(total.dependence[0][0])
            causes += explaining.explain(*_slices(before, now), (old, new), tolerance, dependence)
        rows += own
    records, found = now.scores.plan.records, causes if explain else None
    counts = {"current": now.scores.unmatched, "reference": before.scores.unmatched}
    unmatched = {side: n for side, n in counts.items() if n is not None}
    about = found, now.span, unmatched, now.scores.unscaled
    return Verdict(rows, now.scores.by, records, tolerance, has_order, strict, *about)


def _rows(
    pair: Pair,
    labels: Sequence[Row],
    shown: Sequence[str],
    gated: Sequence[str],
    tolerance: float,
    part: float,
) -> Iterator[Row]:
    """`part` is each label's part of the chance of a false failure."""
    # MAE is the steadiest of the metrics, so its test makes the best use of that chance.
    weights = {name: _MAE_WEIGHT if name == "mae" else 1 for name in gated}
    risk = part * ERROR_RISK / sum(weights.values())
    changes = [pair.change(name, tolerance, risk * weights.get(name, 1)) for name in shown]
    invalid = pair.invalid_change(tolerance, part * INVALID_RISK)

    def listed(values: Any) -> Any:
        return np.broadcast_to(values, len(labels)).tolist()  # one reference may serve them all

    columns = [
        (change.metric, {name: listed(getattr(change, name)) for name in change._fields[1:]})
        for change in (*changes, *([invalid] if invalid else []))
    ]
    counts = {}
    for prefix, side in (("", pair.now), ("reference_", pair.before)):
        counts[f"{prefix}count"] = listed(side.count.astype(int))
        counts[f"{prefix}skipped"] = listed(side.table.counter().astype(int))
    for i, label in enumerate(labels):
        has_invalid = invalid and any(columns[-1][1][k][i] > 0 for k in ("current", "reference"))
        if "key" in label and not (counts["count"][i] or has_invalid):
            continue  # a segment that has no labels yet
        for metric, figures in columns[: len(changes) + bool(has_invalid)]:
            found = {name: column[i] for name, column in (figures | counts).items()}
            yield label | {"metric": metric} | found


def _require_judged(total: Pair, gated: Sequence[str], rows: Sequence[Row]) -> None:
    """A figure that is missing must not pass. It need not hide a failure either."""
    if total.before.count[0] and any(row["verdict"] == "worse" for row in rows):
        return
    for label, side in (("the reference", total.before), ("the current data", total.now)):
        if not side.count[0]:
            raise ValueError(f"{label} has no valid rows ({side.table.counter()[0]:,.0f} skipped)")
        if undefined := [name for name in gated if math.isnan(side.get(name)[0])]:
            raise ValueError(f"{undefined[0]} is undefined for {label}")


def _slices(before: Side, now: Side) -> tuple[Slices, Slices]:
    old, new = (side.slices or Slices.of(side.scores) for side in (before, now))
    if not (old.columns.keys() & new.columns.keys() or (before.slices and now.slices)):
        raise ValueError(
            f"{option('explain').rstrip('=')} has no column to search: give the rows of both "
            f"sides, or score them with {option('by')} and with MAE and RMSE"
        )
    return old, new
