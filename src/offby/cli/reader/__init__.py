"""Streams the chosen columns of CSV, JSON and Parquet files, through DuckDB."""

import tempfile
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from offby.cli.options import Columns, Spelling
from offby.cli.paths import expand
from offby.cli.reader.database import Database
from offby.cli.reader.delimited import Delimited
from offby.cli.reader.files import opened
from offby.cli.reader.progress import Progress
from offby.cli.reader.scan import Batch, scan
from offby.cli.reader.sources import Json, Parquet

__all__ = ["Batch", "read_batches"]

_SOURCES = {"csv": Delimited, "json": Json, "parquet": Parquet}


def read_batches(
    paths: Sequence[str], columns: Columns, spelling: Spelling
) -> Generator[Batch, None, None]:
    """Every row of every file, in order. A path may be a pattern, or `-` for standard input.

    Raises a `ValueError` that names the place and the cause of whatever cannot be read for sure.
    """
    names = expand(paths)
    with closing(Database()) as database, closing(Progress(names, database)) as progress:
        for name in names:
            with (
                tempfile.TemporaryDirectory(prefix="offby-") as scratch,
                opened(name, spelling, Path(scratch)) as file,
            ):
                source = _SOURCES[file.format](file, columns, spelling, database)
                for batch in scan(source):
                    yield batch
                    progress.advance(len(batch.y_true))
            progress.finish_file()
