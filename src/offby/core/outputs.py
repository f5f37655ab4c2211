"""The compiled part of `MultiOutput.update`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from offby.core import guard, native

if TYPE_CHECKING:
    from offby.core.accumulator import Accumulator

_GUARD = guard.GUARD


def update_each(
    members: list[Accumulator], targets: list[Any], predictions: list[Any], w: Any
) -> bool:
    """Give each member its own sample, or return False if that takes a closer look."""
    if not 0 < len(members) == len(targets) == len(predictions):
        return False
    for i in range(len(members)):
        member = members[i]
        y, p = native.quick_float(targets[i]), native.quick_float(predictions[i])
        if not member._is_valid(y, p, native.quick_float(w)):
            return False
    _GUARD.acquire()
    try:
        for i in range(len(members)):
            member = members[i]
            member._update(targets[i], predictions[i], w, ...)
    finally:
        _GUARD.release()
    return True
