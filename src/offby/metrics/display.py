"""How metrics are shown to people."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from offby.metrics.catalogue import describe
from offby.metrics.plans import Plan
from offby.metrics.record import Metric

Records = Mapping[str, Metric]


def figure(metric: Metric | str, value: float) -> str:
    """A count in full, a fraction as a percentage, anything else to four digits or more."""
    if isinstance(value, int):
        return f"{value:,}"
    record = describe(metric) if isinstance(metric, str) else metric
    if math.isnan(value):
        return "undefined"
    if record.unit == "fraction":
        return _rounded(100 * value) + "%"
    text = _rounded(value)
    nearly_perfect = text == "1" and value != 1 and record.better == "higher"
    return f"{value:.10g}" if nearly_perfect else text


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def counters(plan: Plan) -> dict[str, str]:
    """For each metric that has a domain, the figure that counts the samples outside it."""
    return {metric: name for metric, name in pairwise(plan.figures) if name not in plan.records}


def line(title: str, figures: Mapping[str, float], records: Records) -> str:
    """A `repr`. Of the counts, only `count` is shown while it is 0."""
    shown = [
        f"{name}={figure(records.get(name, name), value)}"
        for name, value in figures.items()
        if name == "count" or (value if isinstance(value, int) else figures["count"])
    ]
    return f"<{title} {' '.join(shown)}>"


def table(
    title: str, label: str, rows: Iterable[tuple[object, Mapping[str, float]]], records: Records
) -> str:
    """HTML for notebooks: a line for each labelled set of figures."""
    from html import escape

    def cells(tag: str, texts: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    header, body = "", ""
    for key, figures in rows:
        header = cells("th", [label] * bool(label) + list(figures))
        body += cells(
            "td",
            [str(key)] * bool(label) + [figure(records.get(n, n), v) for n, v in figures.items()],
        )
    # These classes stop Jupyter from typesetting a key that holds dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>'
        f"<thead>{header}</thead><tbody>{body}</tbody></table>"
    )
