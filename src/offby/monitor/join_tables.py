# cython: nonecheck=True
"""What a join keeps: the events that wait, the pairs that it remembers, and its counts."""

import math
from typing import Any

import numpy as np

from offby.inputs import keys
from offby.monitor import event as events
from offby.monitor.event import Event
from offby.monitor.id_table import IdTable
from offby.monitor.messages import MAX_MODELS, saved_time
from offby.monitor.overdue import Overdue
from offby.monitor.time_queue import TimeQueue
from offby.summaries.accumulator import counter

_INF = float("inf")
# predictions  | SINCE | TIME | MODEL | WEIGHT | KEY | a value a model |
# open pairs   | the same                                              | label |
# labels       | SINCE | TIME | label |       a label: its target, when the first and the last came
# closed pairs | SINCE | TIME | MODEL, or a bit for each one that was scored | CLOSED_TARGET |
SINCE, TIME, MODEL, WEIGHT, KEY, PREDICTIONS = range(6)
CLOSED_TARGET = 3
LABEL_WIDTH = 3

MAX_REMEMBERED = 1_000_000
_SPARE_KEYS = 1024
_NO_LIMIT = 2**31 - 1


class JoinTables:
    def __init__(self, width: int, timeout: float, limit: int) -> None:
        self.width, self.timeout, self.limit = width, timeout, limit
        self.predictions = IdTable(PREDICTIONS + width, limit)
        self.labels = IdTable(TIME + 1 + LABEL_WIDTH, limit)
        self.predictions.is_fair = self.labels.is_fair = True
        self.is_unlimited = False
        #: The `Rolls` of those that wait on disk, if any can.
        self.rolls: Any = None
        self.open = IdTable(PREDICTIONS + width + LABEL_WIDTH, limit)
        self.closed = IdTable(CLOSED_TARGET + 1, min(limit, MAX_REMEMBERED))
        self.closing = TimeQueue(0)  # when each open pair became whole
        self.matched = self.duplicates = self.corrected = self.conflicts = self.null_labels = 0
        self.clock = self.began_at = -_INF
        self.overdue: Overdue | None = None
        self.spare = Event(width)
        self._use_keys([])

    def set_unlimited(self, is_unlimited: bool) -> None:
        """While no waiting event need be dropped: there is a disk for them, or a merge is on."""
        self.is_unlimited = is_unlimited
        for table in (self.predictions, self.labels):
            table.limit = _NO_LIMIT if is_unlimited else max(self.limit, table.size)
            table.share = 1.0 if is_unlimited else table.share

    def is_sampling(self) -> bool:
        return min(self.predictions.share, self.labels.share) < 1.0

    def begun(self, since: float) -> float:
        return self.began_at if math.isinf(since) else since

    def set_clock(self, clock: float) -> None:
        """Count what has waited out the timeout by `clock` as lapsed."""
        if math.isinf(self.clock) and not math.isinf(clock):
            # Labels without a time that came before any clock start their wait now.
            for column in (SINCE, TIME + 2, TIME + 3):
                moments = self.labels.view()[:, column]
                moments[np.isinf(moments)] = clock
            self.labels.in_order = self.labels.size == 0
            self.began_at = clock
            if self.rolls is not None:
                self.rolls.begun = clock
        self.clock = clock
        self.predictions.due = self.labels.due = self.closed.due = clock - self.timeout

    def expire(self, clock: float) -> None:
        """Let go of what has waited out the timeout by `clock`."""
        predictions = self.predictions
        predictions.gone = self.labels.gone = self.closed.gone = clock - self.timeout
        while predictions.is_head_gone():
            self.let_go(predictions, predictions.head, predictions.dropped)
        while self.labels.is_head_gone():
            self.labels.drop(self.labels.head)
        while self.closed.is_head_gone():
            self.closed.drop(self.closed.head)

    def let_go(self, table: IdTable, row: int, among: int) -> None:
        """Drop a row that has expired, as one of `among`."""
        if self.overdue is not None and table is self.predictions:
            self.overdue.remember(table.ids[row, 0], table.rows[row, SINCE], among)
        table.drop(row)

    def is_one_sided(self) -> bool:
        """Whether only predictions have come, or only labels: the rest may be in another state."""
        if self.matched:
            return False
        has_labels = self.labels.total() + self.labels.dropped + self.labels.evicted > 0
        return not (has_labels and self.predictions.total() + self.predictions.dropped > 0)

    def earliest_pending(self) -> float:
        """The time of the oldest prediction that may yet get its label."""
        rows, due = self.predictions.view(), self.predictions.due
        earliest = float(rows[:, TIME].min(where=rows[:, SINCE] >= due, initial=np.inf))
        return self.rolls.earliest(due, earliest) if self.predictions.stored else earliest

    def add(self, table: IdTable, event: Event) -> int:
        crowding = table.crowding(event.low, event.high)
        if crowding >= 0:
            table.drop(crowding)
        row = table.append(event.low, event.high, event.at)
        table.rows[row, TIME] = event.t
        if table is self.predictions or table is self.open:
            table.rows[row, KEY] = 0  # keys may be renumbered before it gets its own
        return row

    def keep_prediction(self, event: Event) -> None:
        if event.has_label or self.predictions.admits(event.high):
            self.write_prediction(self.predictions, self.add(self.predictions, event), event)
        else:
            self.predictions.evicted += 1

    def keep_label(self, event: Event) -> None:
        if not (self.predictions.is_in_share(event.high) and self.labels.admits(event.high)):
            self.labels.evicted += 1
            return
        write_label(self.labels, self.add(self.labels, event), event.y_true, event.at, event.at)
        if self.overdue is not None and self.predictions.total() + self.predictions.dropped:
            row = self.predictions.find(event.low, event.high)
            if row >= 0:
                self.overdue.note(event.at - self.predictions.rows[row, SINCE])
            elif self.predictions.dropped:
                self.overdue.look_up(event.low, event.at)

    def read_label(self, row: int, event: Event) -> None:
        event.low, event.high = self.labels.ids[row, 0], self.labels.ids[row, 1]
        event.at, event.t = self.labels.rows[row, SINCE], self.labels.rows[row, TIME]
        event.y_true = self.labels.rows[row, TIME + 1]

    def write_prediction(self, table: IdTable, row: int, event: Event) -> None:
        code = self.codes.get(event.key)
        if code is None:
            if len(self.keys) > 2 * (self.predictions.size + self.open.size) + _SPARE_KEYS:
                self._drop_unused_keys()
            code = self.codes[event.key] = len(self.keys)
            self.keys.append(event.key)
        table.rows[row, TIME], table.rows[row, MODEL] = event.t, event.model
        table.rows[row, WEIGHT], table.rows[row, KEY] = event.w, code
        for i in range(self.width):
            table.rows[row, PREDICTIONS + i] = event.y_preds[i]

    def read_prediction(self, table: IdTable, row: int, event: Event) -> None:
        event.low, event.high = table.ids[row, 0], table.ids[row, 1]
        event.at, event.t = table.rows[row, SINCE], table.rows[row, TIME]
        event.model, event.w = int(table.rows[row, MODEL]), table.rows[row, WEIGHT]
        event.key = self.keys[int(table.rows[row, KEY])]
        for i in range(self.width):
            event.y_preds[i] = table.rows[row, PREDICTIONS + i]

    def read_pair(self, row: int, event: Event) -> None:
        self.read_prediction(self.open, row, event)
        event.y_true = self.open.rows[row, PREDICTIONS + self.width]
        event.at = max(event.at, self.open.rows[row, PREDICTIONS + self.width + 1])

    def open_rows(self) -> list[int]:
        """In the order in which they will close."""
        rows = self.open.view()
        order = np.argsort(np.maximum(rows[:, SINCE], rows[:, -2]), kind="stable")
        return (order[: self.open.size] + self.open.head).tolist()  # type: ignore[no-any-return]

    def counts(self) -> dict[str, int]:
        expired, unmatched = self.predictions.overdue(), self.labels.overdue()
        if self.rolls is not None:
            expired += self.rolls.lapsed(0, self.predictions.due)
            unmatched += self.rolls.lapsed(1, self.labels.due)
        return {
            "matched": self.matched,
            "pending": self.predictions.total() - expired,
            "expired": self.predictions.dropped + expired,
            "evicted": self.predictions.evicted,
            "early": self.labels.total() - unmatched,
            "unmatched": self.labels.dropped + self.labels.evicted + unmatched,
            "duplicates": self.duplicates,
            "conflicts": self.conflicts,
            "corrected": self.corrected,
            "null_labels": self.null_labels,
        }

    def absorb_counts(self, other: "JoinTables", models: list[int] | None) -> None:
        """Take in all but the events that wait. `models` renumbers those of the closed pairs."""
        self.matched += other.matched
        self.duplicates += other.duplicates
        self.corrected += other.corrected
        self.conflicts += other.conflicts
        self.null_labels += other.null_labels
        for mine, theirs in [(self.predictions, other.predictions), (self.labels, other.labels)]:
            mine.dropped += theirs.dropped
            mine.evicted += theirs.evicted
            mine.gone = -_INF  # what is still here may be the other half of one of theirs
        pair, theirs = self.spare, other.closed
        for row in range(theirs.head, theirs.tail):
            if theirs.is_live(row):
                pair.low, pair.high = theirs.ids[row, 0], theirs.ids[row, 1]
                pair.at, pair.t = theirs.rows[row, SINCE], theirs.rows[row, TIME]
                place, mark = self.add(self.closed, pair), theirs.rows[row, MODEL]
                self.closed.rows[place, MODEL] = mark if models is None else models[int(mark)]
                self.closed.rows[place, CLOSED_TARGET] = theirs.rows[row, CLOSED_TARGET]
        if self.overdue is not None and other.overdue is not None:
            self.overdue.absorb(other.overdue.content())

    def content(self) -> dict[str, Any]:
        return {
            "clock": [self.clock, self.began_at],
            "counts": [self.matched, self.duplicates, self.corrected, self.conflicts],
            "null_labels": self.null_labels,
            "keys": [keys.encode(key) for key in self.keys],
            "tables": [table.content() for table in self._tables()],
            "overdue": None if self.overdue is None else self.overdue.content(),
        }

    def load(self, content: dict[str, Any], versions: int | None) -> None:
        """`versions` is the number of models, if each prediction names its own."""
        self.matched, self.duplicates, self.corrected, self.conflicts = map(
            counter, content["counts"]
        )
        self.null_labels = counter(content["null_labels"])
        self._use_keys([keys.decode(key) for key in content["keys"]])
        for table, saved in zip(self._tables(), content["tables"], strict=True):
            table.load(saved)
        models = 1 if versions is None else versions
        for rows in (self.predictions.view(), self.open.view()):
            _require_within(rows[:, KEY], 0, len(self.keys))
            _require_within(rows[:, MODEL], 0, models)
            _require_within(rows[:, : TIME + 1], -1e16, 1e16)
        _require_within(
            self.closed.view()[:, MODEL], 0, 2**MAX_MODELS if versions is None else models
        )
        for moments in (self.closed.view()[:, SINCE], self.labels.view()[:, -2:], rows[:, -2:]):
            _require_within(moments, -np.inf, 1e16)
        for row in range(self.open.size):
            self.read_pair(row, self.spare)
            self.closing.push(self.spare, self.spare.at)
        clock, began_at = map(saved_time, content["clock"])
        self.set_clock(clock)
        self.began_at = began_at
        if self.overdue is not None and content["overdue"] is not None:
            self.overdue.absorb(content["overdue"])

    def _tables(self) -> list[IdTable]:
        return [self.predictions, self.labels, self.open, self.closed]

    def _use_keys(self, used: list[Any]) -> None:
        self.keys = used
        self.codes = {key: code for code, key in enumerate(used)}

    def _drop_unused_keys(self) -> None:
        views = [self.predictions.view(), self.open.view()]
        used = np.unique(np.concatenate([rows[~np.isnan(rows[:, SINCE]), KEY] for rows in views]))
        for rows in views:
            rows[:, KEY] = used.searchsorted(rows[:, KEY])
        self._use_keys([self.keys[int(code)] for code in used])


