"""Notifications on disk, with what has been told, so that a restart neither loses nor repeats."""

import secrets
import threading
import time
from collections.abc import Collection
from pathlib import Path

import msgspec

from offby.monitor.sources.base import Notify
from offby.storage import replace_file

MOST_UNSENT = 200


class Notice(msgspec.Struct, eq=False):
    """The start or the end of some trouble. Both have one `subject`."""

    kind: str
    subject: str
    text: str
    is_over: bool = False
    at: float = msgspec.field(default_factory=time.time)
    sent_to: list[str] = []

    @property
    def title(self) -> str:
        return f"{'Cleared' if self.is_over else 'Alarm'}: {self.subject}"


class _Saved(msgspec.Struct):
    #: Tells this monitor's incidents from those of another with the same name.
    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    unsent: list[Notice] = []
    open: dict[str, Notice] = {}
    #: For each model, the number of the newest episode that is over and dealt with.
    done: dict[str, int] = {}


class Outbox:
    """Changes are made in memory. Other threads call `save`, so no disk holds up the loop."""

    def __init__(self, path: Path, destinations: Collection[str], log: Notify) -> None:
        self._path, self._destinations, self._log = path, set(destinations), log
        self._lock, self._writing = threading.RLock(), threading.Lock()
        self._saved, self._written, self._is_failing = _Saved(), b"", False
        self.is_new = not path.exists()
        try:
            if not self.is_new:
                self._saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
        except msgspec.DecodeError as error:
            raise ValueError(
                f"{path} is damaged ({error}): delete it, and what is still open is sent again"
            ) from None
        self.id = self._saved.id
        self._drop_delivered()

    def __len__(self) -> int:
        return len(self._saved.unsent)

    def open(self) -> dict[str, Notice]:
        """By subject, the trouble whose start was told and whose end was not."""
        with self._lock:
            return dict(self._saved.open)

    def done(self, model: str) -> int:
        return self._saved.done.get(model, 0)

    def add(self, *notices: Notice, done: tuple[str, int] | None = None) -> None:
        with self._lock:
            saved = self._saved
            saved.done.update([done] if done else [])
            for notice in notices:
                saved.unsent.append(notice)
                if notice.is_over:
                    saved.open.pop(notice.subject, None)
                else:
                    saved.open[notice.subject] = notice
            dropped, saved.unsent = saved.unsent[:-MOST_UNSENT], saved.unsent[-MOST_UNSENT:]
        for notice in dropped:
            self._log(f"over {MOST_UNSENT} notifications wait, so this is dropped: {notice.text}")

    def next_for(self, destination: str) -> Notice | None:
        with self._lock:
            return next((one for one in self._saved.unsent if destination not in one.sent_to), None)

    def mark_sent(self, notice: Notice, destination: str) -> None:
        with self._lock:
            notice.sent_to.append(destination)
            self._drop_delivered()

    def save(self) -> None:
        """A full disk is itself worth telling, so sending goes on without it."""
        with self._writing:
            with self._lock:
                data = msgspec.json.encode(self._saved)
            try:
                if data != self._written:
                    replace_file(self._path, data, f".{self._path.name}.draft")
                self._written, self._is_failing = data, False
            except OSError as error:
                if not self._is_failing:
                    self._log(f"cannot write {self._path}: {error.strerror}")
                self._is_failing = True

    def _drop_delivered(self) -> None:
        unsent = self._saved.unsent
        self._saved.unsent = [one for one in unsent if self._destinations - set(one.sent_to)]
