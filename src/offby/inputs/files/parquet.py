"""Parquet files, with the types that Arrow and pandas note in them."""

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

from offby.inputs import arrow
from offby.inputs.batch import Floats
from offby.inputs.files.database import Database, Refused, literal, literals
from offby.inputs.files.opening import File
from offby.inputs.files.sources import Source
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.time_columns import from_numbers
from offby.inputs.zones import Ticks

_LIST = re.compile(r"\[\d*\]$")
# Spark and Hive write instants in these older forms, which SQL shows as times with no zone.
_IS_OLD_INSTANT = "type = 'INT96' OR (converted_type LIKE 'TIMESTAMP%' AND logical_type IS NULL)"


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
        query = f"SELECT name, num_children, {_IS_OLD_INSTANT} FROM {_schemas([self.file])}"
        _, *nodes = self.database.rows(query)
        names, nested = list[str](), 0
        for name, children, is_instant in nodes:
            if nested:
                nested -= 1
            else:
                if is_instant:
                    self.types[len(names)] += " OF INSTANTS"
                names.append(name)
            nested += children or 0
        for (stored,) in self.database.rows(f"SELECT value FROM {_arrow_schemas([self.file])}"):
            finer = _finer_types(stored)
            self.types |= {
                i: finer[name].replace("{}", self.types[i])
                for i, name in enumerate(names)
                if name in finer
            }
        return names

    def _look_inside(self, name: str, steps: Sequence[str | int]) -> None:
        cell, kind = self.cell(name), self.type(name)
        for step in steps:
            if not (kind.startswith(("STRUCT", "MAP")) or _LIST.search(kind)):
                raise self._no_field(name, self.type(name))
            cell += f"[{step + 1 if isinstance(step, int) else literal(step)}]"
            kind = self._type_of(name, cell)
        if _LIST.search(kind) and name in self.schema.numbers:
            message = literal(f"{name} has lists of several numbers: choose one, as in {name}[0]")
            cell = f"(CASE WHEN len({cell}) > 1 THEN error({message}) ELSE {cell}[1] END)"
            kind = self._type_of(name, cell)
        if cell != self.cell(name):
            self.inner[name] = cell, kind

    def _type_of(self, name: str, cell: str) -> str:
        try:
            return str(self.database.rows(f"DESCRIBE SELECT {cell} FROM {self.table()}")[0][1])
        except Refused:
            raise self._no_field(name, self.type(name)) from None

    def keys(self, name: str, cells: Any) -> Any:
        import pyarrow as pa

        kind = self.type(name)
        if kind.startswith("period"):
            return self._periods(name, arrow.to_numpy(cells))
        if kind.startswith("duration"):
            return cells.view(pa.type_for_alias(kind))
        return (
            cells.cast(pa.timestamp(cells.type.unit, zone)) if (zone := self.zone(name)) else cells
        )

    def ticks(self, name: str, times: Floats, unit: str | None) -> Ticks:
        if unit != "period":
            return from_numbers(times, unit)
        ordinals = np.ma.MaskedArray(np.nan_to_num(times).astype(np.int64), np.isnan(times))
        return from_numbers(self._periods(name, ordinals), None)

    def _periods(self, name: str, ordinals: NDArray[Any]) -> Any:
        """A column of pandas periods, which are stored as counts that only pandas can read."""
        try:
            import pandas as pd
        except ImportError:
            raise ValueError(
                f"{self.file.name}: {name} holds pandas periods: install pandas"
            ) from None
        counts = np.ma.filled(ordinals, pd.NaT.value)
        return pd.Series(pd.arrays.PeriodArray(counts, dtype=self.type(name)))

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
    """Types that Parquet lacks, from the schema that Arrow's writers add. {} is SQL's type."""
    import pyarrow as pa

    types = {}
    with suppress(pa.ArrowException, OSError, ValueError):  # the file is sound without it
        for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))):
            kind, notes = field.type, field.metadata or {}
            if pa.types.is_duration(kind):
                types[field.name] = str(kind)
            elif getattr(kind, "tz", None):
                types[field.name] = f"{{}} IN {kind.tz}"
            elif arrow.is_period(kind):
                types[field.name] = f"period[{kind.freq}]"
            elif notes.get(b"ARROW:extension:name") == b"pandas.period":  # pandas is not loaded
                freq = json.loads(notes[b"ARROW:extension:metadata"])["freq"]
                types[field.name] = f"period[{freq}]"
    return types
