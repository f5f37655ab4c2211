"""The one object of the deployed loop. It knows nothing of brokers."""

import copy
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import time as wall_clock
from typing import Any, Self

from offby.inference import Drift, Episode
from offby.inputs import numbers, times
from offby.monitor.horizon import Horizon
from offby.monitor.intake import Intake
from offby.monitor.join import DEFAULT_PENDING, DEFAULT_TIMEOUT, LabelJoin
from offby.monitor.ledger import Ledger
from offby.monitor.messages import BadMessage
from offby.monitor.positions import Positions
from offby.monitor.settings import check_fields, difference
from offby.monitor.tracker import Tracker
from offby.summaries.accumulator import counter
from offby.summaries.errors import Errors
from offby.summaries.grouped import MAX_KEYS, Grouped
from offby.summaries.scores import Scores
from offby.summaries.stateful import Stateful
from offby.summaries.time_rolling import DEFAULT_STEPS, TimeRolling

_log = logging.getLogger("offby")


class Monitor(Stateful):
    """Totals, a time window, segments, drift and a comparison for one or more models.

    `models`, `true`, `weight`, `by`, `time` and `id` name the fields of a JSON message. With
    `id`, predictions and labels may come as separate messages. Without `time`, a message's time
    is its arrival. `drift` is True, False or a mapping of `Drift`'s arguments.

    >>> monitor = Monitor(by="route")
    >>> monitor.feed([b'{"y_true": 90, "y_pred": 93, "route": "JFK-BOS"}', b"oops"])
    >>> monitor.total().mae, monitor.segments()["JFK-BOS"].count, monitor.bad["not_json"]
    (3.0, 1, 1)
    """

    def __init__(
        self,
        models: str | Iterable[str] = "y_pred",
        *,
        true: str = "y_true",
        weight: str | None = None,
        by: str | Iterable[str] | None = None,
        time: str | None = None,
        id: str | None = None,
        time_unit: str = "s",
        metrics: Iterable[str] | None = None,
        window: times.Duration = "1h",
        step: times.Duration | None = None,
        max_keys: int = 100_000,
        drift: bool | Mapping[str, Any] = True,
        timeout: times.Duration = DEFAULT_TIMEOUT,
        max_pending: int = DEFAULT_PENDING,
        on_episode: Callable[[str, Episode], object] | None = None,
        on_bad: Callable[[BadMessage], object] | None = None,
    ) -> None:
        Stateful.__init__(self)
        self.fields = check_fields(models, true, weight, time, id, by, time_unit)
        self.models, self.by = self.fields.models, self.fields.by
        self.on_episode, self.on_bad = on_episode, on_bad
        period = times.duration(window, "window")
        template = TimeRolling(window, step, metrics=metrics, on_invalid="skip")
        self.metrics = template.metrics
        max_keys = numbers.whole(max_keys, "max_keys", 1, MAX_KEYS)
        detector = None
        if drift is not False:
            detector = Drift(**{**({} if drift is True else drift), "on_invalid": "skip"})
        join = LabelJoin(timeout, max_pending, models=len(self.models))
        self.trackers = {
            model: Tracker(template, max_keys if self.by else None, detector)
            for model in self.models
        }
        self.join = None if id is None else join
        self.positions = Positions()
        stride = period / DEFAULT_STEPS if step is None else times.duration(step, "step")
        self._horizon = Horizon(period / 1e6, stride / 1e6)
        self._ledger = Ledger(self.trackers, self._horizon, self.locked())
        self.comparison, self.bad = self._ledger.comparison, self._ledger.bad
        self._intake = Intake(self.fields, self._ledger, join._matcher if self.join else None)
        self._options = {
            **self.fields._asdict(),
            "metrics": self.metrics,
            "window": times.spell(period),
            "step": template._settings()["step"],
            "max_keys": max_keys,
            "drift": detector is not None and detector._settings(),
            "timeout": join._settings()["timeout"],
            "max_pending": join._settings()["max_pending"],
        }

    def feed(self, messages: bytes | str | Iterable[Any], *, expire: bool = True) -> None:
        """Take raw JSON messages, or just one. A bad message is counted and never raises.

        While one partition may be days ahead of another, pass `expire=False`, and call `expire`
        once all have caught up.
        """
        refused = self._intake.run(messages, expire)
        if refused or self._ledger.has_news():
            self._announce(refused)

    def update(
        self,
        y_true: numbers.Number,
        y_pred: numbers.Number | Sequence[numbers.Number] | Mapping[str, numbers.Number],
        w: numbers.Number = 1.0,
        *,
        key: Any = None,
        t: times.Time = None,
    ) -> None:
        """Take one pair. With several models, `y_pred` has a value for each, by name or order."""
        self._ledger.update(y_true, y_pred, w, key, t)
        if self._ledger.has_news():
            self._announce()

    def update_many(
        self,
        y_true: numbers.Column,
        y_pred: numbers.Column,
        w: numbers.Column = None,
        *,
        key: numbers.Column = None,
        t: numbers.Column = None,
    ) -> None:
        """Take columns of pairs. With several models, `y_pred` has a column for each."""
        self._ledger.update_many(y_true, y_pred, w, key, t)
        self._announce()

    def advance(self, t: times.Time = None) -> None:
        """Let time pass on an idle stream, up to `t` or now, so that old errors leave the window.

        With a join only its timeouts move: its pairs are always in the past.
        """
        now = wall_clock()
        seconds = self._horizon.admit(now if t is None else times.moment(t, -1) / 1e6, now)
        if self.join is not None:
            self.join.advance(seconds)
            return
        with self.locked():
            for tracker in self.trackers.values():
                tracker.windows.advance(seconds)

    def expire(self, clock: float | None = None) -> None:
        """Apply the timeouts that `feed(expire=False)` put off, as of `join.clock` or `clock`."""
        if self.join is not None and self.join.clock is not None:
            with self.locked():
                self.join._matcher.expire(self.join.clock if clock is None else clock)

    def total(self, model: str | None = None) -> Errors:
        """A copy of the all-time errors."""
        with self.locked():
            return self._tracker(model).total()

    def scores(self) -> Scores:
        """The all-time errors by model and segment."""
        with self.locked():
            return Scores.of({m: tracker.totals for m, tracker in self.trackers.items()}, self.by)

    def window(self, model: str | None = None) -> TimeRolling:
        """A copy of the time window, over all segments."""
        with self.locked():
            return self._tracker(model).window()

    def segments(self, model: str | None = None) -> Grouped[Any] | None:
        """A copy of the all-time errors by segment."""
        with self.locked():
            return copy.copy(self._tracker(model).totals) if self.by else None

    def window_segments(self, model: str | None = None) -> Grouped[Any] | None:
        """A copy of the time window by segment."""
        with self.locked():
            return copy.copy(self._tracker(model).windows) if self.by else None

    def drift(self, model: str | None = None) -> Drift | None:
        """The model's live detector."""
        return self._tracker(model).drift

    def reset_drift(self, model: str | None = None) -> None:
        """After a retrain: clear any open episode and learn a new reference, by default for all."""
        for name in self.models if model is None else [model]:
            if (drift := self.drift(name)) is not None:
                drift.reset()
        self._announce()

    def drifting(self, model: str | None = None) -> bool:
        with self.locked():
            return self._tracker(model).drifting()

    def episodes(self, model: str | None = None) -> list[Episode]:
        """The drift episodes, oldest first. After a merge, those of every shard."""
        with self.locked():
            return self._tracker(model).episodes()

    @property
    def count(self) -> int:
        """The first model's valid pairs."""
        return self.total(self.models[0]).count

    @property
    def skipped(self) -> int:
        """The first model's invalid pairs."""
        return self.total(self.models[0]).skipped

    def status(self) -> dict[str, float]:
        """The counts that belong to no one model: bad messages, and the join's."""
        with self.locked():
            return {
                "bad": sum(self.bad.values()),
                **{f"bad_{reason}": count for reason, count in self.bad.items()},
                "held": int(self._intake.held is not None),
                **(self.join.to_dict() if self.join else {}),
            }

    def merge(self, other: Self) -> None:
        """Add all that `other` has seen. Refused if both have read the same offsets."""
        if not isinstance(other, Monitor):
            raise ValueError(f"cannot merge {type(other).__name__} into Monitor")
        if reason := difference(self._options, other._options):
            raise ValueError(f"cannot merge monitors with different settings: {reason}")
        other = copy.copy(other)
        with self.locked():
            self.positions = self.positions.union(other.positions)
            for model, tracker in self.trackers.items():
                tracker.merge(other.trackers[model])
            if self.comparison is not None and other.comparison is not None:
                self.comparison.merge(other.comparison)
            self._intake.absorb(other._intake)
            for reason, count in other.bad.items():
                self.bad[reason] += count
            self._horizon.absorb(other._horizon.content())
        self._announce()

    def __repr__(self) -> str:
        totals = ", ".join(f"{model}: {self.total(model)!r}" for model in self.models)
        return f"Monitor({totals})"

    def _tracker(self, model: str | None) -> Tracker:
        name = self.models[0] if model is None and len(self.models) == 1 else model
        if name not in self.trackers:
            raise ValueError(f"name one of the models {list(self.models)}, not {model!r:.60}")
        return self.trackers[name]

    def _announce(self, refused: Sequence[BadMessage] = ()) -> None:
        for bad in refused:
            _call(self.on_bad, bad)
        for model, episode in self._ledger.news():
            _call(self.on_episode, model, episode)

    def _settings(self) -> dict[str, Any]:
        return dict(self._options)

    def _content(self) -> Any:
        with self.locked():
            return {
                "models": [tracker.content() for tracker in self.trackers.values()],
                "comparison": None if self.comparison is None else self.comparison._content(),
                "join": self.join and self.join._content(),
                "bad": dict(self.bad),
                "times": self._horizon.content(),
                "held": self._intake.held,
                "positions": self.positions.to_list(),
            }

    def _load(self, content: Any) -> None:
        for tracker, saved in zip(self.trackers.values(), content["models"], strict=True):
            tracker.load(saved)
        if self.comparison is not None:
            self.comparison._load(content["comparison"])
        if self.join:
            self.join._load(content["join"])
        self.bad.update({reason: counter(content["bad"][reason]) for reason in self.bad})
        self._horizon.absorb(content["times"])
        self._intake.held = None if content["held"] is None else bytes(memoryview(content["held"]))
        self.positions = Positions(content["positions"])


def _call(callback: Callable[..., object] | None, *arguments: object) -> None:
    """The batch is already counted, so raising now would have the caller feed it twice."""
    if callback is not None:
        try:
            callback(*arguments)
        except Exception:
            _log.exception("a monitor's callback failed")
