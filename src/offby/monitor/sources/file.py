"""A JSON Lines file, followed as it grows and through rotation."""

import io
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from offby.monitor.positions import Positions
from offby.monitor.sources.base import BATCH, Notify, OneStream
from offby.monitor.sources.lines import Lines, chunk_bytes
from offby.monitor.sources.rotation import Bookmark, fingerprint, open_bookmarked, open_successor


class BookmarkedFile(OneStream):
    """Its log is named `file:PATH#INODE-FINGERPRINT`, which changes as it is read."""

    def __init__(self, path: str, positions: Positions, notify: Notify, until_end: bool) -> None:
        super().__init__(path, positions, notify)
        self.path = Path(path).absolute()
        self.clock_name = f"file:{self.path}"
        self.bookmark = Bookmark(0, "", 0)
        self._until_end = until_end
        self._lines = Lines()
        self._log = ""

    def owns(self, log: str) -> bool:
        return log.startswith("file:") and path_of(log) == self.path

    def is_in(self, file: io.FileIO) -> bool:
        """Whether the file holds what has been read so far."""
        if os.fstat(file.fileno()).st_size < self.bookmark.offset + self._lines.held:
            return False
        return fingerprint(file, self.bookmark.offset) == self.bookmark.fingerprint

    def _next_chunk(self, file: io.FileIO, limit: int) -> bytes:
        file.seek(self.bookmark.offset + self._lines.held)
        return file.read(chunk_bytes(limit))

    def _split(self, file: io.FileIO, chunk: bytes) -> list[bytes]:
        stop = self.bookmark.offset + self._lines.held + len(chunk)
        lines = self._lines.split(chunk)
        self._record(file, stop - self._lines.held)
        return lines

    def _record(self, file: io.FileIO, offset: int) -> None:
        mark = Bookmark(os.fstat(file.fileno()).st_ino, fingerprint(file, offset), offset)
        self._positions.forget(self._log)
        self.bookmark, self._log = mark, f"file:{self.path}#{mark.inode}-{mark.fingerprint}"
        self._positions.forget(self._log)
        self._positions.record(self._log, 0, offset)

    def _finish_line(self, file: io.FileIO) -> list[bytes]:
        self._record(file, self.bookmark.offset + self._lines.held)
        return self._lines.finish()

    def _at_end(self, file: io.FileIO | None) -> list[bytes]:
        if file and self._until_end and _is_whole(self._lines.unfinished):
            return self._finish_line(file)
        self.caught_up, self.ended = True, self._until_end
        if self.ended and self._lines.unfinished.strip():
            self._notify(f"the last line of {self.name} is unfinished, and is left for next time")
        return []


class FileSource(BookmarkedFile):
    """`unclaimed` are the logs of files that this one may be, under a new name."""

    def __init__(
        self,
        path: str,
        positions: Positions,
        notify: Notify,
        until_end: bool,
        unclaimed: Sequence[str] = (),
    ) -> None:
        super().__init__(path, positions, notify, until_end)
        self._file: io.FileIO | None = None
        if not self.path.parent.is_dir():
            raise ValueError(f"cannot read {path}: there is no folder {self.path.parent}")
        if not self._resume(unclaimed) and not self._open_path():
            if until_end:
                raise ValueError(f"cannot read {path}: there is no such file")
            notify(f"waiting for {path} to appear")

    def read(self, limit: int = BATCH) -> list[bytes]:
        self.caught_up = False
        file = self._file or self._open_path()
        if file is None:
            return self._at_end(None)
        # Look before reading: once the writer has moved on, an empty read is the true end.
        replaced = self._is_replaced(file)
        chunk = self._next_chunk(file, limit)
        if not self.is_in(file):
            self._follow_truncation()
            return []
        if chunk:
            return self._split(file, chunk)
        return self._follow_rotation(file) if replaced else self._at_end(file)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _resume(self, unclaimed: Sequence[str]) -> bool:
        """Open the file that the state was reading, wherever it is now."""
        own = [log for log in self._positions if self.owns(log)]
        logs = own or [log for log in unclaimed if self._positions.next(log) is not None]
        for log in sorted(logs, key=lambda log: self._positions.next(log) or 0, reverse=True):
            self._log, mark = log, bookmark_of(log, self._positions)
            if self._use(open_bookmarked(self.path, mark), mark.offset):
                return True
        if own:
            self._note_loss()
        else:
            self._log = ""
        return False

    def _open_path(self) -> io.FileIO | None:
        try:
            return self._use(io.FileIO(self.path))
        except FileNotFoundError:
            return None

    def _use(self, file: io.FileIO | None, offset: int = 0) -> io.FileIO | None:
        if file:
            self.close()
            self._file, self._lines = file, Lines()
            self._record(file, offset)
        return file

    def _is_replaced(self, file: io.FileIO) -> bool:
        """Whether the path names another file, and the writer has begun on a newer one."""
        with suppress(FileNotFoundError):
            if os.path.samestat(self.path.stat(), os.fstat(file.fileno())):
                return False
        following = open_successor(self.path, self.bookmark)
        if following is None:
            return False
        with following:
            return bool(following.read(1))

    def _follow_rotation(self, file: io.FileIO) -> list[bytes]:
        same = open_bookmarked(self.path, self.bookmark)
        if same and same.name == self.path:
            # Saved anew with more lines, as rsync and editors do.
            self._use(same, self.bookmark.offset)
            return []
        if same:
            same.close()
        lines = self._finish_line(file)
        self._use(open_successor(self.path, self.bookmark))
        return lines

    def _follow_truncation(self) -> None:
        if not self._use(open_bookmarked(self.path, self.bookmark), self.bookmark.offset):
            self._note_loss()
            self.close()

    def _note_loss(self) -> None:
        self._notify(
            f"{self.name} was replaced and the old file is gone, with any lines not yet read: "
            "starting on the new one"
        )


def path_of(log: str) -> Path:
    return Path(log.removeprefix("file:").rpartition("#")[0])


def bookmark_of(log: str, positions: Positions) -> Bookmark:
    inode, _, digest = log.rpartition("#")[2].partition("-")
    return Bookmark(int(inode), digest, positions.next(log) or 0)


def _is_whole(line: bytes) -> bool:
    """Whether a last line lacks only its newline."""
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
