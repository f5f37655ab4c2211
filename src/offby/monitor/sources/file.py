"""A JSON Lines file, followed as it grows and through rotation."""

import io
import json
import os
import time
from pathlib import Path

from offby.monitor.positions import Positions
from offby.monitor.sources.base import WAIT_SECONDS, Notify, Source
from offby.monitor.sources.lines import CHUNK_BYTES, Lines
from offby.monitor.sources.rotation import Bookmark, fingerprint, locate, successor


class FileSource(Source):
    """Its log is named `file:PATH#INODE-FINGERPRINT`, which changes as it is read."""

    def __init__(self, path: str, positions: Positions, notify: Notify, until_end: bool) -> None:
        super().__init__(path, positions, notify)
        self._path = Path(path).absolute()
        self._prefix = f"file:{self._path}#"
        self._until_end = until_end
        self._file: io.FileIO | None = None
        self._lines = Lines()
        # The place in the open file, which is None until a line of that file has been read.
        self._bookmark: Bookmark | None = None
        self._log = ""
        if not self._resume():
            if until_end or not self._path.parent.is_dir():
                self._path.stat()
            if not self._open(self._path):
                notify(f"waiting for {path} to appear")

    def read(self) -> list[bytes]:
        self.caught_up = False
        if self._file is None and not self._open(self._path):
            return self._wait()
        assert self._file is not None
        # Look before reading: once the writer has moved on, an empty read is the true end.
        replaced = self._is_replaced(self._file)
        self._file.seek(self._offset + self._lines.held)
        chunk = self._file.read(CHUNK_BYTES)
        mark = self._bookmark
        if mark and fingerprint(self._file, mark.offset) != mark.fingerprint:
            self._follow_truncation(mark)
            return []
        if chunk:
            end = self._offset + self._lines.held + len(chunk)
            lines = self._lines.split(chunk)
            self._record(end - self._lines.held)
            return lines
        if (
            self._lines.held
            and os.fstat(self._file.fileno()).st_size < self._offset + self._lines.held
        ):
            self._lines = Lines()
            return []
        if replaced:
            return self._follow_rotation()
        if self._until_end and _is_whole(self._lines.unfinished):
            return self._finish_line()
        return self._wait()

    def close(self) -> None:
        if self._file:
            self._file.close()

    @property
    def _offset(self) -> int:
        return self._bookmark.offset if self._bookmark else 0

    def _resume(self) -> bool:
        """Open the file that the state was reading, wherever it is now."""
        logs = [log for log in self._positions if log.startswith("file:")]
        own = [log for log in logs if log.startswith(self._prefix)]
        for log in own or logs:
            inode, _, digest = log.rpartition("#")[2].partition("-")
            bookmark = Bookmark(int(inode), digest, self._positions.next(log) or 0)
            found = locate(self._path, bookmark)
            if found and self._open(found, bookmark):
                self._log = log
                return True
        self._refuse_other_source(self._prefix)
        if own:
            self._log = own[0]
            self._note_loss()
        return False

    def _open(self, path: Path, bookmark: Bookmark | None = None) -> bool:
        try:
            file = io.FileIO(path)
        except FileNotFoundError:
            return False
        self.close()
        self._file, self._lines = file, Lines()
        self._bookmark = bookmark and bookmark._replace(inode=os.fstat(file.fileno()).st_ino)
        return True

    def _record(self, offset: int) -> None:
        if offset == self._offset:
            return
        assert self._file is not None
        inode = os.fstat(self._file.fileno()).st_ino
        self._bookmark = Bookmark(inode, fingerprint(self._file, offset), offset)
        self._positions.forget(self._log)
        self._log = f"{self._prefix}{inode}-{self._bookmark.fingerprint}"
        self._positions.forget(self._log)
        self._positions.record(self._log, 0, offset)

    def _is_replaced(self, file: io.FileIO) -> bool:
        """Whether the path names another file, and the writer has begun on it."""
        try:
            current = self._path.stat()
        except FileNotFoundError:
            current = None
        if current and os.path.samestat(current, os.fstat(file.fileno())):
            return False
        return bool(current and current.st_size) or self._next_file() != self._path

    def _next_file(self) -> Path:
        try:
            return successor(self._path, self._bookmark and locate(self._path, self._bookmark))
        except FileNotFoundError:
            # A rotation is under way.
            return self._next_file() if self._path.parent.is_dir() else self._path

    def _follow_rotation(self) -> list[bytes]:
        mark = self._bookmark
        if mark and locate(self._path, mark) == self._path:
            # Saved anew with more lines, as rsync and editors do.
            self._open(self._path, mark)
            return []
        following = self._next_file()
        lines = self._finish_line()
        self._open(following)
        return lines

    def _follow_truncation(self, mark: Bookmark) -> None:
        copy = locate(self._path, mark)
        if not (copy and self._open(copy, mark)):
            self._note_loss()
            self.close()
            self._file = None

    def _finish_line(self) -> list[bytes]:
        self._record(self._offset + self._lines.held)
        return self._lines.finish()

    def _wait(self) -> list[bytes]:
        self.caught_up, self.ended = True, self._until_end
        if not self.ended:
            time.sleep(WAIT_SECONDS)
        elif self._lines.unfinished.strip():
            self._notify(f"the last line of {self.name} is unfinished, and is left for next time")
        return []

    def _note_loss(self) -> None:
        self._notify(
            f"{self.name} was replaced and the old file is gone, with any lines not yet read: "
            "starting on the new one"
        )


def _is_whole(line: bytes) -> bool:
    """Whether a last line lacks only its newline."""
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
