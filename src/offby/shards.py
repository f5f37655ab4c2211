"""Scoring a partitioned table: what Dask and Spark share.

Each partition is scored alone, and neighbours are merged in order. That equals one pass, except
where a partition needs to know what came before it: the clock decides which rows are late, and
the keys that came first decide which rows overflow. The first run tells whether either mattered.
If so it also gives both, and a second run starts each partition from them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from offby import state
from offby.inference import Drift, drift_settings
from offby.inputs import forecasts, times
from offby.inputs.keys import OVERFLOW, Key
from offby.inputs.reading import read_batches
from offby.inputs.schema import FileOptions, Schema
from offby.kernels.table import Table
from offby.metrics.record import Metric
from offby.summaries.errors import Errors
from offby.summaries.grouped import Grouped
from offby.summaries.merging import merge
from offby.summaries.multioutput import MultiOutput
from offby.summaries.scores import Scores
from offby.summaries.summary import Summary
from offby.summaries.time_rolling import TimeRolling

Columns = str | Sequence[str]
Feed = dict[str, Columns]  # the column or columns for each argument of `update_many`
Place = tuple[int, int]  # a partition and an output
FAN_IN = 16  # shards that one task merges

_ARGUMENT = re.compile(r"(y_true|y_pred|w|key|t)(?:\[(\d+)\])?(?= )")


class Shard(NamedTuple):
    """What some neighbouring partitions hold: an accumulator for each output.

    For time windows, `spans` has each place's oldest time, and the newest step that it reached.
    """

    outputs: list[Any]
    spans: dict[Place, tuple[datetime, datetime]]


@dataclass(frozen=True)
class Job:
    """The work for any one partition. `clocks` and `keys` are empty in the first run."""

    template: Any
    feeds: list[Feed]
    file_options: dict[str, Any]
    own_metrics: list[Metric]  # the template itself travels with their names only
    clocks: dict[Place, datetime] = field(default_factory=dict)
    keys: Sequence[list[Key]] = ()

    @property
    def columns(self) -> list[str]:
        """The names of the columns to read."""
        named = [name for feed in self.feeds for names in feed.values() for name in listed(names)]
        return list(dict.fromkeys(named))

    def run(self, partition: int, batches: Iterable[Any]) -> Shard:
        """Score a partition. Each batch gives its columns by name."""
        outputs = [self._start(partition, output) for output in range(len(self.feeds))]
        is_window = isinstance(_member_template(self.template), TimeRolling)
        oldest, row = [], 0
        for batch in batches:
            for accumulator, feed in zip(outputs, self.feeds, strict=True):
                try:
                    if isinstance(accumulator, Scores):
                        accumulator.update(batch, **self.file_options)
                    elif self.file_options:
                        self._read_into(accumulator, batch, feed)
                    else:
                        given = {argument: _take(batch, names) for argument, names in feed.items()}
                        accumulator.update_many(given.pop("y_true"), given.pop("y_pred"), **given)
                except (TypeError, ValueError) as error:
                    names = {} if isinstance(accumulator, Scores) else feed
                    raise _located(error, names, partition, row) from None
            row += len(batch[self.feeds[0]["y_true"]])
            oldest += _oldest(batch[self.feeds[0]["t"]]) if is_window else []
        spans = {
            (partition, output): (min(oldest), newest)
            for output, accumulator in enumerate(outputs)
            if oldest and (newest := _newest(accumulator))
        }
        return Shard(outputs, spans)

    def _read_into(self, drift: Drift, rows: Any, feed: Feed) -> None:
        named: dict[str, Any] = {"w": None, "key": None, "t": None} | feed
        schema = Schema.of(*(named[name] for name in ("y_true", "y_pred", "w", "key", "t")))
        for batch in read_batches(rows, schema, FileOptions(**self.file_options)):
            drift_settings.add_batch(drift, batch)

    def _start(self, partition: int, output: int) -> Any:
        empty = self.template.fresh()
        if self.own_metrics:
            empty = state.loads(state.dumps(empty), metrics=self.own_metrics)
        keys = self.keys[output] if self.keys else []
        if keys and isinstance(empty, Scores):
            empty.add_rows(empty.models[0], Table(empty.plan.layout, len(keys)), keys)
        else:
            for key in keys:
                empty._member(key)
        if (partition, output) in self.clocks:
            empty.advance(self.clocks[partition, output])
        return empty


def combine(shards: Sequence[Shard]) -> Shard:
    """Merge shards that are in order. They are unchanged, so a task can be run again."""
    outputs = map(merge, zip(*[shard.outputs for shard in shards], strict=True))
    return Shard(list(outputs), {k: span for shard in shards for k, span in shard.spans.items()})


def score(
    run: Callable[[Job], Sequence[Shard]],
    available: Sequence[Any],
    template: Any,
    named: dict[str, Any],
    file_options: dict[str, Any],
) -> Any:
    """`run` scores every partition of a table with `available` columns, and gives a few shards."""
    template = Errors() if template is None else template
    if isinstance(template, type) or not all(hasattr(template, n) for n in ("fresh", "merge")):
        raise TypeError(f"template must be an accumulator such as Errors(), not {template!r:.60}")
    if file_options and not isinstance(template, Scores | Drift):
        raise TypeError(f"{next(iter(file_options))}= needs a Scores or a Drift as the template")
    total = template.fresh()
    total.merge(template.fresh())  # refuses, with the reason, what cannot merge
    each = total._settings()["template"] if isinstance(total, MultiOutput) else total.fresh()
    member = _member_template(each)
    chosen = member.plan.chosen if isinstance(member, Summary | Scores) else ()
    own_metrics = [metric for metric in chosen if isinstance(metric, Metric)]
    job = Job(each, _feeds(total, named), file_options, own_metrics)
    _check(job, list(available))
    if not (shards := run(job)):
        return total
    outputs, spans = combine(shards)
    clocks, keys = _clocks(member, spans), list(map(_first_keys, outputs))
    if clocks or any(keys):
        outputs, _ = combine(run(replace(job, clocks=clocks, keys=keys)))
    if isinstance(total, MultiOutput):
        total._load([None, [output._content() for output in outputs]])
    else:
        total.merge(outputs[0])  # which, unlike a worker's result, has users' functions
    return total


def kind_of(frame: object) -> str:
    """A class's name with its library's, since every library has a `DataFrame`."""
    return f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"


def _feeds(empty: Any, named: dict[str, Any]) -> list[Feed]:
    feed = {argument: names for argument, names in named.items() if names is not None}
    for name, names in feed.items():
        several = isinstance(names, list | tuple) and len(names) > 0 and name not in ("w", "t")
        if not all(isinstance(one, str) for one in (names if several else [names])):
            raise TypeError(f"{name} must name a column, not {names!r:.60}")
    targets, predictions = listed(feed["y_true"]), listed(feed["y_pred"])
    if isinstance(empty, Scores):
        if feed != {"y_true": "y_true", "y_pred": "y_pred"}:
            raise ValueError("a Scores names its own columns: give them to it, and none here")
        own = forecasts.flat(empty.schema)
        named = {"y_true": own.true, "y_pred": own.preds, "w": own.weight, "t": own.time}
        return [{k: names for k, names in named.items() if names is not None} | {"key": own.by}]
    if isinstance(empty, MultiOutput):
        if len(targets) != len(predictions):
            raise ValueError(f"y_true has {len(targets)} columns but y_pred has {len(predictions)}")
        return [
            feed | {"y_true": y, "y_pred": p} for y, p in zip(targets, predictions, strict=True)
        ]
    if not isinstance(feed["y_true"], str):
        raise ValueError("several y_true columns need a MultiOutput template")
    if not isinstance(feed["y_pred"], str) and not hasattr(empty, "models"):
        raise ValueError("several y_pred columns need a Comparison or MultiOutput template")
    return [feed]


def _check(job: Job, available: list[Any]) -> None:
    """Refuse at once what every partition would."""
    for name in job.columns:
        if available.count(name) != 1:
            problem = "more than one" if name in available else "no"
            raise ValueError(f"the frame has {problem} column {name!r}; it has {available}")
    try:
        job.run(0, [dict.fromkeys(job.columns, np.empty(0))])
    except (TypeError, ValueError) as error:
        given, reason = ", ".join(job.feeds[0]), str(error).partition(": ")[2]
        raise type(error)(f"the template cannot be fed {given}: {reason}") from None


def _clocks(window: Any, spans: dict[Place, tuple[datetime, datetime]]) -> dict[Place, datetime]:
    """Each place's clock at its first row, if an earlier partition could make a row late."""
    clocks: dict[Place, datetime] = {}
    latest: dict[int, datetime] = {}
    matters = False
    for (partition, output), (oldest, newest) in spans.items():
        if output in latest:
            clocks[partition, output] = latest[output]
            (probe := TimeRolling(**window._settings() | {"metrics": None})).advance(latest[output])
            probe.update(0, 0, t=oldest)
            matters = matters or probe.late > 0
        latest[output] = max(newest, latest.get(output, newest))
    return clocks if matters else {}


