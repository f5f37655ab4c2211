"""Opening format 1: each kind's settings and content, rewritten as format 2 has them.

`offby.state` calls this for each saved object, the inner ones first.
"""

from typing import Any

import numpy as np

from offby import Decayed, Errors, Grouped, MultiOutput, TimeRolling
from offby.inputs import keys
from offby.metrics.plans import Plan
from offby.monitor import migration as monitors


def from_format_1(node: dict[str, Any]) -> None:
    kind, settings = node["$kind"], node["settings"]
    if kind == "TimeRolling":
        settings["week_start"] = "thursday"  # steps were counted from 1 January 1970
    if kind == "Scores":
        node["settings"], node["content"] = _scores(settings, node["content"])
    elif kind == "Monitor":
        node["settings"] = monitors.monitor_settings(settings)
        content = _monitor(settings, node["content"])
        node["content"] = monitors.monitor_content(node["settings"], content)
    elif kind == "LabelJoin":
        node["content"] = monitors.join_content(settings, node["content"])
    else:
        for cls in (Errors, TimeRolling, Decayed, Grouped, MultiOutput):
            if kind == cls.__name__:
                node["content"] = content_for(cls(**settings), node["content"])


def content_for(empty: Any, content: Any) -> Any:
    """The format 1 content of an object like `empty`, as its `_load` now takes it."""
    if isinstance(empty, Errors):
        return _row(empty.plan, content)
    if isinstance(empty, Decayed):
        return [_row(empty.plan, content[0]), *content[1:]]
    if isinstance(empty, TimeRolling):
        *counts, steps, sketches = content
        width = empty.plan.layout.width - 2 * _takes_logs(empty.plan)
        table = np.frombuffer(steps).reshape(-1, 1 + width)
        return [
            *counts,
            np.hstack([table[:, :1], _widened(empty.plan, table[:, 1:])]).tobytes(),
            sketches,
        ]
    if isinstance(empty, Grouped):
        newest, found, members = content
        template = empty.template
        members = [content_for(template, member) for member in members]
        return [newest, found, _table(members) if isinstance(template, Errors) else members]
    if isinstance(empty, MultiOutput):
        template = empty._settings()["template"]
        return [None, [content_for(template, output) for output in content]]
    return content


def _takes_logs(plan: Plan) -> bool:
    return ("above_minus_one", 0.0) in plan.columns


def _widened(plan: Plan, rows: Any) -> Any:
    """Rows with logarithms gain two sums: the weight inside their domain, which was all of it,
    and the count outside it."""
    if not _takes_logs(plan):
        return rows
    rows = np.insert(rows, plan.columns["above_minus_one", 0.0], rows[:, 1], axis=1)
    return np.insert(rows, plan.layout.n_sums - 1, 0.0, axis=1)


def _row(plan: Plan, content: Any) -> list[Any]:
    skipped, row, sketch = content
    parts = np.split(np.frombuffer(row)[None], [plan.layout.width - 2 * _takes_logs(plan)], axis=1)
    return [skipped, b"".join(_widened(plan, part).tobytes() for part in parts), sketch]


def _table(members: list[Any]) -> list[Any]:
    rows = b"".join(row + np.float64(skipped).tobytes() for skipped, row, _ in members)
    return [np.frombuffer(rows), [sketch for *_, sketch in members if sketch is not None]]


def _key_parts(found: Any, n_columns: int) -> list[list[Any]]:
    return [k if isinstance(k, list) else [k] * (n_columns if k == {} else 1) for k in found]


def _scores(old: dict[str, Any], content: Any) -> tuple[dict[str, Any], Any]:
    """It was an `Errors` or a `Grouped` for each model, with each period's start in its keys."""
    by, every, plan = old["by"], old["every"], Errors(old["metrics"]).plan
    settings = {name: old[name] for name in ("by", "every", "metrics", "max_groups")}
    settings |= {"pred": old["models"], "week_start": "thursday", "tz": "UTC"}
    parts = []
    for saved in content:
        found, members = saved[1:] if by or every else ([[]], [saved])
        cells = _key_parts(found, len(by))
        parts.append(
            (cells if every else [[*cell, 0] for cell in cells], [_row(plan, m) for m in members])
        )
    # Models could differ in their cells. Now they share them, with empty rows where they had none.
    cells = list({repr(cell): cell for model_cells, _ in parts for cell in model_cells}.values())
    nothing = Errors(old["metrics"])._content()
    tables = []
    for model_cells, members in parts:
        rows = dict(zip(map(repr, model_cells), members, strict=True))
        tables.append(_table([rows.get(repr(cell), nothing) for cell in cells]))
    if any(len(cell) != len(by) + 1 for cell in cells):
        raise ValueError("a key does not fit the columns")
    numbers: list[dict[Any, int]] = [{} for _ in by]
    matrix = []
    for *parts_of_key, start in cells:
        pairs = zip(map(keys.decode, parts_of_key), numbers, strict=True)
        matrix.append([*(known.setdefault(key, len(known)) for key, known in pairs), start])
    saved_cells = np.array(matrix, np.int64).ravel()
    return settings, {
        "keys": [list(map(keys.encode, keys.retyped(list(known)))) for known in numbers],
        "cells": saved_cells,
        "tables": tables,
        "cut": False,
        "unlabelled": [0, 0],
    }


def _monitor(settings: dict[str, Any], content: Any) -> Any:
    totals: Any = Errors(settings["metrics"])
    windows: Any = TimeRolling(settings["window"], settings["step"], settings["metrics"])
    if settings["by"]:
        totals, windows = Grouped(totals), Grouped(windows)
    for model in content["models"]:
        model["totals"] = content_for(totals, model["totals"])
        model["windows"] = content_for(windows, model["windows"])
    return content
