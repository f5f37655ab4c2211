"""Figures, keys and steps in words, for the charts and the page around them."""

import re

from offby.metrics import display
from offby.metrics.record import Metric

_UNITS = {"us": "microsecond", "ms": "millisecond", "s": "second", "m": "minute", "h": "hour"}
_UNITS |= {"d": "day", "w": "week", "mo": "month", "": "row"}


def amount(value: float, metric: Metric | str = "") -> str:
    """A figure, with a true minus sign."""
    return re.sub("^-", "\N{MINUS SIGN}", display.figure(metric, value))


def label(key: object, limit: int = 60) -> str:
    r"""A name or a segment's key on one line. A long one loses its middle, as ends tell more.

    >>> print(label(("JFK", None)), label("a\nb"), label("abcdefghij", 7))
    JFK / (missing) a\nb abc…hij
    """
    parts = key if isinstance(key, tuple) else (key,)
    text = " / ".join("(missing)" if part is None else str(part) or "(empty)" for part in parts)
    if not text.isprintable():
        text = repr(text)[1:-1]
    half = (limit - 1) // 2
    return text if len(text) <= limit else f"{text[:half]}…{text[-half:]}"


def step(length: str) -> str:
    """What follows "per".

    >>> step("1d"), step("28d"), step("3mo"), step("5,000")
    ('day', '4 weeks', '3 months', '5,000 rows')
    """
    unit = length.lstrip("0123456789,")
    n = int(length.removesuffix(unit).replace(",", ""))
    if unit == "d" and n % 7 == 0:
        n, unit = n // 7, "w"
    return _UNITS[unit] if n == 1 else f"{n:,} {_UNITS[unit]}s"
