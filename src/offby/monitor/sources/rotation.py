"""Recognises a log file after it has been renamed or copied, and finds the one that follows it."""

import hashlib
import io
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SAMPLE_BYTES = 2048
# Below this a number in a name is a generation (higher is older); from here on it is a date.
_GENERATIONS = 1000


class Bookmark(NamedTuple):
    """A place in a file, with enough about the file to know it under another name."""

    inode: int
    fingerprint: str
    offset: int


def fingerprint(file: io.FileIO, offset: int) -> str:
    """A digest of the file's first bytes and of those just before `offset`."""
    size, digest = min(offset, _SAMPLE_BYTES), hashlib.blake2b(digest_size=8)
    for start in (0, offset - size):
        file.seek(start)
        digest.update(file.read(size))
    return digest.hexdigest()


def locate(path: Path, bookmark: Bookmark) -> Path | None:
    """The bookmarked file: itself under any name, or else a copy, at `path` for preference."""
    found = {}
    for candidate in [path, *_relatives(path)]:
        with suppress(FileNotFoundError, PermissionError), io.FileIO(candidate) as file:
            if fingerprint(file, bookmark.offset) == bookmark.fingerprint:
                found[candidate] = os.fstat(file.fileno()).st_ino
    return min(found, key=lambda candidate: found[candidate] != bookmark.inode, default=None)


def successor(path: Path, rotated: Path | None) -> Path:
    """The next newer file that is named like `rotated`, or `path` if there is none."""
    if rotated is None:
        return path
    pattern = re.compile(r"\d+".join(map(re.escape, _split_added_numbers(path, rotated))))
    series = [file for file in _relatives(path) if pattern.fullmatch(file.name)]
    newer = [file for file in series if _age(file) > _age(rotated) and file.stat().st_size]
    return min(newer, key=_age, default=path)


def _relatives(path: Path) -> list[Path]:
    return [
        file
        for file in path.parent.iterdir()
        if file.name.startswith(path.stem) and file != path and file.is_file()
    ]


def _split_added_numbers(path: Path, rotated: Path) -> list[str]:
    """The rotated name, cut at the numbers that rotation added. `app1` must not match `app2`."""
    parts = re.split(r"\d+", rotated.name.removeprefix(path.stem))
    return [path.stem + parts[0], *parts[1:]]


def _age(file: Path) -> tuple[int, list[int]]:
    """Orders files oldest first. Names settle it when two were written in one clock tick."""
    numbers = [int(digits) for digits in re.findall(r"\d+", file.name)]
    dated = any(number >= _GENERATIONS for number in numbers)
    return file.stat().st_mtime_ns, numbers if dated else [-number for number in numbers]
