"""The two sides of a check, from data, saved state or a monitor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from offby.inference.noise import Measured
from offby.inference.slices import Slices
from offby.inputs import times
from offby.inputs.batch import Batch
from offby.inputs.keys import OVERFLOW, Key, identity
from offby.inputs.preparing import COLUMNS, Layout
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.text import option
from offby.metrics import plans
from offby.summaries.blocks import Blocks
from offby.summaries.cells import Integers
from offby.summaries.row_facts import SHAPE_METRICS, RowFacts, unwrapped
from offby.summaries.scores import Scores
from offby.summaries.scoring import filled, opened, usual_metrics
from offby.summaries.state_files import content, is_monitor, saved_in, settled_history

_OF_FORECASTS = ("crps", "mase", "relative_mae")
_MOST_CELLS = 2**19

Span = tuple[times.Time, times.Time]


@dataclass
class Side:
    """`steps` is `scores` in steps of time, if a saved side has them.

    A monitor has the `span` of the window that is judged, and says which models are `drifting`.
    The segments of `facts` are by the columns `facts_by`.
    """

    scores: Scores
    steps: Scores | None = None
    span: tuple[float, float] | None = None
    drifting: Sequence[str] = ()
    slices: Slices | None = None
    facts: RowFacts | None = None
    facts_by: Sequence[str] = ()

    def read(self, data: Any, options: FileOptions, gated: Sequence[str], explains: bool) -> None:
        empty = self.scores
        empty.facts = RowFacts.like(empty.plan, empty.max_groups, gated, most_cells=_MOST_CELLS)

        def watch(batch: Batch) -> None:
            self.slices = self.slices or Slices(empty.models, empty.by)
            self.slices.add(_with_all(batch, empty.models))

        self.scores = filled(empty, data, options, watch if explains else None, others=explains)
        self.facts, self.facts_by = self.scores.facts, empty.by

    def segments(self, model: str) -> dict[Any, Key]:
        """The keys by their identity. The overflow group holds other segments on each side."""
        keys, _, table = self.scores.rows(model)
        sizes = table.read([self.scores.plan.count])[0] + table.counter()
        return {
            identity(key): key
            for key, size in zip(map(unwrapped, keys), sizes, strict=True)
            if self.scores.by and size and not _overflows(key)
        }

    def labelled_segments(self, model: str) -> dict[Any, None]:
        """The identities of those that have, or may have, a row with a label."""
        found = list(self.segments(model))
        own = self.measured(model, found)
        return dict.fromkeys(compress(found, own.count + own.invalid[1] > 0))

    def measured(self, model: str, segments: Sequence[Any] | None = None) -> Measured:
        """The total, or a row for each of these identities."""
        n = 1 if segments is None else len(segments)
        wanted = {key: row for row, key in enumerate(segments or ())}

        def places(keys: Sequence[Any]) -> Integers:
            if segments is None:
                return np.zeros(len(keys), np.int64)
            return np.array([wanted.get(identity(unwrapped(key)), -1) for key in keys], np.int64)

        keys, _, whole = self.scores.rows(model)
        table, plan = self.scores.regrouped(model, places(keys), n), self.scores.plan
        if self.facts is not None:
            found, by = [()] if segments is None else self.facts.segments, self.scores.by
            is_exact = segments is None or by == self.facts_by
            if not is_exact:  # rolled up: counts add, but blocks of other segments do not
                parts = [self.facts_by.index(name) for name in by]
                found = [tuple(key[part] for part in parts) for key in found]
            invalid, blocks = self.facts.read(model, segments is not None, places(found), n)
            if is_exact:
                return Measured(plan, table, (invalid, invalid), blocks, has_rows=True)
            bounds = invalid, invalid
        else:
            skipped, (fewest, most) = table.counter(), self.scores.unlabelled
            labelled = max(whole.counter().sum() - fewest, 0)
            bounds = (skipped - most).clip(0), skipped.clip(0, labelled)
        blocks = []
        if self.steps is not None:
            keys, starts, steps = self.steps.rows(model)
            blocks.append(Blocks.of_steps(plan, steps, places(keys), starts))
        return Measured(plan, table, bounds, blocks)


def sides(
    sources: Sequence[Any],
    spans: Sequence[Span],
    given: dict[str, Any],
    options: FileOptions,
    layout: Layout,
    explains: bool,
) -> tuple[Side, Side, list[str], list[str]]:
    """Also the metrics to show and to judge by. Data is read with a saved side's settings."""
    lent: dict[str, Any] = {}
    found = [_saved(sources[k], spans[k], given, lent, is_now=bool(k)) for k in range(2)]
    if layout.model_field is not None:  # a saved side's models are then no columns
        lent.pop("pred", None)
    settings = lent | given
    levels = [level for level, _ in Schema.of(quantiles=settings.get("quantiles")).quantiles]
    usual = usual_metrics("baseline" in settings, "train" in settings, levels)
    tracked = plans.for_scores(settings.get("metrics") or usual)
    names = [(side.scores.plan if side else tracked).names for side in found]
    shared = [name for name in names[1] if name in names[0]]
    choices = (
        [name for name in some if name in shared] for some in (_OF_FORECASTS, ("rmse", "mae"))
    )
    gated: list[str] = next(filter(None, choices), shared)
    if "metrics" in given:
        gated = list(tracked.names)
        if missing := [name for name in gated if name not in shared]:
            raise ValueError(
                f"a saved state does not track {missing[0]}: score it again with that metric"
            )
    if not shared:
        raise ValueError("the two states track no metric in common")
    settings["metrics"] = [*tracked.chosen, *SHAPE_METRICS]

    def read(data: Any, is_now: bool) -> Side:
        how = {"others": explains, "may_have_targets": not is_now}
        with opened(data, settings, options, layout, **how) as (rows, named):
            if named["scales"] is not None:  # the training data is read once
                settings.update(train=None, scales=named["scales"], series=named.get("series"))
            side = Side(Scores(**named))
            side.read(rows, options, gated, explains)
        return side

    if layout and all(found):
        raise ValueError("both sides are saved states, so there are no rows to join or split")
    before, now = (found[k] or read(sources[k], bool(k)) for k in range(2))
    splits = before.scores.by, now.scores.by
    if all(splits) and splits[0] != splits[1] and ("key",) not in splits:
        raise ValueError(f"the segments differ: by {list(splits[0])} and by {list(splits[1])}")
    old, new = ([level for level, _ in side.scores.schema.quantiles] for side in (before, now))
    if "crps" in gated and old and new and old != new:
        raise ValueError(f"crps cannot be compared, as the quantiles differ: {old} and {new}")
    return before, now, shared, gated


