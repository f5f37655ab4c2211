"""Figures in columns of plain text."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from offby.inputs.text import printable
from offby.metrics import display
from offby.metrics.record import Metric

HEADLINE_METRICS = ("rmse", "mae", "bias", "mape", "r2")
_DIGITS = 6
_WIDEST_CELL = 60


def format_value(metric: Metric | str, value: Any) -> str:
    """A metric's figure, or a label if `metric` is empty, as people read it.

    >>> format_value("mape", 0.0926), format_value("count", 1200), format_value("r2", math.nan)
    ('9.26%', '1,200', '-')
    """
    if value is None:
        return "(missing)"
    if isinstance(value, (tuple, list)):
        return " / ".join(format_value("", part) for part in value)
    if not metric or isinstance(value, bool) or not isinstance(value, (int, float)):
        return printable(value, _WIDEST_CELL)
    if math.isnan(value):
        return "-"
    brief = display.figure(metric, value)
    if isinstance(value, int) or brief.endswith("%") or abs(value) >= 10 ** (_DIGITS - 1):
        return brief
    # Tables have room for more digits, and trailing zeros keep their columns even.
    return max(f"{value:#,.{_DIGITS}g}", brief, key=len)


def format_table(header: Sequence[str], lines: Iterable[Sequence[str]], labels: int = 1) -> str:
    """Cells of text in columns: the first `labels` flush left, and the figures flush right."""
    columns = [
        _padded(cells, k < labels) for k, cells in enumerate(zip(header, *lines, strict=True))
    ]
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _padded(cells: Sequence[str], is_label: bool) -> list[str]:
    """A column's cells at one width, with a rule under the first."""
    whole, sizes = "".join(cells), list(map(len, cells))
    if not (whole.isascii() and whole.isprintable() and max(sizes) <= _WIDEST_CELL):
        from rich.cells import cell_len

        cells = [printable(cell, _WIDEST_CELL) for cell in cells]
        sizes = list(map(cell_len, cells))
    width, pad = max(sizes), str.ljust if is_label else str.rjust
    first, *rest = (pad(c, width + len(c) - size) for c, size in zip(cells, sizes, strict=True))
    return [first, "-" * width, *rest]
