"""Telling whether a file has changed, without reading it."""

import hashlib
import stat
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from offby.inputs.paths import STDIN
from offby.inputs.remote import Remote
from offby.inputs.text import option

_SECOND = 10**9
# How long a file's times may stand still: a tick of the system's clock, or FAT's two seconds.
_TICK, _COARSE_TICK = 0.02, 2.0
_MOST_CLOCK_ERROR = 60 * _SECOND


class Stamp(NamedTuple):
    """Equal only while the file is unchanged. Times are nanoseconds since the epoch.

    A program can set `modified` back, but not `changed`. `identity` tells it from a replacement.
    """

    name: str
    size: int
    modified: int
    changed: int
    identity: int


def stamp(name: str) -> Stamp:
    if isinstance(name, Remote):
        return Stamp(name, name.size, name.modified, name.modified, 0)
    if name == STDIN or not stat.S_ISREG((found := Path(name).stat()).st_mode):
        shown = "standard input" if name == STDIN else name
        raise ValueError(f"{option('state').rstrip('=')} remembers files, and {shown} is a stream")
    identity = found.st_ino
    if sys.platform == "win32":  # where `st_ctime` is the time of creation
        with Path(name).open("rb") as file:
            identity = int.from_bytes(hashlib.file_digest(file, "sha256").digest())
    return Stamp(name, found.st_size, found.st_mtime_ns, found.st_ctime_ns, identity)


def safe_to_read(stamps: Iterable[Stamp]) -> float:
    """The `time.monotonic()` from which a write is sure to change these stamps, just taken.

    A write in the same tick as the last one leaves no trace, so it must come before the reading.
    """
    recent = time.time_ns() - _MOST_CLOCK_ERROR
    ticks = (_TICK if s.changed % _SECOND else _COARSE_TICK for s in stamps if s.changed > recent)
    return time.monotonic() + max(ticks, default=0)
