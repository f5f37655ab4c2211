"""A monitor's settings, checked and put in one spelling so that two can be compared."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from offby.monitor.messages import MAX_MODELS, TIME_UNITS, Fields

MAX_SEGMENT_FIELDS = 16


def check_fields(
    models: str | Iterable[str],
    true: str,
    weight: str | None,
    time: str | None,
    id: str | None,
    by: str | Iterable[str] | None,
    time_unit: str,
) -> Fields:
    fields = Fields(_names(models), true, weight, time, id, _names(by or ()), time_unit)
    optional = [name for name in (weight, time, id) if name is not None]
    for name in (true, *fields.models, *fields.by, *optional):
        if not isinstance(name, str):
            raise TypeError(f"a field's name must be text, not {name!r:.60}")
    if not 1 <= len(fields.models) <= MAX_MODELS:
        raise ValueError(f"a monitor takes 1 to {MAX_MODELS} models, not {len(fields.models)}")
    if len(fields.by) > MAX_SEGMENT_FIELDS:
        raise ValueError(f"by takes at most {MAX_SEGMENT_FIELDS} fields, not {len(fields.by)}")
    if time_unit not in TIME_UNITS:
        raise ValueError(f"time_unit must be one of {', '.join(TIME_UNITS)}, not {time_unit!r:.60}")
    return fields


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    """The first setting that differs, with both values, or nothing."""
    for name, value in first.items():
        other = second[name]
        if isinstance(value, dict) and isinstance(other, dict):
            if inner := difference(value, other):
                return f"{name} {inner}"
        elif not np.array_equal(value, other):
            return f"{name} is {value!r:.100} against {other!r:.100}"
    return ""


def _names(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
