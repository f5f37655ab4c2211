"""Turns a source's cells into batches, and stops at the first cell that leaves doubt."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from offby.cli.reader import numbers, times
from offby.cli.reader.database import SAMPLE_ROWS, Refused
from offby.cli.reader.numbers import Notation
from offby.cli.reader.sources import Source
from offby.cli.text import printable

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. A missing number or time is NaN, and a missing segment is null."""

    y_true: Floats
    y_preds: tuple[Floats, ...]
    w: Floats | None
    keys: tuple[pa.Array, ...]
    t: Floats | None


class _Unreadable(Exception):
    def __init__(self, row: int, column: int) -> None:
        self.row, self.column = row, column


def scan(source: Source) -> Iterator[Batch]:
    return _Scan(source).batches()


class _Scan:
    """Starts with the quickest reading. A fault restarts it with more knowledge or more tolerance.

    Every reading gives the same rows up to the fault, so a restart passes over those delivered.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        columns, decimal = source.columns, source.spelling.decimal
        self._numbers = [columns.true, *columns.preds]
        self._numbers += [] if columns.weight is None else [columns.weight]
        self._notation: Notation | None = Notation(decimal or ".", grouped=bool(decimal))
        self._notation_settled = bool(decimal)
        self._delivered = 0

    def batches(self) -> Iterator[Batch]:
        while True:
            try:
                try:
                    yield from self._read()
                    return
                except _Unreadable as fault:
                    self._recover(fault.row, fault.column)
            except Refused as error:
                if not self._source.loosen(error):
                    raise ValueError(self._source.explain(error)) from error

    def _read(self) -> Iterator[Batch]:
        source = self._source
        if source.may_group_with_points() and not (self._notation_settled or self._delivered):
            self._notation = self._first_notation()
        position, total, last = 0, 0.0, math.nan
        for record_batch in source.database.batches(self._query()):
            values = record_batch.columns[: record_batch.num_columns - len(source.columns.by)]
            for column, array in enumerate(values):
                if array.null_count:
                    raise _Unreadable(position + array.to_pylist().index(None), column)
            if source.columns.time is not None and len(
                wild := times.out_of_range(_floats(values[-1]))
            ):
                raise _Unreadable(position + int(wild[0]), len(values) - 1)
            start = min(self._delivered - position, len(record_batch))
            position += len(record_batch)
            if start < len(record_batch):
                batch = self._batch(record_batch.slice(start))
                self._delivered = position
                yield batch
            if source.file.format == "csv":
                targets = _floats(values[0])
                with np.errstate(all="ignore"):
                    total, last = total + targets.sum(where=targets == targets), targets[-1]
        if position > 2 and last and math.isclose(total, 2 * last, rel_tol=1e-3):
            source.check_last_row(position - 1)

    def _query(self) -> str:
        source, missing = self._source, self._source.spelling.missing or ()
        values = [
            numbers.number_sql(source.cell(name), source.type(name), self._notation, missing)
            for name in self._numbers
        ]
        values[0] = f"CASE WHEN {source.irregular()} THEN NULL ELSE {values[0]} END"
        if source.columns.time is not None:
            values.append(times.time_sql(source, source.columns.time, self._notation))
        values += map(source.segment, source.columns.by)
        return f"SELECT {', '.join(values)} FROM {source.table()}"

    def _batch(self, record_batch: pa.RecordBatch) -> Batch:
        columns, arrays = self._source.columns, iter(record_batch.columns)
        return Batch(
            y_true=_floats(next(arrays)),
            y_preds=tuple(_floats(next(arrays)) for _ in columns.preds),
            w=None if columns.weight is None else _floats(next(arrays)),
            t=None if columns.time is None else _floats(next(arrays)),
            keys=tuple(arrays),
        )

    def _cells_with(self, marks: str) -> set[str]:
        """The first number cells that have one of `marks`, from anywhere in the file."""
        cells = ", ".join(f"{self._source.cell(name)}::VARCHAR" for name in self._numbers)
        rows = self._source.database.rows(
            f"SELECT {cells} FROM {self._source.table()} "
            f"WHERE regexp_matches(concat({cells}), '[{marks}]') LIMIT {SAMPLE_ROWS}"
        )
        return {cell for row in rows for cell in row if cell and set(cell) & set(marks)}

    def _first_notation(self) -> Notation | None:
        """For a file in which a point cannot be taken on trust. None if nothing proves a mark."""
        cells = self._cells_with(".,")
        if any(len(numbers.marks_that_fit(cell)) == 1 for cell in cells):
            return numbers.infer_notation(cells) or Notation()
        return None

    def _recover(self, row: int, column: int) -> None:
        """Find a reading that may get past this cell, or raise the reason that there is none."""
        source = self._source
        is_time = column == len(self._numbers)
        name = [*self._numbers, source.columns.time or ""][column]
        [(text,)] = source.database.rows(
            f"SELECT coalesce({source.cell(name)}::VARCHAR, '') FROM {source.table()} "
            f"LIMIT 1 OFFSET {row}"
        )
        if not (is_time or self._notation_settled) and set(text) & set(".,"):
            found = numbers.infer_notation(self._cells_with(".,") | self._cells_with(","))
            if (
                found
                and self._delivered
                and self._notation
                and found.decimal != self._notation.decimal
            ):
                # A 1.234 has perhaps been delivered as a fraction. This way it raises.
                found = Notation(found.decimal)
            self._notation, self._notation_settled = found or self._notation, True
        elif not source.loosen(None):
            reason = (
                times.why_unreadable(text, source.spelling.time_format)
                if is_time
                else numbers.why_unreadable(text)
            )
            raise ValueError(f"{source.locate(row)}: {name} is '{printable(text, 40)}', {reason}")


def _floats(array: pa.Array) -> Floats:
    """A view of the values. `to_numpy` would import pandas, which takes longer than a small job."""
    return np.frombuffer(array.buffers()[1], np.float64, len(array), array.offset * 8)
