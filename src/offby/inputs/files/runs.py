"""Small files, read many to a query: starting one costs as much as reading a megabyte."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from offby.inputs.batch import Batch
from offby.inputs.files.scan import Scan
from offby.inputs.files.sources import Source
from offby.inputs.paths import STDIN
from offby.inputs.remote import Remote

# A fault has a run read again file by file, so runs stay short.
MOST_FILES = 256
_MOST_BYTES = 2**26


def runs(names: Sequence[str]) -> Iterator[tuple[list[str], int]]:
    """Neighbouring files, with their size in bytes. A pipe is taken to be large."""
    run: list[str] = []
    total = 0
    for name in names:
        size = _size(name)
        if run and (total + size > _MOST_BYTES or len(run) == MOST_FILES):
            yield run, total
            run, total = [], 0
        run.append(name)
        total += size
    if run:
        yield run, total


def _size(name: str) -> int:
    if isinstance(name, Remote):
        return name.size
    return Path(name).stat().st_size if name != STDIN and Path(name).is_file() else _MOST_BYTES


def scan_run(sources: Sequence[Source]) -> Iterator[Batch]:
    """Files are read together only where each would be read by the same SQL if it were alone."""
    scans = [Scan(source) for source in sources]
    for _, group in groupby(scans, Scan.likeness if scans[1:] else id):
        first, *others = alike = list(group)
        if others and (yield from first.batches_with(others)):
            continue
        delivered = first.delivered
        for scan in alike:
            scan.delivered = delivered
            yield from scan.batches()
            delivered = max(delivered - scan.position, 0)
