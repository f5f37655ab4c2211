"""Scoring a Dask data frame."""

from __future__ import annotations

import functools
from typing import Any

from dask.base import compute
from dask.delayed import delayed

from offby import shards
from offby.shards import FAN_IN, Columns, Job, Shard


def score(
    frame: Any,
    y_true: Columns = "y_true",
    y_pred: Columns = "y_pred",
    template: Any = None,
    *,
    w: str | None = None,
    key: Columns | None = None,
    t: str | None = None,
    **file_options: Any,
) -> Any:
    """Return an accumulator like `template` that has seen every row of `frame`, in order.

    `template` is any accumulator that can merge, `Errors()` by default. The other arguments name
    columns, or the index; a `Scores` names its own. The work runs on Dask's current scheduler.
    """
    if not hasattr(frame, "to_delayed") or not hasattr(frame, "columns"):
        raise TypeError(f"frame must be a Dask DataFrame, not {shards.kind_of(frame)}")
    available = list(frame.columns)
    if frame.index.name is not None and frame.index.name not in available:
        available.append(frame.index.name)
    named = {"y_true": y_true, "y_pred": y_pred, "w": w, "key": key, "t": t}
    return shards.score(functools.partial(_run, frame), available, template, named, file_options)


def _run(frame: Any, job: Job) -> tuple[Shard, ...]:
    if not set(job.columns) <= set(frame.columns):
        frame = frame.reset_index()
    shared = delayed(job, traverse=False)
    level = [
        delayed(Job.run)(shared, index, [partition])
        for index, partition in enumerate(frame[job.columns].to_delayed())
    ]
    while len(level) > FAN_IN:
        level = [
            delayed(shards.combine)(level[start : start + FAN_IN])
            for start in range(0, len(level), FAN_IN)
        ]
    result: tuple[Shard, ...] = compute(*level)  # type: ignore[no-untyped-call]
    return result
