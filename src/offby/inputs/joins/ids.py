"""An id is a key in each of some columns, so `keys.identity` says when two are the same."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs import coding, keys
from offby.inputs.coding import Coded
from offby.inputs.text import printable

Integers = NDArray[np.int64]
Ids = Sequence[Coded]


def with_times(column: Coded, time_format: str | None) -> Coded:
    """The column with the text that fits a user's pattern as times."""
    if not (time_format and "%" in time_format):
        return column

    def moment(key: keys.Key) -> keys.Key:
        with suppress(ValueError):
            return datetime.strptime(key, time_format) if isinstance(key, str) else key
        return key

    return coding.from_dictionary(column.codes - column.base, list(map(moment, column.keys)))


def numbered(column: Coded, index: keys.KeyIndex, add: bool) -> Integers:
    """Each row's number in `index`, or -1."""
    codes, present, found = _present(column)
    numbers = np.empty(len(column.keys), np.int64)
    numbers[present] = [-1 if key is None else index.number(key, add) for key in found]
    return np.asarray(numbers.take(codes), np.int64)


def as_text(column: Coded) -> Any:
    """An Arrow column that is equal where the keys are one. A missing key is null."""
    import pyarrow as pa

    if isinstance(column.keys, range):
        first = np.int64(column.keys.start - column.base)
        return pa.array(column.codes + first).cast(pa.large_string())
    texts = [None if key is None else str(keys.identity(key)) for key in column.keys]
    return pa.array(texts, pa.large_string()).take(column.codes - column.base)


def described(names: Sequence[str], ids: Ids, row: int) -> str:
    """Such as "series=a, ds=2024-01-02"."""
    parts = (coding.keys_at(column, np.array([row]))[0] for column in ids)
    return ", ".join(f"{n}={printable(k, 40)}" for n, k in zip(names, parts, strict=True))


def _present(column: Coded) -> tuple[NDArray[Any], Integers, list[Any]]:
    """The codes from 0, and the codes and keys that some row has."""
    codes = column.codes - column.base if column.base else column.codes
    if not isinstance(column.keys, range):
        return codes, np.arange(len(column.keys)), list(column.keys)
    present = np.flatnonzero(np.bincount(codes))
    return codes, present, (present + column.keys.start).tolist()
