"""A file as a table in SQL, whatever its format."""

import base64
import copy
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from offby.inputs import arrow, zones
from offby.inputs.files import documents
from offby.inputs.files.database import Database, Refused, literal, literals
from offby.inputs.files.opening import File
from offby.inputs.names import loose, positions, wanted
from offby.inputs.paths import partitions
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.text import not_utf8
from offby.inputs.time_columns import SAMPLE_ROWS

TEXT = "VARCHAR"


class Source:
    """Columns are called `c0`, `c1` and so on in SQL, so users' names never become identifiers."""

    padding = ""  # what is stripped from a segment's name
    may_end_in_totals = False
    has_types = False

    def __init__(self, file: File, schema: Schema, options: FileOptions, database: Database):
        self.file, self.schema, self.options, self.database = file, schema, options, database
        self.types: dict[int, str] = {}
        try:
            self.header = self._read_header()
        except Refused as error:
            raise ValueError(self.explain(error)) from error
        self._find_columns()

    def _find_columns(self) -> None:
        """A segment or time that the file lacks may be in the name of a folder: a constant."""
        own = set(map(loose, self.header))
        folders = {k: v for k, v in partitions(self.file.name).items() if loose(k) not in own}
        found = positions(self.file.name, [*self.header, *folders], self.schema)
        values = dict(enumerate(folders.values(), len(self.header)))
        self.constants = {name: values[i] for name, i in found.items() if i in values}
        self.positions = {name: i for name, i in found.items() if i not in values}
        if name := next((name for name in self.schema.numbers if name in self.constants), None):
            raise ValueError(
                f"{self.file.name} has {name} only in a folder's name, not as a column"
            )

    def _sought(self) -> set[str]:
        """The loose names that the header must have."""
        return set(map(loose, wanted(self.schema))) - set(map(loose, partitions(self.file.name)))

    @classmethod
    def of_each(
        cls, files: list[File], schema: Schema, options: FileOptions, database: Database
    ) -> Iterator[Self]:
        return (cls(file, schema, options, database) for file in files)

    def _read_header(self) -> list[str]:
        raise NotImplementedError

    def reading(self, files: Sequence[File]) -> str:
        """SQL for the rows of files that are laid out like this one."""
        raise NotImplementedError

    def table(self) -> str:
        """What follows FROM."""
        return self.reading([self.file])

    def layout(self) -> Any:
        """Equal for files that `reading` may take together."""
        return self.reading(())

    def cell(self, name: str) -> str:
        if name in self.constants:
            return f"{literal(self.constants[name])}::{self.type(name)}"
        return f"c{self.positions[name]}"

    def type(self, name: str) -> str:
        if name in self.constants:
            is_whole = self.has_types and re.fullmatch("0|-?[1-9][0-9]{0,17}", self.constants[name])
            return "BIGINT" if is_whole else TEXT
        return self.types.get(self.positions[name], TEXT)

    def zone(self, name: str) -> str | None:
        return zones.of_column(self.type(name).partition("TIMESTAMP IN ")[2])

    def keys(self, name: str, cells: Any) -> Any:
        """A column from SQL, in the type that the file has for it."""
        return cells

    def periods(self, name: str, ordinals: NDArray[Any]) -> Any:
        """A column of pandas periods, which are stored as counts that only pandas can read."""
        try:
            import pandas as pd
        except ImportError:
            raise ValueError(
                f"{self.file.name}: {name} holds pandas periods: install pandas"
            ) from None
        counts = np.ma.filled(ordinals, pd.NaT.value)
        return pd.Series(pd.arrays.PeriodArray(counts, dtype=self.type(name)))

    def first_cell(self, name: str) -> str:
        """The first row's text in a column, if that is known without a query."""
        return self.constants.get(name, "")

    def irregular(self) -> str | None:
        """SQL that is true of a row which cannot be taken as it stands, if there can be one."""
        return None

    def may_group_with_points(self) -> bool:
        """Whether 1.234 could well be a whole number here."""
        return False

    def read_as_text(self) -> bool:
        """Stop expecting every number to be a plain one, if that was so."""
        return False

    def loosen(self, refusal: Refused | None) -> bool:
        """Take on a tolerance that may get past a refusal or an unreadable row, if one is left."""
        return self.read_as_text()

    def locate(self, index: int) -> str:
        """The place of row `index`, for a message. Raises if the row as a whole is at fault."""
        return f"{self.file.name}, row {index + 1:,}"

    def check_last_row(self, index: int) -> None:
        """Called when the last row, `index`, holds the sum of the others."""

    def explain(self, error: Refused) -> str:
        cause = re.sub(r"^(\w+ )+Error: ", "", str(error).partition("\n")[0])
        return f"{self.file.name} cannot be read as {self.file.format}: {cause:.300}"


