"""How often targets lie at or below each predicted quantile."""

from typing import Any

from matplotlib.figure import Figure

from offby.plot import style
from offby.plot.sources import ranked_views


def calibration(
    source: Any, metric: str | None = None, *, width: float = style.WIDTH, ax: Any = None
) -> Figure:
    """Draw each model's quantiles against the share of targets at or below them."""
    views, _ = ranked_views(source, metric)
    colours = {name: c for name, c in style.colours(views).items() if views[name].calibration}
    if not colours:
        raise ValueError("there are no quantiles to draw: track metrics such as calibration:0.9")
    axes, _ = style.single(ax, width, 3.2)
    axes.plot([0, 1], [0, 1], color=style.MUTED, linewidth=0.8, linestyle="--")
    lines = {}
    for name, colour in colours.items():
        levels, shares = zip(*views[name].calibration.items(), strict=True)
        (lines[name],) = axes.plot(levels, shares, color=colour, marker="o", markersize=5)
        lines[name].set_clip_on(False)
    style.dress(axes, x="predicted quantile", y="targets at or below it")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        style.scale(axis, 5, "fraction")
    if len(views) > 1:
        style.legend(axes, lines, ax is not None)
    return style.figure_of(axes)
