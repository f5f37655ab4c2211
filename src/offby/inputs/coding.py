"""A column of segment keys, as integer codes into its distinct keys."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from offby.inputs import arrow, numbers
from offby.inputs.keys import Key, plain
from offby.kernels import distinct, locks, native, threads

_NDARRAY = np.ndarray
_LEAST_SHARE = 2**19
_PIECE = 2**15  # rows that stay in the cache
_DENSE = 1024  # so many codes cost little, even if few are used


class Coded(NamedTuple):
    """Row `i` has the key `keys[codes[i] - base]`. No key stands twice."""

    codes: NDArray[np.int32] | NDArray[np.int64]
    keys: Sequence[Key]
    base: int = 0


def column(keys: Any) -> Coded:
    """`keys` is a column, or a tuple of columns that make tuple keys."""
    if type(keys) is Coded:
        return keys
    if isinstance(keys, tuple) and keys and _is_column(keys[0]):
        return combined([column(part) for part in keys])
    if type(keys) is list and not (keys and isinstance(keys[0], list)):
        return _from_objects(keys)
    if type(keys) is tuple:
        return _from_objects(list(keys))
    if hasattr(type(keys), "array"):  # a pandas Series or Index
        keys = keys.array
    if hasattr(keys, "categories"):
        codes = _as_codes(keys.codes)
        return from_dictionary(np.ma.MaskedArray(codes, codes < 0), keys.categories.tolist())
    if hasattr(keys, "factorize") and (
        keys.dtype.kind in "mM" or hasattr(keys, "freq") or hasattr(keys, "left")
    ):
        codes, values = keys.factorize()  # pandas' times, periods and intervals
        return from_dictionary(np.ma.MaskedArray(codes, codes < 0), list(values))
    if hasattr(type(keys), "cat") and hasattr(keys.dtype, "categories"):
        return _from_polars_categories(keys)
    if hasattr(keys, "__arrow_array__"):  # through NumPy, integers with gaps would become floats
        return _from_arrow(keys.__arrow_array__())
    if _is_arrow(keys) and not hasattr(keys, "columns"):
        return _from_arrow(keys)
    return _from_array(numbers.as_array(keys, "key"))


def keys_at(coded: Coded, rows: NDArray[np.int64]) -> list[Key]:
    """The keys of some rows."""
    codes, names = coded.codes[rows], coded.keys
    if type(names) is range and names.step == 1:
        found: list[Key] = (codes + np.int64(names.start - coded.base)).tolist()
        return found
    return [names[code] for code in (codes - np.int64(coded.base)).tolist()]


def listed(keys: Any) -> list[Key]:
    """Each row's key, for a short column."""
    if type(keys) is _NDARRAY and keys.ndim == 1 and keys.dtype.kind in "iuU":
        keys = keys.tolist()
    if type(keys) is list and not (keys and isinstance(keys[0], list)):
        return [key if type(key) is str else plain(key) for key in keys]
    codes, names, base = column(keys)
    return [names[code - base] for code in codes.tolist()]


def _from_array(array: NDArray[Any]) -> Coded:
    if array.dtype.kind not in "biufmMU" or not array.nbytes:
        return _from_objects(array.tolist())
    if hasattr(array, "mask"):
        return _with_nulls(_from_array(np.asarray(array)), np.ma.getmaskarray(array))
    if array.dtype.kind == "b":
        return Coded(array.astype(np.int32), [False, True])
    if array.dtype.kind in "iu":
        return _from_integers(array)
    array = np.ascontiguousarray(array)
    codes, firsts = distinct.number(array.view(np.uint8), len(array), array.itemsize)
    if array.dtype.kind == "U":
        return Coded(codes, array[firsts].tolist())
    return from_dictionary(codes, list(array[firsts]))


def _is_column(value: Any) -> bool:
    if type(value) is Coded:
        return True
    return hasattr(value, "__len__") and not (
        isinstance(value, str | bytes | tuple) or hasattr(value, "as_py")
    )


def _is_arrow(keys: Any) -> bool:
    return hasattr(keys, "__arrow_c_array__") or hasattr(keys, "__arrow_c_stream__")


def _from_objects(keys: list[Any]) -> Coded:
    keys = keys.copy()  # no other thread can resize this one
    codes = np.empty(len(keys), np.int64)
    out = native.integers(codes)
    known: dict[Key, int] = {}
    for i in range(len(keys)):
        key = keys[i]
        if type(key) is not str and type(key) is not int:
            key = plain(key)
        code = known.get(key)
        if code is None:
            code = known[key] = len(known)
        out[i] = code
        if i % 2**14 == 2**14 - 1:
            locks.breathe()
    return Coded(codes, list(known))


def _from_integers(array: NDArray[Any]) -> Coded:
    codes, dense = _as_codes(array), max(len(array), _DENSE)
    # One pass bounds the usual small keys.
    least, most = (
        0,
        int(np.bitwise_or.reduce(threads.share(partial(_bits, codes), len(codes), _LEAST_SHARE))),
    )
    if not 0 <= most <= dense:
        least, most = int(array.min()), int(array.max())
    if most - least <= dense and most < 2**63:
        return Coded(codes, range(least, most + 1), least)
    codes, firsts = distinct.number(_int64(array), len(array), 8)
    return Coded(codes, array[firsts].tolist())


def _bits(codes: NDArray[Any], start: int, stop: int) -> Any:
    return np.bitwise_or.reduce(codes[start:stop])


