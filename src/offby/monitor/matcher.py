# cython: nonecheck=True
"""Pairs predictions with labels by id. `LabelJoin` is its public face, and states the rules."""

import math
import struct
from hashlib import blake2s
from typing import Any

import numpy as np

from offby.monitor.event import Event
from offby.monitor.waiting import Waiting

# Every table's row starts with the clock at its arrival and the event's own time. Then:
#   predictions: weight, the key's code, one value a model      labels: target      paired: nothing
SINCE = 0
TIME = 1
TARGET = 2
WEIGHT = 2
KEY = 3
MODELS = 4

MAX_REMEMBERED = 1_000_000
_CHANCE_COLLISIONS = 16
_SPARE_KEYS = 1024
_new_digest = blake2s().copy  # quicker than setting one up
_halves = struct.Struct("<QQ").unpack_from


class Matcher:
    def __init__(self, models: int, timeout: float, limit: int) -> None:
        self.models = models
        self.timeout = timeout
        self.predictions = Waiting(MODELS + models, limit)
        self.labels = Waiting(TARGET + 1, limit)
        self.paired = Waiting(TIME + 1, min(limit, MAX_REMEMBERED))
        self.clock = float("-inf")
        self.matched = 0
        self.duplicates = 0
        self.keys: list[Any] = []
        self.codes: dict[Any, int] = {}

    def offer(self, event: Event, expire: bool) -> bool:
        """Take a prediction, a label or both. True if `event` now holds a whole pair."""
        text = event.id if type(event.id) is str else str(event.id)
        digest = _new_digest()
        digest.update(text.encode("utf-8", "surrogatepass"))
        self.low, self.high = _halves(digest.digest())
        self.advance(event.t)
        if expire:
            self.expire(self.clock)
        return self._match(event)

    def advance(self, t: float) -> None:
        if t > self.clock:
            if math.isinf(self.clock):
                self._start_clock(t)
            self.clock = t

    def expire(self, clock: float) -> None:
        self.predictions.expire(clock - self.timeout)
        self.labels.expire(clock - self.timeout)
        self.paired.expire(clock - self.timeout)

    def absorb(self, other: "Matcher") -> list[Event]:
        """Take in all that another matcher holds. Returns the pairs whose halves were apart."""
        pairs = []
        event = Event(self.models)
        self.advance(other.clock)
        self.matched += other.matched
        self.duplicates += other.duplicates
        for mine, theirs in zip(self.tables(), other.tables(), strict=True):
            mine.lapsed += theirs.lapsed
            mine.evicted += theirs.evicted
            for row in range(theirs.head, theirs.tail):
                if math.isnan(theirs.rows[row, SINCE]):
                    continue
                self.low, self.high = theirs.ids[row, 0], theirs.ids[row, 1]
                event.t = theirs.rows[row, TIME]
                event.has_prediction = theirs is other.predictions
                event.has_label = theirs is other.labels
                if event.has_prediction:
                    other._read_prediction(row, event)
                elif event.has_label:
                    event.y_true = theirs.rows[row, TARGET]
                if theirs is other.paired:
                    if self.paired.find(self.low, self.high) < 0:
                        self._wait(self.paired, event.t)
                elif self._match(event):
                    pairs.append(event)
                    event = Event(self.models)
        return pairs

    def tables(self) -> tuple[Waiting, Waiting, Waiting]:
        return self.predictions, self.labels, self.paired

    def restore(self, tables: list[tuple[Any, Any]], keys: list[Any]) -> None:
        """Fill the tables with saved ids and rows, which may be forged."""
        codes = tables[0][1][:, KEY]
        if not ((codes >= 0) & (codes < len(keys))).all():
            raise ValueError("a pending prediction has an unknown key")
        for table, (ids, rows) in zip(self.tables(), tables, strict=True):
            if not len(ids) == len(rows) <= table.limit or not (rows[:, SINCE] <= self.clock).all():
                raise ValueError("a table of the join is unsound")
            # Equal ids share one run of slots, which takes quadratic time to build.
            if np.count_nonzero(np.diff(np.sort(ids[:, 0])) == 0) > _CHANCE_COLLISIONS:
                raise ValueError("a table of the join repeats an id")
            table.fill(ids, rows)
        self._use_keys(keys)

    def _use_keys(self, keys: list[Any]) -> None:
        self.keys = keys
        self.codes = {key: code for code, key in enumerate(keys)}

    def _match(self, event: Event) -> bool:
        if self._find(self.paired, event.t) >= 0:
            self.duplicates += 1
            return False
        prediction = self._find(self.predictions, event.t)
        label = self._find(self.labels, event.t)
        if (event.has_prediction and prediction >= 0) or (event.has_label and label >= 0):
            self.duplicates += 1
        if not event.has_label and label < 0:
            if prediction < 0:
                self._keep_prediction(event)
            return False
        if not event.has_prediction and prediction < 0:
            if label < 0:
                label = self._wait(self.labels, event.t)
                self.labels.rows[label, TARGET] = event.y_true
            return False
        if prediction >= 0:
            self._read_prediction(prediction, event)
            self.predictions.remove(prediction)
        if label >= 0:
            event.y_true = self.labels.rows[label, TARGET]
            self.labels.remove(label)
        self._wait(self.paired, event.t)
        self.matched += 1
        return True

    def _find(self, table: Waiting, t: float) -> int:
        """The id's row. One too far off in time makes way instead; a NaN time is near to all."""
        row = table.find(self.low, self.high)
        if row < 0:
            return -1
        if math.fabs(t - table.rows[row, TIME]) > self.timeout:
            table.remove(row)
            table.lapsed += 1
            return -1
        return row

    def _wait(self, table: Waiting, t: float) -> int:
        row = table.append(self.low, self.high, self.clock)
        table.rows[row, TIME] = t
        return row

    def _keep_prediction(self, event: Event) -> None:
        code = self.codes.get(event.key)
        if code is None:
            if len(self.keys) > 2 * self.predictions.size + _SPARE_KEYS:
                self._drop_unused_keys()
            code = self.codes[event.key] = len(self.keys)
            self.keys.append(event.key)
        row = self._wait(self.predictions, event.t)
        self.predictions.rows[row, WEIGHT] = event.w
        self.predictions.rows[row, KEY] = code
        for model in range(self.models):
            self.predictions.rows[row, MODELS + model] = event.y_preds[model]

    def _read_prediction(self, row: int, event: Event) -> None:
        event.t = self.predictions.rows[row, TIME]
        event.w = self.predictions.rows[row, WEIGHT]
        event.key = self.keys[int(self.predictions.rows[row, KEY])]
        for model in range(self.models):
            event.y_preds[model] = self.predictions.rows[row, MODELS + model]

    def _start_clock(self, t: float) -> None:
        """Labels without a time that came before any clock start their wait now."""
        since = self.labels.column(SINCE)
        since[np.isinf(since)] = t

    def _drop_unused_keys(self) -> None:
        ids, rows = self.predictions.live()
        used, rows[:, KEY] = np.unique(rows[:, KEY], return_inverse=True)
        self.predictions.fill(ids, rows)
        self._use_keys([self.keys[int(code)] for code in used])
