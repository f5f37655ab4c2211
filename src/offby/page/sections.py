"""The page: its sections in order, each present only if the report has something for it."""

import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from importlib import resources
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

import offby
from offby import plot
from offby.metrics import display
from offby.metrics.plans import CROSSED, TIED
from offby.metrics.record import Domain
from offby.metrics.text_tables import HEADLINE_METRICS
from offby.page import advice, findings
from offby.page.content import Report
from offby.page.markup import Html, svg, table, tag
from offby.page.phrases import Finding
from offby.plot import bars, shape, style, words
from offby.plot.timeline import Timeline
from offby.plot.view import FEWEST_SEGMENT_ROWS, View
from offby.plot.words import amount, label

_WIDTHS = {"wide": style.WIDTH, "narrow": 3.5}
_NEEDS = {"baseline": "a valid baseline", "train": "a scale"}
_ALL_TIME = "The headline, tiles and tables have all-time figures, not those of the latest window."
_MOST_EPISODES = 12
_MOST_SEGMENTS = 8
_HEAD = Html(
    '<meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
    '<link rel="icon" href="data:,">'
)


def render(report: Report) -> str:
    headline = findings.headline(report)
    # The page must look the same whatever the user's matplotlibrc says.
    with matplotlib.style.context("default"):
        sections = [*_causes(report), *_charts(report), *_counts(report)]
    css = resources.files("offby.page").joinpath("page.css").read_text(encoding="utf-8")
    head = tag("head", _HEAD, tag("title", headline), tag("style", Html(css)))
    header = tag("header", tag("p", _origin(report), class_="origin"), tag("h1", headline))
    scope = [tag("p", _ALL_TIME, class_="caption scope")] * report.is_all_time
    cards = tag("div", *map(_card, findings.findings(report)), class_="findings")
    footer = tag("footer", *(tag("p", note) for note in _notes(report)))
    body = tag("body", tag("main", header, *scope, *_tiles(report), cards, *sections, footer))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _origin(report: Report) -> str:
    names = ["standard input" if path == "-" else label(Path(path).name) for path in report.paths]
    source = f"{names[0]} and {len(names) - 1:,} more" if names[1:] else "".join(names)
    parts = [part for part in ("offby report", source, report.holds) if part]
    if report.metric:
        figures = [view.figures for view in report.views.values()]
        read = max(each["count"] + each["skipped"] for each in figures)
        parts.append(_rows(read if report.columns else max(each["count"] for each in figures)))
    return " · ".join(parts)


def _card(finding: Finding) -> Html:
    text = (tag("p", sentence) for sentence in finding.sentences)
    return tag("div", tag("h2", finding.topic), *text, class_="warning" * finding.is_warning)


def _shown_metrics(report: Report, view: View) -> list[str]:
    usual = [name for name in (*HEADLINE_METRICS, "p95") if name in view.figures]
    is_default = set(HEADLINE_METRICS) <= set(usual)
    if view.plan and view.plan.forecasts:  # whose own metrics fill a line
        usual = [name for name in usual if name in ("rmse", "mae", "bias")]
    names = dict.fromkeys([*report.asked, *(usual if is_default else view.metrics)])
    return [n for n in names if n == report.metric or view.record(n).name != "calibration"]


def _tiles(report: Report) -> Iterator[Html]:
    if report.metric and len(report.views) == 1:
        (view,) = report.views.values()
        tiles = (
            tag("div", tag("dt", _column(view, name)), tag("dd", view.amount(name)))
            for name in _shown_metrics(report, view)
        )
        yield tag("dl", *tiles, class_="tiles")


