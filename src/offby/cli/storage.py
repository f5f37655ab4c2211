"""Files that commands write, and saved states that they read."""

import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from offby.state import MAGIC, MAX_STATE_BYTES, Stateful, dumps, loads


def is_state(path: str | Path) -> bool:
    """Whether `path` is a file of saved state, as against data, a pattern or a pipe."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def load_state(path: str | Path) -> Any:
    with Path(path).open("rb") as file:
        # Whatever is not state, or is too large to be, is refused on its first bytes alone.
        head = file.read(64)
        plausible = head.startswith(MAGIC) and os.fstat(file.fileno()).st_size < 2 * MAX_STATE_BYTES
        try:
            return loads(head + file.read() if plausible else head)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error


def check_state_target(path: str | Path) -> None:
    """Refuse, before any long work, a place where saving would fail or destroy something else."""
    target = Path(path)
    if not target.parent.is_dir():
        raise ValueError(f"cannot save to {path}: there is no folder {target.parent}")
    if target.exists() and not is_state(target) and (not target.is_file() or target.stat().st_size):
        raise ValueError(f"will not save over {path}: it exists and is not saved offby state")


def save_state(stateful: Stateful, path: str | Path) -> None:
    check_state_target(path)
    write_atomically(path, dumps(stateful))


def write_atomically(path: str | Path, data: bytes) -> None:
    """Replace a file whole or not at all, whatever crashes or fills up meanwhile."""
    target = Path(path).resolve()
    draft = target.with_name(f".offby-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
