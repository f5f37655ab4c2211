"""The one object of the deployed loop. It knows nothing of brokers."""

import copy
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

from offby.inference import Episode
from offby.inputs import numbers, times
from offby.inputs.schema import FileOptions, Schema
from offby.kernels.interrupts import Uninterrupted
from offby.metrics import plans
from offby.monitor import settings
from offby.monitor.admission import Admission, as_batch
from offby.monitor.columns import checked_columns
from offby.monitor.counting import Counting
from offby.monitor.drift_setup import DriftSetup
from offby.monitor.history import History
from offby.monitor.join import DEFAULT_PENDING, DEFAULT_TIMEOUT, LabelJoin
from offby.monitor.messages import MAX_VERSIONS, BadMessage, saved_time
from offby.monitor.ordered_feed import OrderedFeed
from offby.monitor.overdue import Overdue
from offby.monitor.positions import Positions
from offby.monitor.reader import MonitorReader
from offby.monitor.settling import Settling
from offby.monitor.steps import Steps
from offby.summaries.grouped import MAX_KEYS
from offby.summaries.stateful import Stateful

DEFAULT_KEEP = "400d"
_log = logging.getLogger("offby")


class Monitor(MonitorReader):
    """A history of errors by model, segment and time, with its windows, drift and a comparison.

    `models`, `true`, `weight`, `by`, `time` and `id` name the fields of a JSON message. With
    `id`, predictions and labels may come as separate messages. With `model_field`, that field's
    values are the models. `drift` is True, False or a mapping of `Drift`'s arguments; the
    reference is by default "28d", and may also be a file of data or state.

    >>> monitor = Monitor(by="route")
    >>> monitor.feed([b'{"y_true": 90, "y_pred": 93, "route": "JFK-BOS"}', b"oops"])
    >>> monitor.total().mae, monitor.segments()["JFK-BOS"].count, monitor.bad["not_json"]
    (3.0, 1, 1)
    """

    _was_reset_asked: bool
    _has_told_of_sampling: bool

    def __init__(
        self,
        models: str | Iterable[str] = "y_pred",
        *,
        true: str = "y_true",
        weight: str | None = None,
        by: str | Iterable[str] | None = None,
        time: str | None = None,
        id: str | None = None,
        label_id: str | None = None,
        label_time: str | None = None,
        model_field: str | None = None,
        time_unit: str | None = None,
        missing: str | float | Sequence[str | float] | None = None,
        metrics: plans.Choice = None,
        window: times.Duration | Iterable[times.Duration] = "1h",
        step: times.Duration | None = None,
        keep: times.Duration = DEFAULT_KEEP,
        max_keys: int = 100_000,
        drift: bool | Mapping[str, Any] = True,
        timeout: times.Duration = DEFAULT_TIMEOUT,
        corrections: times.Duration | None = None,
        max_pending: int = DEFAULT_PENDING,
        on_episode: Callable[[str, Episode], object] | None = None,
        on_bad: Callable[[BadMessage], object] | None = None,
    ) -> None:
        Stateful.__init__(self)
        schema, spelling = Schema.of(true, models, weight, by, time), FileOptions(missing=missing)
        self.fields = settings.Fields(
            schema, id, label_id, label_time, model_field, time_unit, spelling
        )
        settings.require(corrections, "corrections", id, "id")
        self.on_episode, self.on_bad = on_episode, on_bad
        #: Takes each sentence that belongs in a log.
        self.on_note: Callable[[str], object] = _log.warning
        self.by, self._plan = schema.by, plans.plan(metrics)
        self.metrics = self._plan.names
        self._periods = settings.window_lengths(window)
        self.windows = tuple(map(times.spell, self._periods))
        stride = None if step is None else times.duration(step, "step")
        self._steps = Steps(self._periods, stride, times.duration(keep, "keep"))
        self._max_keys = numbers.whole(max_keys, "max_keys", 1, MAX_KEYS)
        self._corrections = 0 if corrections is None else times.duration(corrections, "corrections")
        self._drift = None
        if drift is not False:
            self._drift = DriftSetup({} if drift is True else drift, self.fields, self._steps.keep)
        self._limits = LabelJoin(timeout, max_pending, models=len(schema.preds))._settings()
        self._clear()

    def feed(
        self,
        messages: bytes | str | Iterable[Any],
        *,
        source: str | None = None,
        offset: int | Sequence[int] | None = None,
        stamps: numbers.Column = None,
    ) -> None:
        """Take raw JSON messages, or just one. A bad message is counted and never raises.

        `source` names the file, stream or partition that they come from, in order of time.
        `offset` is the first one's, or each one's, and is recorded in `positions`. `stamps` are
        the broker's times, which serve if there is no time field.
        """
        batch = as_batch(messages)
        if len(batch) == 1 and offset is None and not self._counting.is_near_upkeep():
            # Compiled code is never interrupted, and the guard would cost more than the message.
            self._feed(batch, source, offset, stamps)
        else:
            with Uninterrupted():
                self._feed(batch, source, offset, stamps)

    def _feed(self, batch: list[Any], source: str | None, offset: Any, stamps: Any) -> None:
        self._admission.take_messages(batch, source, offset, stamps, self.positions)
        if stamps is None and self.fields.schema.time is None and not self._has_caught_up:
            self._untimed += len(batch)
        self._announce(is_idle=source is None and len(batch) > 1)

    def update(
        self,
        y_true: numbers.Number,
        y_pred: numbers.Number | Sequence[numbers.Number] | Mapping[str, numbers.Number],
        w: numbers.Number = 1.0,
        *,
        key: Any = None,
        t: times.Time = None,
        model: str | int | None = None,
    ) -> None:
        """Take one pair. With several models, `y_pred` has a value for each, by name or order.

        With a `model_field`, `model` is its value.
        """
        if self._counting.is_near_upkeep():
            with Uninterrupted():
                self._admission.take_pair(y_true, y_pred, w, key, model, t)
        else:
            self._admission.take_pair(y_true, y_pred, w, key, model, t)
        self._announce()

    def update_many(
        self,
        y_true: numbers.Column,
        y_pred: numbers.Column,
        w: numbers.Column = None,
        *,
        key: numbers.Column = None,
        t: numbers.Column = None,
        model: numbers.Column = None,
    ) -> None:
        """Take columns of pairs. With several models, `y_pred` has a column for each."""
        columns = checked_columns(self.fields, y_true, y_pred, w, key, model, t)
        with Uninterrupted():
            self._admission.take_columns(*columns)
            self._announce(is_idle=True)

    def catch_up(self) -> None:
        """Say that every source has been read to its end, so that none holds the clock back."""
        self._pass_time(-math.inf)

    def advance(self, t: times.Time = None) -> None:
        """Catch up, and let time pass up to `t` or now, so that old errors leave the windows."""
        self._pass_time(self._admission.checked_time(t))

    def reset_drift(self, model: str | None = None, t: times.Time = None) -> None:
        """After a retrain: clear any open episode and learn a new reference, by default for all.

        It is learned from the predictions after `t`, or else after the newest so far.
        """
        self._reset_drift(self.models if model is None else [model], t, None)

    def _reset_drift(self, models: Sequence[str], t: times.Time, length: str | None) -> None:
        with self.locked(), Uninterrupted():
            self._readings, feed = None, self._counting.feed
            after = self._counting.history.newest if t is None else self._admission.checked_time(t)
            for name in models:
                if self._drift is not None and self.drift(name) is not None:
                    given = self._drift.reference_of(name)
                    feed.detectors[self._number(name)].reset(
                        length if given is None else given, after
                    )
            feed.has_news = feed.has_resets = True
        self._announce()

    def reset_drift_once(self, is_asked: bool) -> None:
        """At each start of a process: reset if that is asked, unless it was at the last start."""
        was_asked, self._was_reset_asked = self._was_reset_asked, is_asked
        if is_asked and not was_asked:
            self.reset_drift()
        elif is_asked:
            again = "to reset it again, first start once without --reset-drift"
            _call(
                self.on_note, f"drift was reset at an earlier start, and is left as it is: {again}"
            )

    def merge(self, other: Self) -> None:
        """Add all that `other` has seen. Refused if both have read the same offsets."""
        with Uninterrupted():
            super().merge(other)
            self._announce()

    def _pass_time(self, until: float | None) -> None:
        """With None, only act on a change in which sources are idle."""
        with self.locked(), Uninterrupted():
            clock = self._counting.clock
            if until is not None:
                clock.catch_up(until)
            self._counting.finish(clock.enter(None))
            if until == -math.inf:
                self._counting.release_complete()
            self._has_caught_up |= until is not None
        self._announce(is_idle=True)

    def _announce(self, is_idle: bool = False) -> None:
        """Run the callbacks, outside the lock."""
        admission, feed, overdue = self._admission, self._counting.feed, self._overdue
        is_due = feed.steps is not None and feed.steps.is_due(is_idle)
        if not (is_due or is_idle or admission.has_news(self._has_told_of_sampling)):
            return
        with self.locked(), Uninterrupted():
            notes = self._sampling_notes()
            if self._drift is not None and (steps := feed.steps) is not None:
                if is_due or feed.has_news:
                    steps.judge()
                backlog = self._untimed if self._has_caught_up else 0
                notes += self._drift.remarks(backlog, steps.taken, steps.left_out)
            refused, admission.refused, feed.has_news = admission.refused, [], False
            named = zip(self.models, feed.detectors, strict=False)
            news = [(model, episode) for model, detectors in named for episode in detectors.news()]
            advice = overdue.advice(self._limits["timeout"])
        for bad in refused:
            _call(self.on_bad, bad)
        for model, episode in news:
            _call(self.on_episode, model, episode)
        for note in filter(None, [advice, *notes]):
            _call(self.on_note, note)

    def _sampling_notes(self) -> list[str]:
        tables = self._counting.tables
        if self._has_told_of_sampling or tables is None or not tables.is_sampling():
            return []
        self._has_told_of_sampling = True
        return [
            f"more than {tables.limit:,} events wait for their other half, so only a fair sample "
            "of them is kept: resume the monitor from a Checkpoint, and the rest wait on disk"
        ]

    def _refusal(self, other: Any) -> str:
        if reason := settings.difference(self._settings(), other._settings()):
            return f"the monitors have different settings: {reason}"
        if len({*self.models, *other.models}) > MAX_VERSIONS:
            return f"together they have more than {MAX_VERSIONS:,} models"
        return ""

    def _absorb(self, other: Any) -> None:
        if other._counting.shelved is not None:
            other = copy.copy(other)  # which has it all in memory
        self.positions.absorb(other.positions)
        self._counting.is_torn, was_torn = True, self._counting.is_torn or other._counting.is_torn
        self._counting.absorb(other._counting)
        self._added = other._added | self._added
        self._admission.absorb(other._admission)
        if self._counting.feed.steps is not None:
            self._counting.feed.drain()
            # The detectors have let go of their segments' older steps, which the history has.
            days = self.history("1d") if self.by else None
            for model, detectors in zip(self.models, self._counting.feed.detectors, strict=True):
                detectors.live.detector.refill_segments(days, model)
                detectors.mark_told()
            self._readings = None
        self._counting.is_torn = was_torn

    def _clear(self) -> None:
        fields, has_versions = self.fields, self.fields.model_field is not None
        names = [] if has_versions else list(fields.schema.preds)
        self.join, self._overdue, tables = None, Overdue(), None
        if fields.id is not None:
            self.join = LabelJoin(**self._limits)
            tables = self.join._become_part(self.locked())
            tables.overdue = self._overdue
        feed = partial(self._new_feed, names, None if tables is None else tables.timeout)
        history = History(self._plan, self._steps, self._max_keys)
        is_timed = fields.schema.time is not None
        self._counting = Counting(names, history, feed, tables, self._corrections, is_timed)
        self._admission = Admission(fields, self._counting, self.locked())
        self.positions = Positions()
        self._untimed, self._has_caught_up, self._was_reset_asked = 0, False, False
        self._readings, self._added, self._has_told_of_sampling = None, {}, False

    def _new_feed(self, names: list[str], timeout: float | None) -> OrderedFeed:
        settling = None if timeout is None else Settling(self._steps.finest, timeout)
        width, limit = len(self.fields.schema.preds), self._limits["max_pending"]
        has_versions = self.fields.model_field is not None
        return OrderedFeed(
            names, width, self._drift, settling, limit, self.locked(), has_versions, bool(self.by)
        )

    def _settings(self) -> dict[str, Any]:
        fields, schema, steps = self.fields, self.fields.schema, self._steps
        return {
            "models": schema.preds,
            **{name: getattr(schema, name) for name in ("true", "weight", "time", "by")},
            **{name: getattr(fields, name) for name in settings.MESSAGE_PARTS},
            "missing": sorted(fields.spelling.missing_words),
            "metrics": self._plan.chosen,
            "window": ",".join(self.windows),
            "step": times.spell(steps.of_window[steps.shortest]),
            "keep": times.spell(steps.keep),
            "max_keys": self._max_keys,
            "drift": self._drift is not None and self._drift.template._settings(),
            "timeout": self._limits["timeout"],
            "corrections": times.spell(self._corrections) if self._corrections else None,
            "max_pending": self._limits["max_pending"],
        }

    def _content(self) -> Any:
        with self.locked(), Uninterrupted():
            shelved = self._counting.shelved
            return self._content_in_memory() | (shelved.whole_content() if shelved else {})

    def _content_in_memory(self) -> dict[str, Any]:
        own: dict[str, Any] = {
            "positions": self.positions.to_list(),
            "reset": self._was_reset_asked,
        }
        own["added"] = [[*what, t] for what, t in self._added.items()]
        return self._counting.content() | self._admission.content() | own

    def _load(self, content: Any) -> None:
        self._readings = None
        self._counting.load(content)
        self._admission.load(content)
        self.positions = Positions(content["positions"])
        self._was_reset_asked, feed = bool(content["reset"]), self._counting.feed
        self._added = {(str(kind), str(name)): saved_time(t) for kind, name, t in content["added"]}
        for detectors in feed.detectors:
            feed.has_news |= detectors.close_past(self._counting.history.newest)


def _call(callback: Callable[..., object] | None, *arguments: object) -> None:
    """The batch is already counted, so raising now would have the caller feed it twice."""
    if callback is not None:
        try:
            callback(*arguments)
        except Exception:
            _log.exception("a monitor's callback failed")
