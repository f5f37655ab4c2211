"""State files that survive a crash, a full disk and a second process."""

import os
import secrets
import shutil
import sys
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

from offby.monitor.settings import difference
from offby.state import MAGIC, MAX_STATE_BYTES, Stateful, dumps, kind, loads

_LOOK_AHEAD = 64
_S = TypeVar("_S", bound=Stateful)


def read_state(path: str | Path) -> Any:
    """The object saved in a file."""
    with Path(path).open("rb") as file:
        # What is not state, or is too large to be, is refused on its first bytes alone.
        head = file.read(_LOOK_AHEAD)
        plausible = head.startswith(MAGIC) and os.fstat(file.fileno()).st_size < 2 * MAX_STATE_BYTES
        try:
            return loads(head + file.read() if plausible else head)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error


def replace_file(path: str | Path, data: bytes, draft_name: str | None = None) -> None:
    """Replace a file whole or not at all, whatever crashes or fills up meanwhile."""
    target = Path(path).resolve()
    draft = target.with_name(draft_name or f".offby-{secrets.token_hex(8)}")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def in_use(path: str | Path) -> bool:
    """Whether a `Checkpoint` holds this file now."""
    try:
        with _lock_path(Path(path).resolve()).open("rb") as lock:
            return not _try_lock(lock)
    except FileNotFoundError:
        return False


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
        lock = _lock_path(self._target).open("ab")
        if not _try_lock(lock):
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
        return read_state(self.path)

    def resume(self, fresh: _S) -> _S:
        """Fill `fresh` from the file, if there is one. Refused if their settings differ."""
        saved = self.load()
        if saved is None:
            return fresh
        if kind(type(saved)) != kind(type(fresh)):
            raise ValueError(
                f"{self.path} holds a saved {type(saved).__name__}, not a {type(fresh).__name__}"
            )
        if reason := difference(saved._settings(), fresh._settings()):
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


def _lock_path(target: Path) -> Path:
    return target.with_name(f".{target.name}.lock")


if sys.platform == "win32":
    import msvcrt

    def _try_lock(file: BinaryIO) -> bool:
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def _sync_folder(folder: Path) -> None:
        """Windows cannot open a folder to sync it."""

else:
    import fcntl

    def _try_lock(file: BinaryIO) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _sync_folder(folder: Path) -> None:
        """A rename survives a power cut only once its folder is synced."""
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
