"""Decides what leaves a monitor's memory, and reads it as part of the whole."""

from typing import Any

from offby.monitor.counting import Counting
from offby.monitor.join_tables import JoinTables
from offby.monitor.store.archive import Archive
from offby.monitor.store.database import Shelf
from offby.monitor.store.waiting import Waiting

MOST_IN_MEMORY = 200_000  # waiting events of each kind, since every commit looks through them
_MOST_CHANGES, _MOST_BYTES = 100_000, 50_000_000  # that wait for a commit


class Shelved:
    """Makes itself part of `counting`. The caller holds the monitor's lock."""

    def __init__(self, counting: Counting, shelf: Shelf, content: Any = None) -> None:
        self.shelf, self._counting = shelf, counting
        self.archive, self._waiting = Archive(counting.history, shelf), None
        if counting.tables is not None:
            models = None if counting.has_versions else list(counting.names)
            self._waiting = Waiting(counting.tables, shelf, models)
        if content is not None:
            self.archive.load(content["history"], len(counting.all_names()))
            if self._waiting is not None:
                self._waiting.load(content["waiting"])
        counting.use(self, self._waiting)

    @property
    def is_empty(self) -> bool:
        return not (len(self.archive.entries) or (self._waiting and self._waiting.rolls.by_number))

    def pressure(self) -> float:
        """At 1, there is enough for a commit to move out."""
        history, tables = self._counting.history, self._counting.tables
        shares = [len(history.table) / (1.5 * self.archive.most_rows)]
        shares.append(len(self.shelf.events) / _MOST_CHANGES)
        shares.append(sum(map(len, filter(None, self.shelf.blocks.values()))) / _MOST_BYTES)
        if tables is not None:
            shares.append(max(tables.predictions.size, tables.labels.size) / MOST_IN_MEMORY)
        return max(shares)

    def move_out(self) -> None:
        counting = self._counting
        self.archive.move_out(counting.history, counting.aging_time())
        if self._waiting is not None and counting.tables is not None:
            self._waiting.move_out(min(counting.tables.limit, MOST_IN_MEMORY))
        counting.changes += 1

    def content(self) -> dict[str, Any]:
        waiting = None if self._waiting is None else self._waiting.content()
        return {"history": self.archive.content(), "waiting": waiting}

    def whole_content(self) -> dict[str, Any]:
        """Those parts of the monitor's content that are partly on disk."""
        counting, own = self._counting, self._counting.tables
        history = counting.history.copy()
        self.archive.add_to(history)
        if self._waiting is None or own is None:
            return {"history": history.content()}
        tables, in_memory = JoinTables(own.width, own.timeout, own.limit), own.content()
        tables.load(in_memory, len(counting.names) if counting.has_versions else None)
        tables.set_unlimited(True)
        self._waiting.bring_all_back(tables)
        join = tables.content() | {"overdue": in_memory["overdue"]}
        return {"history": history.content(), "join": join}
