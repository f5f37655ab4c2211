"""What the figures say, in plain words. All of it is plain text, which the page escapes."""

import math
from collections.abc import Iterator
from datetime import UTC, tzinfo

from offby.inference import Episode
from offby.inputs import times
from offby.page import advice
from offby.page.causes import Explanation
from offby.page.content import Report
from offby.page.phrases import MOST_NAMED, Finding, listed, percent, rough, shortened, side, too
from offby.plot.view import View
from offby.plot.words import amount, label, step
from offby.summaries import scales

_RIVALS = {"relative_mae": "the baseline's", "mase": "a naive forecast's in training"}
_NEARLY_ALL = 0.95  # of the rows: a headline need not say that it leaves out the rest


def headline(report: Report) -> str:
    """One or two sentences, each on a line."""
    views, metric = report.views, report.metric
    drifted = {name: view for name, view in views.items() if view.episodes}
    if not views:
        return f"This state holds {report.holds}."
    if metric is None and len(views) > 1:
        return f"Drift was found in {len(drifted):,} of {len(views):,} segments."
    if not any(view.figures["count"] for view in views.values()):
        return "There are no valid rows to judge."
    (best, view), *others = views.items()
    if metric is None:
        unfound = "Drift cannot be judged yet." if view.episodes is None else "No drift was found."
        return f"The model {_drift_verb(view)}." if drifted else unfound
    opening = _lead(report, metric) if others else _size(label(best), view, metric)
    if len(drifted) > 1:
        return f"{opening}\n{len(drifted):,} models drifted."
    for name, view in drifted.items():
        return f"{opening}\n{label(name) if others else 'It'} {_drift_verb(view)}."
    bias = None if others else advice.lean(view, metric)
    return f"{opening}\nIt runs too {side(bias)}." if bias else opening


def findings(report: Report) -> list[Finding]:
    """The topics that the report has something to say on."""
    views = {label(name, 200): v for name, v in report.views.items() if v.figures["count"]}
    if not views:
        return []
    found = [advice.on_calibration(views), _drift(views), advice.on_bias(views, report.metric)]
    if report.metric is not None:
        accuracy = Finding("Accuracy", list(_accuracy(report, views)))
        found = [accuracy, *found, _segments(views, report.metric)]
    if (unmatched := report.unmatched) is not None:
        found.append(Finding("Labels", [str(unmatched)], unmatched.predictions > 0))
    if report.unscaled:
        found.append(Finding("Scale", [scales.left_out(report.unscaled)], True))
    return [finding for finding in found if finding.sentences]


def date_range(start: float, end: float | None, zone: tzinfo = UTC) -> str:
    """Two times with what they share said once, and to the minute if they are close.

    >>> date_range(0, 86400 * 40), date_range(0, 5400), date_range(0, None)
    ('1 Jan to 10 Feb 1970', '1 Jan 1970 00:00 to 01:30', '1 Jan 1970')
    """
    first, last = (
        times.to_datetime(round(t * 1e6)).astimezone(zone)
        for t in (start, start if end is None else end)
    )
    day, last_day = (f"{when.day} {when:%b}" for when in (first, last))
    if end is None:
        return f"{day} {first.year} {first:%H:%M}".removesuffix(" 00:00")
    if end - start < 2 * 86400:
        clock = "%H:%M" if end - start > 5 * 60 else "%H:%M:%S"
        last_day = "" if last_day == day else f"{last_day} "
        return f"{day} {first.year} {first:{clock}} to {last_day}{last:{clock}}"
    return f"{day}{f' {first.year}' * (first.year != last.year)} to {last_day} {last.year}"


def span(episode: Episode, zone: tzinfo) -> str:
    """From an episode's onset to its clearing, in dates or else in rows, counted from 1."""
    if episode.onset_time is not None and episode.cleared_time is not None:
        return date_range(episode.onset_time, episode.cleared_time, zone)
    if episode.cleared_at is not None:
        return f"row {episode.onset + 1:,} to {episode.cleared_at + 1:,}"
    if episode.onset_time is not None:
        return f"{date_range(episode.onset_time, None, zone)} onwards"
    return f"row {episode.onset + 1:,} onwards"


