"""Arrow columns, read from their buffers: pyarrow's own conversions import pandas."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DTYPES = {
    "bool": "?",
    "double": "f8",
    "float": "f4",
    "halffloat": "f2",
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"timestamp[{unit}": f"M8[{unit}]" for unit in ("s", "ms", "us", "ns")},
}


def is_column(values: object) -> bool:
    pa = sys.modules.get("pyarrow")
    return pa is not None and isinstance(values, pa.Array | pa.ChunkedArray)


def one_piece(column: Any) -> Any:
    if not hasattr(column, "num_chunks"):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def nulls(array: Any) -> NDArray[np.bool_]:
    """Which entries are null, of an array that has some."""
    return ~_bits(array, 0)


def _bits(array: Any, buffer: int) -> NDArray[np.bool_]:
    bitmap = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    lead = array.offset % 8
    return np.unpackbits(bitmap, count=lead + len(array), bitorder="little")[lead:].view(np.bool_)


def to_numpy(column: Any) -> NDArray[Any]:
    """Numbers and times are not copied, and nulls are masked. Text and the like become objects."""
    array = one_piece(column)
    dtype = _DTYPES.get(str(array.type).partition(",")[0].rstrip("]"))
    if dtype is None or not len(array):
        return np.fromiter(array.to_pylist(), object, len(array))
    if dtype == "?":
        values = _bits(array, 1)
    else:
        values = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    return np.ma.MaskedArray(values, nulls(array)) if array.null_count else values
