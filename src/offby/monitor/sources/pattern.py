"""The files that match a pattern, each followed from when it appears."""

import glob
import io
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from offby.monitor.positions import Positions
from offby.monitor.sources.base import BATCH, Notify, Source, Stream
from offby.monitor.sources.file import BookmarkedFile, bookmark_of, path_of
from offby.monitor.sources.lines import Lines
from offby.monitor.sources.rotation import open_bookmarked

SCAN_SECONDS = 0.5
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip", ".lz4")
_HEAD_BYTES = 2048


def is_pattern(place: str) -> bool:
    return "://" not in place and glob.has_magic(place) and not Path(place).exists()


def matches(patterns: Iterable[str], path: Path) -> bool:
    """Whether a pattern would find this file, which need not exist."""
    return any(_fits(_absolute(pattern).parts, path.absolute().parts) for pattern in patterns)


class MatchedFile(BookmarkedFile):
    """Known by its content, so a new name does not make it new. It is open only during a read."""

    def __init__(self, path: Path, positions: Positions, notify: Notify, until_end: bool) -> None:
        super().__init__(str(path), positions, notify, until_end)
        #: Its size and time of change at the last scan, and when it was last read to its end.
        self.seen: tuple[int, int] = (0, 0)
        self._exhausted: tuple[int, int] | None = None

    def resume(self, log: str) -> None:
        self._log, self.bookmark = log, bookmark_of(log, self._positions)
        self.clock_name = f"file:#{self.bookmark.inode}"

    def move_to(self, file: io.FileIO) -> None:
        if not self._log:
            self.clock_name = f"file:#{os.fstat(file.fileno()).st_ino}"
        self._lines, self._exhausted = Lines(), None
        self._record(file, self.bookmark.offset)

    def read(self, limit: int = BATCH) -> list[bytes]:
        if self.seen == self._exhausted:
            return []
        self.caught_up = False
        file = self.open()
        if file is None:
            return self._at_end(None)
        with file:
            chunk = self._next_chunk(file, limit)
            if not self.is_in(file):
                return []
            if chunk:
                return self._split(file, chunk)
            lines = self._at_end(file)
            self._exhausted = None if lines else self.seen
            return lines

    def open(self) -> io.FileIO | None:
        """The file, under its own name or one that rotation gave it."""
        with suppress(FileNotFoundError):
            file = io.FileIO(self.path)
            if os.fstat(file.fileno()).st_ino == self.bookmark.inode and self.is_in(file):
                return file
            file.close()
        with suppress(FileNotFoundError):
            return open_bookmarked(self.path, self.bookmark) if self.bookmark.offset else None
        return None

    def forget(self) -> None:
        if self.seen[0] > self.bookmark.offset:
            self._notify(f"{self.name} is gone, with lines that were not yet read")
        self._positions.forget(self._log)

    def close(self) -> None:
        pass


class PatternSource(Source):
    """All of the user's patterns together, so that a file which fits two is read once."""

    def __init__(
        self, patterns: Sequence[str], positions: Positions, notify: Notify, until_end: bool
    ) -> None:
        super().__init__(", ".join(patterns), positions, notify)
        self._patterns, self._until_end = patterns, until_end
        self._files: list[MatchedFile] = []
        self._compressed: set[Path] = set()
        for log in filter(self.owns, positions):
            self._files.append(MatchedFile(path_of(log), positions, notify, until_end))
            self._files[-1].resume(log)
        self._scan()
        if not self._files:
            if until_end:
                raise ValueError(f"cannot read {self.name}: no file matches")
            notify(f"waiting for {self.name} to appear")

    def streams(self) -> Sequence[Stream]:
        if not self._until_end and time.monotonic() >= self._scan_at:
            self._scan()
        return self._files

    def owns(self, log: str) -> bool:
        return log.startswith("file:") and matches(self._patterns, path_of(log))

    def has_ended(self) -> bool:
        return self._until_end and super().has_ended()

    def close(self) -> None:
        pass

    def _scan(self) -> None:
        started, known = time.monotonic(), {file.bookmark.inode: file for file in self._files}
        found, strangers = [], []
        for inode, (path, seen) in self._listing().items():
            file = known.get(inode)
            if file is not None and ((file.path, file.seen) == (path, seen) or _holds(path, file)):
                file.path, file.seen = path, seen
                found.append(file)
            else:
                strangers.append((path, seen))
        present = set(found)
        displaced = [file for file in self._files if file not in present]
        for path, seen in strangers:
            with suppress(FileNotFoundError), io.FileIO(path) as opened:
                if (file := self._identify(path, opened, displaced, found)) is not None:
                    file.path, file.seen = path, seen
                    file.move_to(opened)
                    found.append(file)
        for file in displaced:  # rotated to a name that does not match, or deleted
            if (rotated := file.open()) is None:
                file.forget()
                continue
            with rotated:
                status = os.fstat(rotated.fileno())
                file.seen = _state(status)
                if status.st_ino != file.bookmark.inode:
                    file.move_to(rotated)
            found.append(file)
        names = set()
        for file in found:  # a file that was emptied in place has the inode of its own past
            while file.clock_name in names:
                file.clock_name += "+"
            names.add(file.clock_name)
        self._files = found
        self._scan_at = started + max(SCAN_SECONDS, 20 * (time.monotonic() - started))

    def _identify(
        self, path: Path, opened: io.FileIO, displaced: list[MatchedFile], found: list[MatchedFile]
    ) -> MatchedFile | None:
        """A known file that was copied here, or a new one, or None for a copy of one in place."""
        for file in displaced:
            if file.bookmark.offset and file.is_in(opened):
                displaced.remove(file)
                return file
        for file in found:
            is_relative = path.parent == file.path.parent and path.name.startswith(file.path.stem)
            if is_relative and _begins_like(opened, file.path):
                return None
        return MatchedFile(path, self._positions, self._notify, self._until_end)

    def _listing(self) -> dict[int, tuple[Path, tuple[int, int]]]:
        """The files that have something in them, by inode."""
        listing = {}
        names: set[str] = set()
        for pattern in self._patterns:
            names.update(glob.glob(str(_absolute(pattern)), recursive=True))  # noqa: PTH207
        for path in map(Path, sorted(names)):
            if path.suffix in _COMPRESSED:
                if not self._compressed:
                    self._notify(f"{path} is compressed: such files are not read")
                self._compressed.add(path)
                continue
            with suppress(FileNotFoundError):
                status = path.stat()
                if status.st_size and path.is_file():
                    listing[status.st_ino] = (path, _state(status))
        return listing


def _state(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _holds(path: Path, file: MatchedFile) -> bool:
    with suppress(FileNotFoundError), io.FileIO(path) as opened:
        return file.is_in(opened)
    return False


def _begins_like(opened: io.FileIO, original: Path) -> bool:
    opened.seek(0)
    head = opened.read(_HEAD_BYTES)
    with suppress(FileNotFoundError), io.FileIO(original) as file:
        return file.read(len(head)) == head
    return False


def _absolute(pattern: str) -> Path:
    path = Path(pattern).expanduser()
    return path if path.is_absolute() else Path(glob.escape(str(Path.cwd()))) / path


def _fits(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        return len(pattern) == 1 or any(_fits(pattern[1:], parts[i:]) for i in range(len(parts)))
    is_hidden = parts[0].startswith(".") and not pattern[0].startswith(".")
    return not is_hidden and fnmatchcase(parts[0], pattern[0]) and _fits(pattern[1:], parts[1:])
