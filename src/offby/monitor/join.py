# cython: nonecheck=True
"""Joins predictions to the labels that come for them later, or earlier."""

import math
import time
from collections.abc import Sequence
from operator import index
from typing import Any, NamedTuple

from offby.inputs import keys, numbers, times
from offby.kernels.locks import Lock
from offby.monitor.clock import SourceClock
from offby.monitor.decoder import segment
from offby.monitor.event import Event, Receiver
from offby.monitor.join_tables import JoinTables
from offby.monitor.matcher import Matcher
from offby.monitor.messages import MAX_MODELS
from offby.summaries.stateful import Stateful

_NAN = float("nan")
_INF = float("inf")
MAX_PENDING = 50_000_000
DEFAULT_TIMEOUT = "7d"
DEFAULT_PENDING = 2_000_000

_CLOCK_SKEW = 300e6


class Pair(NamedTuple):
    """A prediction with its label. `t`, `w` and `key` are the prediction's."""

    y_true: float
    y_pred: Any
    t: float
    w: float
    key: Any


class LastPair(Receiver):
    def __init__(self) -> None:
        self.pair: Pair | None = None

    def paired(self, event: Event) -> None:
        y_preds = [event.y_preds[i] for i in range(event.width)]
        y_preds = [_NAN if math.isinf(value) else value for value in y_preds]
        y_pred = y_preds[0] if event.width == 1 else tuple(y_preds)
        self.pair = Pair(event.y_true, y_pred, event.t / 1e6, event.w, event.key)


