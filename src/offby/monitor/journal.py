"""A file of output lines that a replay after a crash does not repeat."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from pathlib import Path

from offby.monitor.positions import Positions

_PREFIX = "output:"


class Journal:
    """Appends lines to a file whose length is saved with each checkpoint.

    Lines past the saved length were written between that checkpoint and a crash. The replay will
    produce them again, and each is then passed over once. Nothing is ever cut from the file.
    Two lines are the same if their `identity` is.
    """

    def __init__(
        self,
        path: str | Path,
        positions: Positions,
        identity: Callable[[bytes], Hashable],
        *,
        replayed: bool,
    ) -> None:
        self.path = Path(path)
        self._identity = identity
        self._log = f"{_PREFIX}{self.path.resolve()}"
        self._positions = positions
        self._file = self.path.open("ab", buffering=0)
        self._regular = self.path.is_file()
        self._written: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        self._torn = False
        saved = positions.next(self._log)
        if saved is not None and self._regular:
            self._read_tail(saved, replayed)

    def write(self, lines: list[bytes]) -> None:
        """Append lines, each of which ends with a newline."""
        if self._written:
            lines = [line for line in lines if not self._was_written(line)]
        data = memoryview(b"".join([b"\n", *lines] if self._torn and lines else lines))
        while data:
            written = self._file.write(data)
            self._torn, data = data[written - 1] != ord("\n"), data[written:]

    def end_replay(self) -> None:
        """The source has caught up, so whatever has not come again never will."""
        self._written.clear()

    def sync(self) -> None:
        """Make the lines durable and note their extent. Call it before each checkpoint."""
        if not self._regular:
            return
        os.fsync(self._file.fileno())
        length = os.fstat(self._file.fileno()).st_size
        settled = min((offsets[0] for offsets in self._written.values()), default=length)
        self._positions.forget(self._log)
        self._positions.record(self._log, settled, settled)

    def close(self) -> None:
        self._file.close()

    def _read_tail(self, offset: int, replayed: bool) -> None:
        with self.path.open("rb") as file:
            file.seek(offset)
            for line in file:
                self._torn = not line.endswith(b"\n")
                if replayed:
                    self._written[self._identity(line)].append(offset)
                offset += len(line)

    def _was_written(self, line: bytes) -> bool:
        offsets = self._written.get(self._identity(line))
        if not offsets:
            return False
        offsets.popleft()
        if not offsets:
            del self._written[self._identity(line)]
        return True
