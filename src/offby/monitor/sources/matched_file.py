"""One of the files that a pattern found."""

import os
import time
from contextlib import suppress
from pathlib import Path

from offby.monitor.sources.base import Source
from offby.monitor.sources.file import BookmarkedFile
from offby.monitor.sources.lines import Lines, chunk_bytes
from offby.monitor.sources.log_file import UNKNOWN, Bookmark, LogFile, open_log
from offby.monitor.sources.rotation import open_bookmarked, target_of

#: A file's size and time of change.
State = tuple[int, int]
_MOST_OPEN = 64
# An archive that ends too soon may still be being written, if it changed this recently.
_WRITING_SECONDS, _RETRY_SECONDS = 60.0, 2.0


class MatchedFile(BookmarkedFile):
    """Known by its content, so a new name does not make it new.

    It is open only during a read, unless it is an archive, which would have to be unpacked anew.
    """

    def __init__(
        self, path: Path, owner: Source, until_end: bool, unpacking: set["MatchedFile"]
    ) -> None:
        super().__init__(str(path), owner._positions, owner._notify, until_end)
        self._owner, self._unpacking = owner, unpacking
        #: Its state at the last scan, and when it was last read to its end.
        self.seen: State = (0, 0)
        self._exhausted: State | None = None
        self._is_compressed = False
        self._retry_at = 0.0

    def resume(self, log: str) -> None:
        self._log, self.bookmark = log, Bookmark.saved(self._positions, log)
        self.clock_name = f"file:#{self.bookmark.inode}"

    def move_to(self, file: LogFile, *, is_past: bool = False) -> None:
        """It is this file now, which may be a copy. Of one that `is_past`, nothing is read."""
        if not self._log:
            self.clock_name = f"file:#{file.inode}"
        self.close()
        self._lines, self._exhausted = Lines(), None
        self.bookmark = self.bookmark._replace(target=target_of(self.path), is_named=False)
        is_skipped = is_past and not file.is_compressed
        self._record(file, file.size() if is_skipped else self.bookmark.offset)
        if file.is_compressed:
            self._set_size(self.bookmark.offset if is_past else UNKNOWN)
        self.see(file)

    def see(self, file: LogFile) -> None:
        self.seen, self._is_compressed = state_of(file.status()), file.is_compressed

    def lag(self) -> int | None:
        if self.caught_up or self._is_compressed:
            return super().lag()
        return max(self.seen[0] - self.bookmark.offset, 0)

    def open(self) -> LogFile | None:
        """The file, under its own name or one that rotation gave it."""
        with suppress(FileNotFoundError):
            file = open_log(self.path)
            if file.inode == self.bookmark.inode and self.is_in(file):
                return file
            file.close()
        return open_bookmarked(self.path, self.bookmark) if self.bookmark.has_content() else None

    def has_unread(self) -> bool:
        mark = self.bookmark
        size = max(mark.size, UNKNOWN if self._is_compressed else self.seen[0])
        return size > mark.offset or (mark.size == UNKNOWN and mark.head_length > 0)

    def close(self) -> None:
        self._unpacking.discard(self)
        super().close()

    def forget(self) -> None:
        self.close()
        self._positions.forget(self._log)

    def _read(self, limit: int) -> list[bytes]:
        if self.seen == self._exhausted or time.monotonic() < self._retry_at:
            return []
        self.caught_up = False
        file = self._file or self.open()
        if file is None:
            return self._at_end(None)
        if file.is_compressed:
            self._file = file
            if len(self._unpacking) < _MOST_OPEN:
                self._unpacking.add(self)
            lines = self._unpack(file, limit)
            if self.caught_up or self not in self._unpacking:
                self.close()
            return lines
        with file:
            chunk = file.read_at(self._reached(), chunk_bytes(limit))
            if not self.is_in(file):
                return []
            if chunk:
                return self._split(file, chunk)
            lines = self._at_end(file)
            self._exhausted = None if lines else self.seen
            return lines

    def _unpack(self, file: LogFile, limit: int) -> list[bytes]:
        mark = self.bookmark
        if (mark.inode, mark.size) != (file.inode, mark.offset):
            if self in self._unpacking and not file.approach(self._reached()):
                return []
            if chunk := file.read_at(self._reached(), chunk_bytes(limit)):
                lines = self._split(file, chunk)
                self._set_size(UNKNOWN)
                return lines
            is_fresh = time.time() - file.status().st_mtime < _WRITING_SECONDS
            if file.is_damaged and is_fresh and not self._until_end:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                return self._at_end(None)
            self._count_damage(file)
            lines = self._finish_line(file)
            self._set_size(self.bookmark.offset)
            if lines:
                return lines
        self._exhausted = self.seen
        return self._at_end(None)

    def _set_size(self, size: int) -> None:
        """An archive is given one only when it is finished, so that it is not unpacked again."""
        self.bookmark = self.bookmark._replace(size=size)
        self.bookmark.save(self._positions, self.path)


def state_of(status: os.stat_result) -> State:
    return status.st_size, status.st_mtime_ns


def holds(path: Path, file: MatchedFile) -> bool:
    with suppress(FileNotFoundError), open_log(path) as opened:
        if file.is_in(opened):
            file.path = path
            file.see(opened)
            if file.bookmark.is_named:
                file.move_to(opened)
            return True
    return False
