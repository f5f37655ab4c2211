"""Streams the chosen columns of CSV, JSON and Parquet files, through DuckDB."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby

from offby.cli.options import Columns, Spelling
from offby.cli.paths import expand
from offby.cli.reader.batch import Batch
from offby.cli.reader.database import Database
from offby.cli.reader.delimited import Delimited
from offby.cli.reader.files import File, opened
from offby.cli.reader.progress import Progress
from offby.cli.reader.runs import runs, scan_run
from offby.cli.reader.sources import Json, Parquet, Source

__all__ = ["Batch", "read_batches"]

_SOURCES: dict[str, type[Source]] = {"csv": Delimited, "json": Json, "parquet": Parquet}


def read_batches(
    paths: Sequence[str], columns: Columns, spelling: Spelling
) -> Generator[Batch, None, None]:
    """Every row of every file, in order. A path may be a pattern, or `-` for standard input.

    Raises a `ValueError` that names the place and the cause of whatever cannot be read for sure.
    """
    planned = list(runs(expand(paths)))
    total = sum(size for _, size in planned)
    with closing(Database()) as database, closing(Progress(total, database)) as progress:
        for names, size in planned:
            progress.begin(size)
            with opened(names, spelling) as files:
                for batch in scan_run(list(_sources(files, columns, spelling, database))):
                    yield batch
                    progress.advance(len(batch.y_true))


def _sources(
    files: list[File], columns: Columns, spelling: Spelling, database: Database
) -> Iterator[Source]:
    for kind, alike in groupby(files, lambda file: _SOURCES[file.format]):
        yield from kind.of_each(list(alike), columns, spelling, database)
