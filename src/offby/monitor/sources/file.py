"""A JSON Lines file, followed as it grows and through rotation."""

import errno
import json
import os
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from offby.monitor.positions import Positions
from offby.monitor.sources.base import BATCH, Notify, OneStream, Source
from offby.monitor.sources.lines import Lines, chunk_bytes
from offby.monitor.sources.log_file import UNKNOWN, Bookmark, LogFile, open_log
from offby.monitor.sources.rotation import open_bookmarked, open_successor, target_of

# What a network file system says while its server is away.
OUTAGES = {errno.ESTALE, errno.ETIMEDOUT, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENOTCONN}


class BookmarkedFile(OneStream):
    """Its log is named `file:PATH#INODE-FINGERPRINT`, which changes as it is read."""

    def __init__(self, path: str, positions: Positions, notify: Notify, until_end: bool) -> None:
        super().__init__(path, positions, notify)
        self.path = Path(path).absolute()
        self.clock_name = f"file:{self.path}"
        self.bookmark = Bookmark(0, "", 0)
        #: The source that the user named, under which losses are counted.
        self._owner: Source = self
        self._until_end = until_end
        self._file: LogFile | None = None
        self._lines = Lines()
        self._log = ""

    def read(self, limit: int = BATCH) -> list[bytes]:
        try:
            lines, trouble = self._read(limit), ""
        except OSError as error:
            if error.errno not in OUTAGES:
                raise
            lines, trouble, self.caught_up = [], str(error.strerror), False
            with suppress(OSError):
                self.close()
        self.is_down = bool(trouble)
        self._report(trouble)
        return lines

    def lag(self) -> int | None:
        if self.caught_up:
            return 0
        mark = self.bookmark
        return None if mark.size == UNKNOWN else max(mark.size - mark.offset, 0)

    def owns(self, log: str) -> bool:
        return log.startswith("file:") and path_of(log) == self.path

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def is_in(self, file: LogFile) -> bool:
        """Whether the file holds what has been read so far."""
        if file.is_compressed and file is self._file:
            return True
        is_long_enough = file.is_compressed or file.size() >= self._reached()
        return is_long_enough and file.holds(self.bookmark)

    @abstractmethod
    def _read(self, limit: int) -> list[bytes]: ...

    def _reached(self) -> int:
        return self.bookmark.offset + self._lines.held

    def _split(self, file: LogFile, chunk: bytes) -> list[bytes]:
        stop = self._reached() + len(chunk)
        lines = self._lines.split(chunk)
        self._record(file, stop - self._lines.held)
        return lines

    def _record(self, file: LogFile, offset: int) -> None:
        mark = file.bookmark(offset, self.bookmark)
        self._positions.forget(self._log)
        self.bookmark, self._log = mark, mark.save(self._positions, self.path)

    def _finish_line(self, file: LogFile) -> list[bytes]:
        self._record(file, self._reached())
        return self._lines.finish()

    def _count_damage(self, file: LogFile) -> None:
        if file.is_damaged:
            self._owner.lose(0, f"{file.path} is damaged or cut short", is_exact=False)

    def _at_end(self, file: LogFile | None) -> list[bytes]:
        if file and self._until_end and _is_whole(self._lines.unfinished):
            return self._finish_line(file)
        self.caught_up, self.ended = True, self._until_end
        if self.ended and self._lines.unfinished.strip():
            self._notify(f"the last line of {self.name} is unfinished, and is left for next time")
        return []


