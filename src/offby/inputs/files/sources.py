"""A file as a table in SQL, whatever its format."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

from offby.inputs import zones
from offby.inputs.batch import Floats
from offby.inputs.files import documents
from offby.inputs.files.database import Database, Refused, literal
from offby.inputs.files.opening import File
from offby.inputs.names import NoColumnError, inner_steps, loose, others, positions, root, wanted
from offby.inputs.paths import partitions
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.text import not_utf8, printable
from offby.inputs.time_columns import SAMPLE_ROWS, from_numbers
from offby.inputs.zones import Ticks

TEXT = "VARCHAR"


class Source:
    """Columns are called `c0`, `c1` and so on in SQL, so users' names never become identifiers."""

    padding = ""  # what is stripped from a segment's name
    may_end_in_totals = False
    has_types = False
    may_nest = True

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
        found = positions(self.file.name, [*self.header, *folders], self.schema, self.may_nest)
        rest = others([*self.header, *folders], found, self.schema)
        self.others, found = list(rest), found | rest
        values = dict(enumerate(folders.values(), len(self.header)))
        self.constants = {name: values[i] for name, i in found.items() if i in values}
        self.positions = {name: i for name, i in found.items() if i not in values}
        self.inner: dict[str, tuple[str, str]] = {}  # the SQL and type of a value inside a column
        for name in wanted(self.schema).keys() & self.positions.keys():
            self._look_inside(name, inner_steps(name, self.header[self.positions[name]]))
        for name in self.schema.numbers:
            if name in self.constants or self.type(name).startswith("period"):
                raise ValueError(
                    f"{self.file.name}: {name} is a segment or a time, not a column of numbers"
                )

    def _look_inside(self, name: str, steps: Sequence[str | int]) -> None:
        """Note in `inner` how to reach the values, if they are not the column's cells."""

    def _no_field(self, name: str, content: str) -> NoColumnError:
        column = self.header[self.positions[name]]
        error = NoColumnError(
            f"{self.file.name} has no field '{name}': {column} holds {printable(content, 200)}"
        )
        error.header = self.header
        return error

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
        return self.inner[name][0] if name in self.inner else f"c{self.positions[name]}"

    def type(self, name: str) -> str:
        if name in self.constants:
            is_whole = self.has_types and re.fullmatch("0|-?[1-9][0-9]{0,17}", self.constants[name])
            return "BIGINT" if is_whole else TEXT
        if name in self.inner:
            return self.inner[name][1]
        return self.types.get(self.positions[name], TEXT)

    def zone(self, name: str) -> str | None:
        return zones.of_column(self.type(name).partition(" IN ")[2])

    def keys(self, name: str, cells: Any) -> Any:
        """A column from SQL, in the type that the file has for it."""
        return cells

    def ticks(self, name: str, times: Floats, unit: str | None) -> Ticks:
        """A column of times from SQL, in microseconds."""
        return from_numbers(times, unit)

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


class Text(Source):
    """A format without types. Its numbers are at first expected to be plain, which is quickest."""

    padding = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

    def __init__(self, file: File, schema: Schema, options: FileOptions, database: Database):
        super().__init__(file, schema, options, database)
        numeric = {self.positions[name] for name in schema.numbers}
        as_text = [*schema.by, *schema.ids, *self.others, schema.time, *self.inner]
        is_shared = not numeric.isdisjoint(self.positions.get(name or "") for name in as_text)
        if not (is_shared or options.decimal == "," or self.may_group_with_points()):
            self.types = dict.fromkeys(numeric, "DOUBLE")

    def read_as_text(self) -> bool:
        was_typed, self.types = bool(self.types), {}
        return was_typed


class Json(Text):
    """JSON Lines, or one array of objects."""

    _nesting: frozenset[int] = frozenset()  # the columns that paths lead into

    def _read_header(self) -> list[str]:
        self.file = documents.as_lines(self.file, self.schema)
        keys = self._keys(f"LIMIT {SAMPLE_ROWS}")
        found = set(map(loose, [*keys, *partitions(self.file.name)]))
        if all({loose(name), loose(root(name))} & found for name in wanted(self.schema)):
            return keys
        return self._keys("")

    def _look_inside(self, name: str, steps: Sequence[str | int]) -> None:
        if not steps:
            return
        escaped = (str(step).replace("~", "~0").replace("/", "~1") for step in steps)
        column, pointer = f"c{self.positions[name]}", literal("/" + "/".join(escaped))
        self.inner[name] = f"json_extract_string({column}, {pointer})", TEXT
        self._nesting |= {self.positions[name]}
        rows = f"SELECT {column} FROM {self.table()} WHERE"
        try:
            if not self.database.rows(f"{rows} json_exists({column}, {pointer}) LIMIT 1"):
                first = self.database.rows(f"{rows} {column} IS NOT NULL LIMIT 1")
                raise self._no_field(name, first[0][0] if first else "null")
        except Refused as error:
            raise ValueError(self.explain(error)) from error

    def cell(self, name: str) -> str:
        cell = super().cell(name)
        if self.types or name not in self.schema.numbers:
            return cell
        only = rf"""regexp_replace({cell}, '^\["?([^]",[]*)"?\]$', '\1')"""
        return f"(CASE WHEN starts_with({cell}, '[') THEN {only} ELSE {cell} END)"

    def _keys(self, limit: str) -> list[str]:
        objects = f"FROM read_json_objects({self.file.sql([self.file])}, format = 'auto') {limit}"
        query = f"SELECT DISTINCT unnest(json_keys(json)) FROM ({objects}) LIMIT {SAMPLE_ROWS}"
        return sorted(key for (key,) in self.database.rows(query))

    def reading(self, files: Sequence[File]) -> str:
        chosen = sorted(set(self.positions.values()))
        kinds = self.types | dict.fromkeys(self._nesting, "JSON")
        types = ", ".join(f"{literal(self.header[i])}: '{kinds.get(i, TEXT)}'" for i in chosen)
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
