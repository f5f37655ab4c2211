"""The charts of one figure for each name: models, and segments."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from offby.inputs import numbers
from offby.plot import style, words
from offby.plot.sources import ranked_views
from offby.plot.view import View, on_shared_rows

MAX_BARS = 32
_BAR_HEIGHT = 0.4
_AXIS_HEIGHT = 0.3


def ranking(
    source: Any, metric: str | None = None, *, width: float = style.WIDTH, ax: Any = None
) -> Figure:
    """Draw a bar for each model, best first, on the rows that all share. `width` is in inches."""
    views, metric = ranked_views(source, metric)
    views = on_shared_rows(views, metric) or views
    names, colours = list(views)[:MAX_BARS], style.colours(views)
    axes, width = style.single(ax, width, _AXIS_HEIGHT + _BAR_HEIGHT * len(names))
    bars = [(name, views[name].figures[metric], colours.get(name, style.MUTED)) for name in names]
    _draw(axes, bars, views[names[0]], metric, width)
    return style.figure_of(axes)


def worst_segments(
    source: Any,
    metric: str | None = None,
    k: int = 8,
    *,
    width: float = style.WIDTH,
    ax: Any = None,
) -> Figure:
    """Draw each model's `k` worst segments, worst first, on one scale."""
    views, metric = ranked_views(source, metric)
    k = numbers.whole(k, "k", 1, MAX_BARS)
    colours = style.colours(views)
    worst = {name: views[name].worst_segments(k, metric) for name in colours}
    if not (most := max(map(len, worst.values()))):
        raise ValueError("there are no segments to draw: give by= or key=, or use a Grouped")
    colours = {name: colour for name, colour in colours.items() if worst[name]}
    panels, width = style.panels(colours, ax, width, _AXIS_HEIGHT + _BAR_HEIGHT * most)
    for name, axes in panels.items():
        bars = [(key, figures[metric], colours[name]) for key, figures in worst[name]]
        _draw(axes, bars, views[name], metric, width)
    lows, highs = zip(*(axes.get_xlim() for axes in panels.values()), strict=True)
    for axes in panels.values():
        axes.set(xlim=(min(lows), max(highs)), ylim=(most - 0.5, -0.5))
    return style.figure_of(axes)


def _draw(
    axes: Axes, bars: Sequence[tuple[Any, float, str]], view: View, metric: str, width: float
) -> None:
    """Names and figures go above their bars, where a long name has room even on a phone."""
    lengths = [value if math.isfinite(value) else 0.0 for _, value, _ in bars]
    axes.barh([row + 0.2 for row in range(len(bars))], lengths, 0.3, color=[c for *_, c in bars])
    style.dress(axes, x=view.title(metric))
    axes.set(xticks=[], yticks=[], ylim=(len(bars) - 0.5, -0.5))
    axes.xaxis.label.set(x=1, ha="right")
    axes.spines["bottom"].set_visible(False)
    axes.margins(x=0)
    across = axes.get_yaxis_transform()
    for row, (key, value, _) in enumerate(bars):
        text = words.amount(value, view.record(metric))
        axes.text(0, row - 0.08, style.fit(key, width - 1.1), transform=across, **style.PLAIN)
        axes.text(1, row - 0.08, text, transform=across, ha="right", weight="bold", **style.PLAIN)
        axes.axhspan(row + 0.05, row + 0.35, color=style.GRID, linewidth=0, zorder=0)
