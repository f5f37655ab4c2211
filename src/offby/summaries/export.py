"""Columns of figures as a pandas, Polars or Arrow data frame."""

import importlib
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal

from offby.inputs.keys import Key

Library = Literal["pandas", "polars", "arrow"]


def frame(columns: Mapping[str, Any], library: Library) -> Any:
    """A column is a list, or a NumPy or Arrow array."""
    import pyarrow as pa

    if library not in ("pandas", "polars", "arrow"):
        raise ValueError(f"library must be one of pandas, polars, arrow, not {library!r:.60}")
    table = pa.table(dict(columns))
    if library == "arrow":
        return table
    try:
        module = importlib.import_module(library)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"pip install {library}, or use to_frame('arrow')") from error
    if library == "polars":
        return module.from_arrow(table)
    # As floats, large integer keys beside a missing one would be rounded.
    return table.to_pandas(integer_object_nulls=True, use_threads=False)


def key_column(keys: Sequence[Key]) -> Any:
    """An Arrow array. It holds one type, so mixed keys and tuples become text."""
    import pyarrow as pa

    kinds = set(map(type, keys)) - {type(None)}
    if kinds in ({str}, {int}, {bool}, {float}, {int, float}, {date}, {datetime}):
        try:
            return pa.array(keys, pa.large_string() if kinds == {str} else None)
        except (OverflowError, UnicodeError, pa.ArrowInvalid):  # beyond what Arrow's type holds
            pass
    texts = [None if key is None else str(key).encode(errors="backslashreplace") for key in keys]
    return pa.array(texts, pa.large_string())
