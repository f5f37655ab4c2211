"""CSV and its kin. The header is the first row that holds the chosen names.

DuckDB's sniffer is not used: given one ragged row, it may take all above it for a title.
"""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import IO

from offby.inputs.files.database import Database, Refused, literal
from offby.inputs.files.numbers import marks_that_fit
from offby.inputs.files.opening import File, chunks
from offby.inputs.files.sources import TEXT, Text
from offby.inputs.names import loose
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.text import not_utf8
from offby.inputs.time_columns import SAMPLE_ROWS

MAX_LINE_BYTES = 2_000_000
MAX_TITLE_ROWS = 100
MAX_COLUMNS = 20_000
_DELIMITERS = (",", ";", "\t", "|", " ")
_SPACED_CELL = re.compile(r'(?:"[^"]*"|[^ \n])+')
_PADDING = literal(" \t\xa0\ufeff")
_NEVER_WRITTEN = "\x01\x02"
# Room for the empty cells that trailing delimiters make.
_SPARE_CELLS = 4
_RAGGED = re.compile(r"Expected Number of Columns: \d+ Found: (\d+)")
_TOTAL = re.compile(r"\W*(grand )?(total[es]?|totaal|sum|summe|somme|gesamt)\W*", re.IGNORECASE)


class Delimited(Text):
    """Read strictly at first, which is quickest. Each tolerance is added once a row needs it."""

    may_end_in_totals = True
    may_nest = False

    def __init__(self, file: File, schema: Schema, options: FileOptions, database: Database):
        self._filtered = self._rewritten = False
        self._padded: Refused | None = None  # the refusal that made it pad short rows
        super().__init__(file, schema, options, database)

    def _read_header(self) -> list[str]:
        csv.field_size_limit(MAX_LINE_BYTES)
        self._delimiter, self._header_rows, self._header_lines, header = self._find_header()
        if len(header) > MAX_COLUMNS:
            raise ValueError(f"{self.file.name} has more than the limit of {MAX_COLUMNS:,} columns")
        if self._delimiter == " " and self._is_aligned(header):
            header = list(filter(None, header))
            self._rewrite(lambda text: (" ".join(_SPACED_CELL.findall(row)) + "\n" for row in text))
        self._width = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
        try:
            list(islice(_records(self._head(), self._delimiter, strict=True), self._header_rows))
        except csv.Error:
            # A stray quote in the rows that DuckDB skips would make it skip data too.
            self._rewrite()
        return header

    def _is_aligned(self, header: list[str]) -> bool:
        """Whether runs of spaces line the cells up, rather than stand for empty ones."""
        rows = [header, *filter(any, self._first_rows(SAMPLE_ROWS))]
        return len({sum(map(bool, row)) for row in rows}) == 1 and not all(map(all, rows))

    def _head(self) -> Iterator[str]:
        """The first lines, which are read only as far as they are needed."""
        with self.file.open_text() as text:
            left = MAX_LINE_BYTES
            while line := text.readline(left):
                left -= len(line)
                yield line

    def _find_header(self) -> tuple[str, int, int, list[str]]:
        """The delimiter, the rows and lines that end with the header, and its cells.

        Failing a row with every name, it is the likeliest one, for the error to list.
        """
        names, skip = self._sought(), self.options.skip
        first, last = (0, MAX_TITLE_ROWS) if skip is None else (skip, skip)
        best: tuple[str, int, int, list[str]] = (",", 0, 0, [])
        best_fit = (0, 0, 0)
        for delimiter in [self.options.delimiter] if self.options.delimiter else _DELIMITERS:
            rows = enumerate(_records(self._head(), delimiter), 1)
            for row, (line, cells) in islice(rows, first, last + 1):
                present = [loose(cell) for cell in cells[: MAX_COLUMNS + 1] if cell.strip()]
                words = sum(cell[:1].isalpha() for cell in present)
                fit = len(names.intersection(present)), words, len(present)
                # Any title splits at spaces, so only the names speak for those.
                if fit > best_fit and (delimiter != " " or fit[0] > best_fit[0] or not best[1]):
                    best, best_fit = (delimiter, row, line, cells), fit
                if fit[0] == len(names):
                    return best
        return best

    def _rewrite(self, edit: Callable[[IO[str]], Iterator[str]] = chunks) -> None:
        """Go on from a copy with one kind of line end, and blank lines for title and header."""
        with self.file.open_text() as text:
            for _ in range(self._header_lines):
                text.readline()
            self.file = self.file.rewritten(chain("\n" * self._header_lines, edit(text)))
        self._header_rows, self._rewritten = self._header_lines, True

    def _cells(self) -> list[str]:
        return [f"c{i}" for i in range(len(self.header) + (_SPARE_CELLS if self._padded else 0))]

    def reading(self, files: Sequence[File]) -> str:
        cells = self._cells()
        types = ", ".join(f"{cell}: '{self.types.get(i, TEXT)}'" for i, cell in enumerate(cells))
        options = (
            f"{self.file.sql(files)}, auto_detect = false, header = false, "
            f"skip = {self._header_rows}, delim = {literal(self._delimiter)}, "
            f"quote = '\"', escape = '\"', max_line_size = {MAX_LINE_BYTES}, columns = {{{types}}}"
        )
        if self._padded:
            # No cell holds this nullstr, so NULL now marks the cells that a row lacks. Never add
            # parallel = false: with padding, it drops in silence all after an unclosed quote.
            options += f", null_padding = true, nullstr = {literal(_NEVER_WRITTEN)}"
        return f"read_csv({options})"

    def table(self, numbered: bool = False) -> str:
        rows = super().table()
        if numbered:
            rows = f"(SELECT row_number() OVER () - 1 AS n, * FROM {rows})"
        if not self._filtered:
            return rows
        dropped = _blank(self._cells())
        if not "-" <= self.header[self.positions[self.schema.true]] < ":":
            # Joined files repeat the header. One made of numbers could not be told from data.
            dropped += " OR " + " AND ".join(
                f"{_trim(f'c{i}')} IS NOT DISTINCT FROM {_trim(literal(self.header[i]))}"
                for i in self.positions.values()
            )
        return (
            f"(FROM {rows} WHERE CASE WHEN {self._has_target()} THEN true ELSE NOT ({dropped}) END)"
        )

    def _has_target(self) -> str:
        """SQL for a quick test, of the first character, that spares most rows the slow ones."""
        cell = self.cell(self.schema.true)
        return f"{cell} >= '-' AND {cell} < ':'"

    def _first_rows(self, n: int) -> list[list[str]]:
        records = islice(_records(self._head(), self._delimiter), self._header_rows, None)
        return [cells for _, cells in islice(records, n)]

    def first_cell(self, name: str) -> str:
        if name in self.constants:
            return self.constants[name]
        position = self.positions[name]
        return next((row[position] for row in self._first_rows(1) if position < len(row)), "")

    def irregular(self) -> str | None:
        true, preds = self.cell(self.schema.true), list(map(self.cell, self.schema.preds))
        preds = preds or [true]  # a table of labels has none
        if self._padded:
            # A short row that lacks a number is skipped. If it has them, they may be cut or moved.
            short = (
                f"c{self._width - 1} IS NULL AND {true} <> '' AND concat({', '.join(preds)}) <> ''"
            )
            spare = (f"c{len(self.header) + i}" for i in range(_SPARE_CELLS))
            return f"{short} OR NOT ({_blank(spare)})"
        if self._filtered:
            return None
        if self.types:
            return " AND ".join(f"{cell} IS NULL" for cell in [true, *preds])
        # One more column mostly shows that a row is not blank, at less cost than all of them.
        others = (f"c{i}" for i in range(self._width) if i not in self.positions.values())
        blank = _blank([true, *preds, *islice(others, 1)])
        return f"CASE WHEN {self._has_target()} THEN false ELSE {blank} END"

    def may_group_with_points(self) -> bool:
        return self._delimiter == ";" or (self._delimiter != "," and self._has_suspect_points)

    @cached_property
    def _has_suspect_points(self) -> bool:
        """Between tabs, three decimals are common. They are suspect beside numbers with none."""
        rows = self._first_rows(SAMPLE_ROWS)
        for i in (self.positions[name] for name in self.schema.numbers):
            cells = [row[i].strip() for row in rows if i < len(row)]
            pointed = [cell for cell in cells if "." in cell]
            has_whole = any(cell.lstrip("-").isdecimal() for cell in cells)
            if has_whole and pointed and all(len(marks_that_fit(cell)) == 2 for cell in pointed):
                return True
        return False

    def loosen(self, refusal: Refused | None) -> bool:
        if refusal and not self._padded and _RAGGED.search(str(refusal)):
            self.types, self._filtered, self._padded = {}, True, refusal
            return True
        if self.read_as_text():
            return True
        if refusal is None:
            changed, self._filtered = not self._filtered, True
            return changed
        if not self._rewritten and self._mixes_line_ends():
            self._rewrite()
            return True
        return False

    def _mixes_line_ends(self) -> bool:
        with self.file.open_text() as text:
            while text.read(MAX_LINE_BYTES):
                if isinstance(text.newlines, tuple):  # type: ignore[attr-defined]
                    return True
        return False

    def _row(self, index: int) -> tuple[str, list[str]]:
        """The place and the cells of a row. DuckDB numbers rows, and people go by lines."""
        if self._filtered:
            numbered = self.table(numbered=True)
            [(index,)] = self.database.rows(f"SELECT n FROM {numbered} LIMIT 1 OFFSET {index}")
        with self.file.open_text() as text:
            records = islice(_records(text, self._delimiter), self._header_rows, None)
            rows = (row for row in records if row[1])
            line, cells = next(islice(rows, index, None), (self._header_lines + index + 1, []))
        return f"{self.file.name}, line {line:,}", cells

    def locate(self, index: int) -> str:
        place, cells = self._row(index)
        _refuse_total(place, cells[:1])
        if 0 < len(cells) < self._width or "".join(cells[len(self.header) :]).strip():
            raise ValueError(self._ragged(place, len(cells)))
        return place

    def check_last_row(self, index: int) -> None:
        _refuse_total(*self._row(index))

    def _ragged(self, place: str, cells: int) -> str:
        message = f"{place} has {cells} of the header's {self._width} cells: complete or remove it"
        if cells > self._width:
            message = (
                f"{place} has more cells than the header's {self._width}: "
                f"a value with '{self._delimiter}' in it needs double quotes"
            )
        return message

    def explain(self, error: Refused) -> str:
        # DuckDB cannot pad rows in a file whose cells span lines, so the short row is the fault.
        message = str(self._padded if "support null_padding" in str(error) else error)
        line = re.search(r"CSV Error on Line: (\d+)", message)
        place = f"{self.file.name}, line {int(line[1]):,}" if line else self.file.name
        if found := _RAGGED.search(message):
            return self._ragged(place, int(found[1]))
        if "Invalid unicode" in message:
            return f"{place} {not_utf8()}"
        if "unterminated quote" in message or "invalid state" in message:
            return f'{place} has a quote that does not end its cell: inside quotes, write " as ""'
        if "Maximum line size" in message:
            return f"{place} is longer than the limit of {MAX_LINE_BYTES:,} bytes"
        return super().explain(error)


def _records(
    lines: Iterable[str], delimiter: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row's last line number and its cells. For the header and for messages only."""
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict
    )
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error:
        if strict:
            raise


def _refuse_total(place: str, cells: list[str]) -> None:
    if any(map(_TOTAL.fullmatch, cells)):
        raise ValueError(f"{place} is the total of the rows above, not a sample: remove it")


def _trim(cell: str) -> str:
    return f"trim({cell}, {_PADDING})"


def _blank(cells: Iterable[str]) -> str:
    return _trim(f"concat({', '.join(cells)})") + " = ''"
