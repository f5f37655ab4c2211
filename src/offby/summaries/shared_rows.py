"""The rows that models are ranked on, so that none gains by leaving out the hard ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from offby.inputs.batch import Batch, Floats, is_valid
from offby.kernels.table import Table
from offby.metrics.plans import Plan
from offby.metrics.record import Domain, Metric

EVERY_METRIC = ""
_INSIDE = {
    "above_minus_one": lambda y, p: np.minimum(y, p) > -1,
    "positive_prediction": lambda y, p: p > 0,
    "count_and_rate": lambda y, p: (y >= 0) & (p > 0),
    "both_positive": lambda y, p: (y > 0) & (p > 0),
}


def of(plan: Plan, batch: Batch, tables: Sequence[Table]) -> dict[str, Any]:
    """Masks of the rows that all models share, where some rows are fit for only some models.

    `EVERY_METRIC` has the valid rows, and a metric's name those that are also in its domain.
    `tables` has each model's sums, which tell when there is nothing to look for.
    """
    if batch.model is not None:
        return {} if batch.lowest is None else _in_long_format(plan, batch.y_true, batch.lowest)
    found: dict[str, Any] = {}
    if not batch.y_preds[1:]:
        return found
    suspects = [EVERY_METRIC] * any(table.counter().any() for table in tables)
    for name in by_domain(plan):
        counter = [plan.figures[f"{name}_skipped"]]
        suspects += [name] * any(table.read(counter).any() for table in tables)
    for name in suspects:
        record = plan.records.get(name)
        counts = sum(_is_fit(record, batch.y_true, p).astype(np.int16) for p in batch.y_preds)
        is_shared = counts == len(batch.y_preds)
        if (~is_shared & (counts > 0) & batch.labelled()).any():
            found[name] = is_shared
    return found


def _in_long_format(plan: Plan, y: Floats, lowest: Floats) -> dict[str, Any]:
    """Each built-in domain bounds predictions from below, so the lowest one decides for all."""
    is_shared = is_valid(lowest)
    found = {} if is_shared.all() else {EVERY_METRIC: is_shared}
    for name in by_domain(plan):
        if not (record := plan.records[name]).is_given:
            is_inside = _is_fit(record, y, lowest)
            if (is_shared & ~is_inside & _is_fit(record, y, np.ones(len(y)))).any():
                found[name] = is_inside
    return found


def by_domain(plan: Plan) -> list[str]:
    """The metrics whose domain a prediction can leave."""
    return [
        name
        for name, record in plan.records.items()
        if record.is_given or (isinstance(record.domain, Domain) and not record.domain.counter)
    ]


def _is_fit(record: Metric | None, y: Floats, p: Floats) -> Any:
    found = is_valid(p)
    if record is None:
        return found
    if isinstance(record.domain, Domain):
        return found & _INSIDE[record.domain.inside](y, p)
    found &= is_valid(y)
    if found.any():
        found[found] = ~np.isnan(record.terms(y[found], p[found]))
    return found
