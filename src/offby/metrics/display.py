"""How metrics are shown to people, and which way is worse."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_Figure = TypeVar("_Figure", float, "NDArray[np.float64]")
_FRACTIONS = ("mape", "smape", "wape", "nrmse", "within")
_HIGHER_IS_BETTER = ("r2", "explained_variance", "pearson", "within")


def badness(name: str, value: _Figure) -> _Figure:
    """A number that rises as the metric gets worse."""
    if name.partition(":")[0] in _HIGHER_IS_BETTER:
        return -value
    return abs(value)


def figure(name: str, value: float) -> str:
    """A count in full, a fraction as a percentage, anything else to four digits or more."""
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "undefined"
    if name.partition(":")[0] in _FRACTIONS:
        return figure("", 100 * value) + "%"
    if 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    text = f"{value:.4g}"
    nearly_perfect = text == "1" and value != 1 and name in _HIGHER_IS_BETTER
    return f"{value:.10g}" if nearly_perfect else text


def line(title: str, figures: Mapping[str, float]) -> str:
    """A `repr`. Of the counts, only `count` is shown while it is 0."""
    shown = [
        f"{name}={figure(name, value)}"
        for name, value in figures.items()
        if name == "count" or (value if isinstance(value, int) else figures["count"])
    ]
    return f"<{title} {' '.join(shown)}>"


def table(title: str, label: str, rows: Iterable[tuple[object, Mapping[str, float]]]) -> str:
    """HTML for notebooks: a line for each labelled set of figures."""
    from html import escape

    def cells(tag: str, texts: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    header, body = "", ""
    for key, figures in rows:
        header = cells("th", [label] * bool(label) + list(figures))
        body += cells("td", [str(key)] * bool(label) + [figure(*pair) for pair in figures.items()])
    # These classes stop Jupyter from typesetting a key that holds dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>'
        f"<thead>{header}</thead><tbody>{body}</tbody></table>"
    )
