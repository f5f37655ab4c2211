"""Columns pair by position, so labels that say otherwise are refused."""

from typing import Any


def require_same_order(y_true: Any, other: Any, name: str) -> None:
    """Refuse two pandas objects whose rows have the same labels in another order."""
    if not (hasattr(type(y_true), "iloc") and hasattr(type(other), "iloc")):
        return
    mine, theirs = y_true.index, other.index
    if mine.is_(theirs) or len(mine) != len(theirs) or mine.equals(theirs):
        return
    if mine.isin(theirs).all() and theirs.isin(mine).all():
        raise ValueError(
            f"y_true and {name} have the same labels in another order, and samples pair by "
            f"position: pass {name}.reindex(y_true.index) to pair them by label, or "
            f"{name}.to_numpy() if the order is right"
        )
