"""Finds a log file after it has been renamed, copied or compressed, and the ones that follow it."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from offby.monitor.sources.log_file import COMPRESSED, UNKNOWN, Bookmark, LogFile, open_log

# Below this a number in a name is a generation (higher is older); from here on it is a date.
_GENERATIONS = 1000
_STAMP = r"\.\d[-_.:T\d]*|[-_]\d{4}[-_.:T\d]*"


class Family:
    """The files that rotation may have made of `path`, as they are named at one moment.

    Behind a symbolic link, they lie beside the link, or beside what it leads or led to.
    """

    def __init__(self, path: Path, bookmark: Bookmark) -> None:
        self.path, self._mark = path, bookmark
        self._target, self._old_target = Path(target_of(path) or path), Path(bookmark.target)
        self._homes = {path, self._target, *([self._old_target] if bookmark.target else [])}
        self.inodes: dict[Path, int] = {}
        for home in self._homes:
            with suppress(FileNotFoundError), os.scandir(home.parent) as entries:
                stem = home.stem if home == path else re.split(r"\d", home.stem)[0]
                found = [one for one in entries if one.name.startswith(stem) and one.is_file()]
                self.inodes |= {Path(one.path): one.inode() for one in found}
        self._relatives = [
            file
            for file in self.inodes
            if file not in (path, self._target)
            and not (file.suffix in COMPRESSED and is_being_compressed(file))
        ]

    def locate(self) -> Path | None:
        """The bookmarked file: itself under any name, or else a copy, at `path` for preference."""
        mark = self._mark
        if not mark.has_content():
            return self._locate_empty()

        def rank(file: Path) -> tuple[bool, bool]:
            inode = self.inodes.get(self._target if file == self.path else file)
            return inode != mark.inode, file != self.path

        for candidate in sorted([self.path, *self._relatives], key=rank):
            with suppress(FileNotFoundError, PermissionError), open_log(candidate) as file:
                if file.holds(mark):
                    return candidate
        return None

    def newer(self) -> list[Path]:
        """The rotated files that came after the bookmarked one, oldest first."""
        rotated = self.locate()
        if rotated == self.path:
            return []
        if rotated is None:
            files = [file for file in self._rotations() if self._is_unseen(file)]
        else:
            series = self._rotations(rotated)
            files = [file for file in series if _age(file) > _age(rotated)]
        return sorted(filter(_has_lines, files), key=_age)

    def older(self) -> list[Path]:
        return sorted(set(self._rotations()) - {self.locate(), *self.newer()})

    def _locate_empty(self) -> Path | None:
        """With no content to know it by, it is the first that was written since."""
        since = [file for file in self._rotations() if self._is_unseen(file)]
        same = [file for file in self._rotations() if self.inodes[file] == self._mark.inode]
        files = [*filter(_has_lines, since), *(f for f in same if _age(f)[0] >= self._mark.changed)]
        return min(files, key=_age, default=self.path if self.path.exists() else None)

    def _is_unseen(self, file: Path) -> bool:
        if self._mark.changed == UNKNOWN or _age(file)[0] <= self._mark.changed:
            return False
        with open_log(file) as opened:
            return not opened.begins_like(self._mark)

    def _rotations(self, example: Path | None = None) -> list[Path]:
        """Those named as rotation usually does it, or else as `example` is."""
        usual = []
        for home in self._homes:
            name, stem, suffix = map(re.escape, (home.name, home.stem, home.suffix))
            pattern = f"{name}({_STAMP})|{stem}({_STAMP}){suffix}"
            if example and example.name.startswith(home.stem) and example != home:
                # Only the numbers that rotation added may vary: `app1` must not match `app2`.
                pattern = stem + _any_numbers(_bare(example).removeprefix(home.stem))
            usual += [file for file in self._beside(home) if re.fullmatch(pattern, _bare(file))]
        return [*{*usual, *self._passed_targets()}]

    def _passed_targets(self) -> list[Path]:
        """Of a link that is pointed at each new file in turn, those that it has led to since."""
        old, new = self._old_target, self._target
        pattern = re.compile(_any_numbers(old.name))
        if not (self._mark.target and pattern.fullmatch(new.name)):
            return []
        series = [file for file in self._beside(old) if pattern.fullmatch(_bare(file))]
        return [file for file in series if _numbers(old) <= _numbers(file) < _numbers(new)]

    def _beside(self, home: Path) -> list[Path]:
        return [file for file in self._relatives if file.parent == home.parent]


def open_bookmarked(path: Path, bookmark: Bookmark) -> LogFile | None:
    return _open_steadily(path, bookmark, Family.locate)


def open_successor(path: Path, bookmark: Bookmark) -> LogFile | None:
    """The next newer rotated file, or else the one at `path`."""
    return _open_steadily(path, bookmark, lambda family: next(iter(family.newer()), path))


def target_of(path: Path) -> str:
    return str(path.resolve()) if path.is_symlink() else ""


def is_being_compressed(archive: Path) -> bool:
    """The original is deleted only once its archive is whole."""
    return archive.with_suffix("").exists()


def _open_steadily(
    path: Path, bookmark: Bookmark, search: Callable[[Family], Path | None]
) -> LogFile | None:
    """Search again until no rotation ran meanwhile, since one gives every name a new meaning."""
    while True:
        family, file = Family(path, bookmark), None
        with suppress(FileNotFoundError):
            found = search(family)
            file = open_log(found) if found else None
        if family.inodes == Family(path, bookmark).inodes:
            return file
        if file:
            file.close()


def _has_lines(path: Path) -> bool:
    with open_log(path) as file:
        return bool(file.head()) or file.is_damaged


def _bare(file: Path) -> str:
    return file.stem if file.suffix in COMPRESSED else file.name


def _any_numbers(text: str) -> str:
    return r"\d+".join(map(re.escape, re.split(r"\d+", text)))


def _numbers(file: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", _bare(file))]


def _age(file: Path) -> tuple[int, list[int]]:
    """Orders files oldest first. Names settle it when two were written in one clock tick."""
    numbers = _numbers(file)
    dated = any(number >= _GENERATIONS for number in numbers)
    return file.stat().st_mtime_ns, numbers if dated else [-number for number in numbers]