def change(episode: Episode) -> str:
    if episode.invalid_share is not None:
        return f"{percent(episode.invalid_share)} of the predictions were invalid"
    where = f" in {episode.named_causes}" if episode.scope == "segments" else ""
    return _change(episode) + where


def _change(episode: Episode) -> str:
    if episode.kind == "bias":
        return f"predictions ran {too(episode.bias)}"
    what = "a few very large errors put RMSE" if episode.kind == "outliers" else "MAE was"
    what = "WAPE was" if episode.metric == "wape" and episode.wape is not None else what
    if math.isinf(episode.size):
        return "errors appeared where the reference had none"
    return (
        f"{what} {percent(episode.size)} {'above' if episode.size > 0 else 'below'} the reference"
    )


def explained(name: str, found: Explanation, zone: tzinfo) -> str:
    """What was set against what, and whether any slice accounts for a rise."""
    if not found.has_rows:
        return f"There are too few rows of {name} to set any against a reference."
    edge = date_range(found.edge, None, zone) if found.is_timed else f"row {found.edge + 1:,}"
    rows = "after" if found.spans == [(found.edge, math.inf)] else "in its drift episodes"
    basis = f"The rows of {name} before {edge} are set against those {rows}."
    return basis if found.causes else f"{basis} No slice of the other columns accounts for a rise."


def _size(name: str, view: View, metric: str) -> str:
    if metric in ("rmse", "mae") and "mae" in view.figures:
        return f"{name} is off by {view.amount('mae')} on average."
    return f"The {view.title(metric)} of {name} is {view.amount(metric)}."


def _lead(report: Report, metric: str) -> str:
    (best, first), (rival, second), *rest = (report.shared or report.views).items()
    best, rival, name = label(best), label(rival), first.title(metric)
    ours, theirs = first.figures[metric], second.figures[metric]
    if math.isnan(ours):
        return f"The models cannot be ranked: {name} is undefined."
    if math.isnan(theirs):
        return f"Only {best} has a defined {name}: {first.amount(metric)}."
    if not report.is_ranked and _shared_leader(report) in (None, next(iter(report.views))):
        return "The models cannot be ranked: they are not known to have the same rows."
    if ours == theirs:
        return f"{best} and {rival} are level, with {name} {first.amount(metric)}."
    name += " of" * bool(first.record(metric).ideal)  # which sets two percentages apart
    margin, link = f"{name} {first.amount(metric)} against {second.amount(metric)}", "for"
    if first.record(metric).better == "lower" and ours >= 0:
        margin, link = f"{percent(1 - ours / theirs)} lower {name}", "than"
    most = max(view.figures["count"] for view in report.views.values())
    is_narrow = bool(report.shared) and first.figures["count"] < _NEARLY_ALL * most
    rows = " on the rows that all models predicted" * is_narrow
    if not report.shared and _shared_leader(report) not in (None, next(iter(report.views))):
        return f"{best} has {margin} {link} {rival}, but not on the rows that all models predicted."
    if rest:
        count = len(report.views)
        return f"{best} is the best of {count:,} models{rows}, with {margin} {link} {rival}."
    return f"{best} has {margin} {link} {rival}{rows}."


def _shared_leader(report: Report) -> str | None:
    """A model can look best by leaving out the hard rows, so see who leads on the same ones."""
    if report.comparison is None or not report.comparison.count:
        return None
    return report.comparison.ranking[0][0]


