"""Streams the chosen columns of CSV, JSON and Parquet files, through DuckDB."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from offby.cli.options import Columns, Spelling

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. A missing number or time is NaN, and a missing segment is null."""

    y_true: Floats
    y_preds: tuple[Floats, ...]
    w: Floats | None
    keys: tuple[pa.Array, ...]
    t: Floats | None


def read_batches(paths: Sequence[str], columns: Columns, spelling: Spelling) -> Iterator[Batch]:
    """Every row of every file, in order."""

    def name(column: str) -> str:
        return '"' + column.replace('"', '""') + '"'

    numbers = [columns.true, *columns.preds, *filter(None, [columns.weight])]
    cells = [f"coalesce({name(column)}::DOUBLE, 'NaN')" for column in numbers]
    cells += [f"coalesce(epoch({name(columns.time)}), 'NaN')"] if columns.time else []
    floats = len(cells)
    cells += [f"{name(column)}::VARCHAR" for column in columns.by]
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for path in paths:
        source = "'" + path.replace("'", "''") + "'"
        for batch in connection.sql(f"SELECT {', '.join(cells)} FROM {source}").to_arrow_reader():
            arrays = (column.to_numpy() for column in batch.columns[:floats])
            yield Batch(
                next(arrays),
                tuple(next(arrays) for _ in columns.preds),
                next(arrays) if columns.weight else None,
                tuple(batch.columns[floats:]),
                next(arrays) if columns.time else None,
            )
