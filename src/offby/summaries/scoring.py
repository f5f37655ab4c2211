"""`offby.score`: from a table of predictions to a table of their errors."""

import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, replace
from datetime import timedelta, tzinfo
from typing import Any, cast

from offby.inputs.batch import Batch
from offby.inputs.preparing import COLUMNS, Layout, distributed_by, prepared
from offby.inputs.reading import Table, read_batches, table_of
from offby.inputs.schema import FileOptions, Quantiles, Schema
from offby.inputs.text import option
from offby.metrics import plans
from offby.summaries import forecast_sums, scales
from offby.summaries.row_facts import RowFacts
from offby.summaries.score_table import DEFAULT_GROUPS
from offby.summaries.scores import Scores

_USUAL_INTERVALS = (0.8, 0.95, 0.5)
_MOST_CALIBRATED = 50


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
    baseline: str | None = None,
    quantiles: Quantiles = None,
    train: Any = None,
    season: int | None = None,
    series: str | Iterable[str] | None = None,
    metrics: plans.Choice = None,
    max_groups: int = DEFAULT_GROUPS,
    blocks: bool = False,
    **file_options: Any,
) -> Scores:
    """Return the errors of each model in `pred`, by the columns `by` and in steps of `every`.

    `data` is a pandas, Polars, Arrow, Dask or Spark frame, an Arrow stream, a dict of columns, or
    paths. Steps follow `tz`: by default the `time` column's own zone, or else UTC. Invalid rows are
    skipped and counted. `file_options` are those of the command line, such as `delimiter`.

    `true` and `pred` default to `y_true` and `y_pred`, or else to a usual pair such as `y` and
    `yhat`. `labels` is more data, which has the targets, and is matched by the columns `id`.
    `model_field` is a column that names each row's model.

    Forecasts can be set against the column `baseline`, or scaled by the data `train`, whose
    `series` (by default those of `by` that it has) are each set against themselves `season` rows
    earlier. `quantiles` maps levels to columns, in whose names `{model}` stands for each model.

    With `blocks`, the result also keeps what `offby.check` needs to judge it as it would the rows.

    >>> rows = {"y": [10, 20], "old": [14, 26], "new": [11, 19]}
    >>> scores = score(rows, true="y", pred=["old", "new"])
    >>> scores.ranked(), scores.total("new").mae
    (['new', 'old'], 1.0)
    """
    if (time is None) != (every is None) and (time is None or train is None):
        raise ValueError(
            f"{option('time').rstrip('=')} and {option('every').rstrip('=')} go together, as in "
            f"{option('time', 't')} {option('every', '1d')}"
        )
    if tz is not None and every is None:
        raise ValueError(f"{option('tz').rstrip('=')} needs {option('every').rstrip('=')}")
    columns: dict[str, Any] = {"true": true, "pred": pred, "weight": weight, "by": by, "time": time}
    steps: dict[str, Any] = {"every": every, "tz": tz, "week_start": week_start}
    options = FileOptions(**file_options)
    columns |= {"baseline": baseline, "quantiles": quantiles, "series": series}
    given = columns | {"train": train, "season": season, "metrics": metrics}
    with opened(data, given, options, Layout(labels, id, model_field)) as (rows, named):
        empty = Scores(**named, **steps, max_groups=max_groups)
        empty.facts = RowFacts.like(empty.plan, empty.max_groups) if blocks else None
        return filled(empty, rows, options)


@contextmanager
def opened(
    data: Any, given: Mapping[str, Any], options: FileOptions, layout: Layout, **how: bool
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """As `prepared`, and with the `metrics` and `scales` of a `Scores` among the keywords.

    `given` may have the `scales` of an earlier reading, in place of `train`.
    """
    given = {name: value for name, value in given.items() if value is not None}
    has_train = "train" in given or "scales" in given
    for name in ("season", "series") if not has_train else ():
        if name in given:
            raise ValueError(f"{option(name).rstrip('=')} needs {option('train', 'FILE')}")
    plan = plans.for_scores(given.get("metrics"))
    needs = {record.needs for record in plan.forecasts.values()}
    with ExitStack() as stack:
        train = None
        if "metrics" in given and "train" not in needs:
            given = {n: v for n, v in given.items() if n not in ("series", "scales")}
        elif "train" in given:
            train = stack.enter_context(closing(table_of(given["train"], options)))
            if "series" not in given:
                schema = Schema.of(**{name: given[name] for name in COLUMNS if name in given})
                given["series"] = scales.series_of(train, schema)
        how["needs_quantiles"] = "quantiles" in needs
        rows, named = stack.enter_context(prepared(data, given, options, layout, **how))
        schema = Schema.of(**named)
        levels, has_baseline = [level for level, _ in schema.quantiles], "baseline" in named
        if "metrics" not in given:
            plan = plans.for_scores(usual_metrics(has_baseline, has_train, levels))
        forecast_sums.require_inputs(plan, has_baseline, has_train, levels)
        if train is not None:
            try:
                given["scales"] = scales.measured(train, schema, given.get("season", 1))
            except ValueError as error:
                raise ValueError(f"in the training data, {error}") from None
        yield rows, named | {"metrics": plan.chosen, "scales": given.get("scales")}


def usual_metrics(has_baseline: bool, has_train: bool, levels: list[float]) -> list[str] | None:
    """What a forecast is scored by, given its columns. None if it has none of them."""
    found = of_ratios(has_baseline, has_train)
    if levels:
        return ["crps", *found, *of_quantiles(levels)]
    return [*found, "mae", "rmse", "bias"] if found else None


def of_ratios(has_baseline: bool, has_train: bool) -> list[str]:
    return [*["mase", "rmsse"] * has_train, *["relative_mae", "skill"] * has_baseline]


def of_quantiles(levels: list[float]) -> list[str]:
    """The metrics of up to three intervals, and each quantile's calibration."""
    sizes = [round(1 - 2 * q, 12) for q in levels if q < 0.5 and round(1 - q, 12) in levels]
    nearest = {min(sizes, key=lambda s: abs(s - usual)) for usual in _USUAL_INTERVALS if sizes}
    chosen = sorted(nearest if sizes[len(_USUAL_INTERVALS) :] else sizes)
    calibrated = levels[:: -(-len(levels) // _MOST_CALIBRATED)] if levels else []
    intervals = [f"{name}:{size}" for size in chosen for name in ("coverage", "winkler")]
    return [*intervals, *(f"calibration:{level}" for level in calibrated)]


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
            for batch in map(empty.scaled, batches):
                if watch is not None:
                    watch(batch)
                yield batch

    empty.add_batches(watched())
    if isinstance(data, Table):
        empty.unmatched = data.unmatched
    return empty
