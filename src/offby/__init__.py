"""How far off a regression model is, while the data streams past."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from offby.inference import Comparison as Comparison
    from offby.inference import Drift as Drift
    from offby.inference import Episode as Episode
    from offby.inference import Intervals as Intervals
    from offby.inference.check import check as check
    from offby.inputs.keys import OVERFLOW as OVERFLOW
    from offby.kernels.locks import COMPILED as COMPILED
    from offby.kernels.threads import set_threads as set_threads
    from offby.metrics.record import Metric as Metric
    from offby.monitor import LabelJoin as LabelJoin
    from offby.monitor import Monitor as Monitor
    from offby.page.writing import report as report
    from offby.state import dumps as dumps
    from offby.state import loads as loads
    from offby.storage import load as load
    from offby.summaries.curves import rolling as rolling
    from offby.summaries.decayed import Decayed as Decayed
    from offby.summaries.errors import Errors as Errors
    from offby.summaries.grouped import Grouped as Grouped
    from offby.summaries.merging import merge as merge
    from offby.summaries.multioutput import MultiOutput as MultiOutput
    from offby.summaries.one_call import OneCall
    from offby.summaries.rescoring import rescore as rescore
    from offby.summaries.rolling import Rolling as Rolling
    from offby.summaries.scores import Scores as Scores
    from offby.summaries.scoring import score as score
    from offby.summaries.state_files import merge_files as merge_files
    from offby.summaries.time_rolling import TimeRolling as TimeRolling

    _one_call: OneCall
    mse = rmse = mae = max_error = bias = std = mape = smape = wape = nrmse = _one_call  # noqa: F821
    r2 = explained_variance = msle = rmsle = pearson = median_ae = _one_call  # noqa: F821
    concordance = pbias = log_cosh = poisson = gamma = _one_call  # noqa: F821
else:
    # Each is imported on first use, so the command line can set its process up before NumPy loads.
    _HOMES = {
        **dict.fromkeys(["Comparison", "Drift", "Episode", "Intervals"], "inference"),
        "check": "inference.check",
        "OVERFLOW": "inputs.keys",
        "COMPILED": "kernels.locks",
        "set_threads": "kernels.threads",
        "Metric": "metrics.record",
        **dict.fromkeys(["LabelJoin", "Monitor"], "monitor"),
        "report": "page.writing",
        **dict.fromkeys(["dumps", "loads"], "state"),
        "load": "storage",
        "rolling": "summaries.curves",
        "Decayed": "summaries.decayed",
        "Errors": "summaries.errors",
        "Grouped": "summaries.grouped",
        "merge": "summaries.merging",
        "MultiOutput": "summaries.multioutput",
        "rescore": "summaries.rescoring",
        "Rolling": "summaries.rolling",
        "Scores": "summaries.scores",
        "score": "summaries.scoring",
        "merge_files": "summaries.state_files",
        "TimeRolling": "summaries.time_rolling",
    }

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return __dir__()
        if name in _HOMES:
            value = getattr(importlib.import_module(f"offby.{_HOMES[name]}"), name)
        elif name in _one_calls():
            value = importlib.import_module("offby.summaries.one_call").function(name)
        else:
            raise AttributeError(f"module 'offby' has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return [*_HOMES, *_one_calls()]

    def _one_calls() -> list[str]:
        records = importlib.import_module("offby.metrics.catalogue").RECORDS
        return [name for name, record in records.items() if not record.parameter]