def _charts(report: Report) -> Iterator[Html]:
    if (metric := report.metric) is None:
        if episodes := list(_episodes(report)):
            yield _section("Drift episodes", "", *episodes)
        return
    drawn = {name: report.views[name] for name in style.colours(report.views)}

    def chart(draw: Callable[..., Figure], heading: str, caption: str, *more: Html) -> Html:
        figure = functools.partial(draw, report.views, metric)
        pictures = (svg(figure(width=width), kind, caption) for kind, width in _WIDTHS.items())
        return _section(heading, caption, *pictures, *more)

    if lines := [(view, view.timeline) for view in drawn.values() if view.timeline]:
        view, line = lines[0]
        heading = "Error over time" if line.timed else "Error along the rows"
        caption = _timeline_caption(view, line, metric)
        yield chart(plot.over_time, heading, caption, *_episodes(report))
    elif episodes := list(_episodes(report)):
        yield _section("Drift episodes", "", *episodes)
    if len(report.views) > 1:
        title = next(iter(drawn.values())).title(metric)
        caption = f"By {title}, best first, each on the rows that are valid for it."
        if not report.is_ranked:
            caption = f"By {title}, each on its own rows. Those differ, so this is no ranking."
        if report.shared:
            caption = (
                f"By {title}, best first, on the rows that all models predicted. "
                "The table has each model on all the rows that are valid for it."
            )
        yield chart(plot.ranking, "Model ranking", caption, _models(report))
    if any(view.calibration for view in drawn.values()):
        caption = (
            "A quantile that is right lies on the dashed line. Above it, the quantile is too high."
        )
        if any(view.figures.get(TIED) for view in drawn.values()):
            caption += " Targets that equal their quantile lift it too, and are no fault."
        yield chart(plot.calibration, "Calibration", caption, _quantiles(drawn))
    if any(view.worst_segments(1, metric) for view in drawn.values()):
        caption, details = _segments_caption(report, drawn), _segments(report, drawn, metric)
        yield chart(plot.worst_segments, "Worst segments", caption, details)
    if sampled := [(view.sample, view) for view in drawn.values() if view.sample]:
        sample, view = sampled[0]
        basis = f"The outer {shape.TAIL:.0%} at either end may be off the chart."
        if len(sample.error) < view.figures["count"]:
            basis += f" Drawn from a random sample of {len(sample.error):,} rows."
        caption = f"Right of zero, the prediction was too high. {basis}"
        yield chart(plot.distribution, "Error distribution", caption)
        caption = (
            "Darker cells hold more rows. Where the line leaves zero the model is biased, "
            "however low its RMSE."
        )
        if not advice.wants_mean(metric):
            caption = (
                "Darker cells hold more rows. The line is the mean error, which need not be zero "
                f"for the best {view.title(metric)}."
            )
        yield chart(plot.residuals, "Residuals against predictions", caption)


def _causes(report: Report) -> Iterator[Html]:
    parts: list[Html] = []
    for name in (name for name in report.views if name in report.explanations):
        found, zone = report.explanations[name], report.views[name].zone
        rows = [
            [
                label(cause.label, 200),
                f"{cause.share:.0%}",
                *(f"{cause.metric.upper()} {amount(v)}" for v in (cause.reference, cause.current)),
                f"{cause.reference_rows:.1%} to {cause.current_rows:.1%}",
            ]
            for cause in found.causes
        ]
        parts.append(tag("p", findings.explained(label(name), found, zone), class_="caption"))
        if rows:
            parts.append(table(["Slice", "Share of the rise", "Reference", "Now", "Of rows"], rows))
    if parts:
        yield _section("Where the error rose", "", *parts)


def _section(heading: str, caption: str, *content: Html) -> Html:
    captions = [tag("p", caption, class_="caption")] if caption else []
    return tag("section", tag("h2", heading), *captions, *content)


def _timeline_caption(view: View, line: Timeline, metric: str) -> str:
    caption = f"{_column(view, metric)} per {words.step(line.step)}"
    if line.timed:
        caption += (
            f" from {findings.date_range(min(line.points), None, view.zone)}, in {view.zone}."
        )
    else:
        caption += ", in the order of the file."
    if view.recent:
        caption += " Steps whose labels are still coming are left out."
    if line.left_out:
        caption += f" Left out for a missing or stray time: {_rows(line.left_out)}."
    return caption


def _rows(n: int) -> str:
    return f"{n:,} row{'s' * (n != 1)}"


def _episodes(report: Report) -> Iterator[Html]:
    found = [(name, e, v.zone) for name, v in report.views.items() for e in v.episodes or ()]
    found.sort(key=lambda entry: (entry[1].onset_time or 0, entry[1].onset))
    rows = [
        [
            label(name),
            _capital(findings.span(e, zone)),
            f"{_capital(findings.change(e))}. {e.cause}".removesuffix(". "),
        ]
        for name, e, zone in found[-_MOST_EPISODES:]
    ]
    if rows:
        header = ["Model" if report.metric else "Segment", "Drift episode", "What changed"]
        first = 0 if len(report.views) > 1 else 1
        yield table(header[first:], [row[first:] for row in rows], labels=3)
    if len(found) > len(rows):
        yield tag("p", f"These are the latest {len(rows)} episodes.", class_="caption")


