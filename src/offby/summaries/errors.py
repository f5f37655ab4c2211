"""The cumulative accumulator."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inputs import tensors
from offby.kernels import native, rows, scatter, terms
from offby.kernels.table import Table
from offby.metrics import plans
from offby.summaries import accumulator
from offby.summaries.summary import Summary

if TYPE_CHECKING:
    from offby.inputs.coding import Coded
    from offby.inputs.numbers import Column, Number
    from offby.kernels.samples import Samples
    from offby.metrics.plans import Plan
    from offby.summaries.accumulator import Accumulator, OnInvalid

_SMALL = 2**15  # a batch of more samples is summed into a table of its own, without the GIL
_NDARRAY = np.ndarray


class Errors(Summary):
    """Error metrics over every sample seen, in constant memory.

    Errors(metrics=None, *, on_invalid='raise')

    `metrics` names what to track; None is the default set. With `on_invalid="skip"` an invalid
    sample is counted in `skipped` rather than refused.

    >>> errors = Errors(["rmse", "mae"])
    >>> errors.update(10.0, 13.0)
    >>> errors.update_many([20, 30], [20, 26])
    >>> errors
    <Errors count=3 rmse=2.887 mae=2.333>
    """

    def __init__(self, metrics: plans.Choice = None, *, on_invalid: OnInvalid = "raise") -> None:
        self._start(plans.plan(metrics), on_invalid)

    def _start(self, plan: Plan, on_invalid: OnInvalid) -> None:
        self._configure_row(plan, on_invalid)
        # Whether `terms.try_add` checks and adds all that a sample needs.
        self.is_direct = not (self.checks_domains or self.has_given or self.layout.n_nulls)
        self._facts: Any = None  # the `RowFacts` of a total that was saved for a check
        self.ready = True

    def update(self, y_true: Number, y_pred: Number, w: Number = 1.0) -> None:
        """Add one sample, or every element of a tensor."""
        if self.is_direct and self.lock.depth == 0:  # where `_update` would end, four calls later
            y, p = native.quick_float(y_true), native.quick_float(y_pred)
            weight = native.quick_float(w)
            if terms.try_add(self.layout, self.hi, self.lo, y, p, weight):
                if self.sketch is not None:
                    self.sketch.add(p - y, weight)
                return
        if _has_tensor(y_true, y_pred):
            self.update_many(y_true, y_pred, tensors.weights_for(y_true, w))
        else:
            self._update(y_true, y_pred, w, ...)

    def update_many(self, y_true: Column, y_pred: Column, w: Column | None = None) -> None:
        """Add a batch from lists, columns or tensors: all of it, or none."""
        if _has_tensor(y_true, y_pred):
            y_true, y_pred, w = tensors.pooled(y_true, y_pred, w)
        self._update_many(y_true, y_pred, w, None)

    def snapshot(self) -> Errors:
        """Return an independent copy."""
        with self.locked():
            twin: Errors = content_of(self)
            twin._facts = self._facts
        return twin

    def _current_facts(self) -> Any:
        """They never change, so they hold only until another sample comes."""
        facts = self._facts
        return facts if facts is not None and facts.size == self.count + self.skipped else None

    def _forget(self) -> None:
        Summary._forget(self)
        self._facts = None

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        self._add_to_row(y, p, w)

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        self._add_samples_to_row(batch, start, stop)

    def _ingest(self, batch: Samples) -> None:
        layout = self.layout
        if batch.n > _SMALL:
            if self.checks_domains:
                self._screen(batch, 0, batch.n)
            table: Table = scatter.tabulate(layout, batch)[0]
            skipped = int(table.hi(0)[table.first_counter])
            if skipped:
                self._screen(batch, 0, 0 if self.skips else batch.n)
            self._add_row(table.hi(0), table.lo(0), table.sketch(0))
            self._skip(skipped)
        elif self.is_direct and self.sketch is None:
            # Checked while they are summed, so into a row that a refusal can drop.
            hi = native.on_stack(16 * layout.width)
            lo = native.at(hi, layout.width)
            rows.clear(layout, hi, lo)
            self._ingest_range(
                batch, rows.add_blocks(layout, hi, lo, batch, 0, batch.n, False), batch.n
            )
            self._add_row(hi, lo, None)
        else:
            self._ingest_range(batch, 0, batch.n)

    # `skipped` follows the row, as in a table, so that an `Errors` can stand for a table's row.

    def _skip(self, n: int) -> None:
        self.lo[self.layout.n_sums] += n

    def _skipped(self) -> int:
        return int(self.lo[self.layout.n_sums])

    def _attach(self, table: Table, row: int) -> None:
        """Be a live view of a table's row from now on."""
        self.store, self.sketch = table.store, table.sketch(row)
        self.hi, self.lo = table.hi(row), table.lo(row)

    def _refusal(self, other: Any) -> str:
        peer: Errors = self._peer(other)
        if self.has_given and "train" in [one.needs for one in self.plan.records.values()]:
            return "a mean over series needs each series' sums: merge the Scores, not their totals"
        return self.plan.difference(peer.plan)

    def _merge(self, other: Any) -> None:
        peer: Errors = other
        if peer._facts is not None and (theirs := peer._current_facts()) is not None:
            mine = self._current_facts()
            self._facts = theirs if mine is None else mine.joined(theirs)
        self._add_row(peer.hi, peer.lo, peer.sketch)

    def _sibling(self) -> Accumulator:
        return empty(self.plan, self.skips) if type(self) is Errors else self.fresh()

    def _content(self) -> Any:
        with self.locked():
            facts = self._current_facts()
            return self._row_content() + ([] if facts is None else [facts.content()])

    def _load(self, content: Any) -> None:
        self._facts = None
        if len(content) == 4:  # that module imports this one
            module = importlib.import_module("offby.summaries.row_facts")
            content, self._facts = content[:3], module.RowFacts.loaded(content[3])
        self._load_row(content)