def _first_keys(output: Any) -> list[Key]:
    """The keys that keep a segment of their own, if others overflowed."""
    if isinstance(output, Scores) and len(output) > output.max_groups:
        keys = [cell.key for cell in output.cells(output.models[0]) if OVERFLOW not in cell.key]
        return [key if key[1:] else key[0] for key in keys]  # type: ignore[misc]
    is_full = isinstance(output, Grouped) and OVERFLOW in output
    return [key for key in output if key is not OVERFLOW] if is_full else []


def _member_template(template: Any) -> Any:
    return template.template if isinstance(template, Grouped) else template


def _oldest(column: Any) -> list[datetime]:
    """The oldest valid time, if there is one."""
    ticks, _ = times.column(column, False)
    oldest = int(ticks.min(where=ticks >= times.VALID.start, initial=times.VALID.stop))
    return [times.to_datetime(oldest)] if oldest in times.VALID else []


def _newest(accumulator: Any) -> datetime | None:
    """When the newest step starts. The segments of a `Grouped` share one clock."""
    windows = accumulator.values() if isinstance(accumulator, Grouped) else [accumulator]
    history = windows[0].history() if windows else []
    return history[-1]["start"] if history else None


def listed(names: Columns) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _take(batch: Any, names: Columns) -> Any:
    return batch[names] if isinstance(names, str) else tuple(batch[name] for name in names)


def _located(error: Exception, names: Feed, partition: int, row: int) -> Exception:
    """The error again, in terms of the table's columns and rows."""
    place, message = f"partition {partition}", str(error)
    if (argument := _ARGUMENT.match(message)) and argument[1] in names:
        place += f", row {row + int(argument[2])}" if argument[2] else ""
        message = f"column {names[argument[1]]!r}{message[argument.end() :]}"
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{place}: {message}")