def _models(report: Report) -> Html:
    views = list(report.views.items())[: bars.MAX_BARS]
    best = views[0][1]
    names = [*_shown_metrics(report, best), "count", "skipped"]
    names = [name for name in names if all(name in view.figures for _, view in views)]
    rows = ([label(model), *map(view.amount, names)] for model, view in views)
    return table(["Model", *(_column(best, name) for name in names)], rows)


def _quantiles(drawn: Mapping[str, View]) -> Html:
    shares = [view.calibration for view in drawn.values()]
    rows = (
        [f"{100 * level:g}%", *(amount(one.get(level, math.nan), "mape") for one in shares)]
        for level in sorted({level for one in shares for level in one})
    )
    return tag(
        "details", tag("summary", "As a table"), table(["Quantile", *map(label, drawn)], rows)
    )


def _segments_caption(report: Report, drawn: Mapping[str, View]) -> str:
    segments = next(iter(drawn.values())).segments
    by = f" by {label(tuple(report.by))}" if report.by else ""
    n = len(segments) - (offby.OVERFLOW in segments)
    caption = f"Of {n:,} segment{'s' * (n != 1)}{by}."
    sizes = [part["count"] for view in drawn.values() for part in view.segments.values()]
    if min(sizes) < FEWEST_SEGMENT_ROWS <= max(sizes):
        caption += f" Those with fewer than {FEWEST_SEGMENT_ROWS} rows are left out."
    if offby.OVERFLOW in segments:
        caption += " There were more than the limit, and those that came later are left out."
    return caption


def _segments(report: Report, drawn: Mapping[str, View], metric: str) -> Html:
    best = next(iter(drawn.values()))
    names = [n for n in dict.fromkeys([metric, "mae", "bias", "count"]) if n in best.figures]
    first = 0 if len(drawn) > 1 else 1
    rows = (
        [label(model), label(key, 200), *(view.amount(name, figures) for name in names)][first:]
        for model, view in drawn.items()
        for key, figures in view.worst_segments(_MOST_SEGMENTS, metric)
    )
    header = ["Model", "Segment", *(_column(best, name) for name in names)][first:]
    return tag("details", tag("summary", "As a table"), table(header, rows, labels=2 - first))


def _counts(report: Report) -> Iterator[Html]:
    rows = [
        [name.replace("_", " "), amount(value, "mape" if name == "coverage" else "")]
        for name, value in report.counts.items()
    ]
    if rows:
        yield _section("Events" if report.views else "Figures", "", table(["Name", "Value"], rows))


def _notes(report: Report) -> Iterator[str]:
    drawn = list(report.views.items())[: len(style.COLOURS)]
    for name, view in drawn if report.metric else ():
        figures, notes = view.figures, []
        if figures["skipped"]:
            notes.append(f"rows skipped for a missing or invalid value: {figures['skipped']:,}")
        if figures.get("late"):
            notes.append(f"rows too late for the window: {figures['late']:,}")
        for metric, counter in display.counters(view.plan).items() if view.plan else ():
            domain = view.record(metric).domain
            needs = domain.wording if isinstance(domain, Domain) else "values in its domain"
            needs = _NEEDS.get(view.record(metric).needs, needs)
            if (n := figures[counter]) and counter not in (CROSSED, TIED):
                notes.append(
                    f"rows that {view.title(metric)} leaves out, as it needs {needs}: {n:,}"
                )
        if notes:
            yield f"For {label(name)}, {'; '.join(notes)}."
    for name, view in drawn:
        if view.drift_note and view.episodes is not None:
            yield f"On the drift of {label(name)}: {view.drift_note}."
    if report.metric and len(report.views) > len(drawn):
        yield f"Of {len(report.views):,} models, the best {len(drawn)} are drawn."
    if columns := report.columns:
        weights = f" Rows are weighted by {label(columns.weight)}." if columns.weight else ""
        yield f"The error is the prediction minus {label(columns.true)}, in its unit.{weights}"
    if any(view.episodes is not None for _, view in drawn):
        yield "Drift is a lasting rise in the error above that of the reference."
    yield f"Made by offby {offby.__version__}."


def _column(view: View, name: str) -> str:
    return "Rows" if name == "count" else _capital(view.title(name))


def _capital(text: str) -> str:
    """Names such as p95 and sMAPE keep their case."""
    return re.sub(r"^[a-z](?=[a-z ])", lambda letter: letter[0].upper(), text)
