"""Spots a last row that is the sum of the others, as a spreadsheet's row of totals is."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs.batch import Floats


class Totals:
    """Calls `suspect` with the index of such a row in its file."""

    def __init__(self, suspect: Callable[[int], None]) -> None:
        self._suspect = suspect
        self._file, self._rows, self._sum, self._last = 0, 0, 0.0, math.nan

    def add(self, targets: Floats, files: NDArray[Any] | None) -> None:
        """`files` numbers each row's file, in ascending order."""
        while len(targets):
            stop = len(targets)
            if files is not None:
                if files[0] != self._file:
                    self.end_file()
                self._file, stop = files[0], int(files.searchsorted(files[0], "right"))
                files = files[stop:]
            self._rows += stop
            self._sum += _sum(targets[:stop])
            self._last, targets = float(targets[stop - 1]), targets[stop:]

    def end_file(self) -> None:
        if self._rows > 2 and self._last and math.isclose(self._sum, 2 * self._last, rel_tol=1e-3):
            self._suspect(self._rows - 1)
        self._rows, self._sum = 0, 0.0


@np.errstate(all="ignore")
def _sum(values: Floats) -> float:
    """Without the NaNs, which `fmax` and `fmin` pass over."""
    total = values.sum()
    return float(total if total == total else np.fmax(values, 0).sum() + np.fmin(values, 0).sum())
