"""Streams the chosen columns of CSV, JSON, Parquet and workbook files, through DuckDB."""

import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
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

    def __init__(
        self,
        paths: Sequence[str],
        options: FileOptions,
        shows_progress: bool,
        is_expanded: bool = False,
    ) -> None:
        super().__init__(options)
        self._names = paths if is_expanded else expand(paths)
        self._shows_progress = shows_progress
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

    def batches(self, schema: Schema, names: Sequence[str] = ()) -> Generator[Batch]:
        """Those of all the files, or only of `names`."""
        planned = list(runs(names or self._names))
        total = sum(size for _, size in planned)
        with closing(Progress(total, self._database, self._shows_progress)) as progress:
            for run, size in planned:
                progress.begin(size)
                with opened(run, self.options, self._kept) as files:
                    for batch in scan_run(list(self._sources(files, schema))):
                        yield batch
                        progress.advance(len(batch.y_true))

    def close(self) -> None:
        self._stack.close()

    def _sources(self, files: list[File], schema: Schema) -> Iterator[Source]:
        for kind, alike in groupby(files, lambda file: _SOURCES[file.format]):
            yield from kind.of_each(list(alike), schema, self.options, self._database)


class Selection(Table):
    """Some of the `files`, to be summed apart. What only all together can settle is left open.

    Its header is that of the first of all the files, with the `columns` that the user named. Once
    it is read, it has the `schema`, the `zones` of its times and whether it `has_text_keys`.
    """

    def __init__(self, files: Files, names: Sequence[str], columns: Schema) -> None:
        super().__init__(files.options)
        self._files, self._names = files, names
        self.schema, self.has_text_keys = columns, False
        self.zones: list[str | None] = []

    def header(self, sought: Schema) -> Sequence[str]:
        return self._files.header(self.schema)

    def batches(self, schema: Schema) -> Generator[Batch]:
        self.schema = schema
        with closing(self._files.batches(schema, self._names)) as batches:
            for batch in batches:
                self.has_text_keys |= batch.has_text_keys
                if batch.zone not in self.zones:
                    self.zones.append(batch.zone)
                yield replace(batch, has_text_keys=False)