class Parquet(Source):
    has_types = True

    @classmethod
    def of_each(
        cls, files: list[File], schema: Schema, options: FileOptions, database: Database
    ) -> Iterator[Self]:
        """One query tells which files have one schema, and so need one look between them."""
        schemas: dict[str, list[Any]] = {}
        with suppress(Refused):  # the file at fault will say so
            for query in (_schemas(files), _arrow_schemas(files)) if files[1:] else ():
                for path, *node in database.rows(f"FROM {query}"):
                    schemas.setdefault(path, []).append(node)
        for _, (first, *others) in groupby(files, lambda file: schemas.get(str(file.path), file)):
            yield (model := cls(first, schema, options, database))
            for file in others:
                source = copy.copy(model)
                source.file = file
                source._find_columns()
                yield source

    def _read_header(self) -> list[str]:
        described = self.database.rows(f"DESCRIBE FROM read_parquet({self.file.sql([self.file])})")
        self.types = {i: row[1] for i, row in enumerate(described)}
        # DuckDB renames columns that differ only in case, so the names come from the schema.
        _, *nodes = self.database.rows(f"SELECT name, num_children FROM {_schemas([self.file])}")
        names, nested = [], 0
        for name, children in nodes:
            if nested:
                nested -= 1
            else:
                names.append(name)
            nested += children or 0
        for (stored,) in self.database.rows(f"SELECT value FROM {_arrow_schemas([self.file])}"):
            finer = _finer_types(stored)
            self.types |= {i: finer[name] for i, name in enumerate(names) if name in finer}
        return names

    def keys(self, name: str, cells: Any) -> Any:
        import pyarrow as pa

        kind = self.type(name)
        if kind.startswith("period"):
            return self.periods(name, arrow.to_numpy(cells))
        if kind.startswith("duration"):
            return cells.view(pa.type_for_alias(kind))
        return cells.cast(pa.timestamp("us", zone)) if (zone := self.zone(name)) else cells

    def layout(self) -> Any:
        # DuckDB matches the files' columns by name, and casts them to the first one's types.
        return self.header, self.types

    def reading(self, files: Sequence[File]) -> str:
        aliases = ", ".join(f"c{i}" for i in range(len(self.header)))
        return f"read_parquet({self.file.sql(files)}) AS file({aliases})"


def _schemas(files: Sequence[File]) -> str:
    return f"parquet_schema([{literals(file.pattern for file in files)}])"


def _arrow_schemas(files: Sequence[File]) -> str:
    paths = literals(file.pattern for file in files)
    return f"parquet_kv_metadata([{paths}]) WHERE key = 'ARROW:schema'"


def _finer_types(stored: bytes) -> dict[str, str]:
    """The types that Parquet itself lacks, from the schema that Arrow's writers add."""
    import pyarrow as pa

    types = {}
    with suppress(pa.ArrowException, OSError, ValueError):  # the file is sound without it
        for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))):
            kind, notes = field.type, field.metadata or {}
            if pa.types.is_duration(kind):
                types[field.name] = str(kind)
            elif getattr(kind, "tz", None):
                types[field.name] = f"TIMESTAMP IN {kind.tz}"
            elif arrow.is_period(kind):
                types[field.name] = f"period[{kind.freq}]"
            elif notes.get(b"ARROW:extension:name") == b"pandas.period":  # pandas is not loaded
                freq = json.loads(notes[b"ARROW:extension:metadata"])["freq"]
                types[field.name] = f"period[{freq}]"
    return types


class Text(Source):
    """A format without types. Its numbers are at first expected to be plain, which is quickest."""

    padding = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

    def __init__(self, file: File, schema: Schema, options: FileOptions, database: Database):
        super().__init__(file, schema, options, database)
        numeric = {self.positions[name] for name in schema.numbers}
        n_uses = len(numeric) + len(schema.by) + (schema.time is not None)
        is_shared = n_uses > len(set(self.positions.values())) + len(self.constants)
        if not (is_shared or options.decimal == "," or self.may_group_with_points()):
            self.types = dict.fromkeys(numeric, "DOUBLE")

    def read_as_text(self) -> bool:
        was_typed, self.types = bool(self.types), {}
        return was_typed


class Json(Text):
    """JSON Lines, or one array of objects."""

    def _read_header(self) -> list[str]:
        self.file = documents.as_lines(self.file, self.schema)
        keys = self._keys(f"LIMIT {SAMPLE_ROWS}")
        if self._sought() <= set(map(loose, keys)):
            return keys
        return self._keys("")

    def _keys(self, limit: str) -> list[str]:
        objects = f"FROM read_json_objects({self.file.sql([self.file])}, format = 'auto') {limit}"
        query = f"SELECT DISTINCT unnest(json_keys(json)) FROM ({objects}) LIMIT {SAMPLE_ROWS}"
        return sorted(key for (key,) in self.database.rows(query))

    def reading(self, files: Sequence[File]) -> str:
        chosen = sorted(set(self.positions.values()))
        types = ", ".join(f"{literal(self.header[i])}: '{self.types.get(i, TEXT)}'" for i in chosen)
        aliases = ", ".join(f"c{i}" for i in chosen)
        options = f"format = 'auto', records = true, columns = {{{types}}}"
        return f"read_json({self.file.sql(files)}, {options}) AS file({aliases})"

    def locate(self, index: int) -> str:
        return f"{self.file.name}, record {index + 1:,}"

    def explain(self, error: Refused) -> str:
        found = re.search(r" in (?:line|record/value) (\d+): (.*)", str(error))
        if not found:
            return super().explain(error)
        # DuckDB counts records, and for bad syntax it names the one after.
        number = int(found[1]) - ("Malformed JSON" in str(error))
        place = f"{self.file.name}, record {number:,}"
        if "utf-8" in found[2].lower():
            return f"{place} {not_utf8()}"
        return f"{place} is not a sound JSON object: {found[2].partition('. ')[0]:.200}"
