"""`offby check`: is the error worse than in a reference, by more than the tolerance?"""

import argparse
import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from offby import OVERFLOW, Grouped
from offby.cli import options
from offby.cli.merge import merge_files
from offby.cli.output import Row, format_table, format_value, print_json
from offby.inference import Intervals
from offby.inference.changes import Change, Measured, changes
from offby.inputs.paths import expand
from offby.inputs.reading import read_batches
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.text import printable
from offby.storage import is_state
from offby.summaries.scores import MAX_GROUPS, Scores, _as_text, as_scores

WORSE = 1
_GATED = ("rmse", "mae")
_SHOWN_SEGMENTS = 20
_EXAMPLES = """exit status: 0 if fine, 1 if worse beyond the tolerance, 2 on bad input

examples:
  offby check today.csv --reference last_month.parquet --by route
  offby check validation.csv --reference training.csv --tolerance 25%
  offby check 'shards/*.state' --reference baseline.state --json"""


class _Side:
    """The scores of the reference or of the present, and intervals if they came from data."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.totals: dict[str, Intervals] = {}
        self.groups: dict[str, Grouped] = {}

    def total(self, model: str) -> Measured:
        return Measured(self.scores.total(model), self.totals.get(model))

    def segments(self, model: str) -> dict[tuple[str | None, ...], Measured]:
        """Keyed by text, as a file gives it. The overflow groups of two sides do not match up."""
        found, group = {}, self.groups.get(model)
        for key, errors in self.scores.segments(model).items():
            if key is not OVERFLOW and errors.count:
                text = tuple(None if part is None else str(part) for part in key)
                found[text] = Measured(errors, group[key if key[1:] else key[0]] if group else None)
        return found


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CURRENT... --reference REFERENCE... [options]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("current", nargs="+", metavar="CURRENT", help="data files, or saved states to merge")
    add("--reference", nargs="+", required=True, help="likewise, from when the model was good")
    add(
        "--tolerance",
        type=_tolerance,
        default=0.1,
        metavar="SHARE",
        help="how much worse is still fine, such as 0.1 or 10%% (the default)",
    )
    options.add_metric_option(parser, "judge by these, such as p95,mape (default: rmse,mae)")
    options.add_json_option(parser)
    options.add_column_options(parser)
    options.add_spelling_options(parser)


def run(args: argparse.Namespace) -> int:
    reference, current = _sides(args)
    metrics = [name for name in current.scores.metrics if name in reference.scores.metrics]
    if missing := [name for name in args.metric or () if name not in metrics]:
        raise ValueError(f"a saved state does not track {missing[0]}: score it with --metric")
    if not metrics:
        raise ValueError("the two states track no metric in common")
    gated = args.metric or [name for name in _GATED if name in metrics] or metrics
    rows = list(_rows(reference, current, metrics, gated, args.tolerance))
    if args.json:
        print_json(rows)
    else:
        _print(rows, current.scores.by)
        if not (reference.totals and current.totals) and any(row["low"] > -1 for row in rows):
            print("Saved state keeps no order, so its intervals take the rows to be independent.")
        print(f"\n{_conclusion(rows, args.tolerance)}")
    return WORSE if any(row["verdict"] == "worse" for row in rows) else 0


def _tolerance(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 <= share < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a share of 0 or more, such as 0.1")
    return share


def _sides(args: argparse.Namespace) -> tuple[_Side, _Side]:
    """Where one side is saved state, data on the other is read with that state's settings."""
    if "-" in args.reference and "-" in args.current:
        raise ValueError("standard input can be only one of CURRENT and --reference")
    paths = expand(args.reference), expand(args.current)
    states = [_saved(names) for names in paths]
    columns, metrics = options.schema(args), args.metric
    for saved in [saved for saved in states if saved is not None]:
        metrics = metrics or as_scores(saved).metrics
        if isinstance(saved, Scores):
            preds = columns.preds if args.pred else saved.models
            columns = replace(columns, preds=preds, by=columns.by or saved.by)
        if args.by and not as_scores(saved).by:
            raise ValueError("a saved state has no segments: score it with --by too")
    reference, current = (
        _read(names, columns, options.file_options(args), metrics)
        if saved is None
        else _Side(as_scores(saved))
        for names, saved in zip(paths, states, strict=True)
    )
    splits = reference.scores.by, current.scores.by
    if all(splits) and splits[0] != splits[1] and ("key",) not in splits:
        raise ValueError(f"the segments differ: by {list(splits[0])} and by {list(splits[1])}")
    return reference, current


def _saved(paths: Sequence[str]) -> Any:
    kinds = set(map(is_state, paths))
    if len(kinds) > 1:
        raise ValueError("each side must be all data files or all saved states, not a mix")
    return merge_files(paths) if True in kinds else None


