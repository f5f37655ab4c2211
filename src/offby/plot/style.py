"""The look that the charts share. It is set on each artist, and leaves `rcParams` alone."""

import io
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, ScalarFormatter

from offby.plot import words

INK, MUTED, GRID = "#1c2430", "#5c6675", "#e6e9ee"
# After Okabe and Ito, so that readers with any colour vision can tell them apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#b8538c", "#b58500", "#4fa8dc")
WIDTH = 9.0
FONT_SIZE = 9.5
# Users' names must not be typeset as mathematics or handed to LaTeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": FONT_SIZE, "color": INK}
_NARROW = 6.0
_LEGEND_LINE = 0.2


class Chart(Figure):
    """A figure that pyplot does not hold on to, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


class _Thousands(ScalarFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return re.sub(r"(?<![.\d])\d{4,}", lambda n: f"{int(n[0]):,}", super().__call__(x, pos))


def canvas(width: float, height: float) -> Figure:
    if not 2 <= width <= 100:
        raise ValueError(f"width must be from 2 to 100 inches, not {width!r:.60}")
    return Chart(figsize=(width, height), layout="constrained")


def given(ax: Any, *counts: int) -> list[Axes]:
    """The caller's axes, one for each panel, of which there may be any of `counts`."""
    found = np.ravel(np.array(ax, object)).tolist()
    if not all(isinstance(axes, Axes) for axes in found):
        raise TypeError(f"ax must be a Matplotlib Axes or a list of them, not {ax!r:.60}")
    if len(found) not in counts:
        wanted = " or ".join(map(str, sorted(set(counts))))
        raise ValueError(f"ax must have {wanted} Axes, one for each panel, not {len(found)}")
    return list(found)


def figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def width_of(axes: Axes) -> float:
    """In inches."""
    return float(axes.bbox.width / figure_of(axes).dpi)


def single(ax: Any, width: float, height: float) -> tuple[Axes, float]:
    """The caller's axes or new ones, and the width that they have to draw in."""
    if ax is None:
        return canvas(width, height).add_subplot(), width
    (axes,) = given(ax, 1)
    return axes, width_of(axes)


def is_narrow(width: float) -> bool:
    return width < _NARROW


def fit(key: object, inches: float) -> str:
    """A label that is cut to fit."""
    labels = (words.label(key, limit) for limit in range(120, 6, -2))
    return next((text for text in labels if _inches(text) <= inches), words.label(key, 6))


def _inches(text: str) -> float:
    """About how wide text is. It cannot be measured, as a browser picks its own font."""

    def ems(letter: str) -> float:
        if letter in "MWmw@" or unicodedata.east_asian_width(letter) in "WF":
            return 1.0
        return 0.75 if letter.isupper() else 0.62

    return sum(map(ems, text)) * FONT_SIZE / 72


def colours(names: Iterable[str]) -> dict[str, str]:
    """The models that are drawn, with their colours: the first six."""
    return dict(zip(names, COLOURS, strict=False))


def dress(axes: Axes, x: str = "", y: str = "") -> None:
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GRID)
    axes.tick_params(length=0, pad=5, labelsize=FONT_SIZE, colors=MUTED)
    axes.grid(axis="y", color=GRID, linewidth=0.8)
    axes.set_axisbelow(True)
    for axis, title in ((axes.xaxis, x), (axes.yaxis, y)):
        axis.set_label_text(title, PLAIN | {"color": MUTED})
        axis.get_offset_text().set(color=MUTED, fontsize=FONT_SIZE)


def scale(axis: Axis, ticks: int, unit: str = "none") -> None:
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(_percent) if unit == "fraction" else _Thousands())


def _percent(fraction: float, _: int) -> str:
    return words.amount(round(float(fraction), 12), "mape")


def panels(
    drawn: Mapping[str, str], ax: Any, width: float, height: float
) -> tuple[dict[str, Axes], float]:
    """A panel for each model, titled in its colour if there are several, and a panel's width."""
    if ax is None:
        across = 1 if is_narrow(width) else min(len(drawn), 2)
        rows = math.ceil(len(drawn) / across)
        figure = canvas(width, rows * (height + 0.3 * (len(drawn) > 1)))
        grid = figure.add_gridspec(rows, across, wspace=0.06, hspace=0.06)
        found, width = [figure.add_subplot(grid[i]) for i in range(len(drawn))], width / across
    else:
        found = given(ax, len(drawn))
        width = min(map(width_of, found))
    axes = dict(zip(drawn, found, strict=True))
    for name, panel in axes.items() if len(drawn) > 1 else ():
        look: dict[str, Any] = PLAIN | {"color": drawn[name], "fontweight": "bold"}
        panel.set_title(fit(name, 0.85 * (width - 0.8)), loc="left", **look)
    return axes, width


def legend(axes: Axes, entries: Mapping[str, Artist], is_inside: bool) -> None:
    """Above the figure, which grows for it, or inside axes whose figure is the caller's."""
    figure = figure_of(axes)
    width = width_of(axes) if is_inside else figure.get_figwidth()
    labels = [fit(name, min(width - 0.8, 3.5)) for name in entries]
    across = max(int(width / (0.45 + max(map(_inches, labels)))), 1)
    if not is_inside:
        lines = math.ceil(len(labels) / across)
        figure.set_figheight(figure.get_figheight() + _LEGEND_LINE * lines)
    owner: Any = axes if is_inside else figure
    box = owner.legend(
        list(entries.values()),
        ["-"] * len(labels),  # Matplotlib would drop a name that starts with an underscore
        loc="upper left" if is_inside else "outside upper left",
        ncols=across,
        frameon=False,
        fontsize=FONT_SIZE,
        handlelength=1.2,
        columnspacing=1.5,
        borderpad=0.3,
        borderaxespad=0,
        handletextpad=0.5,
    )
    for text, name in zip(box.get_texts(), labels, strict=True):
        text.set(text=name, **PLAIN)
