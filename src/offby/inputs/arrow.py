"""Arrow columns, read from their buffers: pyarrow's own conversions import pandas."""

from __future__ import annotations

import sys
from contextlib import suppress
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
    **{f"duration[{unit}": f"m8[{unit}]" for unit in ("s", "ms", "us", "ns")},
    "date32[day": "i4",
    "date64[ms": "M8[ms]",
}
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("ns", "i8")])


def is_column(values: object) -> bool:
    pa = sys.modules.get("pyarrow")
    return pa is not None and isinstance(values, pa.Array | pa.ChunkedArray)


def is_period(kind: Any) -> bool:
    return str(kind).startswith("extension<pandas.period")


def behind(values: Any) -> Any:
    """The Arrow column that `values` is or wraps, unless NumPy reads `values` as quickly."""
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "storage", None) == "pyarrow":  # pandas
        return getattr(values, "array", values).__arrow_array__()
    if type(dtype).__name__ in ("Decimal", "String", "Boolean"):  # Polars
        return values.to_arrow()
    return values if is_column(values) else None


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
    values = _bits(array, 1) if dtype == "?" else _stored(array, dtype)
    return _masked(values.astype("M8[D]") if array.type == "date32" else values, array)


def _stored(array: Any, dtype: Any) -> NDArray[Any]:
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def _masked(values: NDArray[Any], array: Any) -> NDArray[Any]:
    return np.ma.MaskedArray(values, nulls(array)) if array.null_count else values


def to_numbers(column: Any) -> NDArray[Any]:
    """As `to_numpy`, but decimals and SQL's intervals become floats, and periods their starts."""
    array, kind = one_piece(column), str(column.type)
    if kind.startswith("decimal"):  # a direct cast does not round to the nearest float
        array = array.cast("large_string").cast("double")
    elif is_period(column.type):
        return np.asarray(array.to_pandas().array.to_timestamp())
    elif kind == "month_day_nano_interval" and len(array):
        parts = _stored(array, _INTERVAL)  # a month is 30 days, as in SQL
        return _masked((30.0 * parts["months"] + parts["days"]) * 86400 + parts["ns"] / 1e9, array)
    return to_numpy(array)


def parsed_times(values: Any) -> Any:
    """Text that is all ISO 8601 of one kind as timestamps, at once. Anything else as it is."""
    text = behind(values) if hasattr(values, "to_numpy") else None
    if text is not None and str(text.type) in ("string", "large_string", "string_view"):
        pa = sys.modules["pyarrow"]
        for zone in (None, "UTC"):
            with suppress(pa.ArrowException):
                text[:1].cast(pa.timestamp("us", zone))  # a cast that fails is slow to give up
                return text.cast(pa.timestamp("us", zone))
    return values
