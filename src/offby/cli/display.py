"""Prints scores and saved states."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from offby import OVERFLOW, Grouped, MultiOutput, Scores, TimeRolling
from offby.cli.output import Row, format_time, print_csv, print_json, spread_keys
from offby.cli.spans import format_coverage, format_span, span_fields, spans
from offby.inputs import key_order
from offby.inputs.keys import identity
from offby.inputs.text import note, printable
from offby.metrics import display
from offby.metrics.catalogue import DEFAULTS
from offby.metrics.text_tables import HEADLINE_METRICS, format_table, format_value
from offby.summaries import scales

_LABELS = ("key", "start", "window", "predicted (UTC)", "model")


def show(saved: Any, as_json: bool, as_csv: bool = False, by_key: bool = False) -> None:
    """Print any stateful object, as tables for people, as JSON Lines or as CSV."""
    try:
        scores = Scores.of(saved)
    except TypeError:
        _show_other(saved, as_json, as_csv, by_key)
        return
    models = scores.ranked() if scores.comparable() else list(scores.models)
    late = _late(saved, scores.models)
    is_split, is_monitor = bool(scores.by or scores.every), hasattr(saved, "status")
    has_versions = is_monitor and saved.fields.model_field is not None

    def line(model: str, figures: Row, *key: Any) -> Row:
        row: dict[str, Any] = {"model": model} if models[1:] or has_versions else {}
        for name, value in figures.items():
            row[name] = value
            if late and name == "skipped":
                row["late"] = late[model, *key]
        return row

    totals = [line(model, scores.total(model).to_dict()) for model in models]
    groups = [
        line(model, row | _labels(row), *identity(row.get("key", ())))
        for model, row in (_in_order(scores, models, by_key) if is_split else ())
    ]
    windows = [
        line(model, row)
        for model in (models if is_monitor and saved.models else ())
        for row in _window_rows(saved, model, as_json or as_csv)
    ]
    status = saved.status() if is_monitor else {}
    unmatched, unscaled = scores.unmatched, scores.unscaled
    added = _added(saved) if is_monitor else []
    if as_json or as_csv:
        # Whoever adds up the lines must not count a sample twice, so groups come alone.
        is_whole = is_monitor or not is_split
        counts: dict[str, Any] = {**unmatched.to_dict()} if unmatched else {}
        counts |= {"unscaled_series": len(unscaled)} if scores.scales else {}
        counts |= {"added": added if as_json else " ".join(map(_since, added))} if added else {}
        lines = [*({**t, **status, **counts} for t in totals if is_whole), *groups, *windows]
        if as_csv:
            print_csv(spread_keys(lines, scores.by))
        else:
            print_json(lines)
        if unmatched and any(unmatched) and not is_whole:
            note(str(unmatched))
        if unscaled:
            note(scales.left_out(unscaled))
    else:
        verdict = [printable(saved.comparison)] if is_monitor and saved.comparison else []
        notes = filter(None, [scales.left_out(unscaled), "\n".join(map(_since, added))])
        print("\n\n".join([*_tables(scores, totals, groups, windows, status, notes), *verdict]))
    if any(row.get("overflow") for row in groups):
        note(f"there are more segments than the limit, so the later ones share {OVERFLOW}")


def _added(monitor: Any) -> list[Row]:
    return [
        {"kind": kind, "name": name, "since": format_time(t)}
        for (kind, name), t in monitor.added.items()
    ]


def _since(added: Row) -> str:
    what = f"The {added['kind']} {printable(added['name'])}"
    return f"{what} was added at a restart, and counts from {added['since']}."


def _window_rows(monitor: Any, model: str, as_json: bool) -> Iterator[Row]:
    """Each window, and then the steps that have not settled."""
    for title, span in spans(monitor, model):
        row = {"window": title} | span.errors.to_dict() | {"late": monitor.late}
        if as_json:
            yield row | span_fields(span)
        else:
            labelled = {"labelled": format_coverage(span)} if monitor.join else {}
            yield row | {"predicted (UTC)": format_span(span)} | labelled


def _late(saved: Any, models: Sequence[str]) -> Counter[tuple[Any, ...]]:
    """The samples that came too late for time windows: by model, and by model and segment."""
    late: Counter[tuple[Any, ...]] = Counter()
    parts: Any = saved if isinstance(saved, MultiOutput) else [saved]
    for model, part in zip(models, parts, strict=False):
        if isinstance(part, TimeRolling):
            late[model,] = part.late
        elif isinstance(part, Grouped) and isinstance(part.template, TimeRolling):
            for key, window in part.items():
                late.update(dict.fromkeys([(model,), (model, identity(key))], window.late))
    return late


def _in_order(
    scores: Scores, models: Sequence[str], by_key: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Keys and then periods in order, or else the worst segment first. Models adjoin."""
    by_key = by_key or bool(scores.every)
    worst = [] if by_key else scores.worst(len(scores), model=models[0], min_count=0)
    ranks = {key if scores.by[1:] else (key,): rank for rank, (key, _) in enumerate(worst)}

    def place(group: Sequence[Row]) -> tuple[Any, ...]:
        key, start = group[0].get("key", ()), group[0].get("start")
        if not by_key:
            return OVERFLOW in key, ranks[key]
        return key_order.place(key), start is None, start and start.timestamp()

    for group in sorted(zip(*map(scores.to_dicts, models), strict=True), key=place):
        yield from zip(models, group, strict=True)