class LabelJoin(Stateful):
    """Pairs predictions and labels that share an id, in either order.

    LabelJoin(timeout=DEFAULT_TIMEOUT, max_pending=DEFAULT_PENDING, *, models=1)

    Two events pair if their times are at most `timeout` apart. Each waits until the clock has
    moved on by `timeout`. If over `max_pending` of a kind would wait, a fair sample of the ids is
    kept. The first prediction and the first label of an id win. A missing label is no label.

    >>> join = LabelJoin(timeout="2d")
    >>> join.add_prediction("order-7", 31.0, t=1_700_000_000)
    >>> join.pending
    1
    >>> join.add_label("order-7", 28.5, t=1_700_090_000)
    Pair(y_true=28.5, y_pred=31.0, t=1700000000.0, w=1.0, key=None)
    """

    def __init__(
        self,
        timeout: times.Duration | float = DEFAULT_TIMEOUT,
        max_pending: int = DEFAULT_PENDING,
        *,
        models: int = 1,
    ) -> None:
        self._timeout = times.duration(timeout, "timeout")
        self._max_pending = numbers.whole(max_pending, "max_pending", 1, MAX_PENDING)
        self._models = numbers.whole(models, "models", 1, MAX_MODELS)
        self._event, self._found = Event(self._models), LastPair()
        self._is_part = False
        self._clear()
        Stateful.__init__(self)

    def add_prediction(
        self,
        id: str | int,
        y_pred: numbers.Number | Sequence[numbers.Number],
        *,
        t: times.Time,
        w: numbers.Number = 1.0,
        key: Any = None,
    ) -> Pair | None:
        """Return the pair if the label is already here. `y_pred` has one number a model."""
        self._require_own()
        values: Any = [y_pred] if self._models == 1 else y_pred
        if len(values) != self._models:
            raise ValueError(f"y_pred has {len(values)} values for {self._models} models")
        y_preds = [numbers.number(value, "y_pred", -1) for value in values]
        ticks, weight, key, id = self._ticks(t), numbers.number(w, "w", -1), _key(key), _id(id)
        self.lock.acquire()
        try:
            self._event.set_prediction(y_preds, weight, key)
            return self._offer(id, ticks)
        finally:
            self.lock.release()

    def add_label(
        self, id: str | int, y_true: numbers.Number, *, t: times.Time = None
    ) -> Pair | None:
        """Return the pair if the prediction is already here. Without `t`, any age will do."""
        self._require_own()
        target, id = numbers.number(y_true, "y_true", -1), _id(id)
        ticks = _NAN if t is None else self._ticks(t)
        self.lock.acquire()
        try:
            if math.isnan(target):
                self._tables.null_labels += 1
                return None
            self._event.set_label(target)
            return self._offer(id, ticks)
        finally:
            self.lock.release()

    def advance(self, t: times.Time) -> None:
        """Move the clock on to `t` without an event, and time out what has waited too long."""
        self._require_own()
        ticks = self._ticks(t)
        with self.locked():
            self._clock.time = max(self._clock.time, ticks)
            self._move()

    @property
    def clock(self) -> float | None:
        """How far the events have come, in epoch seconds. One stray time does not move it."""
        with self.locked():
            return None if math.isinf(self._tables.clock) else self._tables.clock / 1e6

    @property
    def matched(self) -> int:
        """Pairs made."""
        return self._count("matched")

    @property
    def pending(self) -> int:
        """Predictions that wait for a label."""
        return self._count("pending")

    @property
    def expired(self) -> int:
        """Predictions that got no label within the timeout."""
        return self._count("expired")

    @property
    def evicted(self) -> int:
        """Predictions dropped early because `max_pending` was reached."""
        return self._count("evicted")

    @property
    def early(self) -> int:
        """Labels that wait for a prediction."""
        return self._count("early")

    @property
    def unmatched(self) -> int:
        """Labels dropped without a prediction."""
        return self._count("unmatched")

    @property
    def duplicates(self) -> int:
        """Events that repeated an id's prediction, or its label with the same value."""
        return self._count("duplicates")

    @property
    def conflicts(self) -> int:
        """Labels that differed from the one that counts, and were not applied."""
        return self._count("conflicts")

    @property
    def corrected(self) -> int:
        """Labels that differed from an earlier one, within a monitor's `corrections`."""
        return self._count("corrected")

    @property
    def null_labels(self) -> int:
        """Labels that had no value."""
        return self._count("null_labels")

    @property
    def coverage(self) -> float:
        """The share of all predictions that have their label."""
        return self.to_dict()["coverage"]

    def to_dict(self) -> dict[str, float]:
        with self.locked():
            counts = self._tables.counts()
        made = counts["matched"] + counts["pending"] + counts["expired"] + counts["evicted"]
        return {**counts, "coverage": counts["matched"] / made if made else _NAN}

    def __repr__(self) -> str:
        counts = ", ".join([f"{name}={value:.12g}" for name, value in self.to_dict().items()])
        return f"LabelJoin({counts})"

    def _count(self, name: str) -> int:
        with self.locked():
            return int(self._tables.counts()[name])

    def _offer(self, id: str | int, t: float) -> Pair | None:
        event = self._event
        event.id, event.t, event.at = id, t, self._clock.apparent()
        if not math.isnan(t):
            self._clock.see(t)
            event.at = max(t, self._clock.time)
        self._move()
        self._found.pair = None
        self._matcher.offer(event)
        return self._found.pair

    def _move(self) -> None:
        self._tables.set_clock(self._clock.apparent())
        self._tables.expire(self._clock.time)

    def _ticks(self, t: times.Time) -> float:
        ticks = times.moment(t, -1)
        if not times.is_valid(ticks):
            raise ValueError("t is missing or outside the years 1678 to 2262")
        if ticks > time.time() * 1e6 + max(self._timeout, _CLOCK_SKEW):
            raise ValueError("t is more than the timeout into the future: it would expire all")
        return ticks

    def _require_own(self) -> None:
        self._require_ready()
        if self._is_part:
            raise TypeError("this join is a monitor's, which would miss its pairs: call its feed()")

    def _become_part(self, lock: Lock) -> JoinTables:
        """From now on, only show a monitor's counts."""
        self.lock, self._is_part = lock, True
        return self._tables

    def _clear(self) -> None:
        if self._is_part:
            self._require_own()
        self._tables = JoinTables(self._models, self._timeout, self._max_pending)
        self._clock = SourceClock(_CLOCK_SKEW)
        self._matcher = Matcher(self._tables, self._found, 0.0, False)
        self._matcher.close(_INF)

    def _settings(self) -> dict[str, Any]:
        timeout = times.spell(self._timeout)
        return {"timeout": timeout, "max_pending": self._max_pending, "models": self._models}

    def _content(self) -> Any:
        with self.locked():
            return {"clock": self._clock.content(), "tables": self._tables.content()}

    def _load(self, content: Any) -> None:
        self._require_own()
        self._clock.load(content["clock"])
        self._tables.load(content["tables"], None)
        self._matcher.close(_INF)


def _key(key: Any) -> Any:
    if key is None or type(key) is str:
        return segment(key)
    plain = keys.plain(tuple(key) if isinstance(key, list) else key)
    return tuple([_part(part) for part in plain]) if isinstance(plain, tuple) else _part(plain)


def _part(part: Any) -> Any:
    return segment(part) if isinstance(part, str | int | float) else part


def _id(id: Any) -> str | int:
    try:
        return str.__str__(id) if isinstance(id, str) else index(id)
    except TypeError:
        raise TypeError(f"id must be text or an integer, not {id!r:.60}") from None
