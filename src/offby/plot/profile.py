"""Everything that the charts show of one model, gathered in one pass."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta, tzinfo
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inputs import coding, pairing
from offby.inputs.batch import Batch
from offby.inputs.reading import read_batches
from offby.inputs.schema import Schema
from offby.metrics import display, plans
from offby.metrics.catalogue import DEFAULTS
from offby.plot.replay import Replay
from offby.plot.sample import Sampler
from offby.plot.timeline import Stepper
from offby.plot.view import View
from offby.summaries.accumulator import counted
from offby.summaries.errors import Errors
from offby.summaries.scores import Scores

if TYPE_CHECKING:
    from offby.inference import Drift
    from offby.inputs.numbers import Column
    from offby.kernels.locks import Lock
    from offby.summaries.accumulator import OnInvalid

MAX_SEGMENTS = 100_000
_QUANTILES = ("median_ae", "p95")


class Profile:
    """One model's totals, segments, timeline, drift and error sample, in bounded memory.

    `metrics` are tracked beside the defaults, and the first of them is the one drawn. `reference`,
    `tolerance`, `false_alarm_every` and `drift_metric` go to `Drift`. The reference is by default
    "28d", or without times the first tenth of the rows.
    `every` and `tz` are as for `offby.score`; by default the steps grow with the stream.
    A profile is for drawing: it is not merged or saved.

    >>> profile = Profile()
    >>> profile.update_many([10, 20], [13, 16], t=[0, 3600])
    >>> profile
    <Profile count=2 rmse=3.536 bias=-0.5>
    """

    def __init__(
        self,
        metrics: plans.Choice = None,
        *,
        reference: Any = None,
        tolerance: float = 0.1,
        false_alarm_every: float | str | None = None,
        drift_metric: str | None = None,
        on_invalid: OnInvalid = "raise",
        every: str | timedelta | None = None,
        tz: str | tzinfo | None = None,
    ) -> None:
        self.metrics = (*plans.for_scores(metrics).chosen, *DEFAULTS)
        self._total = Errors(plans.of_pairs(self._plan.chosen), on_invalid=on_invalid)
        self._segments = Scores(by="key", metrics=self.metrics, max_groups=MAX_SEGMENTS)
        budget = {"tolerance": tolerance, "false_alarm_every": false_alarm_every}
        self._replay = Replay(reference=reference, metric=drift_metric, **budget)
        self._sampler = Sampler()
        self._stepper = Stepper(self.metrics, every, tz)

    @property
    def _plan(self) -> plans.Plan:
        return plans.for_scores([*self.metrics, *_QUANTILES])

    def locked(self) -> Lock:
        """Return the lock, for a `with` block in which no other thread uses this profile."""
        return self._total.locked()

    def update_many(
        self,
        y_true: Column,
        y_pred: Column,
        w: Column | None = None,
        *,
        key: Column | None = None,
        t: Column | None = None,
    ) -> None:
        """Add a batch: all of it, or none. Without `t`, the rows' order stands in for time."""
        given = {"y_true": y_true, "y_pred": y_pred, "w": w, "t": t}
        plans.refuse_forecasts(self._plan)
        for name, column in (given | {"key": key}).items():
            pairing.require_same_order(y_true, column, name)
        schema = Schema(weight=None if w is None else "w", time=None if t is None else "t")
        (batch,) = read_batches(given, schema)
        keys = () if key is None else (coding.column(key),)
        if keys and (n := len(keys[0].codes)) != len(batch.y_true):
            raise ValueError(f"y_true has {len(batch.y_true):,} values, but key has {n:,}")
        self.add(replace(batch, keys=keys))

    def add(self, batch: Batch, keeps_segments: bool = True) -> None:
        """Add a batch that has one model. Its keys go to drift, and with one column to a table."""
        y, (p,), w, t = batch.y_true, batch.y_preds, batch.w, batch.t
        is_counted = counted(self._total, y, p, w)
        error = np.subtract(p, y, out=np.full(len(y), np.nan), where=is_counted)
        is_dated = batch.dated()
        if self._total.on_invalid == "raise" and not is_dated.all():
            raise ValueError(
                f"t[{is_dated.argmin()}] is missing or outside the years 1678 to 2262; "
                "on_invalid='skip' leaves such samples out of the timeline"
            )
        with self.locked():
            self._stepper.add(batch)
            if t is not None and batch.is_local:
                t = self._stepper.period.instants(t)
            self._replay.add(replace(batch, t=t), is_counted, is_dated)
            if batch.keys and keeps_segments:
                self._segments.add(batch)
            self._total.update_many(y, p, w)
            self._sampler.add(p, error, np.ones(len(y)) if w is None else w)

    def empty_drift(self) -> Drift | None:
        """A detector with this profile's settings, if they are for drift on time."""
        return self._replay.empty()

    def _view(self) -> View:
        with self.locked():
            view = View(self._total.to_dict(), self._plan, self._segments.rollup())
            view.zone = self._stepper.period.zone
            view.timeline = self._stepper.read(self._total.count)
            view.sample = self._sampler.read()
            if (drift := self._replay.read()) is None:
                view.drift_note = "the rows are not in time order, and are too many to sort here"
            elif view.sample and not view.timeline:
                view.drift_note = "no valid row has a time"
            else:
                view.take_drift(drift)
                if self._replay.lost_segments:
                    view.drift_note = "its segments are too many, so only the whole was judged"
        return view

    def __repr__(self) -> str:
        figures = self._total.to_dict()
        return display.line("Profile", {n: figures[n] for n in ("count", "rmse", "bias")}, {})

    def _repr_html_(self) -> str:
        return display.table("Profile", "", [("", self._total.to_dict())], self._total.plan.records)
