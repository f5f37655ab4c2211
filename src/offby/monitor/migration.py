"""Opening a monitor or a join of format 1, whose rows of sums are already as format 2 has them."""

import math
from typing import Any

import numpy as np

from offby.inputs import keys, times
from offby.kernels.table import Table
from offby.monitor.clock import WARM_UP_EVENTS
from offby.monitor.detectors import Detectors
from offby.monitor.join import LabelJoin
from offby.monitor.monitor import Monitor
from offby.monitor.steps import LONG_AGO
from offby.summaries import errors
from offby.summaries.errors import Errors
from offby.summaries.grouped import Grouped
from offby.summaries.time_rolling import DEFAULT_STEPS, TimeRolling


def join_content(settings: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
    content: dict[str, Any] = LabelJoin(**settings)._content()
    tables = _join_tables(old, settings["models"])
    return content | {"clock": _source(tables["clock"][0]), "tables": tables}


def monitor_settings(old: dict[str, Any]) -> dict[str, Any]:
    """Seconds were the default unit, and are now told by their size."""
    return old | {"time_unit": None if old["time_unit"] == "s" else old["time_unit"]}


def monitor_content(settings: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
    """The totals become one step of long ago, and the window's steps begin the history."""
    monitor = Monitor(**settings)
    history, models = monitor._counting.history, old["models"]
    if len(models) != len(monitor.models):
        raise ValueError("the models do not fit the settings")
    late = [_add_model(monitor, settings, number, saved) for number, saved in enumerate(models)]
    join = old["join"] and _join_tables(old["join"], len(models))
    newest_pair = history.newest
    if join:
        _add_pending(monitor, join)
    content: dict[str, Any] = monitor._content()
    clock = max(newest_pair, join["clock"][0] if join else -math.inf)
    if clock > -math.inf or old["held"] is not None:
        content["clock"]["sources"] = [["", _source(clock)]]
    if join and newest_pair > -math.inf:
        step = history.steps.finest
        content["feed"]["settling"]["times"][0] = (newest_pair // step + 1) * step
    content["feed"] |= {
        "comparison": old["comparison"],
        "drift": [Detectors.after([]) | _detectors(saved) for saved in models if settings["drift"]],
    }
    return content | {
        "join": join,
        "late": max(late),
        "bad": old["bad"],
        "held": [] if old["held"] is None else [["", bytes(memoryview(old["held"])), None]],
        "positions": old["positions"],
    }


def _detectors(saved: dict[str, Any]) -> dict[str, Any]:
    return {"detectors": saved["detectors"], "merged_at": saved["merged_at"]}


def _add_model(monitor: Monitor, settings: dict[str, Any], model: int, saved: Any) -> int:
    """Returns the number of its late pairs."""
    history, plan = monitor._counting.history, monitor._plan
    totals: Any = Errors(plan.chosen, on_invalid="skip")
    windows: Any = TimeRolling(settings["window"], settings["step"], plan.chosen)
    if monitor.by:
        totals, windows = (Grouped(one, settings["max_keys"]) for one in (totals, windows))
    totals._load(saved["totals"])
    windows._load(saved["windows"])
    newest = saved["windows"][0 if monitor.by else 2]
    newest = -math.inf if newest is None else newest
    history.newest = max(history.newest, newest)
    names = totals.keys() if monitor.by else [None]
    rows = totals._rows() if monitor.by else errors.as_table(plan, [totals])
    # Keys with nothing in the window are the first to make room.
    _add_rows(monitor, rows, model, names, np.full(len(names), LONG_AGO), math.inf)
    members = windows.items() if monitor.by else [(None, windows)]
    for key, window in members:
        *_, steps, sketches = window._content()
        entries = np.frombuffer(steps).reshape(-1, 1 + plan.layout.width)
        rows = Table(plan.layout)
        rows.load([np.pad(entries[:, 1:], [(0, 0), (0, plan.layout.n_sums + 1)]), sketches])
        starts = _new_starts(monitor, settings, entries[:, 0], newest)
        _add_rows(monitor, rows, model, [key] * len(rows), starts, history.steps.finest)
    return sum(window.late for _, window in members)


def _new_starts(monitor: Monitor, settings: dict[str, Any], numbers: Any, newest: float) -> Any:
    """Where old steps start, moved as little as keeps them all in the window."""
    if not len(numbers):
        return numbers
    steps = monitor._steps
    period, step = steps.shortest, steps.of_window[steps.shortest]
    length = period / DEFAULT_STEPS
    if settings["step"] is not None:
        length = times.duration(settings["step"], "step")
    starts = np.maximum(np.ceil(numbers * length), (newest // step + 1) * step - period)
    return starts // steps.finest * steps.finest


def _add_rows(
    monitor: Monitor, rows: Table, model: int, names: list[Any], starts: Any, length: float
) -> None:
    counted = Table(monitor._plan.layout, len(rows), 2)
    counted.absorb(rows, np.arange(len(rows)))
    counted.counter(1)[:] = rows.read([monitor._plan.count])[0] + rows.counter()
    _file(monitor, counted, float(math.isfinite(length)), model, names, starts, length)


def _add_pending(monitor: Monitor, join: dict[str, Any]) -> None:
    """Count the predictions that wait in the steps that their pairs will join."""
    step, width = monitor._steps.finest, len(monitor.models)
    rows = np.frombuffer(join["tables"][0]["rows"], "<f8").reshape(-1, 5 + width)
    rows = rows[rows[:, 3] != 0]
    places = np.column_stack([rows[:, 1] // step * step, rows[:, 4]])
    cells, counts = np.unique(places, axis=0, return_counts=True)
    names = [keys.decode(join["keys"][int(code)]) for code in cells[:, 1]]
    table = Table(monitor._plan.layout, len(cells), 2)
    table.counter(1)[:] = counts
    for model in range(width):
        _file(monitor, table, 0.0, model, names, cells[:, 0], step)
    history = monitor._counting.history
    history.newest = rows[:, 1].max(initial=history.newest)


def _file(
    monitor: Monitor,
    table: Table,
    is_copy: float,
    model: int,
    names: list[Any],
    starts: Any,
    length: float,
) -> None:
    if not (np.isfinite(starts).all() and (np.abs(starts) <= -LONG_AGO).all()):
        raise ValueError("a time is out of range")
    cells = np.column_stack(
        np.broadcast_arrays(is_copy, model, np.arange(len(names)), starts, length)
    )
    monitor._counting.history.add_rows(table, cells, names, starts)


def _source(clock: float) -> list[Any]:
    seen = WARM_UP_EVENTS if clock > -math.inf else 0
    return [[clock, -math.inf, clock, 0.0, math.inf], seen, 0, [True, bool(seen), False]]


def _join_tables(old: dict[str, Any], width: int) -> dict[str, Any]:
    """Times were seconds. Rows began with their arrival and their own time, as they still do."""
    widths = zip(old["tables"], (4 + width, 3, 2), strict=True)
    predictions, labels, paired = (
        np.frombuffer(table["rows"], "<f8").reshape(-1, n).copy() for table, n in widths
    )
    for rows in (predictions, labels, paired):
        moments = rows[:, :2]
        rows[:, :2] = np.where(np.isinf(moments), moments, np.rint(moments.clip(-1e30, 1e30) * 1e6))
    predictions[:, 4:][np.isinf(predictions[:, 4:])] = np.nan
    # Every model of a pair was scored, and its target was not kept.
    marks = np.broadcast_to([2.0**width - 1, np.nan], (len(paired), 2))
    new = [
        np.insert(predictions, 2, 0.0, axis=1),
        np.hstack([labels, labels[:, :1], labels[:, :1]]),
        np.hstack([paired, marks]),
    ]
    tables = [
        {
            "dropped": table["lapsed"],
            "evicted": table["evicted"],
            "share": 1.0,
            "ids": table["ids"],
            "rows": rows.astype("<f8").tobytes(),
        }
        for table, rows in zip(old["tables"], new, strict=True)
    ]
    tables.insert(2, {"dropped": 0, "evicted": 0, "share": 1.0, "ids": b"", "rows": b""})
    return {
        "clock": [-math.inf if old["clock"] is None else round(old["clock"] * 1e6), -math.inf],
        "counts": [old["matched"], old["duplicates"], 0, 0],
        "null_labels": 0,
        "keys": old["keys"],
        "tables": tables,
        "overdue": None,
    }
