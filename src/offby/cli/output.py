"""Rows of results as JSON Lines or CSV."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, tzinfo
from typing import Any

from offby.inputs import times
from offby.inputs.text import printable

Row = Mapping[str, Any]
# Where a formula could start: in some countries, a spreadsheet splits cells at semicolons.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def print_json(rows: Iterable[Row]) -> None:
    """One object a line, with undefined figures as null."""
    for row in rows:
        defined = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
        sys.stdout.write(json.dumps(defined, default=str) + "\n")


def print_csv(rows: Sequence[Row]) -> None:
    """A header and a line a row. Text is quoted, and an undefined figure is an empty cell."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_STRINGS, lineterminator="\n")
    writer.writerows([map(_cell, names)] if names else [])
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return None if isinstance(value, float) and not math.isfinite(value) else value
    return _FORMULA.sub(r"\1'", printable(value))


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
