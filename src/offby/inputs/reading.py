"""The one door through which tables come in."""

import os
from collections.abc import Generator
from typing import Any

from offby.inputs import frames
from offby.inputs.batch import Batch
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.text import IS_COMMAND

Data = Any  # paths, a dict of columns, a pandas, Polars or Arrow frame, or an Arrow stream
_NO_OPTIONS = FileOptions()


def is_paths(data: Data) -> bool:
    """Whether `data` is a path or pattern, or several."""
    several = data if isinstance(data, list | tuple) else [data]
    return bool(several) and all(isinstance(path, str | os.PathLike) for path in several)


def read_batches(
    data: Data, schema: Schema, options: FileOptions = _NO_OPTIONS, *, progress: bool = False
) -> Generator[Batch]:
    """Every row, in order. `progress` shows a bar on a terminal, as the command line does.

    What cannot be read for sure raises an error that names the place and the cause.
    """
    if not is_paths(data):
        return frames.read(data, schema, options)
    from offby.inputs import files  # DuckDB is slow to load

    paths = [os.fsdecode(path) for path in (data if isinstance(data, list | tuple) else [data])]
    return files.read(paths, schema, options, progress or IS_COMMAND.get())
