"""How far off a regression model is, while the data streams past."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offby.core.guard import COMPILED
    from offby.core.keys import OVERFLOW
    from offby.errors import Errors
    from offby.grouped import Grouped
    from offby.inference import Comparison, Drift, Episode, Intervals
    from offby.merging import merge
    from offby.monitor import LabelJoin, Monitor
    from offby.multioutput import MultiOutput
    from offby.state import dumps, loads
    from offby.windows.count import Rolling
    from offby.windows.curves import rolling
    from offby.windows.decay import Decayed
    from offby.windows.time import TimeRolling

__version__ = "0.1.0"
__all__ = [
    "COMPILED",
    "OVERFLOW",
    "Comparison",
    "Decayed",
    "Drift",
    "Episode",
    "Errors",
    "Grouped",
    "Intervals",
    "LabelJoin",
    "Monitor",
    "MultiOutput",
    "Rolling",
    "TimeRolling",
    "dumps",
    "loads",
    "merge",
    "rolling",
]

# Each is imported on first use, so the command line can set its process up before NumPy loads.
_HOMES = {
    "COMPILED": "core.guard",
    "OVERFLOW": "core.keys",
    "Errors": "errors",
    "Grouped": "grouped",
    **dict.fromkeys(["Comparison", "Drift", "Episode", "Intervals"], "inference"),
    "merge": "merging",
    **dict.fromkeys(["LabelJoin", "Monitor"], "monitor"),
    "MultiOutput": "multioutput",
    **dict.fromkeys(["dumps", "loads"], "state"),
    "Rolling": "windows.count",
    "rolling": "windows.curves",
    "Decayed": "windows.decay",
    "TimeRolling": "windows.time",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'offby' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"offby.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
