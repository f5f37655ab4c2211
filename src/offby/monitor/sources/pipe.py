"""JSON Lines from standard input or another pipe."""

import io
import select
import sys

from offby.monitor.positions import Positions
from offby.monitor.sources.base import WAIT_SECONDS, Notify, Source
from offby.monitor.sources.lines import CHUNK_BYTES, Lines


class PipeSource(Source):
    """A pipe has no positions: what came after the last checkpoint is gone after a crash."""

    replayable = False

    def __init__(self, path: str, positions: Positions, notify: Notify) -> None:
        standard = path == "-"
        super().__init__("standard input" if standard else path, positions, notify)
        self._pipe = io.FileIO(0 if standard else path, closefd=not standard)
        self._lines = Lines()

    def read(self) -> list[bytes]:
        # Windows cannot wait on a pipe with a time limit, so there the read blocks.
        ready = sys.platform == "win32" or select.select([self._pipe], [], [], WAIT_SECONDS)[0]
        chunk = self._pipe.read(CHUNK_BYTES) if ready else None
        self.caught_up, self.ended = not chunk, chunk == b""
        return self._lines.finish() if self.ended else self._lines.split(chunk or b"")

    def close(self) -> None:
        self._pipe.close()
