"""The chart of the error over time, with drift episodes shaded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from offby.inputs import times
from offby.metrics.record import Metric
from offby.plot import style
from offby.plot.sample import Floats
from offby.plot.sources import ranked_views
from offby.plot.timeline import Timeline

if TYPE_CHECKING:
    from offby.inference import Episode

_Span = tuple[float, float]
_MOST_POINTS = 800
_MOST_MARKERS = 30
_GAP = 3.5  # usual spacings, so that a weekend without rows does not break the line
_SHADE = 0.11
_STRIP = 0.022


def over_time(
    source: Any,
    metric: str | None = None,
    *,
    episodes: Iterable[Episode] | None = None,
    width: float = style.WIDTH,
    ax: Any = None,
) -> Figure:
    """Draw a metric step by step, and the bias below it where that is tracked.

    A `Profile` or a `Monitor` brings its own drift episodes. For a `TimeRolling`, pass those of
    a `Drift` that was given `t`. With one Axes as `ax`, the bias is left out.
    """
    views, metric = ranked_views(source, metric)
    if episodes is not None:
        if len(views) > 1:
            raise ValueError("episodes= belongs to one model, but there are several")
        views = {name: replace(view, episodes=list(episodes)) for name, view in views.items()}
    colours = style.colours(views)
    lines = {name: line for name in colours if (line := views[name].timeline)}
    if not lines:
        raise ValueError("there is no history to draw: give every=, or use a Profile or a window")
    if len({line.timed for line in lines.values()}) > 1:
        raise ValueError("some of the models have times and some have none")
    shown = [name for name in dict.fromkeys([metric, "bias"]) if _all_have(lines.values(), name)]
    if metric not in shown:
        raise ValueError(f"{metric} is not tracked step by step: name it in metrics=")

    view, first = views[next(iter(lines))], next(iter(lines.values()))
    if ax is None:
        figure, ratios = style.canvas(width, 1.5 + 1.1 * len(shown)), [2, 1][: len(shown)]
        grid = figure.subplots(len(shown), sharex=True, squeeze=False, height_ratios=ratios)
        panels = list(grid[:, 0])
    else:
        panels = style.given(ax, 1, len(shown))
        shown, width = shown[: len(panels)], style.width_of(panels[0])
    entries: dict[str, Artist] = {}
    for axes, name in zip(panels, shown, strict=True):
        entries = {model: _draw(axes, line, name, colours[model]) for model, line in lines.items()}
        style.dress(axes, y=view.title(name))
        style.scale(axes.yaxis, 5 if name == metric else 3, view.record(name).unit)
        _anchor(axes, view.record(name))
    for axes in panels[-1:] if ax is None else panels:  # our own share their time axis
        span = _set_time_axis(axes, list(lines.values()), view.zone, width)

    drifted = [name for name in lines if _stretches(views[name].episodes, first.timed, span)]
    for lane, name in enumerate(drifted):
        for start, stop in _stretches(views[name].episodes, first.timed, span):
            look: dict[str, Any] = {"color": colours[name], "linewidth": 0}
            for axes in panels:
                axes.axvspan(start, stop, alpha=_SHADE, **look)
            panels[0].axvspan(start, stop, 1 - (lane + 1) * _STRIP, 1 - lane * _STRIP, **look)
    entries = entries if len(views) > 1 else {}
    if drifted:
        shade = colours[drifted[0]] if len(drifted) == 1 else style.MUTED
        entries["drift episode"] = Patch(color=shade, alpha=2 * _SHADE, linewidth=0)
    if entries:
        style.legend(panels[0], entries, ax is not None)
    return style.figure_of(panels[0])


def _all_have(lines: Iterable[Timeline], metric: str) -> bool:
    return all(metric in next(iter(line.points.values())) for line in lines)


def _on_axis(places: Any, timed: bool) -> Any:
    if not timed:
        return places
    epoch = dates.date2num(times.to_datetime(0))  # type: ignore[no-untyped-call]
    return np.asarray(places) / dates.SEC_PER_DAY + epoch


def _draw(axes: Axes, line: Timeline, metric: str, colour: str) -> Artist:
    x = np.array(list(line.points)) + line.length / 2
    y = np.array([figures[metric] for figures in line.points.values()], float)
    y[np.isinf(y)] = np.nan
    kept = _extremes(y)
    x, y = x[kept], y[kept]
    spacing = np.diff(x)
    usual = np.median(spacing) if len(x) == len(line.points) > 1 else np.ptp(x) / _MOST_POINTS * 4
    gaps = np.flatnonzero(spacing > _GAP * usual) + 1
    x, y = np.insert(x, gaps, x[gaps]), np.insert(y, gaps, np.nan)
    # A point with no neighbour makes no line, so it needs a marker.
    missing = np.isnan(np.pad(y, 1, constant_values=np.nan))
    marked = (missing[:-2] & missing[2:]) | (len(x) <= _MOST_MARKERS)
    look: dict[str, Any] = {
        "color": colour,
        "linewidth": 1.8,
        "marker": "o",
        "markersize": 3,
        "markevery": marked,
    }
    return axes.plot(_on_axis(x, line.timed), y, **look)[0]


def _extremes(y: Floats) -> list[int]:
    """Of too many points, the lowest and highest of each run: the outline stays the same."""
    runs = np.array_split(np.arange(len(y)), min(len(y), _MOST_POINTS // 2))
    ends = (run[[np.nan_to_num(y[run]).argmin(), np.nan_to_num(y[run]).argmax()]] for run in runs)
    return sorted({int(index) for pair in ends for index in pair})


def _anchor(axes: Axes, record: Metric) -> None:
    """Show zero, so that noise does not look like change, except where the ideal is 1."""
    axes.margins(y=0.12)
    if record.better == "zero":
        axes.axhline(0, color=style.MUTED, linewidth=0.8, zorder=1)
    elif record.better == "lower" and not axes.dataLim.y0 < 0:
        axes.set_ylim(0, 1.12 * axes.dataLim.y1 if axes.dataLim.y1 > 0 else 1)


def _set_time_axis(axes: Axes, lines: list[Timeline], zone: tzinfo, width: float) -> _Span:
    timed, ticks = lines[0].timed, 4 if style.is_narrow(width) else 12
    start = min(min(line.points) for line in lines)
    stop = max(max(line.points) + line.length for line in lines)
    left, right = _on_axis([start, stop], timed)
    axes.set_xlim(left, right)
    if timed:
        locator = dates.AutoDateLocator(zone, ticks // 3 + 1, ticks + 2)  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(locator, zone)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    else:
        style.scale(axes.xaxis, ticks)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.label.set_text("row")
    return left, right


def _stretches(episodes: list[Episode] | None, timed: bool, span: _Span) -> list[_Span]:
    """Where the episodes lie on the axis, from onset to clearing. A brief one is widened."""
    stretches = []
    for episode in episodes or ():
        start = episode.onset_time if timed else episode.onset
        stop = episode.cleared_time if timed else episode.cleared_at
        if start is not None:
            left, right = _on_axis([start, np.inf if stop is None else stop], timed)
            right = max(right, left + (span[1] - span[0]) / 400)
            if left < span[1] and right > span[0]:
                stretches.append((max(left, span[0]), min(right, span[1])))
    return stretches
