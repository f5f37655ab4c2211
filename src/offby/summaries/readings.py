"""Reading many rows at once: their figures, and which are worst."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.kernels.table import Table
from offby.metrics.plans import NotTrackedError, Plan


def figures(
    plan: Plan, table: Table, order: NDArray[np.int64] | None = None
) -> dict[str, NDArray[Any]]:
    """A column for each count and metric, of every row or of the rows in `order`."""
    order = np.arange(len(table)) if order is None else order
    counts, *values = table.read([plan.count, *plan.figures.values()], order)
    found = {"count": counts.astype(np.int64), "skipped": table.counter()[order].astype(np.int64)}
    for name, column in zip(plan.figures, values, strict=True):
        found[name] = column if name in plan.records else column.astype(np.int64)
    return found


def as_dicts(columns: dict[str, Any]) -> list[dict[str, Any]]:
    lists: list[Sequence[Any]] = [
        c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def worst_first(
    plan: Plan, table: Table, metric: str, min_count: int = 1
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The rows that have at least `min_count` samples, and their values of `metric`.

    An undefined value must not hide a bad row, so it ranks as the worst, unless the row is empty
    or is known to have no error. Among such rows the larger errors come first.
    """
    counts, values = table.read([plan.count, plan.formula(metric)])
    badness, is_undefined = plan.record(metric).badness(values), np.isnan(values)
    sizes = np.zeros(len(table))
    if is_undefined.any():
        sizes[is_undefined] = _error_sizes(plan, table, np.flatnonzero(is_undefined))
        badness = np.where(
            is_undefined, np.where((sizes > 0) & (counts > 0), np.inf, -np.inf), badness
        )
    order = np.lexsort([-sizes, -badness])
    order = order[counts[order] >= min_count]
    return order, values[order]


def _error_sizes(plan: Plan, table: Table, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    for name in ("mae", "rmse", "max_error"):
        try:
            return np.nan_to_num(table.read([plan.formula(name)], rows)[0])  # type: ignore[no-any-return]
        except NotTrackedError:
            continue
    return np.ones(len(rows))
