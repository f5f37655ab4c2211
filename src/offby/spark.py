"""Scoring a Spark data frame."""

from __future__ import annotations

import functools
import pickle
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql.types import DecimalType

from offby import shards
from offby.shards import FAN_IN, Columns, Job, Shard

# Spark passes a worker's error on only as the text of its traceback.
_REFUSAL = re.compile(r"^(Type|Value)Error: (partition \d+[,:] .*)$", re.MULTILINE)
_SHARDS = "place long, shard binary"


def score(
    frame: DataFrame,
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
    columns; a `Scores` names its own. The executors need offby installed.
    """
    if not isinstance(frame, DataFrame):
        raise TypeError(f"frame must be a Spark DataFrame, not {shards.kind_of(frame)}")
    run = functools.partial(_run, frame)
    named = {"y_true": y_true, "y_pred": y_pred, "w": w, "key": key, "t": t}
    try:
        return shards.score(run, frame.columns, template, named, file_options)
    except Exception as error:  # its class depends on the kind of session
        refusal = _REFUSAL.search(str(error))
        if refusal is None:
            raise
        raise (TypeError if refusal[1] == "Type" else ValueError)(refusal[2]) from None


def _run(frame: DataFrame, job: Job) -> list[Shard]:
    wanted = [_column(frame, job, name).alias(f"c{i}") for i, name in enumerate(job.columns)]
    task = functools.partial(_score_partition, job)
    level = frame.select(wanted).mapInArrow(task, _SHARDS)
    # Spark Connect does not tell the number of partitions, so it always gets two rounds.
    n = level.rdd.getNumPartitions() if _is_classic(frame) else FAN_IN**3
    while n > FAN_IN:
        # Spark's own treeReduce would merge partitions that are not neighbours.
        parents = level.selectExpr("*", f"place div {FAN_IN} AS parent")
        level, n = parents.groupBy("parent").applyInArrow(_merged, _SHARDS), -(-n // FAN_IN)
    return _in_order(level.collect())


def _is_classic(frame: DataFrame) -> bool:
    return not type(frame).__module__.startswith("pyspark.sql.connect")


def _column(frame: DataFrame, job: Job, name: str) -> Column:
    column = frame["`" + name.replace("`", "``") + "`"]
    kind = frame.schema[name].dataType
    if not isinstance(kind, DecimalType):
        return column
    if name not in shards.listed(job.feeds[0].get("key", [])):
        return column.cast("double")
    # A key must keep every digit.
    return column.cast("long" if kind.scale == 0 and kind.precision <= 18 else "string")


def _score_partition(job: Job, batches: Iterable[Any]) -> Iterator[Any]:
    context, names = TaskContext.get(), job.columns
    assert context is not None
    place = context.partitionId()
    columns = (map(_in_utc, batch.columns) for batch in batches)
    shard = job.run(place, (dict(zip(names, each, strict=True)) for each in columns))
    yield pa.record_batch({"place": [place], "shard": [pickle.dumps(shard)]})


def _in_utc(column: Any) -> Any:
    """A timestamp comes in the session's zone, which is no property of the data."""
    is_zoned = pa.types.is_timestamp(column.type) and column.type.tz
    return column.cast(pa.timestamp(column.type.unit, "UTC")) if is_zoned else column


def _merged(rows):  # type: ignore[no-untyped-def]  # Spark chooses a calling convention by hints
    shards_of = zip(rows["place"].to_pylist(), rows["shard"].to_pylist(), strict=True)
    merged = pickle.dumps(shards.combine(_in_order(shards_of)))
    return pa.table({"place": rows["parent"][:1], "shard": [merged]})


def _in_order(rows: Iterable[Any]) -> list[Shard]:
    return [pickle.loads(shard) for _, shard in sorted(rows)]
