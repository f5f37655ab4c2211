"""Scoring a partitioned table: what Dask and Spark share.

Each partition is scored alone, and neighbours are merged in order. That equals one pass, except
where a partition needs to know what came before it: the clock decides which rows are late, and
the first `max_keys` keys decide which rows overflow. The first run tells whether either mattered.
If so it also gives both, and a second run starts each partition from them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from offby.inputs import times
from offby.inputs.keys import OVERFLOW, Key
from offby.summaries import merging
from offby.summaries.errors import Errors
from offby.summaries.grouped import Grouped
from offby.summaries.multioutput import MultiOutput
from offby.summaries.time_rolling import TimeRolling

Columns = str | Sequence[str]
FAN_IN = 16  # shards that one task merges

_ARGUMENT = re.compile(r"(y_true|y_pred|w|key|t)(?:\[(\d+)\])?(?= )")


class Span(NamedTuple):
    """The oldest time of a partition, and the newest step that it took one output's clock to."""

    partition: int
    output: int
    oldest: datetime
    newest: datetime


class Shard(NamedTuple):
    """What some neighbouring partitions hold: an accumulator for each output."""

    outputs: list[Any]
    spans: list[Span]


@dataclass(frozen=True)
class Job:
    """The work for any one partition. `clocks` and `keys` are empty in the first run."""

    template: Any
    pairs: list[tuple[str, Columns]]
    others: dict[str, Columns]
    clocks: dict[tuple[int, int], datetime] = field(default_factory=dict)
    keys: dict[int, list[Key]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The names of the columns to read."""
        named = [*(side for pair in self.pairs for side in pair), *self.others.values()]
        return list(dict.fromkeys(name for names in named for name in listed(names)))

    def run(self, partition: int, batches: Iterable[Any]) -> Shard:
        """Score a partition. Each batch gives its columns by name."""
        outputs = [self._start(partition, output) for output in range(len(self.pairs))]
        windowed = isinstance(_member_template(self.template), TimeRolling)
        oldest, row = [], 0
        for batch in batches:
            others = {name: _take(batch, names) for name, names in self.others.items()}
            for accumulator, (y_true, y_pred) in zip(outputs, self.pairs, strict=True):
                try:
                    accumulator.update_many(batch[y_true], _take(batch, y_pred), **others)
                except (TypeError, ValueError) as error:
                    names = self.others | {"y_true": y_true, "y_pred": y_pred}
                    raise _located(error, names, partition, row) from None
            row += len(batch[self.pairs[0][0]])
            if windowed:
                oldest += _oldest(others["t"])
        spans = [
            Span(partition, output, min(oldest), newest)
            for output, accumulator in enumerate(outputs)
            if oldest and (newest := _newest(accumulator))
        ]
        return Shard(outputs, spans)

    def _start(self, partition: int, output: int) -> Any:
        accumulator = self.template.fresh()
        if output in self.keys:
            keys = self.keys[output]
            for key in keys:
                accumulator._member(key)
        if (partition, output) in self.clocks:
            accumulator.advance(self.clocks[partition, output])
        return accumulator


def combine(shards: Sequence[Shard]) -> Shard:
    """Merge shards that are in order. They are unchanged, so a task can be run again."""
    outputs = zip(*[shard.outputs for shard in shards], strict=True)
    return Shard(
        [merging.merge(parts) for parts in outputs],
        [span for shard in shards for span in shard.spans],
    )


def score(
    run: Callable[[Job], Sequence[Shard]],
    available: Sequence[Any],
    y_true: Columns,
    y_pred: Columns,
    template: Any,
    **others: Columns | None,
) -> Any:
    """`run` scores every partition of a table with `available` columns, and gives a few shards."""
    template = Errors() if template is None else template
    if isinstance(template, type) or not (
        hasattr(template, "fresh") and hasattr(template, "merge")
    ):
        raise TypeError(f"template must be an accumulator such as Errors(), not {template!r:.60}")
    total = template.fresh()
    total.merge(template.fresh())  # refuses, with the reason, what cannot merge
    job = _plan(total, y_true, y_pred, {k: v for k, v in others.items() if v is not None})
    _check(job, list(available))
    shards = run(job)
    if not shards:
        return total
    shard = combine(shards)
    clocks, keys = _clocks(job, shard.spans), _first_keys(shard.outputs)
    if clocks or keys:
        shard = combine(run(replace(job, clocks=clocks, keys=keys)))
    if not isinstance(total, MultiOutput):
        return shard.outputs[0]
    total._load([None, [output._content() for output in shard.outputs]])
    return total


def kind_of(frame: object) -> str:
    """A class's name with its library's, since every library has a `DataFrame`."""
    return f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"


def _plan(empty: Any, y_true: Columns, y_pred: Columns, others: dict[str, Columns]) -> Job:
    for name, names in ({"y_true": y_true, "y_pred": y_pred} | others).items():
        several = isinstance(names, list | tuple) and len(names) > 0 and name not in ("w", "t")
        if not all(isinstance(one, str) for one in (names if several else [names])):
            raise TypeError(f"{name} must name a column, not {names!r:.60}")
    if not isinstance(empty, MultiOutput):
        if not isinstance(y_true, str):
            raise ValueError("several y_true columns need a MultiOutput template")
        if not isinstance(y_pred, str) and not hasattr(empty, "models"):
            raise ValueError("several y_pred columns need a Comparison or MultiOutput template")
        return Job(empty, [(y_true, y_pred)], others)
    targets, predictions = listed(y_true), listed(y_pred)
    if len(targets) != len(predictions):
        raise ValueError(f"y_true has {len(targets)} columns but y_pred has {len(predictions)}")
    return Job(empty._settings()["template"], list(zip(targets, predictions, strict=True)), others)


def _check(job: Job, available: list[Any]) -> None:
    """Refuse at once what every partition would."""
    for name in job.columns:
        if available.count(name) != 1:
            problem = "more than one" if name in available else "no"
            raise ValueError(f"the frame has {problem} column {name!r}; it has {available}")
    try:
        job.run(0, [dict.fromkeys(job.columns, np.empty(0))])
    except (TypeError, ValueError) as error:
        given = ", ".join(["y_true", "y_pred", *job.others])
        reason = str(error).partition(": ")[2]
        raise type(error)(f"the template cannot be fed {given}: {reason}") from None


def _clocks(job: Job, spans: list[Span]) -> dict[tuple[int, int], datetime]:
    """Each partition's clock at its first row, if an earlier partition could make a row late."""
    clocks: dict[tuple[int, int], datetime] = {}
    latest: dict[int, datetime] = {}
    matters = False
    for partition, output, oldest, newest in spans:
        if output in latest:
            clocks[partition, output] = latest[output]
            probe = _member_template(job.template).fresh()
            probe.update_many([0, 0], [0, 0], t=[latest[output], oldest])
            matters = matters or probe.late > 0
        latest[output] = max(newest, latest.get(output, newest))
    return clocks if matters else {}


def _first_keys(outputs: list[Any]) -> dict[int, list[Key]]:
    """The keys that keep a segment of their own, of each output in which others overflowed."""
    return {
        output: [key for key in grouped if key is not OVERFLOW]
        for output, grouped in enumerate(outputs)
        if isinstance(grouped, Grouped) and OVERFLOW in grouped
    }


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


def _located(error: Exception, names: dict[str, Columns], partition: int, row: int) -> Exception:
    """The error again, in terms of the table's columns and rows."""
    place, message = f"partition {partition}", str(error)
    if argument := _ARGUMENT.match(message):
        place += f", row {row + int(argument[2])}" if argument[2] else ""
        message = f"column {names[argument[1]]!r}{message[argument.end() :]}"
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{place}: {message}")
