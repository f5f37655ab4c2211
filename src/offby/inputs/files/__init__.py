"""Streams the chosen columns of CSV, JSON and Parquet files, through DuckDB."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby

from offby.inputs.batch import Batch
from offby.inputs.files.database import Database
from offby.inputs.files.delimited import Delimited
from offby.inputs.files.opening import File, opened
from offby.inputs.files.parquet import Parquet
from offby.inputs.files.progress import Progress
from offby.inputs.files.runs import runs, scan_run
from offby.inputs.files.sources import Json, Source
from offby.inputs.paths import expand
from offby.inputs.schema import FileOptions, Schema

_SOURCES: dict[str, type[Source]] = {"csv": Delimited, "json": Json, "parquet": Parquet}


def read(
    paths: Sequence[str], schema: Schema, options: FileOptions, shows_progress: bool
) -> Generator[Batch]:
    """Every row of every file, in order. A path may be a pattern, or `-` for standard input."""
    planned = list(runs(expand(paths)))
    total = sum(size for _, size in planned)
    with (
        closing(Database()) as database,
        closing(Progress(total, database, shows_progress)) as progress,
    ):
        for names, size in planned:
            progress.begin(size)
            with opened(names, options) as files:
                for batch in scan_run(list(_sources(files, schema, options, database))):
                    yield batch
                    progress.advance(len(batch.y_true))


def _sources(
    files: list[File], schema: Schema, options: FileOptions, database: Database
) -> Iterator[Source]:
    for kind, alike in groupby(files, lambda file: _SOURCES[file.format]):
        yield from kind.of_each(list(alike), schema, options, database)