def _saved(
    source: Any, span: Span, given: dict[str, Any], lent: dict[str, Any], is_now: bool
) -> Side | None:
    """None if `source` is data. Otherwise its settings are added to `lent`."""
    saved = saved_in(source, plans.of_pairs(given.get("metrics")))
    wanted = Scores(**{name: given[name] for name in COLUMNS if name in given})
    if is_monitor(saved) or any(edge is not None for edge in span):
        side = _of_monitor(saved, span, is_now)
    elif saved is None:
        return None
    else:
        try:
            side = Side(Scores.of(saved))
        except TypeError:
            raise ValueError(f"one side holds {content(saved)}, with no error metrics") from None
    table = side.scores
    with table.locked():
        side.facts, side.facts_by = table.facts and table.facts.joined(None), table.by
    if given.get("baseline") in table.models and table.schema.baseline is None:
        table, side.facts = table.against(given["baseline"]), None
    if wanted.by and not table.by:
        raise ValueError(f"a saved state has no segments: score it with {option('by')} too")
    # A user's metric that was loaded by name alone cannot score new rows.
    lent["metrics"] = [m for m in table.plan.chosen if isinstance(m, str) or m.term] or None
    if isinstance(saved, Scores):
        schema = saved.schema
        lent.update(true=schema.true, pred=schema.preds, weight=schema.weight, by=schema.by)
        lent.update(schema.forecast_columns(), scales=saved.scales)
    if "pred" in given and {*wanted.models} <= {*table.models}:
        table = table.select(wanted.models)
    if wanted.by and {*wanted.by} <= {*table.by}:
        table = table.rollup(wanted.by)
    side.scores, side.steps = table.rollup(every=None), table if table.every else None
    return side


def _of_monitor(monitor: Any, span: Span, is_now: bool) -> Side:
    start, end = span
    if start is not None or end is not None:
        side = Side(settled_history(monitor, start, end))
    elif not is_now:
        return Side(Scores.of(monitor))
    elif monitor.models and (window := monitor.span(monitor.models[0])).end is not None:
        edges = window.start, window.end
        side = Side(monitor.history(None, start=window.start, end=window.end), span=edges)
    else:
        side = Side(Scores.of(monitor).fresh())
    if is_now and end is None:
        side.drifting = [model for model in monitor.models if monitor.drifting(model)]
    totals = {model: side.scores.total(model) for model in side.scores.models}
    live = [m for m, total in totals.items() if total.count + total.skipped or m in side.drifting]
    if not live:
        raise ValueError("the monitor has no settled window with pairs in it: see offby history")
    side.scores = side.scores.select(live)  # retired versions have nothing to judge
    if monitor.join is not None:  # a prediction with no label is never paired, so never skipped
        side.scores.unlabelled = np.zeros(2, np.int64)
    return side


def _with_all(batch: Batch, models: Sequence[str]) -> Batch:
    """A batch in long format, with missing predictions for the other models."""
    own, missing = dict(batch.predictions(models)), np.full(len(batch.y_true), np.nan)
    return replace(batch, y_preds=tuple(own.get(model, missing) for model in models), model=None)


def _overflows(key: Any) -> bool:
    return key is OVERFLOW or (isinstance(key, tuple) and OVERFLOW in key)