def _has_tensor(y_true: Any, y_pred: Any) -> bool:
    return _is_tensor(y_true) or _is_tensor(y_pred)


def _is_tensor(value: Any) -> bool:
    kind = type(value)
    is_usual = kind is _NDARRAY or kind is list or kind is int or native.is_float(value)
    return not is_usual and tensors.is_tensor(value)


def weighed_together(model: Summary, parts: list[Summary], weights: list[float]) -> Errors:
    """What all the parts hold now, with each one's weights multiplied by its own."""
    total = empty(model._ready_plan(), model.skips)
    for i in range(len(parts)):
        part = content_of(parts[i])
        part._fade(weights[i])
        total._absorb(part)
    return total


def empty(plan: Plan, skips: bool) -> Errors:
    errors = Errors.__new__(Errors)
    native.untrack(errors)  # there may be millions, one for each segment
    errors._start(plan, "skip" if skips else "raise")
    return errors


def content_of(summary: Summary) -> Errors:
    """What `summary` holds now."""
    errors = empty(summary._ready_plan(), summary.skips)
    with summary.locked():
        summary._catch_up_fully()
        errors._add_row(summary.hi, summary.lo, summary.sketch)
        errors._fade(summary._fading())
        errors._skip(summary._skipped())
    return errors


def of_row(plan: Plan, table: Table, row: int) -> Errors:
    """A copy of a table's row."""
    if not (0 <= row < table.n and table.first_counter == plan.layout.width + plan.layout.n_sums):
        raise IndexError("the table has no such row")
    errors = empty(plan, True)
    errors._add_row(table.hi(row), table.lo(row), table.sketch(row))
    errors._skip(int(table.hi(row)[table.first_counter]))
    return errors


def as_table(plan: Plan, summaries: list[Summary]) -> Table:
    """A row for what each holds now. The caller holds their locks."""
    table = Table(plan.layout, len(summaries))
    for row in range(len(summaries)):
        summary = summaries[row]
        if summary is None or plan.difference(summary._ready_plan()):
            raise ValueError("the summaries must track the same metrics")
        if summary._fading() != 1.0:
            summary = content_of(summary)
        summary._catch_up_fully()
        table.add_row(row, summary.hi, summary.lo, summary.sketch)
        table.count_in(row, 0, summary._skipped())
    return table


def tabulate_for(plan: Any, y: Column, p: Column, w: Column, coded: Any) -> tuple[Table, Any]:
    """`tabulate` for any plan. The sums of forecasts are left empty."""
    judge = empty(plans.plan(plan.given or None), True)  # it reads, and works out users' terms
    judge.layout = plan.layout
    return tabulate(judge, y, p, w, coded)


def tabulate(
    judge: Errors, y: Column, p: Column, w: Column, coded: Coded | None
) -> tuple[Table, Any]:
    """`scatter.tabulate` for columns, with the metrics of `judge`. Invalid samples are counted."""
    batch = judge._read_batch(y, p, w, None)
    if coded is None:
        return scatter.tabulate(judge.layout, batch)
    accumulator.require_length(coded.codes, "key", batch.n)
    return scatter.tabulate(judge.layout, batch, coded.codes, coded.base, len(coded.keys))
