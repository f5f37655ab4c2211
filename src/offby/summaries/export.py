"""Segments as a pandas, Polars or Arrow data frame."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from offby.inputs.keys import OVERFLOW, Key

_MAKERS = {
    "pandas": ("pandas", "DataFrame"),
    "polars": ("polars", "DataFrame"),
    "arrow": ("pyarrow", "table"),
}


def from_segments(
    figures: Mapping[Key, Mapping[str, Any]],
    labels: Sequence[str],
    library: str,
    names: Sequence[str] | None,
) -> Any:
    if library not in _MAKERS:
        raise ValueError(f"library must be one of {', '.join(_MAKERS)}, not {library!r:.60}")
    names = [names] if isinstance(names, str) else names
    if names is not None and len({*names, *labels}) < len(names) + len(labels):
        raise ValueError(f"names must differ from each other and from {', '.join(labels)}")
    columns: dict[str, list[Any]] = {"key": list(figures)}
    if names is not None:
        parts = [_spread(key, len(names)) for key in figures]
        columns = {name: [key[i] for key in parts] for i, name in enumerate(names)}
    columns = {name: _of_one_type(keys) for name, keys in columns.items()}
    columns |= {label: _column([row[label] for row in figures.values()]) for label in labels}
    module, maker = _MAKERS[library]
    try:
        make = getattr(importlib.import_module(module), maker)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"pip install {module}, or use to_frame('arrow')") from error
    return make(columns)


def _column(values: list[Any]) -> Any:
    """Floats go in as an array, which spares the library from looking at each."""
    return np.array(values) if values and type(values[0]) is float else values


def _spread(key: Key, width: int) -> tuple[Key, ...]:
    if key is OVERFLOW or key is None:
        return (key,) * width
    parts = key if isinstance(key, tuple) else (key,)
    if len(parts) != width:
        raise ValueError(f"names has {width} entries, but the key {key!r:.60} has {len(parts)}")
    return parts


def _of_one_type(keys: list[Any]) -> list[Any]:
    """A column holds one type, so mixed keys and tuples become text."""
    if {type(key) for key in keys if key is not None} in ({int}, {bool}):
        return keys
    return [None if key is None else str(key) for key in keys]
