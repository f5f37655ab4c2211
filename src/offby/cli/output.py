"""Rows of results, as a table for people or as JSON Lines."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from rich.cells import cell_len

from offby.cli.text import printable

Row = Mapping[str, Any]

HEADLINE_METRICS = ("rmse", "mae", "bias", "mape", "r2")
_PERCENTAGES = {"mape", "smape", "wape", "nrmse", "within"}
_DIGITS = 6
_WIDEST_CELL = 60
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def print_json(rows: Iterable[Row]) -> None:
    """One object a line, with undefined figures as null."""
    for row in rows:
        defined = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
        sys.stdout.write(json.dumps(defined) + "\n")


def format_time(seconds: float) -> str:
    """Epoch seconds in ISO 8601.

    >>> format_time(86400)
    '1970-01-02T00:00:00Z'
    """
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def format_value(name: str, value: Any) -> str:
    """A figure or label as people read it. `name` says whether it is a percentage.

    >>> format_value("mape", 0.0926), format_value("count", 1200), format_value("r2", math.nan)
    ('9.26%', '1,200', '-')
    """
    if value is None:
        return "(missing)"
    if isinstance(value, tuple | list):
        return " / ".join(format_value("", part) for part in value)
    if isinstance(value, int) and name:
        return f"{value:,}"
    if not isinstance(value, float):
        return printable(value, _WIDEST_CELL)
    if math.isnan(value):
        return "-"
    if name.partition(":")[0] in _PERCENTAGES:
        return f"{value:.2%}" if 1e-3 <= abs(value) < 1e4 or not value else f"{value * 100:.3g}%"
    if 10 ** (_DIGITS - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#,.{_DIGITS}g}"


def format_table(header: Sequence[str], lines: Iterable[Sequence[str]], labels: int = 1) -> str:
    """Cells of text in columns: the first `labels` flush left, and the figures flush right."""
    table = [[printable(cell, _WIDEST_CELL) for cell in line] for line in (header, *lines)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])

    def pad(index: int, cell: str) -> str:
        space = " " * (widths[index] - cell_len(cell))
        return cell + space if index < labels else space + cell

    return "\n".join("  ".join(map(pad, range(len(line)), line)).rstrip() for line in table)