class FileSource(BookmarkedFile):
    def start(self, unclaimed: Sequence[str]) -> None:
        if not self.path.parent.is_dir():
            raise ValueError(f"cannot read {self.name}: there is no folder {self.path.parent}")
        # A pattern may have left several, of which all but the newest were rotated.
        own = {
            log: Bookmark.saved(self._positions, log) for log in self._positions if self.owns(log)
        }
        for log in sorted(own, key=lambda log: (own[log].changed, own[log].offset)):
            self._positions.forget(self._log)
            self._log, self.bookmark = log, own[log]
        if not own:
            self._claim([log for log in unclaimed if log.startswith("file:")])
        self.bookmark = self.bookmark._replace(is_named=True)
        if not self._open():
            if self._until_end:
                raise ValueError(f"cannot read {self.name}: there is no such file")
            self._notify(f"waiting for {self.name} to appear")

    def _claim(self, logs: Sequence[str]) -> None:
        """A file that the state read under a name that is no longer given may be this one."""
        marks = {log: Bookmark.saved(self._positions, log)._replace(target="") for log in logs}
        for log in sorted(marks, key=lambda log: marks[log].offset, reverse=True):
            if marks[log].offset and (file := open_bookmarked(self.path, marks[log])):
                file.close()
                self._log, self.bookmark = log, marks[log]
                return

    def _read(self, limit: int) -> list[bytes]:
        self.caught_up = False
        if self._file and not self.bookmark.has_content() and self._has_changed(self._file):
            self.close()  # it may have been filled, copied and emptied meanwhile
        file = self._file or self._open()
        if file is None:
            return self._at_end(None)
        if not file.approach(self._reached()):
            return []
        chunk = file.read_at(self._reached(), chunk_bytes(limit))
        is_replaced = not chunk and self._is_replaced(file)
        if is_replaced:  # only once the writer has moved on is an empty read the true end
            chunk = file.read_at(self._reached(), chunk_bytes(limit))
        if not self.is_in(file):
            self.close()
            return []
        if chunk:
            return self._split(file, chunk)
        if file.is_damaged and not is_replaced and file.path == self.path:
            raise ValueError(f"cannot read {self.name}: it is damaged or cut short")
        return self._follow_rotation(file) if is_replaced else self._at_end(file)

    def _open(self) -> LogFile | None:
        """The file that was being read, wherever it is now, or else the next."""
        if not self._log:
            with suppress(FileNotFoundError):
                return self._use(open_log(self.path))
            return None
        if file := self._use(open_bookmarked(self.path, self.bookmark), self.bookmark.offset):
            return file
        # Until there is a next one, the old one may yet come back.
        if file := self._use(open_successor(self.path, self.bookmark)):
            self._count_missing()
        return file

    def _use(self, file: LogFile | None, offset: int = 0) -> LogFile | None:
        if file:
            self.close()
            self._file, self._lines = file, Lines()
            if file.path == self.path:
                self.bookmark = self.bookmark._replace(target=target_of(self.path))
            self._record(file, offset)
        return file

    def _is_at_path(self, file: LogFile) -> bool:
        with suppress(FileNotFoundError):
            return os.path.samestat(self.path.stat(), file.status())
        return False

    def _has_changed(self, file: LogFile) -> bool:
        return file.status().st_mtime_ns != self.bookmark.changed and self._is_at_path(file)

    def _is_replaced(self, file: LogFile) -> bool:
        """Whether the path names another file, and the writer has begun on a newer one."""
        following = None if self._is_at_path(file) else open_successor(self.path, self.bookmark)
        if following is None:
            return False
        with following:
            return bool(following.head()) or following.is_damaged

    def _follow_rotation(self, file: LogFile) -> list[bytes]:
        same = open_bookmarked(self.path, self.bookmark)
        if same and same.path == self.path:
            # Saved anew with more lines, as rsync and editors do.
            self._use(same, self.bookmark.offset)
            return []
        if same:
            same.close()
        following = open_successor(self.path, self.bookmark)
        if following is None:
            return []
        self._count_damage(file)
        if not same and following.path != self.path:  # rotation went past it, and maybe others
            self._count_missing()
        lines = self._lines.finish()
        self._use(following)
        return lines

    def _count_missing(self) -> None:
        cause = f"{self.name} was replaced and the old file is gone, with any lines not yet read"
        self.lose(0, cause, is_exact=False)


def path_of(log: str) -> Path:
    return Path(log.removeprefix("file:").rpartition("#")[0])


def _is_whole(line: bytes) -> bool:
    """Whether a last line lacks only its newline."""
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
