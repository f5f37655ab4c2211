"""The deployed loop: events in; totals, windows, segments, comparison and drift kept."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offby.monitor.checkpoint import Checkpoint
    from offby.monitor.join import LabelJoin, Pair
    from offby.monitor.messages import BadMessage
    from offby.monitor.monitor import Monitor

__all__ = ["BadMessage", "Checkpoint", "LabelJoin", "Monitor", "Pair"]

# Loaded on first use, since the command line's other jobs need little of this package.
_HOMES = {
    "BadMessage": "messages",
    "Checkpoint": "checkpoint",
    "LabelJoin": "join",
    "Monitor": "monitor",
    "Pair": "join",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