def _read(paths: Sequence[str], columns: Schema, spelling: FileOptions, metrics: Any) -> _Side:
    side = _Side(Scores(columns.preds, columns.by, metrics=metrics))
    for model in columns.preds:
        side.totals[model] = Intervals(on_invalid="skip")
        if columns.by:
            side.groups[model] = Grouped(side.totals[model], MAX_GROUPS)
    with closing(read_batches(paths, columns, spelling)) as batches:
        for batch in batches:
            side.scores.update(batch)
            for model, y_pred in zip(columns.preds, batch.y_preds, strict=True):
                side.totals[model].update_many(batch.y_true, y_pred, batch.w)
                if batch.keys:
                    keys = tuple(map(_as_text, batch.keys))
                    key = keys if keys[1:] else keys[0]
                    side.groups[model].update_many(batch.y_true, y_pred, batch.w, key=key)
    return side


def _pairs(reference: Sequence[str], current: Sequence[str]) -> list[tuple[str, str]]:
    """Each current model with its counterpart: its namesake, or the reference's only model."""
    if len(reference) == 1:
        return [(reference[0], model) for model in current]
    if missing := [model for model in current if model not in reference]:
        raise ValueError(f"the reference has no model {missing[0]!r}, only {list(reference)}")
    return [(model, model) for model in current]


def _rows(
    reference: _Side, current: _Side, metrics: list[str], gated: list[str], tolerance: float
) -> Iterator[Row]:
    pairs = _pairs(reference.scores.models, current.scores.models)
    for old, new in pairs:
        model = {"model": new} if len(pairs) > 1 else {}
        before, now = reference.total(old), current.total(new)
        for label, (errors, _) in (("the reference", before), ("the current data", now)):
            if not errors.count:
                raise ValueError(f"{label} has no valid rows ({errors.skipped:,} skipped)")
            if undefined := [name for name in gated if math.isnan(errors.get(name))]:
                raise ValueError(f"{undefined[0]} is undefined for {label}")
        for change in changes(before, now, metrics, gated, tolerance):
            yield model | _row(change, before, now)

        known, segments = reference.segments(old), current.segments(new)
        for key, now in segments.items() if known else ():
            before = known.get(key, Measured(now.errors.fresh(), None))
            for change in changes(
                before, now, metrics, gated, tolerance, len(segments) * len(pairs)
            ):
                yield model | {"key": key if key[1:] else key[0]} | _row(change, before, now)


def _row(change: Change, before: Measured, now: Measured) -> dict[str, Any]:
    return change._asdict() | {
        "count": now.errors.count,
        "skipped": now.errors.skipped,
        "reference_count": before.errors.count,
        "reference_skipped": before.errors.skipped,
    }


def _print(rows: Sequence[Row], by: Sequence[str]) -> None:
    totals = [row for row in rows if "key" not in row]
    print(_table(totals, by))
    for row in {row.get("model"): row for row in totals}.values():
        print(
            f"{printable(row.get('model', 'Rows'))}: {row['count']:,} current ({row['skipped']:,} "
            f"skipped), {row['reference_count']:,} reference ({row['reference_skipped']:,} skipped)"
        )
    segments = [row for row in rows if "key" in row and row["verdict"]]
    segments.sort(key=lambda row: (row["verdict"] != "worse", _descending(row["worsening"])))
    if segments:
        print(f"\n{_table(segments[:_SHOWN_SEGMENTS], by)}")
    if hidden := len(segments[_SHOWN_SEGMENTS:]):
        print(f"... and {hidden:,} more lines; --json has them all")


def _conclusion(rows: Sequence[Row], tolerance: float) -> str:
    def count(verdict: str) -> str:
        judged = [row for row in rows if "key" in row and row["reference_count"]]
        n = len({row["key"] for row in judged if row["verdict"] == verdict})
        return f"{n:,} segment{'s' * (n > 1)}" if n else ""

    failed = [row["metric"] for row in rows if "key" not in row and row["verdict"] == "worse"]
    places = [
        f"in {part}" for part in (" and ".join(dict.fromkeys(failed)), count("worse")) if part
    ]
    limit = f"the tolerance of {100 * tolerance:g}%"
    if places:
        return f"WORSE: beyond {limit} {', and '.join(places)}."
    doubt = f"; chance can explain the rise in {unsure}" if (unsure := count("unsure")) else ""
    return f"OK: within {limit}{doubt}."


def _descending(value: float) -> float:
    return math.inf if math.isnan(value) else -value


def _table(rows: Sequence[Row], by: Sequence[str]) -> str:
    labels = [name for name in ("key", "model", "metric") if name in rows[0]]
    counts = ["count"] if "key" in labels else []

    def line(row: Row) -> list[str]:
        interval = (
            "" if math.isnan(row["low"]) else f"{_share(row['low'])} to {_share(row['high'])}"
        )
        return [
            *(format_value("", row[name]) for name in labels),
            *(format_value(name, row[name]) for name in counts),
            *(format_value(row["metric"], row[side]) for side in ("reference", "current")),
            _share(row["worsening"]),
            interval,
            (row["verdict"] or "") if row["reference_count"] else "new",
        ]

    titles = [" / ".join(by) if name == "key" else name for name in labels]
    header = [*titles, *counts, "reference", "current", "worse by", "95% interval", "verdict"]
    return format_table(header, map(line, rows), len(labels))


def _share(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:+.1%}" if value < 1e4 else f"{value:.2g} times"
