"""Merging any number of shards."""

import copy
from collections.abc import Iterable
from typing import Protocol, Self


class Mergeable(Protocol):
    def merge(self, other: Self, /) -> None: ...


def merge[M: Mergeable](shards: Iterable[M]) -> M:
    """Return a new accumulator that holds what all the shards have seen. They are unchanged.

    >>> from offby import Errors
    >>> east, west = Errors(), Errors()
    >>> east.update_many([0, 0], [1, 1])
    >>> west.update_many([0, 0], [7, 7])
    >>> merge([east, west]).rmse
    5.0
    """
    remaining = iter(shards)
    first = next(remaining, None)
    if first is None:
        raise ValueError("there are no shards to merge")
    if not hasattr(first, "merge"):
        raise TypeError(f"shards must be accumulators, not {type(first).__name__}")
    total = copy.copy(first)
    for shard in remaining:
        total.merge(shard)
    return total
