"""Keeps users' text from acting as anything but text on a terminal."""

import sys


def printable(text: object, limit: int | None = None) -> str:
    r"""`text` on one line, with control characters spelled out, and cut to `limit` characters.

    >>> print(printable("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    shown = str(text)
    if not shown.isprintable():
        shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown)
    return shown if limit is None or len(shown) <= limit else shown[: limit - 3] + "..."


def note(message: str) -> None:
    """Tell the user something on standard error, apart from the results."""
    print(f"offby: {printable(message)}", file=sys.stderr)