def _from_arrow(keys: Any) -> Coded:
    import pyarrow as pa

    if not arrow.is_column(keys):
        keys = pa.chunked_array(keys)
    keys = arrow.one_piece(keys)
    if len(keys) and pa.types.is_dictionary(keys.type):
        if len(keys.dictionary) > 16 * len(keys) and keys.dictionary.type != pa.string_view():
            return _from_arrow(keys.dictionary_decode())
        return from_dictionary(arrow.to_numpy(keys.indices), keys.dictionary.to_pylist())
    if len(keys) and pa.types.is_string_view(keys.type):
        if not keys.null_count and len(keys.buffers()) - 2 <= distinct.MAX_HEAPS:
            return _from_views(keys)
        keys = keys.cast(pa.large_string())
    if len(keys) and keys.type in (pa.string(), pa.large_string()):
        coded = _from_strings(keys, np.int32 if keys.type == pa.string() else np.int64)
        return _with_nulls(coded, arrow.nulls(keys)) if keys.null_count else coded
    if getattr(keys.type, "extension_name", "").startswith("pandas."):
        return column(keys.to_pandas())
    if len(keys) and pa.types.is_temporal(keys.type) and not pa.types.is_interval(keys.type):
        return _from_arrow(keys.dictionary_encode())  # which keeps their zone
    return _from_array(arrow.to_numpy(keys))


def _from_views(keys: Any) -> Coded:
    _, stored, *heaps = keys.buffers()
    views = np.frombuffer(stored, np.int32, 4 * (keys.offset + len(keys)))
    return Coded(*distinct.number_views(views.reshape(-1, 4)[keys.offset :], heaps))


def _from_strings(keys: Any, offset_type: Any) -> Coded:
    _, bounds, data = keys.buffers()
    offsets = _int64(np.frombuffer(bounds, offset_type, keys.offset + len(keys) + 1)[keys.offset :])
    return Coded(*distinct.number_strings(data or b"", offsets))


def from_dictionary(indices: NDArray[Any], values: list[Any]) -> Coded:
    """Row `i` has the key `values[indices[i]]`, or None if that is masked."""
    codes = _as_codes(indices)
    if hasattr(indices, "mask"):
        codes, values = np.where(indices.mask, len(values), codes), [*values, None]
    entries = _from_objects(values)
    if len(entries.keys) < len(entries.codes):
        codes = entries.codes[codes]
    return Coded(codes, entries.keys)


def _from_polars_categories(keys: Any) -> Coded:
    """Through Arrow, Polars would first renumber every row, which takes longer."""
    physical = _int64(keys.to_physical().cast(int).fill_null(-1).to_numpy())
    codes, firsts = distinct.number(physical, len(physical), 8)
    return Coded(codes, keys.gather(firsts).to_list())


def _with_nulls(coded: Coded, nulls: NDArray[np.bool_]) -> Coded:
    names = list(coded.keys)
    missing = names.index(None) if None in names else len(names)
    names[missing : missing + 1] = [None]
    return Coded(np.where(nulls, missing, coded.codes - np.int64(coded.base)), names)


def _as_codes(array: NDArray[Any]) -> NDArray[Any]:
    is_narrow = np.can_cast(array.dtype, np.int32)
    return np.require(array, np.int32 if is_narrow else np.int64, ["C", "A", "E"])


def _int64(array: NDArray[Any]) -> NDArray[np.int64]:
    return np.require(array, np.int64, ["C", "A", "E"])


class _Combinations(Sequence[Key]):
    """Tuples of some columns' keys, made only when asked for.

    They are those of the rows `firsts`, or without that every tuple that there could be.
    """

    def __init__(self, parts: list[Coded], firsts: NDArray[np.int64] | None) -> None:
        self._parts, self._firsts = parts, firsts

    def __len__(self) -> int:
        if self._firsts is not None:
            return len(self._firsts)
        return math.prod([len(part.keys) for part in self._parts])

    def __getitem__(self, code: Any) -> Any:
        if not 0 <= code < len(self):
            raise IndexError(code)
        found = []
        for codes, keys, base in reversed(self._parts):
            if self._firsts is None:
                code, place = divmod(code, len(keys))
            else:
                place = int(codes[self._firsts[code]]) - base
            found.append(keys[place])
        return plain(tuple(found[::-1]))


def combined(parts: list[Coded]) -> Coded:
    """The column whose keys are tuples of those of `parts`."""
    n = len(parts[0].codes)
    if {len(part.codes) for part in parts} != {n}:
        raise ValueError("the columns of key differ in length")
    whole, firsts = parts[0], None
    for part in parts[1:]:
        n_codes = len(whole.keys) * len(part.keys)
        is_dense = n_codes <= max(n, _DENSE)
        codes: NDArray[Any] = np.empty(n, np.int32 if is_dense else np.int64)
        threads.share(partial(_multiply, codes, whole, part), n, _LEAST_SHARE)
        if not is_dense or firsts is not None:
            codes, firsts = distinct.number(_int64(codes), n, 8)
        whole = Coded(codes, range(n_codes if firsts is None else len(firsts)))
    return Coded(whole.codes, _Combinations(parts, firsts), whole.base)


def _multiply(codes: NDArray[Any], major: Coded, minor: Coded, start: int, stop: int) -> None:
    for first in range(start, stop, _PIECE):
        rows = slice(first, min(first + _PIECE, stop))
        piece = np.subtract(major.codes[rows], major.base, dtype=np.int64)
        piece *= len(minor.keys)
        piece += minor.codes[rows]
        np.subtract(piece, minor.base, out=codes[rows], casting="unsafe")
