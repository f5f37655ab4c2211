"""HTML in which text stays text: a plain string is always escaped, and only `Html` is not."""

import html
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_SVG: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "offby", "svg.image_inline": True}


class Html(str):
    """Markup of our own making."""

    __slots__ = ()


def tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. An attribute's trailing underscore is dropped, and the others become hyphens.

    >>> print(tag("p", "a < b", tag("b", "!"), class_="note"))
    <p class="note">a &lt; b<b>!</b></p>
    """
    pairs = (
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(value)}"'
        for key, value in attributes.items()
        if value
    )
    content = (child if isinstance(child, Html) else html.escape(child) for child in children)
    return Html(f"<{name}{''.join(pairs)}>{''.join(content)}</{name}>")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> Html:
    """The first `labels` columns hold words, and the rest figures."""

    def line(kind: str, cells: Sequence[str]) -> Html:
        return tag("tr", *(tag(kind, c, class_="n" * (i >= labels)) for i, c in enumerate(cells)))

    body = tag("tbody", *(line("td", row) for row in rows))
    whole = tag("table", tag("thead", line("th", header)), body)
    return tag("div", whole, class_="scroll", tabindex="0")


def svg(figure: Figure, kind: str, description: str) -> Html:
    """The figure with its words as text, which the browser sets in a font that has every glyph."""
    with matplotlib.rc_context(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(document := io.StringIO(), format="svg", transparent=True)
    # Matplotlib escapes "<" in text, so these patterns can match its own tags only.
    drawing = document.getvalue().partition("</metadata>")[2].rpartition("</svg>")[0]
    drawing = re.sub(r'<(g|image)([^<>]*?) id="[^"]*"', r"<\1\2", drawing)
    drawing = re.sub(r">\s+<(?!/text)", "><", drawing)
    width, height = figure.get_size_inches() * 72
    box = f"0 0 {width:g} {height:g}"
    return tag("svg", Html(drawing), class_=kind, viewBox=box, role="img", aria_label=description)
