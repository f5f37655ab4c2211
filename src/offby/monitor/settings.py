"""A monitor's settings, checked and put in one spelling so that two can be compared."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from offby.inputs import times
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.text import option
from offby.monitor.messages import MAX_MODELS, MICROSECONDS

MAX_SEGMENT_FIELDS = 16
MAX_WINDOWS = 8
MESSAGE_PARTS = ("id", "label_id", "label_time", "model_field", "time_unit")


@dataclass(frozen=True)
class Fields:
    """A schema, and the parts that only messages have."""

    schema: Schema
    id: str | None = None
    label_id: str | None = None
    label_time: str | None = None
    model_field: str | None = None
    time_unit: str | None = None
    spelling: FileOptions = field(default_factory=FileOptions)

    def __post_init__(self) -> None:
        schema, models = self.schema, len(self.schema.preds)
        for name in (self.id, self.label_id, self.label_time, self.model_field):
            if not isinstance(name, str | None):
                raise TypeError(f"a field's name must be text, not {name!r:.60}")
        if models > MAX_MODELS:
            raise ValueError(f"a monitor takes 1 to {MAX_MODELS} models, not {models}")
        if len(schema.by) > MAX_SEGMENT_FIELDS:
            raise ValueError(f"by takes at most {MAX_SEGMENT_FIELDS} fields, not {len(schema.by)}")
        if self.time_unit is not None and self.time_unit not in MICROSECONDS:
            units = ", ".join(MICROSECONDS)
            raise ValueError(f"time_unit must be one of {units}, not {self.time_unit!r:.60}")
        if self.model_field is not None and models > 1:
            raise ValueError(f"with {flag('model_field')}, name the one field of all predictions")
        require(self.label_id, "label_id", self.id, "id")
        require(self.label_time, "label_time", self.id, "id")
        require(self.label_time, "label_time", schema.time, "time")

    def numeric(self) -> list[str]:
        """The fields whose text, in a source that has only text, may be a number."""
        return [name for name in (*self.schema.numbers, self.schema.time, self.label_time) if name]


def flag(name: str) -> str:
    return option(name).rstrip("=")


def require(value: object, name: str, needed: object, needed_name: str) -> None:
    if value is not None and needed is None:
        raise ValueError(f"{flag(name)} needs {flag(needed_name)}")


def window_lengths(window: times.Duration | Iterable[times.Duration]) -> list[int]:
    """One duration or several, which text may part with commas, as distinct microseconds."""
    given = window if isinstance(window, Iterable) and not isinstance(window, str) else [window]
    spans = [span for one in given for span in (one.split(",") if isinstance(one, str) else [one])]
    lengths = list(dict.fromkeys(times.duration(span, "window") for span in spans))
    if not 1 <= len(lengths) <= MAX_WINDOWS:
        raise ValueError(f"a monitor takes 1 to {MAX_WINDOWS} windows, not {len(lengths)}")
    return lengths


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    """The first setting that differs, with both values, or nothing."""
    for name, value in first.items():
        other: Any = second.get(name)
        if name == "metrics" and value is not None and other is not None:
            # A user's own metric comes back from a file with its name, but not its function.
            value, other = ([getattr(one, "name", one) for one in both] for both in (value, other))
        if isinstance(value, dict) and isinstance(other, dict):
            if inner := difference(value, other):
                return f"{name} {inner}"
        elif name != "time_unit" and not np.array_equal(value, other):
            return f"{name} is {value!r:.100} against {other!r:.100}"
    return ""
