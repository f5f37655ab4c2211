"""Streams the chosen columns of CSV, JSON, Parquet and workbook files, through DuckDB."""

import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path

from offby.inputs.batch import Batch
from offby.inputs.files.database import Database
from offby.inputs.files.delimited import Delimited
from offby.inputs.files.opening import File, local, opened
from offby.inputs.files.parquet import Parquet
from offby.inputs.files.progress import Progress
from offby.inputs.files.runs import runs, scan_run
from offby.inputs.files.sources import Json, Source
from offby.inputs.names import NoColumnError
from offby.inputs.paths import expand, partitions
from offby.inputs.reading import Table
from offby.inputs.schema import FileOptions, Schema

_SOURCES: dict[str, type[Source]] = {"csv": Delimited, "json": Json, "parquet": Parquet}


class Files(Table):
    """Every row of every file, in order. A path may be a pattern, or `-` for standard input."""

    def __init__(self, paths: Sequence[str], options: FileOptions, shows_progress: bool) -> None:
        super().__init__(options)
        self._names, self._shows_progress = expand(paths), shows_progress
        self._stack = ExitStack()
        self._database = self._stack.enter_context(closing(Database()))
        self._kept: dict[str, File] = {}  # a pipe can be read only once
        self._header: Sequence[str] | None = None

    def header(self, sought: Schema) -> Sequence[str]:
        """That of the first file."""
        if self._header is None:
            scratch = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="offby-"))
            first = self._names[0]
            self._kept[first] = file = local(first, Path(scratch, "0"), self.options)
            try:
                source = _SOURCES[file.format](file, sought, self.options, self._database)
                self._header = [*source.header, *partitions(file.name)]
            except NoColumnError as error:
                self._header = error.header
        return self._header

    def batches(self, schema: Schema) -> Generator[Batch]:
        planned = list(runs(self._names))
        total = sum(size for _, size in planned)
        with closing(Progress(total, self._database, self._shows_progress)) as progress:
            for names, size in planned:
                progress.begin(size)
                with opened(names, self.options, self._kept) as files:
                    for batch in scan_run(list(self._sources(files, schema))):
                        yield batch
                        progress.advance(len(batch.y_true))

    def close(self) -> None:
        self._stack.close()

    def _sources(self, files: list[File], schema: Schema) -> Iterator[Source]:
        for kind, alike in groupby(files, lambda file: _SOURCES[file.format]):
            yield from kind.of_each(list(alike), schema, self.options, self._database)
