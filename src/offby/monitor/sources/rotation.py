"""Recognises a log file after it has been renamed or copied, and finds the one that follows it."""

import hashlib
import io
import os
import re
from collections.abc import Callable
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


def open_bookmarked(path: Path, bookmark: Bookmark) -> io.FileIO | None:
    """The bookmarked file: itself under any name, or else a copy, at `path` for preference."""
    return _open_steadily(path, lambda relatives: _locate(path, relatives, bookmark))


def open_successor(path: Path, bookmark: Bookmark) -> io.FileIO | None:
    """The next newer file that is named like the bookmarked one, or else the one at `path`."""

    def search(relatives: list[Path]) -> Path:
        rotated = _locate(path, relatives, bookmark)
        if rotated is None or rotated == path:
            return path
        pattern = re.compile(r"\d+".join(map(re.escape, _split_added_numbers(path, rotated))))
        series = [file for file in relatives if pattern.fullmatch(file.name)]
        newer = [file for file in series if _age(file) > _age(rotated) and file.stat().st_size]
        return min(newer, key=_age, default=path)

    return _open_steadily(path, search)


def _open_steadily(path: Path, search: Callable[[list[Path]], Path | None]) -> io.FileIO | None:
    """Search again until no rotation ran meanwhile, since one gives every name a new meaning."""
    while True:
        before, file = _family(path), None
        with suppress(FileNotFoundError):
            found = search([name for name in before if name != path])
            file = io.FileIO(found) if found else None
        if before == _family(path):
            return file
        if file:
            file.close()


def _locate(path: Path, relatives: list[Path], bookmark: Bookmark) -> Path | None:
    if not bookmark.offset:
        # With no content to know it by, a reused inode could pass off any file as this one.
        relatives = [file for file in relatives if len(_split_added_numbers(path, file)) > 1]
    found = {}
    for candidate in [path, *relatives]:
        with suppress(FileNotFoundError, PermissionError), io.FileIO(candidate) as file:
            inode = os.fstat(file.fileno()).st_ino
            known = bookmark.offset or inode == bookmark.inode or candidate == path
            if known and fingerprint(file, bookmark.offset) == bookmark.fingerprint:
                found[candidate] = inode
    return min(found, key=lambda candidate: found[candidate] != bookmark.inode, default=None)


def _family(path: Path) -> dict[Path, int]:
    """The files that begin with this one's stem, with their inodes."""
    with os.scandir(path.parent) as entries:
        return {
            Path(entry.path): entry.inode()
            for entry in entries
            if entry.name.startswith(path.stem) and entry.is_file()
        }


def _split_added_numbers(path: Path, rotated: Path) -> list[str]:
    """The rotated name, cut at the numbers that rotation added. `app1` must not match `app2`."""
    parts = re.split(r"\d+", rotated.name.removeprefix(path.stem))
    return [path.stem + parts[0], *parts[1:]]


def _age(file: Path) -> tuple[int, list[int]]:
    """Orders files oldest first. Names settle it when two were written in one clock tick."""
    numbers = [int(digits) for digits in re.findall(r"\d+", file.name)]
    dated = any(number >= _GENERATIONS for number in numbers)
    return file.stat().st_mtime_ns, numbers if dated else [-number for number in numbers]
