"""From the names that a user gives to local UTF-8 files of a known format."""

import codecs
import glob
import io
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self, cast

from isal import igzip, isal_zlib

from offby.inputs.files import workbooks
from offby.inputs.files.database import literals
from offby.inputs.paths import STDIN
from offby.inputs.remote import Remote
from offby.inputs.schema import FileOptions
from offby.inputs.text import not_utf8, option
from offby.kernels import threads
from offby.state import MAGIC

_CHUNK = 1 << 20
_MOST_UNPACKED_BYTES = 2**30
_USUAL_RATIO, _MOST_RATIO = 4, 32  # of a text's size to that of its gzip file
_UNPACK = "unpack it into a pipe and give - as the file"
_NOT_READ = {
    (MAGIC,): "holds saved state, not rows: open it with 'offby merge' or offby.load",
    (b"ARROW1",): "is an Arrow file: save it as Parquet",
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): f"is compressed, but not by gzip: {_UNPACK}",
}


@dataclass(frozen=True)
class File:
    """`name` is what the user calls it. `path` is the file, or the temporary place `copy`."""

    name: str
    path: Path
    copy: Path
    gzipped: bool = False
    format: str = "csv"

    @property
    def pattern(self) -> str:
        """DuckDB's readers take every path for a pattern."""
        return glob.escape(str(self.path))

    def sql(self, files: Sequence["File"]) -> str:
        """The first arguments of DuckDB's readers, for some files of this one's kind."""
        arguments = f"[{literals(file.pattern for file in files)}], hive_partitioning = false"
        if self.format == "parquet":
            return arguments
        return f"{arguments}, compression = '{'gzip' if self.gzipped else 'uncompressed'}'"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with igzip.open(self.path) if self.gzipped else self.path.open("rb") as stream:  # type: ignore[no-untyped-call]
                yield cast(IO[bytes], stream)
        except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
            raise ValueError(f"{self.name} is a damaged gzip file: {error}") from error

    @contextmanager
    def open_text(
        self, encoding: str = "utf-8-sig", errors: str = "surrogateescape"
    ) -> Iterator[IO[str]]:
        with self.open() as stream, io.TextIOWrapper(stream, encoding, errors) as text:
            yield text

    def rewritten(self, pieces: Iterable[str]) -> Self:
        """A copy that holds `pieces`, in UTF-8."""
        path = self.copy.with_name(f"{self.copy.name}+")
        with path.open("x", encoding="utf-8", errors="surrogateescape", newline="") as copy:
            copy.writelines(pieces)
        return replace(self, path=path, copy=path, gzipped=False)


def chunks(text: IO[str]) -> Iterator[str]:
    return iter(lambda: text.read(_CHUNK), "")


@contextmanager
def opened(
    names: Sequence[str], options: FileOptions, kept: Mapping[str, File]
) -> Iterator[list[File]]:
    """`kept` has files that were made local before."""
    with tempfile.TemporaryDirectory(prefix="offby-") as scratch:
        copies = (Path(scratch, str(number)) for number in range(len(names)))
        files = [
            replace(kept[name], copy=copy) if name in kept else local(name, copy, options)
            for name, copy in zip(names, copies, strict=True)
        ]
        if any(file.gzipped for file in files):
            with ThreadPoolExecutor(threads.count()) as pool:
                files = list(pool.map(_unpacked, files))
        with _checksums_verified([file for file in files if file.gzipped]):
            yield files


def local(name: str, copy: Path, options: FileOptions) -> File:
    """`copy` is a free place for the file, should it need one."""
    label, path = "standard input" if name == STDIN else name, _rereadable(name, copy)
    with path.open("rb") as raw:
        file = File(label, path, copy, gzipped=raw.read(2) == b"\x1f\x8b")
    return _identified(file, options)


def _rereadable(name: str, copy: Path) -> Path:
    """The file itself, or a copy if it is a pipe, is remote or has a name no pattern can spell."""
    if isinstance(name, Remote):
        name.download(copy)
        return copy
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


def _identified(file: File, options: FileOptions) -> File:
    """`file` with its format, told first by content since a pipe has no suffix."""
    with file.open() as stream:
        head = stream.read(4096)
    for signatures, reason in _NOT_READ.items():
        if head.startswith(signatures):
            raise ValueError(f"{file.name} {reason}")
    if head.startswith(workbooks.SIGNATURES):
        with file.open() as stream:
            return file.rewritten(workbooks.lines(file.name, stream, options))
    if options.format == "parquet" or (not options.format and re.match(rb"PAR1[^ -~]", head)):
        if file.gzipped:
            raise ValueError(f"{file.name} is Parquet inside gzip: {_UNPACK}")
        return replace(file, format="parquet")
    if options.encoding and codecs.lookup(options.encoding).name != "utf-8":
        return _identified(_decoded(file, options.encoding), replace(options, encoding=None))
    if b"\0" in head[:16] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"{file.name} {not_utf8('utf-16')}")
    head = head.removeprefix(codecs.BOM_UTF8)
    if not head.strip() and len(head) < 4000:
        raise ValueError(f"{file.name} is empty")
    is_json = re.match(rb'\s*(\[\s*)?\{\s*["}]|\s*\[\s*\]', head)
    named_json = re.search(r"\.(jsonl?|ndjson)(\.gz)?$", file.name, re.IGNORECASE)
    return replace(file, format=options.format or ("json" if is_json or named_json else "csv"))


def _decoded(file: File, encoding: str) -> File:
    try:
        with file.open_text(encoding, "strict") as text:
            return file.rewritten(chunks(text))
    except UnicodeError as error:
        raise ValueError(
            f"{file.name} is not in {option('encoding', encoding)}: {error}"
        ) from error


def _unpacked(file: File) -> File:
    """A plain copy of a gzip file, if there is room: DuckDB unpacks slowly, and on one thread."""
    size, path = file.path.stat().st_size, file.copy.with_name(f"{file.copy.name}+")
    if not file.gzipped or _USUAL_RATIO * size > _MOST_UNPACKED_BYTES:
        return file
    room = min(_MOST_RATIO * size, _MOST_UNPACKED_BYTES)
    with suppress(OSError), file.open() as stream, path.open("xb") as copy:
        while (room := room - copy.write(chunk := stream.read(_CHUNK))) >= 0:
            if not chunk:
                copy.flush()
                return replace(file, path=path, copy=path, gzipped=False)
    path.unlink(missing_ok=True)
    return file


@contextmanager
def _checksums_verified(files: list[File]) -> Iterator[None]:
    """DuckDB ignores gzip's checksum, so a thread reads the files alongside it."""
    abandoned = threading.Event()

    def verify(file: File) -> None:
        with file.open() as stream:
            while not abandoned.is_set() and stream.read(_CHUNK):
                pass

    with ThreadPoolExecutor(1) as pool:
        verified = pool.map(verify, files)
        try:
            yield
            list(verified)
        finally:
            abandoned.set()
