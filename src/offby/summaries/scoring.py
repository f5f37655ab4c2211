"""`offby.score`: from a table of predictions to a table of their errors."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from datetime import timedelta, tzinfo
from typing import Any, cast

from offby.inputs.batch import Batch
from offby.inputs.preparing import Layout, distributed_by, prepared
from offby.inputs.reading import Table, read_batches
from offby.inputs.schema import FileOptions
from offby.inputs.text import option
from offby.metrics.plans import Choice
from offby.summaries.score_table import DEFAULT_GROUPS
from offby.summaries.scores import Scores


def score(
    data: Any,
    true: str | None = None,
    pred: str | Iterable[str] | None = None,
    *,
    weight: str | None = None,
    by: str | Iterable[str] | None = None,
    time: str | None = None,
    labels: Any = None,
    id: str | Iterable[str] | None = None,
    model_field: str | None = None,
    every: str | timedelta | None = None,
    tz: str | tzinfo | None = None,
    week_start: str = "monday",
    metrics: Choice = None,
    max_groups: int = DEFAULT_GROUPS,
    **file_options: Any,
) -> Scores:
    """Return the errors of each model in `pred`, by the columns `by` and in steps of `every`.

    `data` is a pandas, Polars, Arrow, Dask or Spark frame, an Arrow stream, a dict of columns, or
    paths. Steps follow `tz`: by default the `time` column's own zone, or else UTC. Invalid rows are
    skipped and counted. `file_options` are those of the command line, such as `delimiter`.

    `true` and `pred` default to `y_true` and `y_pred`, or else to a usual pair such as `y` and
    `yhat`. `labels` is more data, which has the targets, and is matched by the columns `id`.
    `model_field` is a column that names each row's model.

    >>> rows = {"y": [10, 20], "old": [14, 26], "new": [11, 19]}
    >>> scores = score(rows, true="y", pred=["old", "new"])
    >>> scores.ranked(), scores.total("new").mae
    (['new', 'old'], 1.0)
    """
    if (time is None) != (every is None):
        raise ValueError(
            f"{option('time').rstrip('=')} and {option('every').rstrip('=')} go together, as in "
            f"{option('time', 't')} {option('every', '1d')}"
        )
    if tz is not None and every is None:
        raise ValueError(f"{option('tz').rstrip('=')} needs {option('every').rstrip('=')}")
    columns = {"true": true, "pred": pred, "weight": weight, "by": by, "time": time}
    steps: dict[str, Any] = {"every": every, "tz": tz, "week_start": week_start}
    options = FileOptions(**file_options)
    with prepared(data, columns, options, Layout(labels, id, model_field)) as (rows, named):
        empty = Scores(**named, **steps, metrics=metrics, max_groups=max_groups)
        return filled(empty, rows, options)


def filled(
    empty: Scores,
    data: Any,
    options: FileOptions,
    watch: Callable[[Batch], None] | None = None,
    others: bool = False,
) -> Scores:
    """The table with all of `data` in it. `watch` sees each batch, unless `data` is distributed.

    With `others`, the batches also have the columns that play no part.
    """
    if library := distributed_by(data):
        adapter = importlib.import_module(f"offby.{library}")
        return cast(Scores, adapter.score(data, template=empty, **asdict(options)))

    def watched() -> Iterator[Batch]:
        with closing(read_batches(data, replace(empty.schema, others=others), options)) as batches:
            for batch in batches:
                if watch is not None:
                    watch(batch)
                yield batch

    empty.add_batches(watched())
    if isinstance(data, Table):
        empty.unmatched = data.unmatched
    return empty
