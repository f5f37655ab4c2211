"""Prints scores and saved states."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from offby import OVERFLOW, Grouped, Scores, state
from offby.cli.output import HEADLINE_METRICS, Row, format_table, format_value, print_json
from offby.inputs.text import note, printable
from offby.metrics.catalogue import DEFAULTS

_LABELS = ("key", "start", "window", "model")


def show(saved: Any, as_json: bool) -> None:
    """Print any stateful object, as tables for people or as JSON Lines."""
    try:
        scores = Scores.of(saved)
    except TypeError:
        _show_other(saved, as_json)
        return
    is_split = bool(scores.by or scores.every)
    totals = [_model(scores, model) | scores.total(model).to_dict() for model in scores.ranked()]
    groups = list(_group_rows(scores)) if is_split else []
    is_monitor = state.kind(type(saved)) == "Monitor"
    windows = [_window_row(saved, scores, model) for model in scores.ranked() if is_monitor]
    if not as_json:
        tables = _tables(scores, totals, groups)
        if is_monitor:
            tables += [_wide(windows, scores), *_event_counts(saved.status())]
        print("\n\n".join(tables))
    elif is_monitor:
        print_json([*(total | saved.status() for total in totals), *groups, *windows])
    else:
        # Never both: whoever adds up the rows must not count a sample twice.
        print_json(groups if is_split else totals)
    if any(row.get("overflow") for row in groups):
        note(f"there are more segments than the limit, so the later ones share {OVERFLOW}")


def _model(scores: Scores, model: str) -> dict[str, Any]:
    return {"model": model} if len(scores.models) > 1 else {}


def _window_row(monitor: Any, scores: Scores, model: str) -> Row:
    window = monitor.window(model)
    return {**_model(scores, model), "window": window.period, **window.to_dict()}


def _group_rows(scores: Scores) -> Iterator[Row]:
    """Periods in order within each segment, or else the worst segment first. Models adjoin."""
    models = scores.ranked()
    groups = list(zip(*map(scores.to_dicts, models), strict=True))
    worst = [] if scores.every else scores.worst(len(groups), model=models[0], min_count=0)
    ranks = {(key,) if len(scores.by) == 1 else key: rank for rank, (key, _) in enumerate(worst)}

    def order(group: Sequence[Row]) -> tuple[Any, ...]:
        key, start = group[0].get("key", ()), group[0].get("start")
        if not scores.every:
            return key[0] is OVERFLOW, ranks[key]
        parts = [
            (part is None, 0, str(part)) if type(part) is not int else (False, part, "")
            for part in key
        ]
        return parts, start is None, start and start.timestamp()

    for group in sorted(groups, key=order):
        for model, row in zip(models, group, strict=True):
            row = _model(scores, model) | row | (_key(row["key"]) if scores.by else {})
            if row.get("start"):
                row["start"] = row["start"].isoformat().replace("+00:00", "Z")
            yield row


def _key(key: Any) -> dict[str, Any]:
    if key is OVERFLOW or (isinstance(key, tuple) and OVERFLOW in key):
        return {"key": str(OVERFLOW), "overflow": True}
    return {"key": key[0] if isinstance(key, tuple) and len(key) == 1 else key}


def _tables(scores: Scores, totals: Sequence[Row], groups: Sequence[Row]) -> list[str]:
    tables = [_wide(groups, scores)] if groups else []
    if len(totals) > 1 or groups:
        title = f"Ranked by {scores.plan.headline}, best first" if len(totals) > 1 else "In all"
        tables.append(f"{title}\n{_wide(totals, scores)}")
        if len({total["count"] for total in totals}) > 1:
            tables.append(
                "The counts differ: each model is scored on the rows that are valid for it."
            )
    else:
        tables.append(_tall(totals[0]))
    return tables


def _event_counts(status: Row) -> list[str]:
    counts = {name: value for name, value in status.items() if value > 0}
    return [_tall(counts, "events")] if counts else []


def _wide(rows: Sequence[Row], scores: Scores) -> str:
    labels = [name for name in _LABELS if name in rows[0]]
    metrics = HEADLINE_METRICS if scores.metrics == DEFAULTS else scores.metrics
    figures = ["count", "skipped", *metrics]
    for metric, counter in pairwise(scores.plan.figures):
        if counter not in scores.metrics and any(row.get(counter) for row in rows):
            figures.insert(figures.index(metric) + 1, counter)
    if any(row.get("late") for row in rows):
        figures.insert(2, "late")
    titles = {"key": " / ".join(scores.by), "start": f"start ({scores.tz})"}
    starts = [row["start"] for row in rows if row.get("start")]
    shown = (
        10
        if all(start[11:][:9] in ("00:00:00Z", "00:00:00+", "00:00:00-") for start in starts)
        else None
    )

    def cell(row: Row, name: str) -> str:
        if name == "start" and row[name]:
            return str(row[name][:shown].removesuffix("Z").replace("T", " "))
        return format_value("" if name in labels else name, row[name])

    header = [titles.get(name, name) for name in labels + figures]
    lines = ([cell(row, name) for name in labels + figures] for row in rows)
    return format_table(header, lines, len(labels))


def _tall(row: Row, title: str = "metric") -> str:
    lines = [(name, format_value(name, value)) for name, value in row.items() if value is not None]
    return format_table([title, "value"], lines)


def _show_other(saved: Any, as_json: bool) -> None:
    """A drift detector, a label join, a river metric or the like: whatever it says of itself."""
    if isinstance(saved, Grouped):
        rows = [_key(key) | _figures(member) for key, member in saved.items()]
    else:
        rows = [_figures(saved)]
    if as_json:
        print_json(rows)
        return
    print("\n\n".join(_tall(row, type(saved).__name__) for row in rows))
    for episode in getattr(saved, "episodes", ()):
        print(printable(episode))


def _figures(saved: Any) -> dict[str, Any]:
    if not hasattr(saved, "to_dict"):
        return {type(saved).__name__: saved.get()}
    flat: dict[str, Any] = {}
    for name, value in saved.to_dict().items():
        nested = isinstance(value, dict)
        flat |= {f"{name}.{part}": value[part] for part in value} if nested else {name: value}
    return flat
