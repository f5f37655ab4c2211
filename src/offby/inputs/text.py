"""Text for messages: users' own, made harmless, and options as the caller would write them."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

IS_COMMAND = ContextVar("is_command", default=False)


@contextmanager
def as_command() -> Iterator[None]:
    """Within this, messages name flags rather than keywords, and long reads show progress."""
    token = IS_COMMAND.set(True)
    try:
        yield
    finally:
        IS_COMMAND.reset(token)


def option(name: str, value: str | None = None) -> str:
    """An option as its caller would write it.

    >>> with as_command():
    ...     option("time_format", "%Y")
    '--time-format %Y'
    >>> option("time_format", "%Y")
    "time_format='%Y'"
    """
    if IS_COMMAND.get():
        flag = f"--{name.replace('_', '-')}"
        return flag + ("=" if value[0] == "-" else " ") + shlex.quote(value) if value else flag
    return f"{name}=" + ("" if value is None else repr(value))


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


def not_utf8(example: str = "cp1252") -> str:
    return f"is not UTF-8 text: name its encoding, as in {option('encoding', example)}"
