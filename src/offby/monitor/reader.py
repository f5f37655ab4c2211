"""The half of `Monitor` that answers questions."""

import math
from datetime import timedelta, tzinfo
from typing import Any

from offby.inference import Comparison, Drift, Episode
from offby.inputs import keys, times
from offby.inputs.periods import Period
from offby.kernels.interrupts import Uninterrupted
from offby.monitor.admission import Admission
from offby.monitor.counting import Counting
from offby.monitor.detectors import Detectors
from offby.monitor.join import LabelJoin
from offby.monitor.positions import Positions
from offby.monitor.readings import Readings
from offby.monitor.results import HistoryScores, Span, Window
from offby.summaries.errors import Errors
from offby.summaries.grouped import Grouped
from offby.summaries.scores import Scores, instant
from offby.summaries.stateful import Stateful
from offby.summaries.time_rolling import TimeRolling

Length = times.Duration | None


class MonitorReader(Stateful):
    """Every answer is of one moment between batches. One model needs no name."""

    by: tuple[str, ...]
    join: LabelJoin | None
    positions: Positions
    _counting: Counting
    _admission: Admission
    _readings: Readings | None
    _periods: list[int]
    _max_keys: int
    _added: dict[tuple[str, str], float]

    @property
    def models(self) -> tuple[str, ...]:
        """Their names. Those from a `model_field` are in the order that they first came."""
        return tuple(self._counting.names)

    @property
    def added(self) -> dict[tuple[str, str], float]:
        """Since when each `("model", name)` or `("metric", name)` that a restart added counts."""
        return {what: t / 1e6 for what, t in self._added.items()}

    @property
    def settled(self) -> float | None:
        """Where the newest settled step ends, in epoch seconds, or None until one has settled."""
        with self.locked():
            settled = self._read().settled
        return settled / 1e6 if settled > -math.inf else None

    def total(self, model: str | None = None) -> Errors:
        """A copy of the all-time errors."""
        with self.locked():
            return self._read().total(self._read().all_time(self._number(model)))

    def window(self, model: str | None = None, period: Length = None) -> Window:
        """A copy of the `period` that ends at `settled`: by default, of the first window."""
        with self.locked():
            return self._read().window(self._number(model), self._length(period))

    def provisional(self, model: str | None = None) -> Span:
        """The steps after `settled`, in which quick labels are still over-represented."""
        with self.locked():
            return self._read().provisional_span(self._number(model))

    def segments(self, model: str | None = None) -> Grouped[Errors] | None:
        """A copy of the all-time errors by segment."""
        with self.locked():
            return self._read().segments(self._number(model), self._max_keys) if self.by else None

    def window_segments(
        self, model: str | None = None, period: Length = None
    ) -> Grouped[TimeRolling] | None:
        """A copy of a window by segment."""
        with self.locked():
            number, length = self._number(model), self._length(period)
            return self._read().window_segments(number, length, self._max_keys) if self.by else None

    def span(self, model: str | None = None, period: Length = None) -> Span:
        """A window's errors and edges, without its steps."""
        with self.locked():
            return self._read().window_span(self._number(model), self._length(period))

    def worst_segments(
        self, k: int = 5, metric: str | None = None, model: str | None = None
    ) -> list[tuple[keys.Key, Errors]]:
        """Up to `k` segments with their errors in the first window, worst first."""
        with self.locked():
            readings, number = self._read().frozen(), self._number(model)
        return readings.worst(number, self._periods[0], k, metric)

    def history(
        self,
        every: str | timedelta | None = "1d",
        *,
        start: times.Time = None,
        end: times.Time = None,
        tz: str | tzinfo | None = None,
        settled_only: bool = False,
    ) -> HistoryScores:
        """The errors by model, segment and period of prediction time, from `start` up to `end`.

        Without `start`, it goes back as far as there are steps short enough for `every`.
        With `every=None` it has the shortest steps that are kept for all of the span.
        """
        first, stop = _edges(Period("1d", tz), start, end)
        with self.locked():
            readings = self._read()
            stop = min(stop, readings.settled) if settled_only else stop
            period = readings.period_for(first, stop, tz) if every is None else Period(every, tz)
            scores: Any = readings.scores(first, stop, period)
        return scores  # type: ignore[no-any-return]

    def scores(
        self, start: times.Time = None, end: times.Time = None, tz: str | tzinfo | None = None
    ) -> Scores:
        """The errors by model and segment: over all time, or from `start` up to `end`."""
        edges = _edges(Period("1d", tz), start, end)
        with self.locked():
            return self._read().scores(*edges, None)

    def drift(self, model: str | None = None) -> Drift | None:
        """The model's live detector."""
        with self.locked(), Uninterrupted():
            self._counting.feed.drain()
            number, detectors = self._number(model), self._counting.feed.detectors
            return detectors[number].live if number < len(detectors) else None

    def drifting(self, model: str | None = None) -> bool:
        with self.locked():
            detectors = self._detectors(model)
            return detectors is not None and detectors.drifting()

    def episodes(self, model: str | None = None) -> list[Episode]:
        """The drift episodes, oldest first. After a merge of detectors by sample, every shard's."""
        with self.locked():
            detectors = self._detectors(model)
            return [] if detectors is None else detectors.episodes()

    @property
    def comparison(self) -> Comparison | None:
        """Of the models, on settled pairs. Of versions, the newest against the one it met most."""
        with self.locked():
            feed = self._read().feed
            return feed.comparison if feed.versions is None else feed.versions.newest()

    @property
    def comparisons(self) -> list[Comparison]:
        """With a `model_field`, one for each two versions that have served at the same time."""
        with self.locked():
            feed = self._read().feed
            if feed.versions is not None:
                return list(feed.versions.comparisons.values())
            return [] if feed.comparison is None else [feed.comparison]

    @property
    def count(self) -> int:
        """The first model's valid pairs, or with a `model_field`, all of them."""
        return self._pairs().count

    @property
    def skipped(self) -> int:
        """The invalid pairs, of the same models as `count`."""
        return self._pairs().skipped

    @property
    def late(self) -> int:
        """Pairs whose last event came more than the shortest window behind its own source."""
        return self._counting.late

    @property
    def bad(self) -> dict[str, int]:
        """The number of refused messages, by reason."""
        with self.locked():
            return dict(self._admission.bad)

    def status(self) -> dict[str, float]:
        """The counts that belong to no one model: bad messages, and the join's."""
        with self.locked():
            return {
                "bad": sum(self.bad.values()),
                **{f"bad_{reason}": count for reason, count in self.bad.items()},
                "lost": sum(self.positions.lost.values()),
                "held": len(self._admission.held()),
                **(self.join.to_dict() if self.join else {}),
            }

    def __repr__(self) -> str:
        totals = ", ".join(f"{model}: {self.total(model)!r}" for model in self.models)
        return f"Monitor({totals})"

    def _columns(self) -> dict[str, Any]:
        return self.scores()._columns()

    def _read(self) -> Readings:
        if self._readings is None or self._readings.changes != self._counting.changes:
            self._readings = Readings(self._counting, self.by)
        return self._readings

    def _pairs(self) -> Errors:
        with self.locked():
            model = 0 if self._counting.feed.versions is None else None
            return self._read().total(self._read().all_time(model))

    def _detectors(self, model: str | None) -> Detectors | None:
        with Uninterrupted():
            self._read().feed.drain()
        number, detectors = self._number(model), self._read().feed.detectors
        return detectors[number] if number < len(detectors) else None

    def _number(self, model: str | None) -> int:
        names = self._counting.names
        if model is None and len(names) <= 1:
            return 0
        name = model
        if model is not None and self._counting.feed.versions is not None:
            name = str(keys.identity(keys.plain(model)))
        if name in self._counting.former:
            return self._counting.all_names().index(name)
        if name not in names:
            raise ValueError(f"name one of the models {names!r:.300}, not {model!r:.60}")
        return names.index(name)

    def _length(self, period: Length) -> int:
        return self._periods[0] if period is None else times.duration(period, "period")


def _edges(period: Period, start: times.Time, end: times.Time) -> tuple[float, float]:
    first = -math.inf if start is None else instant(period, start, "start")
    stop = math.inf if end is None else instant(period, end, "end")
    if first >= stop:
        raise ValueError("the span is empty: its end must be after its start")
    return first, stop
