"""The charts of single errors: their distribution, and how they vary with the prediction."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import LinearSegmentedColormap, PowerNorm, to_rgba
from matplotlib.figure import Figure

from offby.plot import style
from offby.plot.sample import Floats, Sample
from offby.plot.sources import ranked_views

TAIL = 0.01
_MARGIN = 0.15
_NARROWEST = 1e-280
_ERROR = "error (predicted \N{MINUS SIGN} true)"


def distribution(
    source: Any, metric: str | None = None, *, width: float = style.WIDTH, ax: Any = None
) -> Figure:
    """Draw a histogram of each model's errors. `metric` only orders the models."""
    samples, colours = _samples(source, metric)
    largest = max(len(sample.error) for sample in samples.values())
    edges = _edges([(s, s.error) for s in samples.values()], min(int(2 * largest**0.5), 90), 0.0)
    axes, width = style.single(ax, width, 2.5)
    entries: dict[str, Artist] = {}
    for name, sample in samples.items():
        shares, _ = np.histogram(sample.error, edges, weights=sample.share)
        fill = to_rgba(colours[name], 0.3 / len(samples))
        entries[name] = axes.stairs(shares, edges, fill=True, fc=fill, ec=colours[name], lw=1.4)
    axes.axvline(0, color=style.INK, linewidth=0.8)
    axes.set_xlim(edges[0], edges[-1])
    style.dress(axes, _ERROR, "share of rows")
    style.scale(axes.xaxis, 5 if style.is_narrow(width) else 10)
    style.scale(axes.yaxis, 4, "fraction")
    if len(samples) > 1:
        style.legend(axes, entries, ax is not None)
    return style.figure_of(axes)


def residuals(
    source: Any, metric: str | None = None, *, width: float = style.WIDTH, ax: Any = None
) -> Figure:
    """Draw the errors against the predictions, with the mean error as a line.

    A line that leaves zero is a bias, which RMSE alone does not show.
    """
    samples, colours = _samples(source, metric)
    across = _edges([(sample, sample.y_pred) for sample in samples.values()], 90)
    up = _edges([(sample, sample.error) for sample in samples.values()], 50, 0.0)
    panels, width = style.panels(colours, ax, width, 2.7)
    for name, axes in panels.items():
        sample, colour = samples[name], colours[name]
        shares, *_ = np.histogram2d(sample.error, sample.y_pred, [up, across], weights=sample.share)
        axes.imshow(
            np.ma.masked_equal(shares, 0),
            LinearSegmentedColormap.from_list("", [to_rgba(colour, 0.07), to_rgba(colour, 0.85)]),
            PowerNorm(0.6, 0, shares.max() or 1),
            aspect="auto",
            interpolation="none",
            origin="lower",
            extent=(across[0], across[-1], up[0], up[-1]),
            zorder=1,
        )
        axes.set_autoscale_on(False)
        axes.axhline(0, color=style.MUTED, linewidth=0.8)
        bands = sample.bands()
        line = [band.middle for band in bands], [band.bias for band in bands]
        (mean,) = axes.plot(*line, color=style.INK, linewidth=1.5, marker="o", markersize=3)
        style.dress(axes, "prediction", _ERROR)
        style.scale(axes.xaxis, max(round(width), 2))
        style.scale(axes.yaxis, 5)
        axes.legend(
            [mean], ["mean error"], loc="lower left", frameon=False, fontsize=style.FONT_SIZE
        )
    return style.figure_of(axes)


def _samples(source: Any, metric: str | None) -> tuple[dict[str, Sample], dict[str, str]]:
    views, _ = ranked_views(source, metric)
    colours = style.colours(views)
    samples = {name: sample for name in colours if (sample := views[name].sample)}
    if not samples:
        raise ValueError("there are no single errors to draw: only a Profile keeps a sample")
    return samples, {name: colours[name] for name in samples}


def _edges(columns: Iterable[tuple[Sample, Floats]], most: int, *shown: float) -> Floats:
    """Bins for all but the tails, centred on round numbers so that rounded data looks smooth."""
    ends, are_whole = list(shown), True
    for sample, values in columns:
        ends += sample.quantiles(values, [TAIL, 1 - TAIL]).tolist()
        are_whole &= bool((values == np.rint(values)).all())
    low, high = min(ends), max(ends)
    # Matplotlib cannot tell apart two ends of an axis that share 13 digits.
    margin = max(_MARGIN * (high - low), 1e-11 * max(-low, high)) if high > low else 0.0
    margin = max(margin or abs(high) / 10 or 1.0, _NARROWEST)
    rough = (high - low + 2 * margin) / max(most, 8)
    unit = 10.0 ** np.floor(np.log10(rough))
    size: float = next(unit * lead for lead in (1, 2, 5, 10) if unit * lead >= rough)
    size = max(size, 1.0) if are_whole else size
    first, last = round((low - margin) / size), round((high + margin) / size)
    edges: Floats = (np.arange(first, last + 2) - 0.5) * size
    return edges
