"""`offby.check`: is the error worse than in a reference, by more than the tolerance?"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from offby.inference.changes import Measured, changes
from offby.inference.intervals import Intervals
from offby.inference.verdict import Row, Verdict
from offby.inputs import coding, numbers, times
from offby.inputs.batch import Batch
from offby.inputs.keys import OVERFLOW, Key, identity
from offby.inputs.paths import STDIN
from offby.inputs.schema import FileOptions
from offby.inputs.text import option
from offby.metrics import plans
from offby.summaries.cells import used
from offby.summaries.grouped import Grouped
from offby.summaries.scores import Scores
from offby.summaries.scoring import filled
from offby.summaries.state_files import content, files_of, saved_in, settled_history

_GATED = ("rmse", "mae")


def check(
    current: Any,
    reference: Any,
    tolerance: float = 0.1,
    metrics: plans.Choice = None,
    *,
    true: str | None = None,
    pred: str | Iterable[str] | None = None,
    weight: str | None = None,
    by: str | Iterable[str] | None = None,
    time: str | None = None,
    start: times.Time = None,
    end: times.Time = None,
    reference_start: times.Time = None,
    reference_end: times.Time = None,
    **file_options: Any,
) -> Verdict:
    """Judge whether `current` is worse than `reference` in `metrics`, by default RMSE and MAE.

    Each side is data as for `offby.score`, a summary, a `Scores`, a monitor or files of saved
    state. Where one side is a `Scores`, the columns that are not named here are its own.
    Of a monitor, `start` and `end` take a span of the settled history, on either side.

    >>> before = {"y_true": [10, 20], "y_pred": [11, 19]}
    >>> check({"y_true": [10, 20], "y_pred": [12, 22]}, before).ok
    False
    """
    if not 0 <= (tolerance := numbers.number(tolerance, "tolerance", -1)) < math.inf:
        raise ValueError(f"tolerance must be a share of 0 or more, such as 0.1, not {tolerance}")
    if STDIN in files_of(current) and STDIN in files_of(reference):
        raise ValueError("standard input can be only one of the two sides")
    asked = None if metrics is None else plans.plan(metrics)
    columns = {"true": true, "pred": pred, "weight": weight, "by": by, "time": time}
    named = {**columns, "metrics": asked and asked.chosen}
    given = {name: value for name, value in named.items() if value is not None}
    spans = [(reference_start, reference_end), (start, end)]
    before, now = _sides([reference, current], spans, given, FileOptions(**file_options))

    shared = [name for name in now.scores.metrics if name in before.scores.metrics]
    if asked and (missing := [name for name in asked.names if name not in shared]):
        raise ValueError(
            f"a saved state does not track {missing[0]}: score it again with that metric"
        )
    if not shared:
        raise ValueError("the two states track no metric in common")
    gated = asked.names if asked else [name for name in _GATED if name in shared] or shared
    rows = list(_rows(before, now, shared, gated, tolerance))
    has_order = bool(before.totals and now.totals)
    return Verdict(rows, now.scores.by, now.scores.plan.records, tolerance, has_order)


class _Side:
    """The scores of the reference or of the present, and intervals if their rows passed here."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.totals: dict[str, Intervals] = {}
        self.groups: dict[str, Grouped[Intervals]] = {}

    def watch(self, batch: Batch) -> None:
        keys = tuple(
            coding.from_dictionary(codes, [identity(key) for key in names])
            for codes, names, _ in map(used, batch.keys)
        )
        for model, y_pred in zip(self.scores.models, batch.y_preds, strict=True):
            if model not in self.totals:
                self.totals[model] = Intervals(on_invalid="skip")
                self.groups[model] = Grouped(self.totals[model])
            self.totals[model].update_many(batch.y_true, y_pred, batch.w)
            if keys:
                self.groups[model].update_many(batch.y_true, y_pred, batch.w, key=keys)

    def total(self, model: str) -> Measured:
        return Measured(self.scores.total(model), self.totals.get(model))

    def segments(self, model: str) -> Iterator[tuple[Key, Measured]]:
        """All but the overflow group, which holds other segments on each side."""
        intervals = dict(self.groups[model].items()) if self.groups else {}
        for parts, _, errors in self.scores.cells(model) if self.scores.by else ():
            key: Any = parts
            while isinstance(key, tuple) and len(key) == 1:
                (key,) = key
            if errors.count and OVERFLOW not in parts:
                yield key, Measured(errors, intervals.get(identity(parts)))  # type: ignore[arg-type]


