"""A JSON Lines file, followed as it grows and through rotation."""

import io
import json
import os
import time
from contextlib import suppress
from pathlib import Path

from offby.monitor.positions import Positions
from offby.monitor.sources.base import WAIT_SECONDS, Notify, Source
from offby.monitor.sources.lines import CHUNK_BYTES, Lines
from offby.monitor.sources.rotation import Bookmark, fingerprint, open_bookmarked, open_successor


class FileSource(Source):
    """Its log is named `file:PATH#INODE-FINGERPRINT`, which changes as it is read."""

    def __init__(self, path: str, positions: Positions, notify: Notify, until_end: bool) -> None:
        super().__init__(path, positions, notify)
        self._path = Path(path).absolute()
        self._prefix = f"file:{self._path}#"
        self._until_end = until_end
        self._file: io.FileIO | None = None
        self._lines = Lines()
        self._bookmark = Bookmark(0, "", 0)
        self._log = ""
        if not self._path.parent.is_dir():
            raise ValueError(f"cannot read {path}: there is no folder {self._path.parent}")
        if not self._resume() and not self._open_path():
            if until_end:
                raise ValueError(f"cannot read {path}: there is no such file")
            notify(f"waiting for {path} to appear")

    def read(self) -> list[bytes]:
        self.caught_up = False
        file = self._file or self._open_path()
        if file is None:
            return self._wait()
        # Look before reading: once the writer has moved on, an empty read is the true end.
        replaced = self._is_replaced(file)
        start = self._bookmark.offset + self._lines.held
        file.seek(start)
        chunk = file.read(CHUNK_BYTES)
        shrunk = os.fstat(file.fileno()).st_size < start
        if shrunk or fingerprint(file, self._bookmark.offset) != self._bookmark.fingerprint:
            self._follow_truncation()
            return []
        if chunk:
            lines = self._lines.split(chunk)
            self._record(file, start + len(chunk) - self._lines.held)
            return lines
        if replaced:
            return self._follow_rotation(file)
        if self._until_end and _is_whole(self._lines.unfinished):
            return self._finish_line(file)
        return self._wait()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _resume(self) -> bool:
        """Open the file that the state was reading, wherever it is now."""
        logs = [log for log in self._positions if log.startswith("file:")]
        own = [log for log in logs if log.startswith(self._prefix)]
        for offset, log in sorted((self._positions.next(log) or 0, log) for log in own or logs)[
            ::-1
        ]:
            inode, _, digest = log.rpartition("#")[2].partition("-")
            self._log = log
            if self._use(open_bookmarked(self._path, Bookmark(int(inode), digest, offset)), offset):
                return True
        self._refuse_other_source(self._prefix)
        if own:
            self._note_loss()
        return False

    def _open_path(self) -> io.FileIO | None:
        try:
            return self._use(io.FileIO(self._path))
        except FileNotFoundError:
            return None

    def _use(self, file: io.FileIO | None, offset: int = 0) -> io.FileIO | None:
        if file:
            self.close()
            self._file, self._lines = file, Lines()
            self._record(file, offset)
        return file

    def _record(self, file: io.FileIO, offset: int) -> None:
        mark = Bookmark(os.fstat(file.fileno()).st_ino, fingerprint(file, offset), offset)
        self._positions.forget(self._log)
        self._bookmark, self._log = mark, f"{self._prefix}{mark.inode}-{mark.fingerprint}"
        self._positions.forget(self._log)
        self._positions.record(self._log, 0, offset)

    def _is_replaced(self, file: io.FileIO) -> bool:
        """Whether the path names another file, and the writer has begun on a newer one."""
        with suppress(FileNotFoundError):
            if os.path.samestat(self._path.stat(), os.fstat(file.fileno())):
                return False
        following = open_successor(self._path, self._bookmark)
        if following is None:
            return False
        with following:
            return bool(following.read(1))

    def _follow_rotation(self, file: io.FileIO) -> list[bytes]:
        same = open_bookmarked(self._path, self._bookmark)
        if same and same.name == self._path:
            # Saved anew with more lines, as rsync and editors do.
            self._use(same, self._bookmark.offset)
            return []
        if same:
            same.close()
        lines = self._finish_line(file)
        self._use(open_successor(self._path, self._bookmark))
        return lines

    def _follow_truncation(self) -> None:
        if not self._use(open_bookmarked(self._path, self._bookmark), self._bookmark.offset):
            self._note_loss()
            self.close()

    def _finish_line(self, file: io.FileIO) -> list[bytes]:
        self._record(file, self._bookmark.offset + self._lines.held)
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