def write_label(table: IdTable, row: int, target: float, first: float, last: float) -> None:
    column = table.width - LABEL_WIDTH
    table.rows[row, column], table.rows[row, column + 1] = target, first
    table.rows[row, column + 2] = last


def combine(kept: Event, new: Event) -> bool:
    """Make one prediction of two events. Returns whether either has a model to add."""
    is_earlier, overlaps, adds = new.t < kept.t, False, False
    for i in range(kept.width):
        own, theirs = kept.y_preds[i], new.y_preds[i]
        if math.isfinite(own) and math.isfinite(theirs):
            overlaps = True
        elif math.isfinite(own) or math.isfinite(theirs):
            adds = True
        if own == events.ABSENT or (math.isfinite(theirs) and (is_earlier or math.isnan(own))):
            kept.y_preds[i] = theirs
    if is_earlier:
        kept.t, kept.w, kept.key = new.t, new.w, new.key
    return adds and not overlaps


def leave_unscored(event: Event, scored: int) -> bool:
    """Keep only the predictions whose bit is not in `scored`, if there are any."""
    remain = False
    for i in range(event.width):
        remain = remain or (math.isfinite(event.y_preds[i]) and not (scored >> i) & 1)
    for i in range(event.width if remain else 0):
        if (scored >> i) & 1 or not math.isfinite(event.y_preds[i]):
            event.y_preds[i] = events.ABSENT
    return remain


def _require_within(values: Any, least: float, limit: float) -> None:
    if not ((values >= least) & (values < limit)).all():
        raise ValueError("a table of the join is unsound")
