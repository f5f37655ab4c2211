"""Values inside a frame's structs and lists."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from offby.inputs import arrow

Steps = Sequence[str | int]


def follow(column: Any, steps: Steps, name: str) -> Any:
    """The value at the end of `steps` in each row. A row that stops short has a missing one."""
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        array = pa.array(column, from_pandas=True) if (a := _as_arrow(column)) is None else a
    except (pa.ArrowException, OverflowError):  # Python objects that have no one type
        return [_walked(cell, steps) for cell in column]
    for step in steps:
        kind = array.type
        if isinstance(step, int) and _is_list(kind):
            array = _element(array, step)
        elif isinstance(step, str) and pa.types.is_struct(kind) and step in kind.names:
            array = pc.struct_field(array, [kind.names.index(step)])
        elif isinstance(step, str) and pa.types.is_map(kind):
            array = pc.map_lookup(array, step, "first")
        else:
            raise ValueError(f"the data has no column '{name}': {step!r} is not in {kind!s:.200}")
    return array


def unwrapped(column: Any) -> Any:
    """Arrow's one-element lists and numbers in text, as numbers. Anything else as it is."""
    kind = getattr(column, "type", None) or getattr(column, "dtype", "")
    if getattr(kind, "kind", "") in ("f", "i") or not any(
        word in str(kind).lower() for word in ("list", "array", "str")
    ):
        return column
    if (array := _as_arrow(column)) is None:
        return column
    import pyarrow as pa
    import pyarrow.compute as pc

    if _is_list(array.type) and (pc.max(pc.list_value_length(array)).as_py() or 0) <= 1:
        column = array = _element(array, 0)
    if array.type in (pa.string(), pa.large_string(), pa.string_view()):
        with suppress(pa.ArrowInvalid):  # the cell at fault is named later
            return array.cast(pa.float64())
    return column


def _as_arrow(column: Any) -> Any:
    return column.to_arrow() if hasattr(column, "to_arrow") else arrow.behind(column)


def _is_list(kind: Any) -> bool:
    return str(kind).startswith(("list<", "large_list<", "fixed_size_list<"))


def _element(lists: Any, index: int) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    lengths = np.ma.filled(arrow.to_numpy(pc.list_value_length(lists)), 0).astype(np.int64)
    places = pa.array(lengths.cumsum() - lengths + index, mask=lengths <= index)
    return pc.list_flatten(lists).take(places)


def _walked(cell: Any, steps: Steps) -> Any:
    for step in steps:
        if isinstance(step, str):
            cell = cell.get(step) if isinstance(cell, Mapping) else None
        else:
            is_there = isinstance(cell, list | tuple | np.ndarray) and step < len(cell)
            cell = cell[step] if is_there else None
    return cell
