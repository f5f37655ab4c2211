"""The outcome of a check, for programs and for people."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from offby.inputs.text import printable
from offby.metrics.display import Records
from offby.metrics.text_tables import format_table, format_value
from offby.summaries import export
from offby.summaries.grouped import spread

Row = dict[str, Any]
_SHOWN_SEGMENTS = 20


@dataclass(frozen=True, repr=False)
class Verdict:
    """How each metric moved, in all and in each segment. It is true if it is `ok`."""

    _rows: Sequence[Row]
    by: Sequence[str]
    _records: Records
    tolerance: float
    _has_order: bool

    @property
    def ok(self) -> bool:
        """Whether nothing is worse beyond the tolerance."""
        return all(row["verdict"] != "worse" for row in self._rows)

    def __bool__(self) -> bool:
        return self.ok

    def to_dicts(self) -> list[Row]:
        """Return the lines of `offby check --json`. Only those of segments have a `key`."""
        return [dict(row) for row in self._rows]

    def to_frame(self, library: export.Library = "pandas") -> Any:
        """Return a row for each metric, of the total and of each segment."""
        rows = self._rows
        columns: Row = {name: [row[name] for row in rows] for name in rows[0]}
        labels = {"model": columns.pop("model")} if "model" in columns else {}
        if self.by:
            keys = [row.get("key") for row in rows]
            labels["is_total"] = ["key" not in row for row in rows]
            parts = spread(keys, len(self.by)) if self.by[1:] else [keys]
            for name, part in zip(self.by, parts, strict=True):
                is_taken = name in ("model", "is_total", *columns)
                labels[name + "_key" * is_taken] = export.key_column(part)
        return export.frame(labels | columns, library)

    def __repr__(self) -> str:
        totals = [row for row in self._rows if "key" not in row]
        lines = [self._table(totals)]
        lines += (
            f"{printable(row.get('model', 'Rows'))}: {row['count']:,} current ({row['skipped']:,} "
            f"skipped), {row['reference_count']:,} reference ({row['reference_skipped']:,} skipped)"
            for row in {row.get("model"): row for row in totals}.values()
        )
        if segments := [row for row in self._rows if "key" in row and row["verdict"]]:
            lines += ["", self._table(sorted(segments, key=_urgency)[:_SHOWN_SEGMENTS])]
        if hidden := len(segments[_SHOWN_SEGMENTS:]):
            lines.append(f"... and {hidden:,} more lines; --json and to_frame() have them all")
        if not self._has_order and any(row["low"] > -1 for row in self._rows):
            lines.append("Sums keep no order, so their intervals take the rows to be independent.")
        return "\n".join([*lines, "", self._conclusion()])

    def _repr_html_(self) -> str:
        tables, _, conclusion = escape(repr(self)).rpartition("\n\n")
        # These classes stop Jupyter from typesetting a key that holds dollar signs.
        plain = 'class="tex2jax_ignore mathjax_ignore"'
        return f"<div {plain}><p><b>{conclusion}</b></p><pre>{tables}</pre></div>"

    def _conclusion(self) -> str:
        def segments(verdict: str) -> str:
            n = len(
                {row["key"] for row in self._rows if "key" in row and row["verdict"] == verdict}
            )
            return f"{n:,} segment{'s' * (n > 1)}" if n else ""

        limit = f"the tolerance of {100 * self.tolerance:g}%"
        if self.ok:
            unsure, new = segments("unsure"), segments("new")
            doubt = unsure and f"; chance can explain the rise in {unsure}"
            return f"OK: within {limit}{doubt}{new and f'; no reference for {new}'}."
        failed = [r["metric"] for r in self._rows if "key" not in r and r["verdict"] == "worse"]
        places = filter(None, [" and ".join(dict.fromkeys(failed)), segments("worse")])
        return f"WORSE: beyond {limit} in {', and in '.join(places)}."

    def _table(self, rows: Sequence[Row]) -> str:
        labels = [name for name in ("key", "model", "metric") if name in rows[0]]
        counts = ["count"] if "key" in labels else []

        def line(row: Row) -> list[str]:
            record, low, high = self._records[row["metric"]], row["low"], row["high"]
            return [
                *(format_value("", row[name]) for name in labels),
                *(format_value(name, row[name]) for name in counts),
                *(format_value(record, row[side]) for side in ("reference", "current")),
                _share(row["worsening"]),
                "" if math.isnan(low) else f"{_share(low)} to {_share(high)}",
                row["verdict"] or "",
            ]

        titles = [" / ".join(self.by) if name == "key" else name for name in labels]
        header = [*titles, *counts, "reference", "current", "worse by", "95% interval", "verdict"]
        return format_table(header, map(line, rows), len(labels))


def _urgency(row: Row) -> tuple[bool, float]:
    return row["verdict"] != "worse", math.inf if math.isnan(row["worsening"]) else -row[
        "worsening"
    ]


def _share(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:+.1%}" if value < 1e4 else f"{value:.2g} times"
