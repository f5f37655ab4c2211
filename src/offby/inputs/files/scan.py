"""Turns a source's cells into batches, and stops at the first cell that leaves doubt."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from offby.inputs import arrow, time_columns
from offby.inputs.batch import Batch, Floats, segments
from offby.inputs.files import numbers, times
from offby.inputs.files.database import Refused
from offby.inputs.files.numbers import Notation
from offby.inputs.files.sources import Source
from offby.inputs.files.totals import Totals
from offby.inputs.id_columns import id_column
from offby.inputs.names import bare_ids, loose
from offby.inputs.text import printable
from offby.inputs.time_columns import SAMPLE_ROWS
from offby.inputs.times import in_range

if TYPE_CHECKING:
    import pyarrow as pa

# Other types, such as lists, are keys as text.
_KEY_TYPE = re.compile(
    r"(U?(TINYINT|SMALLINT|INTEGER|BIGINT)|BOOLEAN|FLOAT|DOUBLE|DATE|INTERVAL"
    r"|(DECIMAL|TIMESTAMP|period|duration).*)(?<!\[])"
)
_WHOLE_ROW = -1
_LEAST_ROWS = 2**15
_ROWS_PER_SEGMENT = 128  # a batch has a cost for each segment in it, which so many rows outweigh


class _Unreadable(Exception):
    def __init__(self, row: int, column: int) -> None:
        self.row, self.column = row, column


class Scan:
    """Starts with the quickest reading. A fault restarts it with more knowledge or more tolerance.

    Every reading gives the same rows up to the fault, so a restart passes over those `delivered`.
    `position` counts the rows of the latest reading.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._numbers, decimal = source.schema.numbers, source.options.decimal
        self._notation: Notation | None = Notation(decimal or ".", grouped=bool(decimal))
        self._notation_settled = bool(decimal)
        self._any_time = False
        self._time = times.TimeSql("")
        self._segments = 1
        self._keys = [*source.schema.by, *source.others, *bare_ids(source.schema)]
        self.delivered = self.position = 0

    def batches(self) -> Iterator[Batch]:
        source = self._source
        while True:
            try:
                try:
                    query = f"SELECT {self._cells()} FROM {source.table()}"
                    yield from self._read(query, source.check_last_row)
                    return
                except _Unreadable as fault:
                    self._recover(fault.row, fault.column)
            except Refused as error:
                if not source.loosen(error):
                    raise ValueError(source.explain(error)) from error

    def likeness(self) -> object:
        """Equal for files whose first readings differ only in the path."""
        try:
            return self._cells(), self._time, self._source.layout(), self._source.others
        except Refused:
            return self

    def batches_with(self, others: Sequence[Scan]) -> Generator[Batch, None, bool]:
        """Read this file and others like it. Stop, and return False, where one needs a look."""
        source = self._source
        files = [scan._source.file for scan in (self, *others)]
        marker = ", file_index" if source.may_end_in_totals else ""
        while True:
            try:
                query = f"SELECT {self._cells()}{marker} FROM {source.reading(files)}"
                yield from self._read(query, _doubt)
                return True
            except (Refused, _Unreadable):
                if not source.read_as_text():
                    return False

    def _read(self, query: str, suspect: Callable[[int], None]) -> Iterator[Batch]:
        self.position, totals = 0, Totals(suspect)
        has_dates, lacks_zone = self._time.may_be_dates, self._time.lacks_zone
        for rows in self._source.database.batches(query, self._enough_rows):
            values = self._values(rows, self.position)
            has_dates = has_dates and time_columns.are_midnights(values[-1])
            if self._time.zoned and rows["zoned"].true_count:
                lacks_zone = False
            is_local = has_dates or lacks_zone
            start = self.delivered - self.position
            self.position += len(rows)
            if self.position > self.delivered:
                self.delivered = self.position
                yield self._batch([array[start:] for array in values], rows.slice(start), is_local)
            if self._source.may_end_in_totals:
                is_joint = "file_index" in rows.schema.names
                totals.add(values[0], arrow.to_numpy(rows["file_index"]) if is_joint else None)
        totals.end_file()

    def _enough_rows(self) -> int:
        return max(_ROWS_PER_SEGMENT * self._segments, _LEAST_ROWS)

    def _cells(self) -> str:
        """What follows SELECT."""
        source = self._source
        if source.may_group_with_points() and not (self._notation_settled or self.delivered):
            self._notation = self._first_notation()
        values = [
            numbers.number_sql(source.cell(name), source.type(name), self._notation, source.options)
            for name in self._numbers
        ]
        for i, name in enumerate(self._numbers):
            if numbers.is_numeric(source.type(name)):  # so that NULL is always the unreadable
                values[i] = f"coalesce({values[i]}, {numbers.NAN})"
        if source.schema.time is not None:
            self._time = times.time_sql(source, source.schema.time, self._notation, self._any_time)
            values.append(self._time.sql)
        cells = {f"v{i}": sql for i, sql in enumerate(values)}
        if self._time.zoned:
            cells["zoned"] = self._time.zoned
        if irregular := source.irregular():
            cells["irregular"] = f"({irregular}) IS TRUE"
        for i, name in enumerate(self._keys):
            is_key = _KEY_TYPE.fullmatch(source.type(name))
            cells[f"k{i}"] = source.cell(name) + ("" if is_key else "::VARCHAR")
        return ", ".join(f"{sql} AS {name}" for name, sql in cells.items())

    def _values(self, record_batch: pa.RecordBatch, position: int) -> list[Any]:
        """The numbers and then the time, of rows that start at `position`, if all are readable."""
        source, faults = self._source, []
        values: list[Any] = []
        if "irregular" in record_batch.schema.names and record_batch["irregular"].true_count:
            faults.append((record_batch["irregular"].to_pylist().index(True), _WHOLE_ROW))
        for column in range(len(self._numbers) + (source.schema.time is not None)):
            array, is_time = record_batch.column(column), column == len(self._numbers)
            values.append(_floats(array))
            if array.null_count:
                faults.append((int(arrow.nulls(array).argmax()), column))
            if is_time:
                ticks = source.ticks(source.schema.time or "", values[-1], self._time.unit)
                is_out = ~in_range(ticks) & ~np.isnan(values[-1])
                # A typed time leaves no doubt. Out of range, it is invalid as it is in a frame.
                if is_out.any() and not source.type(source.schema.time or "").startswith(
                    ("TIMES", "DATE")
                ):
                    faults.append((int(is_out.argmax()), column))
                values[-1] = ticks
        if faults:
            row, column = min(faults)
            raise _Unreadable(position + row, column)
        return values

    def _batch(self, values: list[Any], record_batch: pa.RecordBatch, is_local: bool) -> Batch:
        source, schema = self._source, self._source.schema
        cells = {n: source.keys(n, record_batch[f"k{i}"]) for i, n in enumerate(self._keys)}
        keys = tuple(segments(cells.pop(name), name, source.padding) for name in schema.by)
        cells |= {name: id_column(cells[name], name, source.padding) for name in bare_ids(schema)}
        self._segments = math.prod(len(column.keys) for column in keys)
        return Batch(
            y_true=values[0],
            y_preds=tuple(values[1 : 1 + len(schema.preds)]),
            w=None if schema.weight is None else values[1 + len(schema.preds)],
            keys=keys,
            t=None if schema.time is None else values[-1],
            zone=None if schema.time is None else source.zone(schema.time),
            is_local=is_local,
            has_text_keys=not source.has_types,
            others=cells,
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
        if column == _WHOLE_ROW:
            if source.loosen(None):
                return
            raise ValueError(f"{source.locate(row)} does not have the header's cells")
        is_time = column == len(self._numbers)
        if is_time and not self._any_time:
            self._any_time = True
            return
        name = [*self._numbers, source.schema.time or ""][column]
        [(text,)] = source.database.rows(
            f"SELECT {source.cell(name)}::VARCHAR FROM {source.table()} LIMIT 1 OFFSET {row}"
        )
        if loose(text) == loose(name) and source.loosen(None):
            return
        if is_time:
            reason = times.why_unreadable(text, source.options.time_format)
        elif self._notation_settled or not numbers.marks_that_fit(text):
            reason = numbers.why_unreadable(text)
        else:
            self._settle_notation()
            return
        raise ValueError(f"{source.locate(row)}: {name} is '{printable(text, 40)}', {reason}")

    def _settle_notation(self) -> None:
        before = self._notation
        found = numbers.infer_notation(self._cells_with(".,") | self._cells_with(","))
        if found and before and self.delivered and found.decimal != before.decimal:
            # A 1.234 may have been delivered as a fraction. Without grouping, it will raise.
            found = Notation(found.decimal)
        self._notation, self._notation_settled = found or before, True


def _floats(array: pa.Array) -> Floats:
    values = arrow.to_numpy(array)
    return np.ma.filled(values, np.nan) if array.null_count else values  # `np.ma` is slow to load


def _doubt(row: int) -> NoReturn:
    raise _Unreadable(row, _WHOLE_ROW)
