"""Reading a table's models against one of them, from their sums alone."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from offby.kernels.runs import set_sums, sums
from offby.kernels.table import Table
from offby.metrics.plans import NotTrackedError, Plan

_SOURCES = {"relative_mae": "mae", "skill": "rmse"}


def possible(plan: Plan) -> list[str]:
    """The metrics against a baseline that these sums can give."""
    if _SOURCES.keys() & plan.records.keys():
        raise ValueError("these scores are against a baseline already")
    found = []
    for name, source in _SOURCES.items():
        with suppress(NotTrackedError):
            plan.formula(source)
            found.append(name)
    if not found:
        raise ValueError("scores can be read against a baseline only if they track mae or rmse")
    return found


def paired(plan: Plan, own: Table, baseline: Table, unlabelled: int) -> Any:
    """Which rows hold the same samples in both tables. `unlabelled` were skipped by both."""
    found = (sums(own, 0) == sums(baseline, 0)) & _are_equal(own.weights(), baseline.weights())
    if column := plan.columns.get(("absolute_target", 0.0)):
        return found & _are_equal(sums(own, column), sums(baseline, column))
    if own.counter().sum() == baseline.counter().sum() == unlabelled:
        return found
    return found & (own.counter() + baseline.counter() == 0)


def all_paired(plan: Plan, tables: Iterable[Table], unlabelled: int) -> bool:
    """Whether the tables that have samples have the same ones, as far as their totals tell."""
    totals = (table.regrouped(np.zeros(len(table), np.int64), 1) for table in tables)
    found = [total for total in totals if total.weights().any()]
    return all(paired(plan, total, found[0], unlabelled)[0] for total in found[1:])


def _are_equal(first: Any, second: Any) -> Any:
    return np.isclose(first, second, rtol=1e-12, atol=0)


def against(plan: Plan, wider: Plan, own: Table, baseline: Table, is_paired: Any) -> Table:
    """A model's rows in a layout that also has metrics against a baseline, which are filled in."""
    added = [column for key, column in wider.columns.items() if key not in plan.columns]
    width, n_sums = wider.layout.width, wider.layout.n_sums
    store, sketches = own.content()
    n_counters = len(store) // len(own) - plan.layout.width - plan.layout.n_sums
    rows = np.zeros((len(own), width + n_sums + n_counters))
    kept = np.delete(np.arange(rows.shape[1]), [*added, *(width + column for column in added)])
    rows[:, kept] = store.reshape(len(own), -1)
    (table := Table(wider.layout, 0, n_counters)).load([rows.ravel(), sketches])
    weights = np.where(is_paired, own.weights(), 0.0)
    for name in wider.forecasts.keys() - plan.forecasts.keys():
        formula = plan.formula(_SOURCES[name])
        mine, theirs = (np.nan_to_num(one.read([formula])[0]) for one in (own, baseline))
        if name == "skill":
            mine, theirs = (theirs - mine) * (theirs + mine), theirs * theirs
        left_out = np.where(is_paired, 0.0, sums(own, 0))
        for suffix, values in (("", mine * weights), ("_weight", theirs * weights)):
            set_sums(table, wider.columns[name + suffix, 0.0], values)
        set_sums(table, wider.columns[f"{name}_skipped", 0.0], left_out)
    return table
