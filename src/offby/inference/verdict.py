"""The outcome of a check, for programs and for people."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from html import escape
from typing import Any, Self

from offby.inference.changes import INVALID
from offby.inference.explain import Cause
from offby.inputs.key_order import place
from offby.inputs.reading import Unmatched
from offby.inputs.text import printable
from offby.metrics.display import Records
from offby.metrics.record import Metric
from offby.metrics.text_tables import format_table, format_value
from offby.summaries import export, scales
from offby.summaries.grouped import spread

Row = dict[str, Any]
DRIFT = "open drift episode"
_SHOWN_SEGMENTS = 20
_SHARE = Metric("share", unit="fraction")
_URGENCY = ("worse", "unsure")


@dataclass(frozen=True, repr=False)
class Verdict:
    """How each metric moved, in all and in each segment. It is true if it is `ok`.

    `causes` is None unless they were looked for. `span` is that of a monitor's window, if one was
    judged, in epoch seconds. `unmatched` has the counts of each side that was joined to labels.
    `unscaled` has the current series that MASE and RMSSE leave out.
    """

    _rows: Sequence[Row]
    by: Sequence[str]
    _records: Records
    tolerance: float
    _has_order: bool
    strict: bool = False
    causes: Sequence[Cause] | None = None
    span: tuple[float, float] | None = None
    unmatched: Mapping[str, Unmatched] = field(default_factory=dict)
    unscaled: Sequence[Any] = ()
    _is_by_key: bool = False

    @property
    def status(self) -> str:
        """The gravest verdict of any row: "worse", "unsure" or "ok"."""
        verdicts = {row["verdict"] for row in self._rows}
        return next((word for word in _URGENCY if word in verdicts), "ok")

    @property
    def ok(self) -> bool:
        """Whether nothing is worse beyond the tolerance, nor, if `strict`, unsure."""
        return self.status == "ok" or (self.status == "unsure" and not self.strict)

    def __bool__(self) -> bool:
        return self.ok

    def by_key(self) -> Self:
        """Return it with the segments in order of their keys, rather than of urgency."""
        rows = sorted(self._rows, key=lambda row: place(row["key"]) if "key" in row else [])
        return replace(self, _rows=rows, _is_by_key=True)

    def to_dicts(self) -> list[Row]:
        """Return the lines of `offby check --json`. Only those of segments have a `key`.

        The causes come last, each with a `slice` and no verdict.
        """
        span = dict(zip(("start", "end"), self._edges("%Y-%m-%dT%H:%M:%SZ"), strict=False))
        causes = [
            {"slice": cause.label, **cause._asdict(), "verdict": None}
            for cause in self.causes or ()
        ]
        counts: Row = {}
        for side, unmatched in self.unmatched.items():
            counts |= unmatched.to_dict("reference_" * (side == "reference"))
        return [row | span | ({} if "key" in row else counts) for row in self._rows] + causes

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
        lines = [self._table([row for row in totals if row["metric"] != DRIFT])]
        if self.span:
            edges = " to ".join(self._edges("%Y-%m-%d %H:%M:%S"))
            lines.append(f"Current: the monitor's latest settled window, {edges} UTC")
        lines += (
            f"{printable(row.get('model', 'Rows'))}: {row['count']:,} current ({row['skipped']:,} "
            f"skipped), {row['reference_count']:,} reference ({row['reference_skipped']:,} skipped)"
            for row in {row.get("model"): row for row in totals}.values()
        )
        lines += (f"In the {side} data. {counts}" for side, counts in self.unmatched.items())
        lines += [scales.left_out(self.unscaled)] if self.unscaled else []
        if segments := [row for row in self._rows if "key" in row and row["verdict"]]:
            shown = sorted(segments, key=_urgency)[:_SHOWN_SEGMENTS]
            if self._is_by_key:
                shown.sort(key=lambda row: place(row["key"]))
            lines += ["", self._table(shown)]
        if hidden := len(segments[_SHOWN_SEGMENTS:]):
            lines.append(f"... and {hidden:,} more lines; --json and to_frame() have them all")
        if not self._has_order and any(row["low"] > -1 for row in self._rows):
            lines.append("Sums keep no order, so their intervals take the rows to be independent.")
        if self.causes is not None:
            lines += ["", self._causes(self.causes, "model" in totals[0])]
        return "\n".join([*lines, "", self._conclusion()])

    def _repr_html_(self) -> str:
        tables, _, conclusion = escape(repr(self)).rpartition("\n\n")
        # These classes stop Jupyter from typesetting a key that holds dollar signs.
        plain = 'class="tex2jax_ignore mathjax_ignore"'
        return f"<div {plain}><p><b>{conclusion}</b></p><pre>{tables}</pre></div>"

    def _edges(self, pattern: str) -> list[str]:
        return [datetime.fromtimestamp(t, UTC).strftime(pattern) for t in self.span or ()]

    def _places(self, verdict: str, of_invalid: bool = False) -> str:
        """Such as "rmse and mae, and in 2 segments"."""
        rows = [row for row in self._rows if row["verdict"] == verdict and row["metric"] != DRIFT]
        rows = [row for row in rows if (row["metric"] == INVALID) == of_invalid]
        totals = ("the total" if of_invalid else r["metric"] for r in rows if "key" not in r)
        n = len({row["key"] for row in rows if "key" in row})
        segments = f"{n:,} segment{'s' * (n > 1)}" if n else ""
        return ", and in ".join(filter(None, [" and ".join(dict.fromkeys(totals)), segments]))

    def _conclusion(self) -> str:
        limit, status = f"the tolerance of {100 * self.tolerance:g}%", self.status
        errors, invalid = self._places(status), self._places(status, of_invalid=True)
        if status == "worse":
            is_drifting = any(row["metric"] == DRIFT for row in self._rows)
            parts = [
                errors and f"beyond {limit} in {errors}",
                invalid and f"more invalid predictions in {invalid}",
                "the monitor has an open drift episode" * is_drifting,
            ]
        elif status == "unsure":
            parts = [
                errors and f"may be beyond {limit} in {errors}, but these rows do not prove it",
                invalid and f"there may be more invalid predictions in {invalid}",
                "a strict check fails on that" * self.strict,
            ]
        else:
            parts = [f"within {limit}"]
        shown = (row for row in self._rows if status != "worse" or row["verdict"] == status)
        if new := {row["key"] for row in shown if "key" in row and _is_new(row)}:
            are = "segment is new, and is" if len(new) == 1 else "segments are new, and are"
            parts.append(f"{len(new):,} {are} set against the reference's total")
        return f"{status.upper()}: {'; '.join(filter(None, parts))}."

    def _causes(self, causes: Sequence[Cause], names_models: bool) -> str:
        if not causes:
            return "No slice of the other columns accounts for a rise."
        header = ["model", "slice", "metric", "share of rise", "reference", "current", "of rows"]
        lines = [
            [
                format_value("", cause.model),
                cause.label,
                cause.metric,
                f"{cause.share:.0%}",
                *(format_value(cause.metric, value) for value in (cause.reference, cause.current)),
                f"{cause.reference_rows:.1%} to {cause.current_rows:.1%}",
            ]
            for cause in causes
        ]
        first = 0 if names_models else 1
        return format_table(header[first:], [line[first:] for line in lines], 3 - first)

    def _table(self, rows: Sequence[Row]) -> str:
        labels = [name for name in ("key", "model", "metric") if name in rows[0]]
        counts = ["count"] if "key" in labels else []

        def line(row: Row) -> list[str]:
            record, low, high = self._records.get(row["metric"], _SHARE), row["low"], row["high"]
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


def _is_new(row: Row) -> bool:
    return not row["reference_count"] and not row["reference_skipped"]


def _urgency(row: Row) -> tuple[int, float]:
    rank = (*_URGENCY, row["verdict"]).index(row["verdict"])
    return rank, math.inf if math.isnan(row["worsening"]) else -row["worsening"]


def _share(value: float) -> str:
    if math.isnan(value):
        return "-"
    if math.isinf(value):
        return "from none"
    return f"{value:+.1%}" if value < 1e4 else f"{value:.2g} times"
