"""From a command's drift options, which serve all its models, to each model's `Drift`."""

import os
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from offby.inference.drift import Drift
from offby.inference.timed.starts import DEFAULT_REFERENCE as DEFAULT_REFERENCE
from offby.inputs import coding, remote
from offby.inputs.batch import Batch
from offby.inputs.reading import is_paths
from offby.inputs.schema import MIDDLE, FileOptions, Schema
from offby.inputs.text import option
from offby.summaries.scores import Scores
from offby.summaries.scoring import score
from offby.summaries.state_files import saved_in

_DURATION = re.compile(r"\s*([0-9.]+ ?(us|ms|min|s|m|h|d|w|y) ?)+\s*")
_TRACKED = ("mae", "rmse", "bias", "wape", "max_error")


def with_defaults(settings: Mapping[str, Any], has_times: bool = True) -> dict[str, Any]:
    """Drift goes by time, unless there is none, or the budget is a number of samples."""
    found = {name: value for name, value in settings.items() if value is not None}
    if has_times and not isinstance(found.get("false_alarm_every"), int | float):
        found.setdefault("reference", DEFAULT_REFERENCE)
    return found


def add_batch(drift: Drift, batch: Batch) -> None:
    """Give a detector on time a batch that has times and one model."""
    keys = list(batch.keys)
    key = coding.combined(keys) if len(keys) > 1 else keys[0] if keys else None
    t = None if batch.t is None else batch.t.view("datetime64[us]")
    drift.update_many(batch.y_true, batch.y_preds[0], batch.w, t, key)


def opened(
    reference: Any, schema: Schema, options: FileOptions | None = None, tz: Any = None
) -> Any:
    """What a file or a frame holds, scored with the stream's columns. Else `reference` itself."""
    if isinstance(reference, str) and _DURATION.fullmatch(reference):
        return reference
    if isinstance(reference, str) and not (
        os.path.lexists(reference) or "*" in reference or remote.is_url(reference)
    ):
        raise ValueError(
            f"{option('reference', reference)} is no file, no duration such as 28d, and no count"
        )
    if not (is_paths(reference) or hasattr(reference, "columns")):
        return reference
    if (saved := saved_in(reference)) is not None:
        return saved

    def scored(columns: Schema) -> Scores:
        named: dict[str, Any] = {"weight": columns.weight, "by": columns.by, "time": columns.time}
        named |= {"every": columns.time and "15m", "tz": columns.time and tz}
        named |= asdict(options or FileOptions())
        named["quantiles"] = columns.quantiles if MIDDLE in columns.preds else None
        return score(
            reference, columns.true, columns.preds, metrics=_TRACKED, max_groups=10**7, **named
        )

    try:
        return scored(schema)
    except ValueError as error:
        if schema.time is None or "column" not in str(error) or schema.time not in str(error):
            raise ValueError(f"in the reference, {error}") from None
    return opened(reference, replace(schema, time=None), options)  # a validation set has no times


def of_model(reference: Any, model: str) -> Any:
    """A model's part of an `opened` reference: that of its name, or the only one."""
    if not (isinstance(reference, Scores) or hasattr(reference, "drift")):
        return reference
    models = list(reference.models)
    if model not in models and len(models) != 1:
        raise ValueError(f"the reference has no model {model!r:.60}; it has {models}")
    model = model if model in models else models[0]
    if isinstance(reference, Scores):
        return reference.select(model)
    # A monitor's own reference is free of its episodes, which its history is not.
    drift = reference.drift(model)
    if drift is not None and drift.is_timed and drift.armed:
        return drift
    return Scores.of(reference).select(model)
