"""Rows of sums, rewritten for another choice of metrics."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from offby.kernels.layout import Layout
from offby.metrics.plans import Plan
from offby.metrics.record import Domain

_NAN = float("nan")
_COUNTERS = 2


def reshaped(content: list[Any], eras: Sequence[Plan]) -> list[Any]:
    """A history's `Table.content`, taken from the first of these choices to the last.

    A new metric that counts its own weight starts from nothing. One that would share a weight
    with the older samples is undefined wherever there are any.
    """
    for old, new in itertools.pairwise(eras):
        content = _reshaped(content, old, new)
    return content


def _reshaped(content: list[Any], old: Plan, new: Plan) -> list[Any]:
    theirs, ours = old.layout, new.layout
    rows = np.asarray(content[0]).reshape(-1, theirs.width + theirs.n_sums + _COUNTERS)
    result = np.zeros((len(rows), ours.width + ours.n_sums + _COUNTERS))
    result[:, -_COUNTERS:] = rows[:, -_COUNTERS:]
    known, has_samples = _columns(old, {}), rows[:, 0] > 0
    for name, (column, unknown) in _columns(new, known).items():
        if name not in known:
            result[has_samples, column] = unknown
            continue
        result[:, column] = rows[:, known[name][0]]
        if column < ours.n_sums:
            result[:, ours.width + column] = rows[:, theirs.width + known[name][0]]
    sketches = content[1] if theirs.has_sketch else [[0, 0.0, bytes(8)]] * len(rows)
    return [result.ravel(), sketches if ours.has_sketch else []]


def _columns(plan: Plan, known: dict[Any, Any]) -> dict[Any, tuple[int, float]]:
    """Each column's meaning, its place, and its value for samples from before it was kept."""
    layout: Layout = plan.layout
    found: dict[Any, tuple[int, float]] = {"count": (0, 0.0), "weight": (1, 0.0)}
    alone = set()
    for record in plan.records.values():
        if type(record.domain) is Domain and (record.domain.inside, 0.0) not in known:
            alone |= {record.term, record.domain.inside}
    for (term, parameter), column in plan.columns.items():
        is_alone = term in alone or column >= layout.first_given
        found[term, parameter] = column, 0.0 if is_alone else _NAN
    moments = {"error": layout.error, "target": layout.target, "prediction": layout.prediction}
    for name, column in moments.items():
        if column:
            found[name], found[name + " squared"] = (column, _NAN), (column + 1, _NAN)
    counted = [domain.inside for domain in plan.domains] + [one.name for one in plan.given]
    for place, name in enumerate(counted):
        found["outside " + name] = layout.first_left_out + place, 0.0
    for k, power in enumerate(plan.null_powers):
        at, mean = layout.first_null + 2 * k, layout.first_mean + 2 * k
        for part, (column, unknown) in enumerate(
            [(at, _NAN), (at + 1, 1), (mean, 1), (mean + 1, 0)]
        ):
            found["null", power, part] = column, unknown
    others = {
        "cross": (layout.cross, _NAN),
        "zoom": (layout.zoom, 1.0),
        "largest": (layout.largest, -1.0),
        "error pivot": (layout.error_pivot, 0.0),
        "error pivot's rest": (layout.error_pivot + 1 if layout.error else 0, 0.0),
        "target pivot": (layout.target_pivot, 0.0),
        "prediction pivot": (layout.prediction_pivot, 0.0),
    }
    return found | {name: entry for name, entry in others.items() if entry[0]}
