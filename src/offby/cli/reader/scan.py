"""Turns a source's cells into batches, and stops at the first cell that leaves doubt."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from offby.cli.reader import numbers, times
from offby.cli.reader.database import SAMPLE_ROWS, Refused
from offby.cli.reader.names import loose
from offby.cli.reader.numbers import Notation
from offby.cli.reader.sources import Source
from offby.cli.text import printable
from offby.core import arrow, coding
from offby.core.coding import Coded

if TYPE_CHECKING:
    import pyarrow as pa

Floats = NDArray[np.float64]
_WHOLE_ROW = -1


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. A missing number or time is NaN, and a missing segment is None."""

    y_true: Floats
    y_preds: tuple[Floats, ...]
    w: Floats | None
    keys: tuple[Coded, ...]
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
        self._numbers, decimal = source.columns.numbers, source.spelling.decimal
        self._notation: Notation | None = Notation(decimal or ".", grouped=bool(decimal))
        self._notation_settled = bool(decimal)
        self._any_time = False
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
            values = self._values(record_batch, position)
            start = self._delivered - position
            position += len(record_batch)
            if position > self._delivered:
                self._delivered = position
                yield self._batch([array[start:] for array in values], record_batch.slice(start))
            if source.file.format == "csv":
                total, last = total + _sum(values[0]), float(values[0][-1])
        if position > 2 and last and math.isclose(total, 2 * last, rel_tol=1e-3):
            source.check_last_row(position - 1)

    def _query(self) -> str:
        source, missing = self._source, self._source.spelling.missing or ()
        values = [
            numbers.number_sql(source.cell(name), source.type(name), self._notation, missing)
            for name in self._numbers
        ]
        if source.columns.time is not None:
            values.append(
                times.time_sql(source, source.columns.time, self._notation, self._any_time)
            )
        cells = {f"v{i}": sql for i, sql in enumerate(values)}
        if irregular := source.irregular():
            cells["irregular"] = f"({irregular}) IS TRUE"
        # A segment is text in every format, so that their states merge.
        for i, name in enumerate(source.columns.by):
            cells[f"k{i}"] = f"{source.cell(name)}::VARCHAR"
        named = ", ".join(f"{sql} AS {name}" for name, sql in cells.items())
        return f"SELECT {named} FROM {source.table()}"

    def _values(self, record_batch: pa.RecordBatch, position: int) -> list[Floats]:
        """The numbers and then the time, of rows that start at `position`, if all are readable."""
        source, values, faults = self._source, [], []
        if "irregular" in record_batch.schema.names and record_batch["irregular"].true_count:
            faults.append((record_batch["irregular"].to_pylist().index(True), _WHOLE_ROW))
        for column in range(len(self._numbers) + (source.columns.time is not None)):
            array, is_time = record_batch.column(column), column == len(self._numbers)
            values.append(_floats(array))
            if array.null_count and (
                is_time or not numbers.is_numeric(source.type(self._numbers[column]))
            ):
                faults.append((int(arrow.nulls(array).argmax()), column))
            if is_time and (row := times.first_out_of_range(values[-1])) is not None:
                faults.append((row, column))
        if faults:
            row, column = min(faults)
            raise _Unreadable(position + row, column)
        return values

    def _batch(self, values: list[Floats], record_batch: pa.RecordBatch) -> Batch:
        columns = self._source.columns
        return Batch(
            y_true=values[0],
            y_preds=tuple(values[1 : 1 + len(columns.preds)]),
            w=None if columns.weight is None else values[1 + len(columns.preds)],
            keys=tuple(self._segments(record_batch[f"k{i}"]) for i in range(len(columns.by))),
            t=None if columns.time is None else values[-1],
        )

    def _segments(self, cells: pa.Array) -> Coded:
        """Names are tidied once each, rather than once a row."""
        coded, tidy = coding.column(cells), self._source.segment_name
        names = [(tidy(text) or None) if isinstance(text, str) else None for text in coded.keys]
        return coding.from_dictionary(coded.codes, names)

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
        if column == _WHOLE_ROW:
            if source.loosen(None):
                return
            raise ValueError(f"{source.locate(row)} does not have the header's cells")
        is_time = column == len(self._numbers)
        if is_time and not self._any_time:
            self._any_time = True
            return
        name = [*self._numbers, source.columns.time or ""][column]
        [(text,)] = source.database.rows(
            f"SELECT {source.cell(name)}::VARCHAR FROM {source.table()} LIMIT 1 OFFSET {row}"
        )
        if loose(text) == loose(name) and source.loosen(None):
            return
        if is_time:
            reason = times.why_unreadable(text, source.spelling.time_format)
        elif self._notation_settled or not numbers.marks_that_fit(text):
            reason = numbers.why_unreadable(text)
        else:
            self._settle_notation()
            return
        raise ValueError(f"{source.locate(row)}: {name} is '{printable(text, 40)}', {reason}")

    def _settle_notation(self) -> None:
        before = self._notation
        found = numbers.infer_notation(self._cells_with(".,") | self._cells_with(","))
        if found and before and self._delivered and found.decimal != before.decimal:
            # A 1.234 may have been delivered as a fraction. Without grouping, it will raise.
            found = Notation(found.decimal)
        self._notation, self._notation_settled = found or before, True


def _floats(array: pa.Array) -> Floats:
    """The values, with NaN for null. `to_numpy` would import pandas, which is slow to load."""
    values = np.frombuffer(array.buffers()[1], np.float64, len(array), array.offset * 8)
    if array.null_count:
        values = values.copy()
        values[np.flatnonzero(arrow.nulls(array))] = np.nan
    return values


@np.errstate(all="ignore")
def _sum(values: Floats) -> float:
    total = values.sum()
    return float(total if total == total else values[values == values].sum())
