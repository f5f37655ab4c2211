# cython: nonecheck=True
"""Joins predictions to the labels that come for them later, or earlier."""

import math
import time
from collections.abc import Sequence
from operator import index
from typing import Any, NamedTuple

import numpy as np

from offby.inputs import numbers, times
from offby.monitor.decoder import segment
from offby.monitor.event import Event
from offby.monitor.matcher import Matcher
from offby.monitor.messages import MAX_MODELS
from offby.summaries.accumulator import counter
from offby.summaries.stateful import Stateful

MAX_PENDING = 50_000_000
DEFAULT_TIMEOUT = "7d"
DEFAULT_PENDING = 2_000_000

_UNDEFINED = float("nan")


class Pair(NamedTuple):
    """A prediction with its label. `t`, `w` and `key` are the prediction's."""

    y_true: float
    y_pred: Any
    t: float
    w: float
    key: Any


class LabelJoin(Stateful):
    """Pairs predictions and labels that share an id, in either order.

    LabelJoin(timeout=DEFAULT_TIMEOUT, max_pending=DEFAULT_PENDING, *, models=1)

    Two events pair if their times are at most `timeout` apart. Each waits until the newest time
    seen has moved on by `timeout`, or until `max_pending` others of its kind wait behind it.
    The first prediction and the first label of an id win; repeats count as `duplicates`.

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
        self._matcher = Matcher(self._models, self._timeout / 1e6, self._max_pending)
        self._event = Event(self._models)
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
        values: Any = [y_pred] if self._models == 1 else y_pred
        if len(values) != self._models:
            raise ValueError(f"y_pred has {len(values)} values for {self._models} models")
        y_preds = [numbers.number(value, "y_pred", -1) for value in values]
        seconds, weight, key = self._seconds(t), numbers.number(w, "w", -1), _key(key)
        self.lock.acquire()
        try:
            self._event.set_prediction(y_preds, weight, key)
            return self._offer(id, seconds)
        finally:
            self.lock.release()

    def add_label(
        self, id: str | int, y_true: numbers.Number, *, t: times.Time = None
    ) -> Pair | None:
        """Return the pair if the prediction is already here. Without `t`, any age will do."""
        target = numbers.number(y_true, "y_true", -1)
        seconds = _UNDEFINED if t is None else self._seconds(t)
        self.lock.acquire()
        try:
            self._event.set_label(target)
            return self._offer(id, seconds)
        finally:
            self.lock.release()

    def advance(self, t: times.Time) -> None:
        """Move the clock on to `t` without an event, and time out what has waited too long."""
        seconds = self._seconds(t)
        with self.locked():
            self._matcher.advance(seconds)
            self._matcher.expire(seconds)

    @property
    def clock(self) -> float | None:
        """The newest time seen, in epoch seconds."""
        return None if math.isinf(self._matcher.clock) else self._matcher.clock

    @property
    def matched(self) -> int:
        """Pairs made."""
        return self._matcher.matched

    @property
    def pending(self) -> int:
        """Predictions that wait for a label."""
        return self._matcher.predictions.size

    @property
    def expired(self) -> int:
        """Predictions that got no label within the timeout."""
        return self._matcher.predictions.lapsed

    @property
    def evicted(self) -> int:
        """Predictions dropped early because `max_pending` was reached."""
        return self._matcher.predictions.evicted

    @property
    def early(self) -> int:
        """Labels that wait for a prediction."""
        return self._matcher.labels.size

    @property
    def unmatched(self) -> int:
        """Labels dropped without a prediction."""
        return self._matcher.labels.lapsed + self._matcher.labels.evicted

    @property
    def duplicates(self) -> int:
        """Events that repeated an id's prediction or label."""
        return self._matcher.duplicates

    @property
    def coverage(self) -> float:
        """The share of all predictions that have their label."""
        with self.locked():
            predictions = self.matched + self.pending + self.expired + self.evicted
            return self.matched / predictions if predictions else _UNDEFINED

    def to_dict(self) -> dict[str, float]:
        names = "matched pending expired evicted early unmatched duplicates coverage"
        with self.locked():
            return {name: getattr(self, name) for name in names.split()}

    def __repr__(self) -> str:
        counts = ", ".join([f"{name}={value:.12g}" for name, value in self.to_dict().items()])
        return f"LabelJoin({counts})"

    def _offer(self, id: str | int, t: float) -> Pair | None:
        event = self._event
        event.id, event.t = str.__str__(id) if isinstance(id, str) else _integer_id(id), t
        if not self._matcher.offer(event, True):
            return None
        y_preds = [event.y_preds[model] for model in range(self._models)]
        y_pred = y_preds[0] if self._models == 1 else tuple(y_preds)
        return Pair(event.y_true, y_pred, event.t, event.w, event.key)

    def _seconds(self, t: times.Time) -> float:
        ticks = times.moment(t, -1)
        if not times.is_valid(ticks):
            raise ValueError("t is missing or outside the years 1678 to 2262")
        seconds = t if type(t) is float else ticks / 1e6
        if seconds > time.time() + max(self._timeout / 1e6, 300.0):
            raise ValueError("t is more than the timeout into the future: it would expire all")
        return seconds

    def _settings(self) -> dict[str, Any]:
        timeout = times.spell(self._timeout)
        return {"timeout": timeout, "max_pending": self._max_pending, "models": self._models}

    def _content(self) -> Any:
        matcher = self._matcher
        with self.locked():
            return {
                "clock": self.clock,
                "matched": matcher.matched,
                "duplicates": matcher.duplicates,
                "keys": list(matcher.keys),
                "tables": [_table_content(table) for table in matcher.tables()],
            }

    def _load(self, content: Any) -> None:
        matcher = self._matcher
        if content["clock"] is not None:
            if not times.is_valid(times.moment(content["clock"], -1)):
                raise ValueError("the join's clock is out of range")
            matcher.clock = float(content["clock"])
        matcher.matched = counter(content["matched"])
        matcher.duplicates = counter(content["duplicates"])
        tables = []
        for table, saved in zip(matcher.tables(), content["tables"], strict=True):
            table.lapsed, table.evicted = counter(saved["lapsed"]), counter(saved["evicted"])
            ids = np.frombuffer(saved["ids"], "<u8").reshape(-1, 2)
            tables.append((ids, np.frombuffer(saved["rows"], "<f8").reshape(-1, table.width)))
        matcher.restore(tables, [_key(key) for key in content["keys"]])


def _table_content(table: Any) -> dict[str, Any]:
    ids, rows = table.live()
    return {
        "lapsed": table.lapsed,
        "evicted": table.evicted,
        "ids": ids.astype("<u8", copy=False).tobytes(),
        "rows": rows.astype("<f8", copy=False).tobytes(),
    }


def _key(key: Any) -> Any:
    if key is None or type(key) is str:
        return segment(key)
    parts = key if isinstance(key, tuple | list) else [key]
    parts = [part.item() if isinstance(part, np.generic) else part for part in parts]
    if not all(map(_is_part, parts)):
        raise TypeError(f"key must be text, an integer, None or a tuple of them, not {key!r:.60}")
    return tuple(map(segment, parts)) if isinstance(key, tuple | list) else segment(parts[0])


def _is_part(part: Any) -> bool:
    return part is None or isinstance(part, str | int)


def _integer_id(id: Any) -> int:
    try:
        return index(id)
    except TypeError:
        raise TypeError(f"id must be text or an integer, not {id!r:.60}") from None
