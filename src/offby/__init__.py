"""How far off a regression model is, while the data streams past."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offby.inference import Comparison, Drift, Episode, Intervals
    from offby.inputs.keys import OVERFLOW
    from offby.kernels.locks import COMPILED
    from offby.monitor import LabelJoin, Monitor
    from offby.state import dumps, loads
    from offby.summaries.curves import rolling
    from offby.summaries.decayed import Decayed
    from offby.summaries.errors import Errors
    from offby.summaries.grouped import Grouped
    from offby.summaries.merging import merge
    from offby.summaries.multioutput import MultiOutput
    from offby.summaries.rolling import Rolling
    from offby.summaries.time_rolling import TimeRolling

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
    "COMPILED": "kernels.locks",
    "OVERFLOW": "inputs.keys",
    "Errors": "summaries.errors",
    "Grouped": "summaries.grouped",
    **dict.fromkeys(["Comparison", "Drift", "Episode", "Intervals"], "inference"),
    "merge": "summaries.merging",
    **dict.fromkeys(["LabelJoin", "Monitor"], "monitor"),
    "MultiOutput": "summaries.multioutput",
    **dict.fromkeys(["dumps", "loads"], "state"),
    "Rolling": "summaries.rolling",
    "rolling": "summaries.curves",
    "Decayed": "summaries.decayed",
    "TimeRolling": "summaries.time_rolling",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'offby' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"offby.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
