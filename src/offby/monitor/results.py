"""What a monitor's readings are made of."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from offby.monitor.messages import saved_time
from offby.summaries.errors import Errors
from offby.summaries.scores import Scores
from offby.summaries.time_rolling import TimeRolling


class Span(NamedTuple):
    """The errors of the predictions made from `start` up to `end`, in epoch seconds."""

    errors: Errors
    start: float | None
    end: float | None
    predictions: int
    stale: bool

    @property
    def coverage(self) -> float:
        """The share of the predictions that have their label."""
        return _coverage(self.errors, self.predictions)


class Window(TimeRolling):
    """A copy of a monitor's window, which has no `start` and `end` until a step has settled.

    It is `stale` if it ends, or the last label came, longer ago than the labels' delays explain.
    """

    start: float | None = None
    end: float | None = None
    predictions: int = 0
    stale: bool = False

    @property
    def coverage(self) -> float:
        """The share of the predictions that have their label."""
        return _coverage(self, self.predictions)


class HistoryScores(Scores):
    """A monitor's history. Each row has its `predictions`, and whether it is `settled`."""

    COUNTERS = ("skipped", "predictions")

    #: Where the monitor's newest settled step ended, in epoch seconds.
    settled: float | None = None
    #: A sentence, if it begins later than the monitor's history because older steps are too long.
    left_out = ""

    def _like(self, **changes: Any) -> Self:
        like = super()._like(**changes)
        like.settled = self.settled
        return like

    def _absorb(self, other: Any) -> None:
        super()._absorb(other)
        theirs = getattr(other, "settled", None)
        self.settled = None if self.settled is None or theirs is None else min(self.settled, theirs)

    def _content(self) -> Any:
        return super()._content() | {"settled": self.settled}

    def _load(self, content: Any) -> None:
        super()._load(content)
        settled = content["settled"]
        self.settled = None if settled is None else saved_time(settled * 1e6) / 1e6

    def _figures(self, model: str, order: Any) -> dict[str, Any]:
        figures = super()._figures(model, order)
        if self.period is not None:
            ends = self.period.ends(self._cells.starts[order])
            edge = -np.inf if self.settled is None else np.rint(self.settled * 1e6)
            figures["settled"] = ends <= edge
        return figures


def _coverage(errors: Errors | TimeRolling, predictions: int) -> float:
    return min((errors.count + errors.skipped) / predictions, 1.0) if predictions else math.nan
