"""An open log file, plain or compressed, and a place in one that outlasts its name."""

import hashlib
import importlib
import io
import os
from pathlib import Path
from typing import Any, NamedTuple, Self

from offby.monitor.positions import Positions

SAMPLE_BYTES = 2048
UNKNOWN = -1
_PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
COMPRESSED = tuple(_PACKERS)
_MOST_SKIPPED = 1 << 24  # in one call, so that a large archive holds nothing up


class Bookmark(NamedTuple):
    """A place in a file, with enough about the file to know it under another name.

    Format 1 kept only the first three.
    """

    inode: int
    #: A digest of the file's first bytes and of those just before `offset`.
    fingerprint: str
    offset: int
    head_length: int = UNKNOWN
    head: str = ""
    size: int = UNKNOWN
    changed: int = UNKNOWN
    #: Where the path led, if it was a symbolic link.
    target: str = ""
    #: Whether the user named this file, so that what was rotated before it is past.
    is_named: bool = True

    @classmethod
    def saved(cls, positions: Positions, log: str) -> Self:
        inode, _, digest = log.rpartition("#")[2].partition("-")
        offset = positions.next(log) or 0
        if not positions.mark(log):
            return cls(int(inode), digest, offset)
        length, head, size, changed, target, is_named = positions.mark(log)
        more = int(length), str(head), int(size), int(changed), str(target), bool(is_named)
        return cls(int(inode), digest, offset, *more)

    def save(self, positions: Positions, path: Path) -> str:
        """Returns the log's name, which changes as the file is read."""
        log = f"file:{path}#{self.inode}-{self.fingerprint}"
        positions.forget(log)
        positions.record(log, 0, self.offset)
        positions.set_mark(log, self[3:])
        return log

    def has_content(self) -> bool:
        return self.offset > 0 or self.head_length > 0


class LogFile:
    is_compressed = is_damaged = False

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, io.FileIO(path)
        self.inode = self.status().st_ino

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def size(self) -> int:
        return self.status().st_size

    def head(self) -> bytes:
        return self.read_at(0, SAMPLE_BYTES)

    def approach(self, offset: int) -> bool:
        """Whether a read at `offset` would be quick. If not, it comes closer."""
        return True

    def read_at(self, offset: int, count: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(count)

    def bookmark(self, offset: int, last: Bookmark) -> Bookmark:
        """A bookmark in place of the `last`, which is of this file unless `offset` is 0."""
        head, is_still = self.head(), offset and offset == last.offset
        fingerprint = last.fingerprint if is_still else self._fingerprint(offset)
        known = len(head), _digest(head), self.size(), self.status().st_mtime_ns
        return Bookmark(self.inode, fingerprint, offset, *known, last.target, last.is_named)

    def begins_like(self, mark: Bookmark) -> bool:
        return mark.head_length > 0 and _digest(self.head()[: mark.head_length]) == mark.head

    def holds(self, mark: Bookmark) -> bool:
        if mark.head_length > 0 and not self.begins_like(mark):
            return False
        # To look further into an archive is to unpack it, and one does not change.
        is_plain_to_see = self.is_compressed and mark.head_length == SAMPLE_BYTES
        return is_plain_to_see or self._fingerprint(mark.offset) == mark.fingerprint

    def _fingerprint(self, offset: int) -> str:
        count = min(offset, SAMPLE_BYTES)
        return _digest(self.head()[:count] + self.read_at(offset - count, count))


class Archive(LogFile):
    """It unpacks only forwards, so the first bytes and the latest are kept."""

    is_compressed = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._unpacked: Any = importlib.import_module(_PACKERS[path.suffix]).open(self._file)
        self._latest, self._reached, self._size = b"", 0, UNKNOWN
        self._head = self.read_at(0, SAMPLE_BYTES)

    def close(self) -> None:
        self._unpacked.close()
        super().close()

    def size(self) -> int:
        return self._size

    def head(self) -> bytes:
        return self._head

    def approach(self, offset: int) -> bool:
        if self._size != UNKNOWN or offset - self._reached <= _MOST_SKIPPED:
            return True
        self._latest = self._unpack(_MOST_SKIPPED)[-SAMPLE_BYTES:]
        return False

    def read_at(self, offset: int, count: int) -> bytes:
        if offset < self._reached - len(self._latest):
            self._latest, self._reached, self._size = b"", self._unpacked.seek(0), UNKNOWN
        while not self.approach(offset):
            pass
        if (short := offset + count - self._reached) > 0:
            latest = self._latest + self._unpack(short)
            self._latest = latest[-(count + SAMPLE_BYTES) :]
        start = offset - self._reached + len(self._latest)
        return self._latest[start : start + count]

    def _unpack(self, count: int) -> bytes:
        """In pieces, so that all before any damage is still had."""
        pieces, goal = [], self._reached + count
        while self._reached < goal and self._size == UNKNOWN:
            try:
                piece = self._unpacked.read1(goal - self._reached)
            except Exception as error:  # each format has its own, and gzip has three
                if isinstance(error, OSError) and error.errno:
                    raise
                piece, self.is_damaged = b"", True
            pieces.append(piece)
            self._reached += len(piece)
            self._size = UNKNOWN if piece else self._reached
        return b"".join(pieces)


def open_log(path: Path) -> LogFile:
    return Archive(path) if path.suffix in COMPRESSED else LogFile(path)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()
