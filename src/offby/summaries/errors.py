"""The cumulative accumulator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from offby.kernels import native, rows, terms
from offby.metrics import plans
from offby.summaries.summary import Names, Summary

if TYPE_CHECKING:
    from offby.inputs.numbers import Column, Number
    from offby.kernels.samples import Samples
    from offby.metrics.plans import Plan
    from offby.summaries.accumulator import Accumulator, OnInvalid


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

    def __init__(self, metrics: Names = None, *, on_invalid: OnInvalid = "raise") -> None:
        self._start(plans.plan(metrics), on_invalid)

    def _start(self, plan: Plan, on_invalid: OnInvalid) -> None:
        self._configure_row(plan, on_invalid)
        self.is_direct = not plan.takes_logs  # the row's own checks are enough
        self.ready = True

    def update(self, y_true: Number, y_pred: Number, w: Number = 1.0) -> None:
        """Add one sample."""
        if self.is_direct and self.lock.depth == 0:  # where `_update` would end, four calls later
            y, p = native.quick_float(y_true), native.quick_float(y_pred)
            weight = native.quick_float(w)
            if terms.try_add(self.layout, self.hi, self.lo, y, p, weight):
                if self.sketch is not None:
                    self.sketch.add(p - y, weight)
                return
        self._update(y_true, y_pred, w, ...)

    def update_many(self, y_true: Column, y_pred: Column, w: Column | None = None) -> None:
        """Add a batch from lists or NumPy, pandas, Polars or Arrow columns: all of it, or none."""
        self._update_many(y_true, y_pred, w, None)

    def snapshot(self) -> Errors:
        """Return an independent copy."""
        return content_of(self)

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        self._add_to_row(y, p, w)

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        self._add_samples_to_row(batch, start, stop)

    def _ingest(self, batch: Samples) -> None:
        if not self.is_direct or self.sketch is not None:
            self._ingest_range(batch, 0, batch.n)
            return
        # Checking while summing reads memory once, so a refusal may have to be undone.
        before = bytearray(self.store) if batch.n > rows.BLOCK else None
        start, is_clean = 0, True
        try:
            while start < batch.n:
                if is_clean:
                    start = rows.add_blocks(
                        self.layout, self.hi, self.lo, batch, start, batch.n, False
                    )
                stop, skipped = min(start + 4 * rows.BLOCK, batch.n), self.skipped
                self._ingest_range(batch, start, stop)
                start, is_clean = stop, self.skipped == skipped
        except BaseException:
            if before is not None:
                self._use(before)
            raise

    def _refusal(self, other: Any) -> str:
        return self._metric_difference(other)

    def _merge(self, other: Any) -> None:
        peer: Errors = other
        self._add_row(peer.hi, peer.lo, peer.sketch)

    def _sibling(self) -> Accumulator:
        if type(self) is not Errors:
            return Summary._sibling(self)
        sibling = empty(self.plan, self.skips)
        sibling.lock = self.lock
        return sibling

    def _content(self) -> Any:
        return self._row_content()

    def _load(self, content: Any) -> None:
        self._load_row(content)


def empty(plan: Plan, skips: bool) -> Errors:
    errors = Errors.__new__(Errors)
    native.untrack(errors)  # there may be millions, one for each segment
    errors._start(plan, "skip" if skips else "raise")
    return errors


def content_of(summary: Summary) -> Errors:
    """What `summary` holds now."""
    errors = empty(summary._ready_plan(), summary.skips)
    with summary.locked():
        summary._refresh()
        if summary.sketch is not None:
            summary._refresh_sketch()
        errors._add_row(summary.hi, summary.lo, summary.sketch)
        errors._fade(summary._fading())
        errors.skipped = summary.skipped
    return errors
