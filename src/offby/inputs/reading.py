"""The one door through which tables come in."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Self

from offby.inputs import forecasts, frames
from offby.inputs.batch import Batch
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.text import IS_COMMAND

Data = Any  # paths, a dict of columns, a pandas, Polars or Arrow frame, or an Arrow stream
_NO_OPTIONS = FileOptions()


class _Counts(NamedTuple):
    predictions: int
    labels: int


class Unmatched(_Counts):
    """The rows on each side of a join whose id the other side lacks.

    `unused` has, under the fingerprint of each table of labels, a bit for each of its rows. So a
    table that several shards share counts once, with the labels that none of them used.
    """

    unused: Mapping[str, bytes]

    @classmethod
    def of(cls, predictions: int, unused: Mapping[str, bytes]) -> Self:
        made = cls(predictions, sum(_bits(each).bit_count() for each in unused.values()))
        made.unused = {table: each.rstrip(b"\0") for table, each in unused.items()}
        return made

    def merged(self, other: Self | None) -> Self:
        if other is None:
            return self
        unused = {**other.unused, **self.unused}
        for table in self.unused.keys() & other.unused.keys():
            both = _bits(self.unused[table]) & _bits(other.unused[table])
            unused[table] = both.to_bytes(len(unused[table]), "little")
        return self.of(self.predictions + other.predictions, unused)

    def to_dict(self, prefix: str = "") -> dict[str, int]:
        return {f"{prefix}unmatched_{side}": n for side, n in self._asdict().items()}

    def __str__(self) -> str:
        return (
            f"Predictions with no label: {self.predictions:,}. "
            f"Labels with no prediction: {self.labels:,}."
        )


def _bits(packed: bytes) -> int:
    return int.from_bytes(packed, "little")


class Table:
    """Data whose columns can be looked at before it is read, even if it is a pipe or a stream.

    `unmatched` is set once a join has been read to its end.
    """

    unmatched: Unmatched | None = None

    def __init__(self, options: FileOptions) -> None:
        self.options = options

    def header(self, sought: Schema) -> Sequence[str]:
        """The columns' names. `sought` helps to tell a text file's header from its title."""
        raise NotImplementedError

    def batches(self, schema: Schema) -> Generator[Batch]:
        raise NotImplementedError

    def read(self, schema: Schema) -> Generator[Batch]:
        """`batches`, for a schema that may have the columns of a forecast."""
        flat = forecasts.flat(schema)
        with closing(self.batches(flat)) as batches:
            for batch in batches:
                yield batch if flat is schema else forecasts.sorted_out(batch, schema, flat)

    def close(self) -> None:
        """Let go of temporary files."""


class _Frame(Table):
    def __init__(self, data: Data, options: FileOptions) -> None:
        super().__init__(options)
        self._data = data

    def header(self, sought: Schema) -> Sequence[str]:
        self._data, header = frames.with_header(self._data)
        return header

    def batches(self, schema: Schema) -> Generator[Batch]:
        return frames.read(self._data, schema, self.options)


def is_paths(data: Data) -> bool:
    """Whether `data` is a path or pattern, or several."""
    several = data if isinstance(data, list | tuple) else [data]
    return bool(several) and all(isinstance(path, str | os.PathLike) for path in several)


def table_of(data: Data, options: FileOptions, progress: bool = False) -> Table:
    """The caller closes it."""
    if not is_paths(data):
        return _Frame(data, options)
    from offby.inputs.files import Files  # DuckDB is slow to load

    paths = [os.fsdecode(path) for path in (data if isinstance(data, list | tuple) else [data])]
    return Files(paths, options, progress or IS_COMMAND.get())


def read_batches(
    data: Data, schema: Schema, options: FileOptions = _NO_OPTIONS, *, progress: bool = False
) -> Generator[Batch]:
    """Every row, in order. `progress` shows a bar on a terminal, as the command line does.

    What cannot be read for sure raises an error that names the place and the cause.
    """
    if isinstance(data, Table):
        yield from data.read(schema)
        return
    with closing(table_of(data, options, progress)) as table:
        yield from table.read(schema)
