"""JSON Lines from standard input or another pipe."""

import io
import select
import sys

from offby.monitor.positions import Positions
from offby.monitor.sources.base import BATCH, Notify, OneStream
from offby.monitor.sources.lines import Lines, chunk_bytes


class PipeSource(OneStream):
    """A pipe has no positions: what came after the last checkpoint is gone after a crash."""

    replayable = False

    def __init__(self, path: str, positions: Positions, notify: Notify) -> None:
        standard = path == "-"
        super().__init__("standard input" if standard else path, positions, notify)
        self.clock_name = f"pipe:{path}"
        self._pipe = io.FileIO(0 if standard else path, closefd=not standard)
        self._lines = Lines()

    def read(self, limit: int = BATCH) -> list[bytes]:
        # Windows cannot ask a pipe whether it is ready, so there the read blocks.
        ready = sys.platform == "win32" or select.select([self._pipe], [], [], 0)[0]
        chunk = self._pipe.read(chunk_bytes(limit)) if ready else None
        self.caught_up, self.ended = not chunk, chunk == b""
        return self._lines.finish() if self.ended else self._lines.split(chunk or b"")

    def lag(self) -> int | None:
        """What its writer has yet to send cannot be seen."""
        return 0 if self.caught_up else None

    def owns(self, log: str) -> bool:
        return False

    def close(self) -> None:
        self._pipe.close()
