# cython: nonecheck=True, boundscheck=False, wraparound=False
"""The predictions and labels that wait on disk.

An id's events are all in memory or all here, and come back as soon as another event names it.
"""

import math
import struct
from typing import Any

import msgspec

from offby.inputs import keys
from offby.monitor import event as events
from offby.monitor import join_tables
from offby.monitor.event import Event
from offby.monitor.id_table import IdTable
from offby.monitor.join_tables import JoinTables
from offby.monitor.store.database import Shelf
from offby.monitor.store.rolls import ROLL_SIZE, Roll, Rolls

_id_key = struct.Struct("<QQ").pack
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode
_LEAST_EXPIRED = 20_000  # at a commit, which is not to stall when the clock leaps


class Waiting:
    """An id's value lists, for each event: its roll, its place there, its segment, its numbers.

    `eras` has the models that the monitor had at each time, since each has a number in a row.
    """

    def __init__(self, tables: JoinTables, shelf: Shelf, models: list[str] | None) -> None:
        self.tables, self.shelf = tables, shelf
        self.rolls = Rolls(shelf)
        self.eras: list[Any] = [models]
        self.columns = [list(range(tables.width))]
        self.filling: list[Any] = [None, None]
        tables.rolls, self.rolls.begun = self.rolls, tables.began_at

    def fetch(self, event: Event) -> None:
        """Before the event is matched."""
        predictions, labels = self.tables.predictions, self.tables.labels
        if predictions.stored + labels.stored == 0:
            return
        if predictions.find(event.low, event.high) < 0 and labels.find(event.low, event.high) < 0:
            self._bring_back(event.low, event.high, True)

    def move_out(self, most: int) -> None:
        """Leave fewer than `most` of each kind in memory, and let go of what has expired."""
        moved = 0
        for table in (self.tables.predictions, self.tables.labels):
            if table.size > most:
                table.sweep()
                moved += table.size - most + most // 4
                while table.size > most - most // 4:
                    self._shelve(table.ids[table.head, 0], table.ids[table.head, 1])
        for kind in range(2):
            self._close_roll(kind)
        for low, high in self.rolls.gone(self.tables.predictions.gone, _LEAST_EXPIRED + 2 * moved):
            self._bring_back(low, high, False)
        self.rolls.tidy()

    def bring_all_back(self, into: JoinTables) -> None:
        """Add every event to other tables, and leave it here as well."""
        for low, high in self.rolls.ids():
            for entry in self._entries(_id_key(low, high)):
                roll: Any = self.rolls.by_number.get(entry[0])
                if roll is not None and roll.is_live(entry[1]):
                    self._restore(into, roll, low, high, entry)

    def _entries(self, key: bytes) -> list[Any]:
        value: Any = self.shelf.events.get(key, key)
        if value is key:
            try:
                value = self.shelf.database and self.shelf.database.events(key)
            except Exception:
                with self.shelf.reading():
                    raise
        return [] if value is None else _decode(value)

    def _bring_back(self, low: int, high: int, is_asked_for: bool) -> None:
        key = _id_key(low, high)
        entries = self._entries(key)
        if not entries:
            return
        self.shelf.events[key] = None
        for entry in entries:
            roll: Roll = self.rolls.by_number[entry[0]]
            roll.strike(entry[1])
            table = self._restore(self.tables, roll, low, high, entry)
            table.stored -= 1
            if table.rows[table.tail - 1, join_tables.SINCE] < table.gone:
                self.tables.let_go(table, table.tail - 1, 0 if is_asked_for else table.dropped)

    def _restore(
        self, tables: JoinTables, roll: Roll, low: int, high: int, entry: list[Any]
    ) -> IdTable:
        event, values = tables.spare, entry[3]
        event.low, event.high = low, high
        event.at, event.t = values[join_tables.SINCE], values[join_tables.TIME]
        if roll.kind:
            event.at = tables.begun(event.at)
            row = tables.add(tables.labels, event)
            first, last = tables.begun(values[3]), tables.begun(values[4])
            join_tables.write_label(tables.labels, row, values[2], first, last)
            return tables.labels
        event.model, event.w = int(values[join_tables.MODEL]), values[join_tables.WEIGHT]
        event.key = entry[2] if type(entry[2]) is str else keys.decode(entry[2])
        columns = self.columns[roll.era]
        for i in range(event.width):
            column = columns[i]
            event.y_preds[i] = (
                events.ABSENT if column < 0 else values[join_tables.PREDICTIONS + column]
            )
        tables.write_prediction(tables.predictions, tables.add(tables.predictions, event), event)
        return tables.predictions

    def _shelve(self, low: int, high: int) -> None:
        entries = []
        for kind in range(2):
            table = self.tables.labels if kind else self.tables.predictions
            row = table.find(low, high)
            while row >= 0:
                roll: Roll = self.filling[kind]
                if roll is None:
                    roll = self.filling[kind] = self.rolls.begin(kind, len(self.eras) - 1)
                since, t = table.rows[row, join_tables.SINCE], table.rows[row, join_tables.TIME]
                key = None if kind else self.tables.keys[int(table.rows[row, join_tables.KEY])]
                values = [table.rows[row, column] for column in range(table.width)]
                place = roll.enter(low, high, since, math.inf if kind else t)
                entries.append((roll.number, place, keys.encode(key), values))
                if place == ROLL_SIZE - 1:
                    self._close_roll(kind)
                table.remove(row)
                table.stored += 1
                row = table.find_next(low, high)
        self.shelf.events[_id_key(low, high)] = _encode(entries)

    def _close_roll(self, kind: int) -> None:
        if self.filling[kind] is not None:
            self.rolls.close(self.filling[kind])
            self.filling[kind] = None

    def content(self) -> dict[str, Any]:
        return {"eras": self.eras, "rolls": self.rolls.content()}

    def load(self, content: dict[str, Any]) -> None:
        models, self.eras = self.eras[0], list(content["eras"])
        if self.eras[len(self.eras) - 1] != models:
            self.eras.append(models)
        self.columns = [
            [0] if models is None else [era.index(one) if one in era else -1 for one in models]
            for era in self.eras
        ]
        self.rolls.load(content["rolls"])
        self.tables.predictions.stored, self.tables.labels.stored = self.rolls.sizes()
