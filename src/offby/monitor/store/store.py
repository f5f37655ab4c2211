"""Commits a monitor to its folder, and reads it back."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from offby.monitor.monitor import Monitor
from offby.monitor.store.database import Database, Shelf
from offby.monitor.store.folder import Folder
from offby.monitor.store.image import Image
from offby.monitor.store.shelved import Shelved

_EARLIER_SECONDS = 3600.0


class Commit(NamedTuple):
    """`tree` has the monitor's `settings`, its `content` in memory, and what is `shelved`."""

    tree: dict[str, Any]
    database: Database
    image: Image


def load(path: Path, metrics: Iterable[Any] = ()) -> Monitor:
    """The monitor as of its newest sound commit. It reads the disk as needed, and never writes."""
    (tree, database, _), damage = Folder(path).opened(lambda at: _read(at, list(metrics), False))
    monitor = Monitor(**tree["settings"])
    if damage:
        monitor.on_note(f"{path} is damaged ({damage}), so this is an earlier commit of it")
    fill(monitor, tree, database)
    return monitor


def fill(monitor: Monitor, tree: dict[str, Any], database: Database | None) -> None:
    monitor._load(tree["content"])
    if Shelved(monitor._counting, Shelf(database), tree["shelved"]).is_empty:
        monitor._counting.use(None, None)


class Store:
    """The one writer of a folder."""

    def __init__(self, path: Path) -> None:
        self.folder = Folder(path)
        self._image = Image()
        self._database: Database | None = None  # that can be written, while that is so
        self._identity: tuple[int, int] | None = None
        self._monitor: Monitor | None = None
        self._shelf = Shelf()
        self._earlier_due, self._is_damaged = 0.0, False

    def newest(self, metrics: Iterable[Any]) -> tuple[Commit, str]:
        """The newest sound commit, and a sentence if there was a newer one. Nothing is changed."""
        commit, damage = self.folder.opened(lambda at: _read(at, list(metrics), True))
        self._is_damaged = bool(damage)
        if damage or commit.image.commit < self.folder.noted_commit():
            return commit, (
                f"{self.folder.path} is damaged ({damage or 'its newest commits are missing'}): "
                "going on from an earlier commit, and reading the sources again from there"
            )
        return commit, ""

    def resume(self, monitor: Monitor, commit: Commit | None) -> None:
        """Go on with a monitor that was filled from `commit`, or from no folder at all."""
        if commit is not None:
            if self._is_damaged:
                self.folder.go_back()
            self._image, self._identity = commit.image, self.folder.identity()
        self._adopt(monitor)

    def keep_copy(self) -> str:
        """Of the commit that was resumed. Returns its name in the folder."""
        return self.folder.keep_copy(self._database or self._open())

    def commit(self, monitor: Monitor) -> None:
        """The caller holds the monitor's lock, and holds off interrupts."""
        shelved = monitor._counting.shelved
        if monitor is not self._monitor or shelved is None or shelved.shelf is not self._shelf:
            self._let_go()
            self._adopt(monitor)
            self._identity = None
        shelved, shelf = monitor._counting.shelved, self._shelf
        shelved.move_out()
        tree = {"settings": monitor._settings(), "content": monitor._content_in_memory()}
        tree["shelved"] = shelved.content()
        try:
            if self._identity is None or self._identity != self.folder.identity():
                self._begin_anew(monitor, tree)
            else:
                self._write(self._database or self._open(), tree)
        except BaseException as error:
            # It may or may not have been written, and RocksDB takes no more until it is reopened.
            self._image, self._database = Image(self._image.commit), None
            if isinstance(error, OSError):
                raise OSError(error.errno, error.strerror, str(self.folder.path)) from None
            raise
        shelf.blocks, shelf.events = {}, {}
        self.folder.note_commit(self._image.commit)
        if time.monotonic() >= self._earlier_due:
            with suppress(OSError):  # the commit stands, and the next says if the disk is full
                self.folder.keep_earlier(self._database or self._open())
                self._earlier_due = time.monotonic() + _EARLIER_SECONDS

    def close(self) -> None:
        if self._shelf.damage is not None:
            self.folder.condemn(self._shelf.damage)
        self._let_go()

    def _adopt(self, monitor: Monitor) -> None:
        counting = monitor._counting
        self._monitor, self._shelf = monitor, (counting.shelved or Shelved(counting, Shelf())).shelf
        if counting.tables is not None:
            counting.tables.set_unlimited(True)

    def _let_go(self) -> None:
        """Leave the monitor able to read what it has on disk, and the folder free for another."""
        monitor, self._monitor = self._monitor, None
        if monitor is None:
            return
        with monitor.locked():
            counting = monitor._counting
            if counting.tables is not None:
                counting.tables.set_unlimited(False)
            monitor._readings = None
            if counting.shelved is not None and counting.shelved.is_empty:
                counting.use(None, None)
                self._shelf.database = None
            elif self._identity == self.folder.identity():
                self._database = self._shelf.database = None  # closing it leaves no log to replay
                with suppress(OSError):
                    self._shelf.database = Database.reader(self.folder.current)
            self._database, self._shelf = None, Shelf()

    def _open(self) -> Database:
        if self._shelf.database is not None and self._shelf.database.writable:  # it has failed
            self._shelf.database = Database.reader(self.folder.current)
        self._shelf.database = self._database = Database(self.folder.current, writable=True)
        return self._database

    def _write(self, database: Database, tree: dict[str, Any]) -> None:
        is_whole, shelf = self._image.is_blank, self._shelf
        database.write(self._image.changes(tree), shelf.blocks, shelf.events, is_whole)

    def _begin_anew(self, monitor: Monitor, tree: dict[str, Any]) -> None:
        """For a first commit, for a monitor that came from elsewhere, and for a deleted folder."""
        was_deleted = self._identity is not None
        self._image = Image(max(self._image.commit, self.folder.noted_commit()))
        with self.folder.new_database(self._image.commit) as path:
            database = Database(path, writable=True, is_new=True)
            try:
                if self._shelf.database is not None:
                    database.copy_from(self._shelf.database)
                self._write(database, tree)
            finally:
                database.close()
            # A writer whose folder was deleted must be gone before another takes its path.
            self._database, self._shelf.database = None, Database.reader(path)
        self._identity, self._earlier_due = self.folder.identity(), 0.0
        if was_deleted:
            monitor.on_note(f"{self.folder.path} was deleted, and has been written again, whole")


def _read(path: Path, metrics: list[Any], to_write: bool) -> Commit:
    database, image = Database.reader(path), Image()
    return Commit(image.read(database, metrics, to_write), database, image)
