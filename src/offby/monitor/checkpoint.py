"""The state of a running process, kept on disk."""

from pathlib import Path
from typing import Any, BinaryIO, Self

from offby.kernels.interrupts import Uninterrupted
from offby.monitor import restart
from offby.monitor.monitor import Monitor
from offby.monitor.settings import difference
from offby.monitor.store import store
from offby.state import Stateful, dumps, kind
from offby.storage import is_state, load, lock_path, replace_file, try_lock


class Checkpoint:
    """A place for state that one process at a time may use. Entering takes its lock.

    A `Monitor` gets a folder, to which each `save` writes what has changed, and to which it moves
    old steps and waiting events. Any other object gets one file. The lock is the operating
    system's, on `.NAME.lock` beside it, so it goes with the process however that ends.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        #: Where a monitor's state is, from the first `save` on. Links are followed.
        self.folder = self.path.resolve()
        self._lock: BinaryIO | None = None
        self._store = store.Store(self.folder)

    def __enter__(self) -> Self:
        target = self.folder
        if not target.parent.is_dir():
            raise ValueError(f"cannot keep {self.path}: there is no folder {target.parent}")
        if target.exists() and not is_state(target):
            is_empty = not (any(target.iterdir()) if target.is_dir() else target.stat().st_size)
            what = (
                "empty, and may be a state that was lost" if is_empty else "not saved offby state"
            )
            way = f"name a path inside it, such as {self.path / 'state'}" if target.is_dir() else ""
            raise ValueError(
                f"cannot keep state in {self.path}: it is {what}. To start anew, "
                f"{way or 'remove it or name another path'}"
            )
        lock = lock_path(target).open("ab")
        if not try_lock(lock):
            lock.close()
            raise ValueError(
                f"{self.path} is in use by another process: stop that one, or use another path"
            )
        self._lock, self._store = lock, store.Store(target)
        self._store.folder.finish_or_undo()
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock:
            with self._lock:
                self._store.close()
        self._lock = None

    def load(self) -> Any:
        """The saved object, or None if nothing has been saved yet."""
        return load(self.path) if self.folder.exists() else None

    def resume[S: Stateful](self, fresh: S, *, renamed: bool = False) -> S:
        """Fill `fresh` from what was saved, if anything.

        A monitor may have other settings, but for the fields that say what was counted. With
        `renamed`, those have new names and the same meaning.
        """
        self._require_lock("resume")
        if isinstance(fresh, Monitor):
            with fresh.locked(), Uninterrupted():
                self._resume_monitor(fresh, renamed)
        elif (saved := self._saved_like(fresh)) is not None:
            if reason := difference(saved._settings(), fresh._settings()):
                raise ValueError(
                    f"{self.path} was saved with other settings ({reason} now): "
                    "restart with the same settings, or use another file"
                )
            fresh._load(saved._content())
        return fresh

    def save(self, stateful: Stateful) -> None:
        """Commit, and sync the disk. After an `OSError` the last good commit is still there."""
        self._require_lock("save")
        if isinstance(stateful, Monitor):
            with stateful.locked(), Uninterrupted():
                self._store.commit(stateful)
        else:
            # One fixed name, safe under the lock, so that repeated crashes leave no pile of drafts.
            replace_file(self.path, dumps(stateful), f".{self.folder.name}.draft")

    def pressure(self, monitor: Monitor) -> float:
        """At 1 or more, the monitor has enough in memory that it is time to `save`."""
        shelved = monitor._counting.shelved
        return 0.0 if shelved is None else float(shelved.pressure())

    def _require_lock(self, action: str) -> None:
        if self._lock is None:
            raise ValueError(f"{action} inside `with Checkpoint(path) as checkpoint:`, to lock it")

    def _saved_like(self, fresh: Stateful) -> Any:
        saved = self.load()
        if saved is not None and kind(type(saved)) != kind(type(fresh)):
            raise ValueError(
                f"{self.path} holds a saved {type(saved).__name__}, not a {type(fresh).__name__}"
            )
        return saved

    def _resume_monitor(self, fresh: Monitor, renamed: bool) -> None:
        commit: store.Commit | None = None
        tree, notes = None, []
        if self.folder.is_dir():
            commit, damage = self._store.newest(fresh._plan.chosen)
            tree, notes = commit.tree, [damage] if damage else []
        elif (saved := self._saved_like(fresh)) is not None:
            tree = {"settings": saved._settings(), "content": saved._content(), "shelved": None}
            del saved  # or a large state would be in memory three times
        if tree and (
            reason := restart.change_of_meaning(tree["settings"], fresh._settings(), renamed)
        ):
            if not restart.is_blank(tree):
                raise ValueError(f"{self.path} cannot go on, since {reason}")
            tree, commit = None, None
        if tree:
            notes += restart.fit(tree, fresh)
            store.fill(fresh, tree, commit and commit.database)
            restart.relearn(tree["settings"], fresh)
        self._store.resume(fresh, commit)
        if commit and (dropped := restart.given_up(commit.tree["settings"], fresh._settings())):
            copy = self.path / self._store.keep_copy()
            notes.append(f"these settings give up {' and '.join(dropped)}: {copy} has it all still")
        for note in notes:
            fresh.on_note(note)
