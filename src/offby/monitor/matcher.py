# cython: nonecheck=True
"""Pairs predictions with labels by id. `LabelJoin` is its public face, and states the rules.

Every rule goes by the events' times, so the order in which sources are read decides nothing.
"""

import math
import struct
from hashlib import blake2s

from offby.monitor import join_tables
from offby.monitor.event import Event, Receiver
from offby.monitor.id_table import IdTable
from offby.monitor.join_tables import JoinTables
from offby.monitor.store.waiting import Waiting

_NAN = float("nan")
_INF = float("inf")
_new_digest = blake2s().copy  # quicker than setting one up
_halves = struct.Struct("<QQ").unpack_from
# What an event turned out to be. One with both halves counts once, as the higher.
_NEW, _DUPLICATE, _CORRECTION, _CONFLICT = range(4)


class Matcher:
    """A pair stays open until the clock has passed its label, and then `corrections` more.

    With `by_model`, each model's prediction under an id stands alone. Otherwise they are parts
    of one prediction, however many events bring them.
    """

    def __init__(
        self, tables: JoinTables, receiver: Receiver, corrections: float, by_model: bool
    ) -> None:
        self.tables, self.receiver = tables, receiver
        self.corrections, self.by_model = corrections, by_model
        self.closed_until = -_INF
        self.outcome = _NEW
        self.pair = Event(tables.width)
        self.on_disk: Waiting | None = None

    def offer(self, event: Event) -> float:
        """Take a prediction, a label or both. Returns the time of a prediction that it paired."""
        text = event.id if type(event.id) is str else str(event.id)
        digest = _new_digest()
        digest.update(text.encode("utf-8", "surrogatepass"))
        event.low, event.high = _halves(digest.digest())
        return self.match(event, 1)

    def match(self, event: Event, announce: int) -> float:
        self.outcome, self.paired_time = _NEW, _NAN
        if self.on_disk is not None:
            self.on_disk.fetch(event)
        if event.has_prediction:
            self._take_prediction(event, announce)
        if event.has_label:
            self._take_label(event)
        self.tables.duplicates += self.outcome == _DUPLICATE
        self.tables.corrected += self.outcome == _CORRECTION
        self.tables.conflicts += self.outcome == _CONFLICT
        return self.paired_time

    def close(self, clock: float) -> None:
        """Hand on the pairs that no event from `clock` on can change."""
        self.closed_until = clock - self.corrections
        while self.tables.closing.size and self.tables.closing.next_turn() <= self.closed_until:
            self._close_next()

    def _take_prediction(self, event: Event, announce: int) -> None:
        tables, pair = self.tables, self.pair
        if self._revise_prediction(tables.predictions, event, announce):
            return
        if self._revise_prediction(tables.open, event, announce):
            return
        is_new, scored = True, 0
        row = self._find(tables.closed, event, False)
        has_label = row >= 0
        while row >= 0:
            mark = int(tables.closed.rows[row, join_tables.MODEL])
            if self.by_model and mark == event.model:
                scored = -1
            elif not self.by_model:
                is_new, scored = False, scored | mark
            target = tables.closed.rows[row, join_tables.CLOSED_TARGET]
            pair.y_true, pair.at = target, tables.closed.rows[row, join_tables.SINCE]
            row = self._find(tables.closed, event, True)
        if (scored < 0 or not is_new) and not join_tables.leave_unscored(event, scored):
            self.outcome = _DUPLICATE
            self.receiver.predicted(event, announce - 1)
            return
        self.receiver.predicted(event, announce)
        if has_label:
            self._pair(event, pair.y_true, pair.at, pair.at, is_new)
        elif not (self._pair_from(tables.open, event) or self._pair_from(tables.labels, event)):
            tables.keep_prediction(event)

    def _revise_prediction(self, table: IdTable, event: Event, announce: int) -> bool:
        """Fold the event into a prediction of its id, if there is one. The earlier one wins."""
        row = self._find(table, event, False)
        while row >= 0 and self.by_model and table.rows[row, join_tables.MODEL] != event.model:
            row = self._find(table, event, True)
        if row < 0:
            return False
        kept = self.pair
        self.tables.read_prediction(table, row, kept)
        self.receiver.predicted(kept, -1)
        self.receiver.predicted(event, announce - 1)
        if not join_tables.combine(kept, event):
            self.outcome = _DUPLICATE
        self.receiver.predicted(kept, 1)
        self.tables.write_prediction(table, row, kept)
        if event.at < table.rows[row, join_tables.SINCE]:
            table.rows[row, join_tables.SINCE], table.in_order = event.at, False
            self._close_in_turn(table, row)
        return True

    def _pair_from(self, table: IdTable, event: Event) -> bool:
        """Pair a new prediction with the label that its id has in this table."""
        row = self._find(table, event, False)
        if row < 0:
            return False
        column = table.width - join_tables.LABEL_WIDTH
        target, first = table.rows[row, column], table.rows[row, column + 1]
        last = table.rows[row, column + 2]
        if table is self.tables.labels:
            table.remove(row)
        self._pair(event, target, first, last, True)
        return True

    def _take_label(self, event: Event) -> None:
        tables = self.tables
        row = self._find_paired(tables.open, event, False)
        is_repeat = row >= 0
        while row >= 0:
            self._revise_label(tables.open, row, event)
            row = self._find_paired(tables.open, event, True)
        row = self._find_paired(tables.closed, event, False)
        if row >= 0 and not is_repeat:
            is_same = _is_same(tables.closed.rows[row, join_tables.CLOSED_TARGET], event.y_true)
            self.outcome = max(self.outcome, _DUPLICATE if is_same else _CONFLICT)
        if row >= 0 or is_repeat:
            return
        target, first, last = event.y_true, event.at, event.at
        waiting = self._find(tables.labels, event, False)
        if waiting >= 0:
            self._revise_label(tables.labels, waiting, event)
            column = tables.labels.width - join_tables.LABEL_WIDTH
            target, first = (
                tables.labels.rows[waiting, column],
                tables.labels.rows[waiting, column + 1],
            )
            last = tables.labels.rows[waiting, column + 2]
        row = self._find(tables.predictions, event, False)
        if row < 0 and waiting < 0:
            tables.keep_label(event)
        elif row >= 0 and waiting >= 0:
            tables.labels.remove(waiting)
        while row >= 0:
            tables.read_prediction(tables.predictions, row, self.pair)
            tables.predictions.remove(row)
            self._pair(self.pair, target, first, last, True)
            row = self._find(tables.predictions, event, False) if self.by_model else -1

    def _revise_label(self, table: IdTable, row: int, event: Event) -> None:
        """The first label wins, or else the last of those within `corrections` of it."""
        column = table.width - join_tables.LABEL_WIDTH
        first, last = table.rows[row, column + 1], table.rows[row, column + 2]
        corrects = self.corrections > 0.0 and math.fabs(event.at - first) <= self.corrections
        corrects = corrects or (self.corrections > 0.0 and math.isinf(first))
        if _is_same(table.rows[row, column], event.y_true):
            self.outcome = max(self.outcome, _DUPLICATE)
        else:
            self.outcome = max(self.outcome, _CORRECTION if corrects else _CONFLICT)
        if event.at >= last if corrects else event.at < first:
            table.rows[row, column], table.rows[row, column + 2] = event.y_true, event.at
        if event.at < first:
            table.rows[row, column + 1] = event.at
            if table is self.tables.labels:
                table.rows[row, join_tables.SINCE], table.in_order = event.at, False
                table.rows[row, join_tables.TIME] = event.t
            self._close_in_turn(table, row)

    def _pair(self, event: Event, target: float, first: float, last: float, is_new: bool) -> None:
        tables = self.tables
        tables.matched += is_new
        self.paired_time = event.t
        whole_at = max(event.at, first)
        while tables.closing.size and tables.open.size >= tables.open.limit:
            self._close_next()
        if whole_at > self.closed_until and tables.open.crowding(event.low, event.high) < 0:
            row = tables.add(tables.open, event)
            tables.write_prediction(tables.open, row, event)
            join_tables.write_label(tables.open, row, target, first, last)
            tables.closing.push(event, whole_at)
            return
        own_target, own_at = event.y_true, event.at  # it may yet have a label of its own to give
        event.y_true, event.at = target, whole_at
        self._hand_on(event)
        event.y_true, event.at = own_target, own_at

    def _close_in_turn(self, table: IdTable, row: int) -> None:
        if table is self.tables.open:
            self.tables.read_pair(row, self.tables.spare)
            self.tables.closing.push(self.tables.spare, self.tables.spare.at)

    def _close_next(self) -> None:
        tables, pair = self.tables, self.tables.spare
        tables.closing.pop(pair)
        turn = pair.at
        row = tables.open.find(pair.low, pair.high)
        while row >= 0:
            tables.read_pair(row, pair)
            if pair.at <= turn:
                tables.open.remove(row)
                self._hand_on(pair)
            row = tables.open.find_next(pair.low, pair.high)

    def _hand_on(self, pair: Event) -> None:
        closed = self.tables.closed
        row = self.tables.add(closed, pair)
        closed.rows[row, join_tables.MODEL] = pair.model if self.by_model else _scored(pair)
        closed.rows[row, join_tables.CLOSED_TARGET] = pair.y_true
        self.receiver.paired(pair)

    def _find(self, table: IdTable, event: Event, again: bool) -> int:
        """A row of the event's id that is near enough in time. A NaN time is near to all."""
        row = table.find_next(event.low, event.high) if again else table.find(event.low, event.high)
        timeout = self.tables.timeout
        while row >= 0 and math.fabs(event.t - table.rows[row, join_tables.TIME]) > timeout:
            row = table.find_next(event.low, event.high)
        return row

    def _find_paired(self, table: IdTable, event: Event, again: bool) -> int:
        """A pair that the label would have been part of, or whose label it follows closely."""
        row = table.find_next(event.low, event.high) if again else table.find(event.low, event.high)
        timeout = self.tables.timeout
        while row >= 0:
            whole_at = table.rows[row, join_tables.SINCE]
            if table is self.tables.open:
                whole_at = max(whole_at, table.rows[row, table.width - 2])
            too_early = event.t < table.rows[row, join_tables.TIME] - timeout
            if not (too_early or event.t > whole_at + max(timeout, self.corrections)):
                break
            row = table.find_next(event.low, event.high)
        return row

    def absorb(self, other: JoinTables, models: list[int]) -> None:
        """Take in another join's events. `models` has the number here of each of its models."""
        event, tables = Event(self.tables.width), self.tables
        tables.absorb_counts(other, models if self.by_model else None)
        was_unlimited, share = tables.is_unlimited, tables.predictions.share
        tables.set_unlimited(True)
        for table in (other.open, other.predictions, other.labels):
            for row in range(table.head, table.tail):
                if not table.is_live(row):
                    continue
                event.has_label, event.has_prediction = table is other.labels, False
                if table is other.labels:
                    other.read_label(row, event)
                else:
                    other.read_prediction(table, row, event)
                    event.model, event.has_prediction = models[event.model], True
                if table is other.open:
                    column = table.width - join_tables.LABEL_WIDTH
                    target, first = table.rows[row, column], table.rows[row, column + 1]
                    self._pair(event, target, first, table.rows[row, column + 2], False)
                else:
                    self.match(event, 0)
        tables.set_unlimited(was_unlimited)
        tables.predictions.share = share


def _scored(pair: Event) -> int:
    """A bit for each model that has a prediction."""
    mask = 0
    for i in range(pair.width - 1, -1, -1):
        mask = 2 * mask + (1 if math.isfinite(pair.y_preds[i]) else 0)
    return mask


def _is_same(first: float, second: float) -> bool:
    """The target of a pair from the first saved format is unknown, and like any other."""
    return first == second or math.isnan(first)
