"""The state file of a running monitor."""

from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

from offby.monitor.settings import obstacle_to_resuming
from offby.state import Stateful, dumps, kind
from offby.storage import load, lock_path, replace_file, try_lock

_S = TypeVar("_S", bound=Stateful)


class Checkpoint:
    """A state file that one process at a time may use. Entering takes its lock.

    The lock is the operating system's, on `.NAME.lock` beside the file, so it goes with the
    process however that ends.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._target = self.path.resolve()
        self._lock: BinaryIO | None = None

    def __enter__(self) -> Self:
        if not self._target.parent.is_dir():
            raise ValueError(f"cannot keep {self.path}: there is no folder {self._target.parent}")
        if self._target.exists() and not self._target.is_file():
            raise ValueError(f"cannot keep state in {self.path}: it is not a regular file")
        lock = lock_path(self._target).open("ab")
        if not try_lock(lock):
            lock.close()
            raise ValueError(
                f"{self.path} is in use by another process: stop that one, or use another file"
            )
        self._lock = lock
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock:
            self._lock.close()
        self._lock = None

    def load(self) -> Any:
        """The saved object, or None if nothing has been saved yet."""
        if not self._target.exists() or not self._target.stat().st_size:
            return None
        return load(self.path)

    def resume(self, fresh: _S) -> _S:
        """Fill `fresh` from the file, if there is one. Refused if their settings differ."""
        saved = self.load()
        if saved is None:
            return fresh
        if kind(type(saved)) != kind(type(fresh)):
            raise ValueError(
                f"{self.path} holds a saved {type(saved).__name__}, not a {type(fresh).__name__}"
            )
        if reason := obstacle_to_resuming(saved._settings(), fresh._settings()):
            raise ValueError(
                f"{self.path} was saved with other settings ({reason} now): "
                "restart with the same settings, or use another file"
            )
        content = saved._content()
        del saved  # or a large state would be in memory three times
        fresh._load(content)
        return fresh

    def save(self, stateful: Stateful) -> None:
        """Replace the file and sync it. After an `OSError` the last good file is still there."""
        if self._lock is None:
            raise ValueError("save inside `with Checkpoint(path) as checkpoint:`, which locks it")
        # One fixed name, safe under the lock, so that repeated crashes leave no pile of drafts.
        replace_file(self.path, dumps(stateful), f".{self._target.name}.draft")
