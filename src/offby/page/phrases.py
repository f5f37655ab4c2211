"""The pieces that a page's sentences are made of."""

from typing import NamedTuple

from offby.plot.words import amount

MOST_NAMED = 3


class Finding(NamedTuple):
    topic: str
    sentences: list[str]
    is_warning: bool = False


def too(bias: float) -> str:
    return f"{rough(abs(bias))} too {side(bias)}"


def side(bias: float) -> str:
    return "high" if bias > 0 else "low"


def rough(value: float) -> str:
    """Three digits, which is all that a quantile or a sample is good for."""
    return amount(float(f"{value:.3g}"))


def percent(fraction: float) -> str:
    """Whole percents, but never a rounded 0% or 100%."""
    size = abs(fraction)
    return f"{size:,.0%}" if 0.01 <= size < 0.995 or 1 <= size < 1e6 else amount(size, "mape")


def shortened(sentences: list[str]) -> list[str]:
    if (rest := len(sentences) - MOST_NAMED) <= 1:
        return sentences
    return [*sentences[:MOST_NAMED], f"The same goes for {rest:,} more."]


def listed(names: list[str]) -> str:
    if len(names) > MOST_NAMED:
        names = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
