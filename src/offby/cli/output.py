"""Rows of results as JSON Lines or CSV."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, tzinfo
from itertools import batched, chain, groupby
from typing import Any

import msgspec

from offby.inputs import times
from offby.inputs.text import printable

Row = Mapping[str, Any]
_JSON = json.JSONEncoder(default=str)
_LINES_A_WRITE = 1024
# Where a formula could start: in some countries, a spreadsheet splits cells at semicolons.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def print_json(rows: Iterable[Row]) -> None:
    """One object a line, with undefined figures as null."""
    for names, alike in groupby(rows, tuple):
        fields = (f"{_JSON.encode(name).replace('%', '%%')}: %s" for name in names)
        _print_lines("{" + ", ".join(fields) + "}", names, alike, _JSON.encode, "null")


def print_csv(rows: Sequence[Row]) -> None:
    """A header and a line a row. Text is quoted, and an undefined figure is an empty cell."""
    if names := list(dict.fromkeys(chain.from_iterable(rows))):
        print(",".join(map(_cell, names)))
        # A line of one empty cell would be taken for no row.
        _print_lines(",".join(["%s"] * len(names)), names, rows, _cell, "" if names[1:] else '""')


def _print_lines(
    form: str, names: Sequence[str], rows: Iterable[Row], spell: Callable[[Any], str], null: str
) -> None:
    """Figures are spelled a column at a time, which is many times quicker than by `repr`."""

    def spelled(column: list[Any]) -> list[str]:
        if set(map(type, column)) <= {int, float}:
            return msgspec.json.encode(column).decode()[1:-1].replace("null", null).split(",")
        return [null if _is_undefined(value) else spell(value) for value in column]

    for some in batched(rows, _LINES_A_WRITE, strict=False):
        columns = [spelled([row.get(name) for row in some]) for name in names]
        sys.stdout.write("\n".join(map(form.__mod__, zip(*columns, strict=True))) + "\n")


def _is_undefined(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return str(value)
    return '"' + _FORMULA.sub(r"\1'", printable(value)).replace('"', '""') + '"'


def spread_keys(rows: Sequence[Row], by: Sequence[str]) -> list[Row]:
    """With a first column for each of `by` in place of `key`, named as in `to_frame`."""
    taken = {name for row in rows for name in row} - {"key"}
    names = [name + "_key" * (name in taken) for name in by]

    def spread(row: Row) -> Row:
        parts = key if isinstance(key := row.get("key"), tuple) and by[1:] else [key] * len(by)
        model = {"model": row["model"]} if "model" in row else {}
        rest = {name: value for name, value in row.items() if name != "key"}
        return model | dict(zip(names, parts, strict=True)) | rest

    return list(map(spread, rows))


def format_time(seconds: float, zone: tzinfo = UTC) -> str:
    """Epoch seconds in ISO 8601.

    >>> format_time(86400)
    '1970-01-02T00:00:00Z'
    """
    moment = times.to_datetime(round(seconds * 1e6)).astimezone(zone)
    return moment.isoformat().replace("+00:00", "Z")