def _sides(
    sources: list[Any], spans: list[tuple[Any, Any]], given: dict[str, Any], options: FileOptions
) -> list[_Side]:
    """Where one side is saved, data on the other is read with its settings."""
    tables: list[Scores | None] = []
    lent: dict[str, Any] = {}
    wanted = Scores(**given)
    for source, (start, end) in zip(sources, spans, strict=True):
        saved = saved_in(source, given.get("metrics"))
        span = None if start is None and end is None else settled_history(saved, start, end)
        if saved is None:
            tables.append(None)
            continue
        try:
            table = span or Scores.of(saved)
        except TypeError:
            raise ValueError(f"one side holds {content(saved)}, with no error metrics") from None
        if wanted.by and not table.by:
            raise ValueError(f"a saved state has no segments: score it with {option('by')} too")
        # A user's metric that was loaded by name alone cannot score new rows.
        lent["metrics"] = [m for m in table.plan.chosen if isinstance(m, str) or m.term] or None
        if isinstance(saved, Scores):
            schema = saved.schema
            lent.update(true=schema.true, pred=schema.preds, weight=schema.weight, by=schema.by)
        if "pred" in given and {*wanted.models} <= {*table.models}:
            table = table.select(wanted.models)
        can_choose = wanted.by and {*wanted.by} <= {*table.by}
        tables.append(table.rollup(wanted.by if can_choose else ..., every=None))
    sides = [_Side(found or Scores(**lent | given)) for found in tables]
    for side, found, source in zip(sides, tables, sources, strict=True):
        if found is None:
            side.scores = filled(side.scores, source, options, side.watch)
    splits = [side.scores.by for side in sides]
    if all(splits) and splits[0] != splits[1] and ("key",) not in splits:
        raise ValueError(f"the segments differ: by {list(splits[0])} and by {list(splits[1])}")
    return sides


def _rows(
    reference: _Side, current: _Side, metrics: list[str], gated: Sequence[str], tolerance: float
) -> Iterator[Row]:
    """Each current model is set against its namesake, or against the reference's only model."""

    def compared(labels: Row, before: Measured, now: Measured, n_segments: int) -> Iterator[Row]:
        counts = {"count": now.errors.count, "skipped": now.errors.skipped}
        counts.update(reference_count=before.errors.count, reference_skipped=before.errors.skipped)
        for change in changes(before, now, metrics, gated, tolerance, n_segments):
            yield labels | change._asdict() | counts

    olds, news = reference.scores.models, current.scores.models
    for new in news:
        if (old := new if olds[1:] else olds[0]) not in olds:
            raise ValueError(f"the reference has no model {new!r}, only {list(olds)}")
        model = {"model": new} if news[1:] else {}
        before, now = reference.total(old), current.total(new)
        for label, (errors, _) in (("the reference", before), ("the current data", now)):
            if not errors.count:
                raise ValueError(f"{label} has no valid rows ({errors.skipped:,} skipped)")
            if undefined := [name for name in gated if math.isnan(errors.get(name))]:
                raise ValueError(f"{undefined[0]} is undefined for {label}")
        yield from compared(model, before, now, 0)

        known = {identity(key): segment for key, segment in reference.segments(old)}
        segments = list(current.segments(new)) if known else []
        for key, now in segments:
            before = known.get(identity(key)) or Measured(now.errors.fresh(), None)
            yield from compared(model | {"key": key}, before, now, len(segments) * len(news))
