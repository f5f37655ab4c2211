"""Cuts a stream of bytes into lines, in bounded memory."""

import io

from offby.monitor.messages import MAX_MESSAGE_BYTES

_USUAL_LINE_BYTES = 100


def chunk_bytes(lines: int) -> int:
    return lines * _USUAL_LINE_BYTES


class Lines:
    """Holds back an unfinished last line until its end arrives."""

    def __init__(self) -> None:
        #: The length of the unfinished line in the input; less of it may be kept.
        self.held = 0
        self.unfinished = b""

    def split(self, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` finishes, each with its newline."""
        lines = io.BytesIO(chunk).readlines()
        rest = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        if lines:
            lines[0] = self.unfinished + lines[0]
            self.held, self.unfinished = 0, b""
        self.held += len(rest)
        # One byte past the limit is enough to have the line refused.
        self.unfinished = (self.unfinished + rest)[: MAX_MESSAGE_BYTES + 1]
        return lines

    def finish(self) -> list[bytes]:
        """The unfinished line, once nothing can follow it."""
        return self.split(b"\n") if self.held else []