def _accuracy(report: Report, views: dict[str, View]) -> Iterator[str]:
    name, view = next(iter(views.items()))
    figures = view.figures
    # A prediction of a high or low quantile is meant to be off.
    is_central = advice.level_of(str(report.metric)) in (None, 0.5)
    if is_central and "median_ae" in figures and "p95" in figures:
        yield (
            f"Half of {name}'s predictions are within {rough(figures['median_ae'])} of the truth, "
            f"and 95% are within {rough(figures['p95'])}."
        )
    for relative, rival in _RIVALS.items():
        if not math.isnan(ratio := figures.get(relative, math.nan)) and ratio != 1:
            way = "above" if ratio > 1 else "below"
            yield f"The MAE of {name} is {percent(ratio - 1)} {way} {rival}."
    if advice.wants_mean(report.metric) and figures.get("r2", 0) < 0:
        yield f"{name} does worse than always predicting the mean: R² is {amount(figures['r2'])}."
    if "max_error" in figures and len(report.views) == 1:
        yield f"The largest error is {amount(figures['max_error'])}."
    if (metric := report.metric) and view.recent:
        yield (
            f"The {view.title(metric)} of {name} is {view.amount(metric, view.recent)} in the "
            f"latest window, against {view.amount(metric)} over all time."
        )
    if len(views) > 1 and report.metric and report.is_ranked:
        yield from _steps_won(views, report.metric)
    if (comparison := report.comparison) is None or not (leader := _shared_leader(report)):
        return
    rows = f"On the {comparison.count:,} rows that all models predicted"
    if comparison.winner is not None:
        yield f"{rows}, {label(leader)} leads by more than chance."
    elif leader != next(iter(report.views)):
        yield f"{rows}, {label(leader)} leads."
    else:
        yield "The data does not prove that this lead will last."


def _steps_won(views: dict[str, View], metric: str) -> Iterator[str]:
    (name, best), (rival, second), *rest = views.items()
    if not (best.timeline and second.timeline and best.timeline.step == second.timeline.step):
        return
    ours, theirs = best.timeline.points, second.timeline.points
    shared, badness = ours.keys() & theirs.keys(), best.record(metric).badness
    won = sum(badness(ours[k][metric]) < badness(theirs[k][metric]) for k in shared)
    unit = step(best.timeline.step)
    if len(shared) > 1:
        steps = f"steps of {unit}" if unit[0].isdigit() else f"{unit}s"
        yield f"{name} is ahead{f' of {rival}' * bool(rest)} in {won:,} of {len(shared):,} {steps}."


def _drift(views: dict[str, View]) -> Finding:
    sentences, steady = [], []
    unjudged: dict[str, list[str]] = {}
    for name, view in views.items():
        if view.episodes:
            sentences.append(_episodes(name, view.episodes, view.zone))
        elif view.episodes is not None:
            steady.append(name)
        elif view.drift_note:
            unjudged.setdefault(view.drift_note, []).append(name)
    sentences, is_warning = shortened(sentences), bool(sentences)
    if steady:
        sentences.append(f"No drift was found in {listed(steady)}.")
    watching = [(name, view.drift_status) for name, view in views.items() if view.drift_status]
    for name, status in watching[:MOST_NAMED]:
        if status != "drifting":
            sentences.append(f"The watch on {name} is {status}.")
    for note, names in unjudged.items():
        whose = "" if len(names) == len(views) else f" for {listed(names)}"
        sentences.append(f"Not judged{whose}: {note}.")
    return Finding("Drift", sentences, is_warning)


def _episodes(name: str, episodes: list[Episode], zone: tzinfo) -> str:
    def length(episode: Episode) -> float:
        return math.inf if episode.cleared_at is None else episode.cleared_at - episode.onset

    episode = max(episodes, key=length)
    when = f"from about {span(episode, zone)}"
    count = max(len(episodes), *(episode.number for episode in episodes))
    if count == 1:
        return f"{name} drifted {when}: {change(episode)}.{_cause(episode)}"
    which = "last" if episode.cleared_at is None else "longest"
    opening = f"{name} drifted {count:,} times."
    return f"{opening} In the {which} episode, {when}, {change(episode)}.{_cause(episode)}"


def _cause(episode: Episode) -> str:
    return f" {episode.cause}" if episode.cause else ""


def _drift_verb(view: View) -> str:
    is_open = any(episode.cleared_at is None for episode in view.episodes or ())
    return "is drifting" if is_open else "drifted, then recovered"


def _segments(views: dict[str, View], metric: str) -> Finding:
    sentences = []
    for name, view in list(views.items())[:2]:
        for key, figures in view.worst_segments(1, metric) if len(view.segments) > 1 else ():
            shown = "mae" if math.isnan(figures[metric]) and "mae" in figures else metric
            undefined = f"{view.title(metric)} undefined and " * (shown != metric)
            sentences.append(
                f"{name} is worst on {label(key)}, with {undefined}{view.title(shown)} "
                f"{view.amount(shown, figures)} against {view.amount(shown)} overall."
            )
    return Finding("Segments", sentences)
