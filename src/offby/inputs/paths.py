"""The files that a user names."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from offby.inputs import remote
from offby.storage import is_state

STDIN = "-"
_HIDDEN = re.compile(r"\.(?!\.?$)|_(?!.*=)")  # as in .crc and _SUCCESS, but not _day=1
_TABLE_LOGS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")


def expand(patterns: Sequence[str]) -> list[str]:
    """The files that `patterns` name. Not every shell expands them, and none does in quotes.

    A file comes once, however often it is named, matched or linked to.
    """
    names = [name for pattern in patterns for name in _matches(pattern)]
    if names.count(STDIN) > 1:
        raise ValueError("standard input can be read only once")
    firsts: dict[str, str] = {}
    for name in names:
        is_file = name != STDIN and not remote.is_url(name)
        firsts.setdefault(os.path.realpath(name) if is_file else name, name)
    names = list(firsts.values())
    return [name for name in names if Path(name).name != "_SUCCESS"] or names  # from a shell's *


def _matches(pattern: str) -> list[str]:
    if pattern == STDIN:
        return [pattern]
    if remote.is_url(pattern):
        return _objects(pattern)
    found = [pattern]
    if not (pattern and Path(pattern).exists()):
        found = sorted(glob.glob(os.path.expanduser(pattern), recursive=True))  # noqa: PTH111, PTH207
        named = _count_hidden(os.path.expanduser(pattern))  # noqa: PTH111
        found = [name for name in found if _count_hidden(name) <= named]
    if not found:
        raise ValueError(f"{pattern}: no such file")
    files = [name for name in found if not Path(name).is_dir() or is_state(name)]
    if not (files := files or [str(file) for name in found for file in _within(Path(name))]):
        raise ValueError(f"{pattern} is a folder with no data in it")
    return files


def _objects(url: str) -> list[str]:
    folder, found = remote.listed(url)
    inner = {name: Path(name.removeprefix(folder)) for name in found}
    logs = [pattern for log in _TABLE_LOGS for pattern in (f"/**/{log}", f"/**/{log}/**")]
    if "*" not in url and any(path.full_match(log) for path in inner.values() for log in logs):
        raise _table_refusal(folder)
    named = _count_hidden(remote.shown(url))
    if not (files := [name for name in found if _count_hidden(name) <= named]):
        raise ValueError(f"{remote.shown(url)}: no such file")
    return [*files]


def _table_refusal(folder: object) -> ValueError:
    return ValueError(
        f"{folder} is a Delta, Hudi or Iceberg table, whose files include deleted rows: "
        "read it with its own library, and pass on the frame or a Parquet copy"
    )


def _count_hidden(name: str) -> int:
    return sum(bool(_HIDDEN.match(part)) for part in Path(name).parts)


def _within(folder: Path) -> Iterator[Path]:
    if any(any(folder.glob(log)) for log in _TABLE_LOGS):
        raise _table_refusal(folder)
    for path in sorted(path for path in folder.iterdir() if not _HIDDEN.match(path.name)):
        if path.is_dir():
            yield from _within(path)
        elif path.stat().st_size:  # Spark writes an empty file for an empty part
            yield path


def partitions(name: str) -> dict[str, str]:
    """The columns that a file's folders give it, as Hive and Spark write them.

    >>> partitions("out/day=2024-01-02/site=a%2Fb/shop=__HIVE_DEFAULT_PARTITION__/0.parquet")
    {'day': '2024-01-02', 'site': 'a/b', 'shop': ''}
    """
    if "=" not in name:
        return {}
    folders = (part.replace("__HIVE_DEFAULT_PARTITION__", "") for part in Path(name).parent.parts)
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(column): unquote(value) for column, value in pairs}
