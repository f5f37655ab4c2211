"""State in files, which survive a crash, a full disk and a second process."""

import importlib
import os
import secrets
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from offby.state import MAGIC, MAX_STATE_BYTES, Stateful, dumps, kind, loads

FOLDER_MARK = "OFFBY"
_LOOK_AHEAD = 64


def load(path: str | Path, *, metrics: Iterable[Any] = ()) -> Any:
    """Return the object saved at a path, also while a monitor is using it. See `loads`.

    The state of `offby.rescore` gives its scores.
    """
    if Path(path).is_dir():
        if not is_state(path):
            raise ValueError(f"{path} is a folder, and not the state of a monitor")
        return importlib.import_module("offby.monitor.store.store").load(Path(path), metrics)
    with Path(path).open("rb") as file:
        # What is not state, or is too large to be, is refused on its first bytes alone.
        head = file.read(_LOOK_AHEAD)
        plausible = head.startswith(MAGIC) and os.fstat(file.fileno()).st_size < 2 * MAX_STATE_BYTES
        try:
            saved = loads(head + file.read() if plausible else head, metrics=metrics)
            return saved.scores() if kind(type(saved)) == "CountedFiles" else saved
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
        sync_folder(target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def in_use(path: str | Path) -> bool:
    """Whether a `Checkpoint` holds this file now."""
    try:
        with lock_path(Path(path).resolve()).open("rb") as lock:
            return not try_lock(lock, to_look=True)
    except FileNotFoundError:
        return False


def is_state(path: str | Path) -> bool:
    """Whether `path` is saved state, as against data, a pattern or a pipe."""
    if not Path(path).is_file():
        marks = [(FOLDER_MARK,), ("current", "rocksdict-config.json")]
        return any(Path(path, *parts).is_file() for parts in marks)
    with Path(path).open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def check_state_target(path: str | Path) -> None:
    """Refuse, before any long work, a place where saving would fail or destroy something else."""
    target = Path(path)
    if not target.parent.is_dir():
        raise ValueError(f"cannot save to {path}: there is no folder {target.parent}")
    if target.exists() and not is_state(target) and (not target.is_file() or target.stat().st_size):
        raise ValueError(f"will not save over {path}: it exists and is not saved offby state")
    if in_use(target):
        raise ValueError(f"will not save over {path}: a running monitor keeps its state there")
    if target.is_dir():
        raise ValueError(f"will not save over {path}: it is a monitor's folder, so name a new file")


def save_state(stateful: Stateful, path: str | Path) -> None:
    check_state_target(path)
    replace_file(path, dumps(stateful))


def lock_path(target: Path) -> Path:
    return target.with_name(f".{target.name}.lock")


if sys.platform == "win32":
    import msvcrt

    def try_lock(file: BinaryIO, to_look: bool = False) -> bool:
        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def sync_folder(folder: Path) -> None:
        """Windows cannot open a folder to sync it."""

else:
    import fcntl

    def try_lock(file: BinaryIO, to_look: bool = False) -> bool:
        """On NFS, an exclusive lock needs a file open for writing, and a shared one for reading."""
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if to_look else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def sync_folder(folder: Path) -> None:
        """A rename survives a power cut only once its folder is synced."""
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
