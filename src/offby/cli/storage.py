"""Files that commands write, and saved states that they read."""

from pathlib import Path

from offby.monitor.checkpoint import in_use
from offby.monitor.checkpoint import read_state as load_state
from offby.monitor.checkpoint import replace_file as write_atomically
from offby.state import MAGIC, Stateful, dumps

__all__ = ["check_state_target", "is_state", "load_state", "save_state", "write_atomically"]


def is_state(path: str | Path) -> bool:
    """Whether `path` is a file of saved state, as against data, a pattern or a pipe."""
    if not Path(path).is_file():
        return False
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


def save_state(stateful: Stateful, path: str | Path) -> None:
    check_state_target(path)
    write_atomically(path, dumps(stateful))
