"""What the reader delivers, and how Arrow's columns become it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from offby.inputs import arrow, coding
from offby.inputs.coding import Coded

if TYPE_CHECKING:
    import pyarrow as pa

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. A missing number or time is NaN, and a missing segment is None."""

    y_true: Floats
    y_preds: tuple[Floats, ...]
    w: Floats | None
    keys: tuple[Coded, ...]
    t: Floats | None


def floats(array: pa.Array) -> Floats:
    """The values, with NaN for null. `to_numpy` would import pandas, which is slow to load."""
    values = np.frombuffer(array.buffers()[1], np.float64, len(array), array.offset * 8)
    if array.null_count:
        values = values.copy()
        values[np.flatnonzero(arrow.nulls(array))] = np.nan
    return values


def segments(cells: pa.Array, padding: str) -> Coded:
    """Text in every format, so that their states merge. Each name is tidied once, not each row."""
    codes, found, base = coding.column(cells)
    names = [None if key is None else str(key).strip(padding) or None for key in found]
    if names == found:
        return Coded(codes, names)
    return coding.from_dictionary(codes - base if base else codes, names)
