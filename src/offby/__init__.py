"""How far off a regression model is, while the data streams past."""

import importlib
import warnings
from typing import TYPE_CHECKING, Any

from offby.core.guard import COMPILED
from offby.core.keys import OVERFLOW
from offby.errors import Errors
from offby.grouped import Grouped
from offby.merging import merge
from offby.multioutput import MultiOutput
from offby.state import dumps, loads
from offby.windows.count import Rolling
from offby.windows.curves import rolling
from offby.windows.decay import Decayed
from offby.windows.time import TimeRolling

if TYPE_CHECKING:
    from offby.inference import Comparison, Drift, Episode, Intervals
    from offby.monitor import LabelJoin, Monitor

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

# Imported on first use, which keeps `import offby` quick.
_LAZY = {
    **dict.fromkeys(["Comparison", "Drift", "Episode", "Intervals"], "offby.inference"),
    **dict.fromkeys(["LabelJoin", "Monitor"], "offby.monitor"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'offby' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_LAZY[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


if not COMPILED:
    warnings.warn(
        "offby is running uncompiled, many times slower: reinstall it with a C compiler at hand",
        RuntimeWarning,
        stacklevel=2,
    )