def _labels(row: Row) -> dict[str, Any]:
    """A row's key and start as JSON has them."""
    labels: dict[str, Any] = {}
    if start := row.get("start"):
        labels["start"] = format_time(start.timestamp(), start.tzinfo)
    if OVERFLOW in (key := row.get("key", ())):
        labels.update(key=str(OVERFLOW), overflow=True)
    elif len(key) == 1:
        labels["key"] = key[0]
    return labels


def _tables(
    scores: Scores,
    totals: list[Row],
    groups: list[Row],
    windows: list[Row],
    status: Row,
    notes: Iterable[str],
) -> Iterator[str]:
    ranking = f"Ranked by {scores.plan.headline}, best first"
    models = [total["model"] for total in totals] if totals[1:] else []
    found = {model: scores.shared(model, scores.plan.headline) for model in models}
    shared = [{"model": model} | errors.to_dict() for model, errors in found.items() if errors]
    if groups:
        yield _wide(groups, scores)
    if groups or totals[1:]:
        is_own = shared or not scores.comparable()
        title = "Each model on the rows that are valid for it" if is_own else ranking
        title = title if totals[1:] else "In all"
        yield f"{title}\n{_wide(totals, scores)}"
    else:
        yield _tall(totals[0], "metric", scores)
    if shared:
        yield f"{ranking}, on the rows that all models predicted\n{_wide(shared, scores)}"
    elif not scores.comparable():
        yield "The models are not ranked, as they are not known to have the same rows."
    if scores.unmatched is not None:
        yield str(scores.unmatched)
    yield from notes
    if windows:
        yield _wide(windows, scores)
    if counts := {name: value for name, value in status.items() if value > 0}:
        yield _tall(counts, "events")


def _wide(rows: Sequence[Row], scores: Scores) -> str:
    labels = [name for name in _LABELS if name in rows[0]]
    figures = ["count", "skipped", *["late"] * any(row.get("late") for row in rows)]
    own = tuple(scores.plan.forecasts)
    is_default = scores.metrics == (*own, *DEFAULTS)
    for metric in (*own, *HEADLINE_METRICS) if is_default else scores.metrics:
        counter = display.counters(scores.plan).get(metric, "")
        figures += [metric, *[counter] * any(row.get(counter) for row in rows)]
    figures[:0] = ["predictions"] * ("predictions" in rows[0])
    figures += [name for name in ("labelled", "settled") if name in rows[0]]
    are_days = all(re.search("T00:00:00[Z+-]", row["start"]) for row in rows if row.get("start"))

    def cell(row: Row, name: str) -> str:
        if name == "start" and (start := row[name]):
            return str(start[:10] if are_days else start.removesuffix("Z").replace("T", " "))
        if name == "settled":
            return "yes" if row[name] else "not yet"
        return format_value(
            "" if name in labels else scores.plan.records.get(name, name), row[name]
        )

    titles = {"key": " / ".join(scores.by), "start": f"start ({scores.tz})"}
    header = [titles.get(name, name) for name in labels + figures]
    lines = ([cell(row, name) for name in labels + figures] for row in rows)
    return format_table(header, lines, len(labels))


def _tall(row: Row, title: str, scores: Scores | None = None) -> str:
    records = scores.plan.records if scores else {}
    lines = [(n, format_value(records.get(n, n), v)) for n, v in row.items() if v is not None]
    return format_table([title, "value"], lines)


def _show_other(saved: Any, as_json: bool, as_csv: bool, by_key: bool) -> None:
    """A drift detector, a label join, a river metric or the like: whatever it says of itself."""
    if isinstance(saved, Grouped):
        keys = sorted(saved, key=key_order.place) if by_key else saved
        rows = [_labels({"key": (key,)}) | _figures(saved[key]) for key in keys]
    else:
        rows = [_figures(saved)]
    if as_json or as_csv:
        (print_csv if as_csv else print_json)(rows)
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
