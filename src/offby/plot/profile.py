"""Everything that the charts show of one model, gathered in one pass."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from offby import Errors, Grouped
from offby.inputs import numbers, times
from offby.metrics import display
from offby.metrics.catalogue import DEFAULTS
from offby.plot.replay import Replay
from offby.plot.sample import Floats, Sampler
from offby.plot.timeline import Stepper
from offby.plot.view import View
from offby.summaries.accumulator import counted

if TYPE_CHECKING:
    from offby.inputs.numbers import Column
    from offby.metrics.plans import Choice
    from offby.summaries.accumulator import OnInvalid

_QUANTILES = ("median_ae", "p95")


class Profile:
    """One model's totals, segments, timeline, drift and error sample, in bounded memory.

    `metrics` are tracked beside the defaults, and the first of them is the one drawn. `reference`
    and `tolerance` are those of `Drift`, but the reference is by default the first tenth of the
    rows. A profile is for drawing: it is not merged or saved.

    >>> profile = Profile()
    >>> profile.update_many([10, 20], [13, 16], t=[0, 3600])
    >>> profile
    <Profile count=2 rmse=3.536 bias=-0.5>
    """

    def __init__(
        self,
        metrics: Choice = None,
        *,
        reference: int | Column | None = None,
        tolerance: float = 0.1,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        self._metrics = (*Errors(metrics).metrics, *DEFAULTS)
        self._total = Errors([*self._metrics, *_QUANTILES], on_invalid=on_invalid)
        self._segments = Grouped(Errors(self._metrics, on_invalid="skip"))
        self._replay = Replay(reference, tolerance)
        self._sampler = Sampler()
        self._stepper: Stepper | None = None
        self._rows = 0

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
        y, p = numbers.column(y_true, "y_true"), numbers.column(y_pred, "y_pred")
        weights = None if w is None else numbers.column(w, "w")
        with self._total.locked():
            total = self._total.fresh()
            total.update_many(y, p, weights)
            ticks = self._read_times(t, len(y))
            if key is not None:
                self._segments.update_many(y, p, weights, key=key)
            self._total.merge(total)
            error = p - y if total.count == len(y) else self._valid_errors(y, p, weights)
            self._sampler.add(p, error, np.ones(len(y)) if weights is None else weights)
            self._follow(y, p, weights, error, ticks)

    def _read_times(self, t: Column | None, n: int) -> NDArray[np.int64] | None:
        if self._stepper and self._stepper.timed != (t is not None):
            raise ValueError("t must be given with every batch, or with none")
        if t is None:
            return None
        ticks = times.column(t, False)[0]
        if len(ticks) != n:
            raise ValueError(f"t has {len(ticks):,} values, but y_true has {n:,}")
        if self._total.on_invalid == "raise" and not (dated := _are_dated(ticks)).all():
            raise ValueError(
                f"t[{dated.argmin()}] is missing or outside the years 1678 to 2262; "
                "on_invalid='skip' leaves such samples out of the timeline"
            )
        return ticks

    def _valid_errors(self, y: Floats, p: Floats, w: Floats | None) -> Floats:
        """Each row's error, or NaN where the totals left the row out."""
        error = np.full(len(y), np.nan)
        np.subtract(p, y, out=error, where=counted(self._total, y, p, w))
        return error

    def _follow(
        self, y: Floats, p: Floats, w: Floats | None, error: Floats, ticks: NDArray[np.int64] | None
    ) -> None:
        self._stepper = self._stepper or Stepper(self._metrics, ticks is not None)
        if ticks is not None and not (dated := _are_dated(ticks)).all():
            y, p, error, ticks = y[dated], p[dated], error[dated], ticks[dated]
            w = None if w is None else w[dated]
        at = np.arange(self._rows, self._rows + len(y)) if ticks is None else ticks
        self._stepper.add(y, p, w, at)
        self._replay.add(error, ticks)
        self._rows += len(y)

    def _view(self) -> View:
        with self._total.locked():
            view = View(self._total.to_dict(), segments=dict(self._segments.items()))
            view.timeline = self._stepper.read(self._total.count) if self._stepper else None
            view.sample = self._sampler.read()
            if (drift := self._replay.read()) is None:
                view.drift_note = "the rows are not in time order, and are too many to sort here"
            elif view.sample and not view.timeline:
                view.drift_note = "no valid row has a time"
            else:
                view.take_drift(drift)
        return view

    def __repr__(self) -> str:
        figures = self._total.to_dict()
        return display.line("Profile", {name: figures[name] for name in ("count", "rmse", "bias")})

    def _repr_html_(self) -> str:
        return display.table("Profile", "", [("", self._total.to_dict())])


def _are_dated(ticks: NDArray[np.int64]) -> NDArray[np.bool_]:
    return (ticks >= times.VALID.start) & (ticks < times.VALID.stop)
