"""Users' numbers and columns as float64, with NaN for the missing and durations in seconds."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from offby.inputs import arrow, tensors
from offby.kernels import locks, native

Number = SupportsFloat | timedelta | np.timedelta64 | None
Column = Any  # a list, or a tensor, or a NumPy, pandas, Polars or Arrow column

MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "null", "none", "nan", "nat", "\\n")
_MISSING = float("nan")
_SECOND = timedelta(seconds=1)
_TOO_LARGE = 1e300
_NDARRAY = np.ndarray
_REAL_SCALARS = frozenset(np.dtype(code).type for code in "?bhilqBHILQef")


def is_missing(value: object) -> bool:
    """Whether this is None, or how pandas or NumPy spells it."""
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def number(value: Any, name: str, position: int) -> float:
    """`position` is the value's place in its column, or -1."""
    quick = native.quick_float(value)
    if quick == quick or native.is_float(value):
        return quick
    try:
        if type(value) in _REAL_SCALARS:
            return float(value)
        if is_missing(value):
            return _MISSING
        if isinstance(value, timedelta):
            return value / _SECOND
        if isinstance(value, np.timedelta64):
            return float(value / np.timedelta64(1, "s"))
        if hasattr(value, "as_py"):
            return number(value.as_py(), name, position)
        if tensors.is_tensor(value) and value.numel() == 1:
            return number(value.item(), name, position)
        if isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind != "O":
            return number(value.flat[0], name, position)
        if isinstance(value, list | tuple) and len(value) == 1 and not hasattr(value[0], "__len__"):
            return number(value[0], name, position)
        if hasattr(value, "__float__") and not (
            hasattr(value, "__len__") or isinstance(value, np.complexfloating | np.datetime64)
        ):
            return float(value)
    except OverflowError:
        return _TOO_LARGE
    hint = ""
    if hasattr(value, "__len__") and not isinstance(value, str | bytes):
        hint = "; use update_many for a batch, and MultiOutput for several outputs"
    raise TypeError(f"{label(name, position)} must be a number, not {value!r:.60}{hint}")


def label(name: str, position: int) -> str:
    return name if position < 0 else f"{name}[{position}]"


def whole(value: Any, name: str, least: int, most: int) -> int:
    """A setting that must be an integer in a range."""
    if type(value) is int and least <= value <= most:
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r:.60}")
    if not least <= operator.index(value) <= most:
        raise ValueError(f"{name} must be from {least:,} to {most:,}, not {value!r:.60}")
    return operator.index(value)


def as_array(values: Column, name: str) -> NDArray[Any]:
    """Any column as a flat NumPy array of its own type. A masked array stays masked."""
    if type(values) is _NDARRAY and values.ndim == 1:
        return values
    if isinstance(values, Iterator):
        values = list(values)
    if isinstance(values, list | tuple):
        array = np.fromiter(values, dtype=object, count=len(values))
        if len(array) and isinstance(array[0], list | tuple | np.ndarray):
            array = np.array(values, dtype=object)
    elif tensors.is_tensor(values):
        array = np.atleast_1d(tensors.to_array(values))
    elif (behind := arrow.behind(values)) is not None:
        array = arrow.to_numbers(behind)
    elif hasattr(type(values), "array"):  # pandas, which would make objects of periods and zones
        inner = values.array
        inner = inner.to_timestamp() if hasattr(inner, "to_timestamp") else inner
        array = np.asarray(inner.tz_convert(None) if getattr(inner, "tz", None) else inner)
    elif hasattr(type(values), "get_chunks"):  # Polars, which NumPy converts ten times more slowly
        array = values.to_numpy()
    else:
        array = np.asanyarray(values)
    if array.ndim == 2 and array.shape[-1] == 1:
        return (np.asarray(array) if isinstance(array, np.matrix) else array)[:, 0]
    if array.ndim == 0:
        raise TypeError(f"{name} must be a column of values, not {values!r:.60}")
    if array.ndim != 1:
        raise ValueError(
            f"{name} has shape {array.shape}, not (n,) or (n, 1); "
            "use MultiOutput for several outputs"
        )
    return array


def column(values: Column, name: str) -> NDArray[np.float64]:
    """A contiguous float64 array, which is `values` itself where it already is one."""
    if type(values) is _NDARRAY and native.is_float_column(values):
        return values
    if type(values) is list and not (values and hasattr(values[0], "__len__")):
        return _from_list(values, name)
    array = as_array(values, name)
    if type(array) is _NDARRAY and native.is_float_column(array):
        return array
    if array.dtype.kind == "O":
        return _from_list(array.tolist(), name)
    if array.dtype.kind == "m":
        array = np.ma.filled(array, np.timedelta64("NaT", "s")) / np.timedelta64(1, "s")
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold numbers, not {array.dtype.name} values")
    widened = np.array(array, dtype=np.float64, order="C")
    if hasattr(array, "mask"):
        np.putmask(widened, np.ma.getmaskarray(array), _MISSING)
    return widened


def _from_list(values: list[Any], name: str) -> NDArray[np.float64]:
    n = len(values)
    array = np.empty(n)
    out = native.floats(array)
    i = 0
    for value in values:
        if i == n:
            break
        out[i] = native.unbox(value) if native.is_float(value) else number(value, name, i)
        i += 1
        if i % 2**14 == 0:
            locks.breathe()
    if i != len(values) or i != n:
        raise ValueError(f"{name} changed its length while it was read")
    return array
