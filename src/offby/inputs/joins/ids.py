"""An id is a key in each of some columns, so `keys.identity` says when two are the same."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs import coding, keys
from offby.inputs.coding import Coded
from offby.inputs.id_columns import IdColumn, buffers
from offby.inputs.text import printable
from offby.kernels.text_index import TextIndex

Integers = NDArray[np.int64]
Ids = Sequence[IdColumn]


def with_times(column: IdColumn, time_format: str | None) -> IdColumn:
    """The column with the text that fits a user's pattern as times."""
    if not (time_format and "%" in time_format):
        return column

    def moment(key: keys.Key) -> keys.Key:
        with suppress(ValueError):
            return datetime.strptime(key, time_format) if isinstance(key, str) else key
        return key

    codes, found, base = coding.column(column)
    return coding.from_dictionary(codes - base, list(map(moment, found)))


def numbered(column: Coded, index: keys.KeyIndex, add: bool) -> Integers:
    """Each row's number in `index`, or -1."""
    codes, present, found = _present(column)
    numbers = np.empty(len(column.keys), np.int64)
    numbers[present] = [-1 if key is None else index.number(key, add) for key in found]
    return np.asarray(numbers.take(codes), np.int64)


class IdIndex:
    """Numbers the ids of some columns as they come. An id with a missing part has -1."""

    def __init__(self, n_columns: int) -> None:
        self._parts = [TextIndex() for _ in range(n_columns)]
        self._whole = TextIndex() if n_columns > 1 else self._parts[0]

    def __len__(self) -> int:
        return self._whole.count

    def numbers(self, ids: Ids, add: bool) -> Integers:
        parts = []
        for column, index in zip(ids, self._parts, strict=True):
            if isinstance(column, Coded):
                found = index.numbers(*buffers(_spelled(column.keys)), add)
                parts.append(found.take(column.codes - column.base))
            else:
                parts.append(index.numbers(*buffers(column), add))
        if not parts[1:]:
            return parts[0]
        lines = np.stack(parts, axis=1, dtype=np.int32)
        offsets = np.arange(0, lines.nbytes + 1, lines.strides[0], dtype=np.int64)
        numbers = self._whole.numbers(lines, offsets, add)
        for part in parts:
            numbers[part < 0] = -1
        return numbers


def as_text(column: IdColumn) -> Any:
    """An Arrow column that is equal where the keys are one. A missing key is null."""
    if isinstance(column, Coded):
        return _spelled(column.keys).take(column.codes - column.base)
    return column


def described(names: Sequence[str], ids: Ids, row: int) -> str:
    """Such as "series=a, ds=2024-01-02"."""
    parts = (
        coding.keys_at(c, np.array([row]))[0] if isinstance(c, Coded) else c[row].as_py()
        for c in ids
    )
    return ", ".join(f"{n}={printable(k, 40)}" for n, k in zip(names, parts, strict=True))


def _spelled(found: Sequence[keys.Key]) -> Any:
    """Keys as large strings. They are built from buffers, since `pa.array` imports pandas."""
    import pyarrow as pa

    if isinstance(found, range):
        whole = pa.py_buffer(np.arange(len(found), dtype=np.int64) + found.start)
        return pa.Array.from_buffers(pa.int64(), len(found), [None, whole]).cast("large_utf8")
    spellings = ("" if key is None else str(keys.identity(key)) for key in found)
    texts = [text.encode(errors="surrogatepass") for text in spellings]
    lengths = np.fromiter(map(len, [b"", *texts]), np.int64)
    parts = np.packbits(lengths[1:] > 0, bitorder="little"), lengths.cumsum(), b"".join(texts)
    return pa.Array.from_buffers(pa.large_string(), len(texts), list(map(pa.py_buffer, parts)))


def _present(column: Coded) -> tuple[NDArray[Any], Integers, list[Any]]:
    """The codes from 0, and the codes and keys that some row has."""
    codes = column.codes - column.base if column.base else column.codes
    if not isinstance(column.keys, range):
        return codes, np.arange(len(column.keys)), list(column.keys)
    present = np.flatnonzero(np.bincount(codes))
    return codes, present, (present + column.keys.start).tolist()
