"""Which segment and step of time each row of a `Scores` stands for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs import coding, keys
from offby.inputs.coding import Coded
from offby.inputs.keys import OVERFLOW, KeyIndex
from offby.kernels import distinct, locks

Integers = NDArray[np.int64]


class TooManyError(ValueError):
    """There is no room for more cells, and they may not share one."""


class Cells:
    """A cell is a line of `matrix`: its key's number in each column's index, then its start.

    Past `limit` cells, new ones share the cell whose keys are all `OVERFLOW` if `overflows`.
    """

    def __init__(self, n_columns: int, limit: int, overflows: bool) -> None:
        self.indexes = [KeyIndex() for _ in range(n_columns)]
        self.matrix = np.empty((0, n_columns + 1), np.int64)
        self._limit, self._overflows = limit, overflows
        self._rows: dict[bytes, int] = {}  # made only when a look-up needs it

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def starts(self) -> Integers:
        return self.matrix[:, -1]

    def columns(self) -> list[Coded]:
        """Each cell's keys."""
        return [Coded(self.matrix[:, k], index.keys) for k, index in enumerate(self.indexes)]

    def rows_of(self, columns: Sequence[Coded], starts: Integers) -> Integers:
        """The row of the cell of each line of keys, made if need be. Lines may repeat."""
        is_full = self._overflows and len(self) > self._limit  # so new keys need not be kept
        lines = np.empty((len(starts), len(columns) + 1), np.int64)
        lines[:, -1] = starts
        for k, (index, column) in enumerate(zip(self.indexes, columns, strict=True)):
            codes, names, _ = used(column)
            known = (
                [index.number(name, False) for name in names]
                if is_full
                else index.numbers_of(list(names))
            )
            lines[:, k] = np.asarray(known, np.int64)[codes]
        codes, firsts = (
            distinct.number(lines, len(lines), lines.strides[0]) if len(lines) else (starts, starts)
        )
        lines = lines if len(firsts) == len(lines) else lines[firsts]
        rows: Integers = self._find(lines) if len(self) else np.full(len(lines), -1)
        new = np.flatnonzero(rows < 0)
        if len(self) + len(new) > self._limit:
            new = self._keep_to_limit(lines, new)
        rows[new] = np.arange(len(self), len(self) + len(new))
        if len(new):
            self.matrix = np.concatenate([self.matrix, lines[new]])
        if (rows < 0).any():
            rows[rows < 0] = self._overflow_row()
        return rows[codes]

    def retype(self) -> None:
        """Read the keys of a text file as numbers or flags, in each column where they all are."""
        for index in self.indexes:
            index.keys = keys.retyped(index.keys)

    def _find(self, lines: Integers) -> Integers:
        rows = self._rows
        for start in range(len(rows), len(self), 2**14):
            rows.update(
                zip(
                    _as_bytes(self.matrix[start : start + 2**14]),
                    range(start, len(self)),
                    strict=False,
                )
            )
            locks.breathe()
        return np.array([rows.get(line, -1) for line in _as_bytes(lines)], np.int64)

    def _keep_to_limit(self, lines: Integers, new: Integers) -> Integers:
        """Those of the `new` lines that get a cell of their own."""
        if not self._overflows:
            raise TooManyError
        shared = self.indexes[0].number(OVERFLOW, False)
        new = new[(lines[new, 0] != shared) & (lines[new, :-1] >= 0).all(axis=1)]
        room = self._limit - int((self.matrix[:, 0] != shared).sum())
        return np.asarray(new[: max(room, 0)])

    def _overflow_row(self) -> int:
        line = np.array([[*(index.number(OVERFLOW) for index in self.indexes), 0]])
        if (row := int(self._find(line)[0])) < 0:
            row, self.matrix = len(self), np.concatenate([self.matrix, line])
        return row


def used(column: Coded) -> Coded:
    """The column without the keys that no row has, the rest in the order that they come."""
    if not len(column.codes):
        return Coded(column.codes, [])
    codes, firsts = distinct.number(
        np.ascontiguousarray(column.codes, np.int64), len(column.codes), 8
    )
    return Coded(codes, coding.keys_at(column, firsts))


def _as_bytes(lines: Integers) -> Any:
    return np.ascontiguousarray(lines).view(f"V{8 * lines.shape[1]}").ravel().tolist()
