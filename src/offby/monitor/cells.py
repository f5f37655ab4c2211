"""The columns that say where each row of a history belongs."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


class Cells(NamedTuple):
    """A row that `is_copy` is left out of the totals, which have its samples in another row."""

    is_copy: NDArray[np.float64]
    model: NDArray[np.float64]
    segment: NDArray[np.float64]
    start: NDArray[np.float64]
    length: NDArray[np.float64]

    @classmethod
    def of(cls, rows: Any) -> Self:
        """Views of an array's first columns."""
        return cls(*rows.T[: len(cls._fields)])
