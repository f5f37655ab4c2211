"""From the names on a command line to local UTF-8 files of a known format."""

import codecs
import glob
import gzip
import io
import re
import shutil
import sys
import threading
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self, cast

from offby.cli.options import Spelling
from offby.cli.paths import STDIN
from offby.cli.reader.database import literal
from offby.state import MAGIC

_CHUNK = 1 << 20
_UNPACK = "unpack it into a pipe and give - as the file"
_NOT_READ = {
    (MAGIC,): "holds saved state, not rows: show it with 'offby merge'",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "is a workbook or a zip archive: save the sheet as CSV",
    (b"ARROW1",): "is an Arrow file: save it as Parquet",
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): f"is compressed, but not by gzip: {_UNPACK}",
}


@dataclass(frozen=True)
class File:
    """`name` is what the user calls it. `path` may be a copy, in the folder `scratch`."""

    name: str
    path: Path
    scratch: Path
    gzipped: bool = False
    format: str = "csv"

    @property
    def sql(self) -> str:
        """The first arguments of DuckDB's readers, which take every path for a pattern."""
        arguments = f"{literal(glob.escape(str(self.path)))}, hive_partitioning = false"
        if self.format == "parquet":
            return arguments
        return f"{arguments}, compression = '{'gzip' if self.gzipped else 'uncompressed'}'"

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if self.gzipped else self.path.open("rb")

    def open_text(self, encoding: str = "utf-8-sig", errors: str = "surrogateescape") -> IO[str]:
        return io.TextIOWrapper(self.open(), encoding, errors)

    def rewritten(self, text: IO[str], start: str = "") -> Self:
        """A copy that holds `start` and the rest of `text`, in UTF-8 with plain line ends."""
        path = self.scratch / f"after-{self.path.name}"[:100]
        with path.open("x", encoding="utf-8", errors="surrogateescape", newline="") as copy:
            copy.write(start)
            shutil.copyfileobj(text, copy, _CHUNK)
        return replace(self, path=path, gzipped=False)


@contextmanager
def opened(name: str, spelling: Spelling, scratch: Path) -> Iterator[File]:
    label = "standard input" if name == STDIN else name
    path = _rereadable(name, scratch)
    with path.open("rb") as raw:
        file = File(label, path, scratch, gzipped=raw.read(2) == b"\x1f\x8b")
    try:
        file = _identified(file, spelling)
        with _checksum_verified(file):
            yield file
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{label} is a damaged gzip file: {error}") from error


def _rereadable(name: str, scratch: Path) -> Path:
    """The file itself, or a copy if it is a pipe or has a name that no pattern can spell."""
    copy = scratch / "input"
    if name == STDIN:
        if sys.stdin is None:
            raise ValueError("standard input is closed")
        with copy.open("xb") as target:
            shutil.copyfileobj(sys.stdin.buffer, target, _CHUNK)
        return copy
    path = Path(name).resolve()
    if path.is_file() and not re.search(r"[\\\ud800-\udfff]", path.as_posix()):
        return path
    with Path(name).open("rb") as source, copy.open("xb") as target:
        shutil.copyfileobj(source, target, _CHUNK)
    return copy


def _identified(file: File, spelling: Spelling) -> File:
    """`file` with its format, told first by content since a pipe has no suffix."""
    with file.open() as stream:
        head = stream.read(4096)
    for signatures, reason in _NOT_READ.items():
        if head.startswith(signatures):
            raise ValueError(f"{file.name} {reason}")
    if spelling.format == "parquet" or (not spelling.format and re.match(rb"PAR1[^ -~]", head)):
        if file.gzipped:
            raise ValueError(f"{file.name} is Parquet inside gzip: {_UNPACK}")
        return replace(file, format="parquet")
    if spelling.encoding and codecs.lookup(spelling.encoding).name != "utf-8":
        return _identified(_decoded(file, spelling.encoding), replace(spelling, encoding=None))
    if b"\0" in head[:16] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"{file.name} {not_utf8('utf-16')}")
    head = head.removeprefix(codecs.BOM_UTF8)
    if not head.strip() and len(head) < 4000:
        raise ValueError(f"{file.name} is empty")
    is_json = re.match(rb'\s*(\[\s*)?\{\s*["}]|\s*\[\s*\]', head)
    named_json = re.search(r"\.(jsonl?|ndjson)(\.gz)?$", file.name, re.IGNORECASE)
    return replace(file, format=spelling.format or ("json" if is_json or named_json else "csv"))


def not_utf8(example: str = "cp1252") -> str:
    return f"is not UTF-8 text: name its encoding, as in --encoding {example}"


def _decoded(file: File, encoding: str) -> File:
    try:
        with file.open_text(encoding, "strict") as text:
            return file.rewritten(text)
    except UnicodeError as error:
        raise ValueError(f"{file.name} is not in the --encoding {encoding}: {error}") from error


@contextmanager
def _checksum_verified(file: File) -> Iterator[None]:
    """DuckDB ignores gzip's checksum, so a thread reads the file alongside it."""
    if not file.gzipped:
        yield
        return
    abandoned = threading.Event()

    def verify() -> None:
        with file.open() as stream:
            while stream.read(_CHUNK) and not abandoned.is_set():
                pass

    with ThreadPoolExecutor(1) as pool:
        verified = pool.submit(verify)
        try:
            yield
            verified.result()
        finally:
            abandoned.set()
