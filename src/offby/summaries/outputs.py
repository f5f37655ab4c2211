"""The compiled part of `MultiOutput.update`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from offby.kernels import native

if TYPE_CHECKING:
    from offby.summaries.accumulator import Accumulator
    from offby.summaries.stateful import Stateful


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
    member.lock.acquire()  # which all the members share
    try:
        for i in range(len(members)):
            member = members[i]
            member._update(targets[i], predictions[i], w, ...)
    finally:
        member.lock.release()
    return True


def share_lock(owner: Stateful, part: Stateful) -> None:
    part.lock = owner.lock
