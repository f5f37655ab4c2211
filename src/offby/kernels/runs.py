"""Sums that take more columns than a target and a prediction, added to a table that is filled."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import native, rows, samples, terms

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.kernels.layout import Term
    from offby.kernels.table import Table

_SHORT = 8  # fewer samples are quicker one by one


class Runs:
    """The stretches of a batch whose samples are valid and go to one row of `table`.

    Sample `i` goes to the row `places[codes[i]]`, or without `codes` to the first.
    """

    def __init__(self, table: Table, y: Any, p: Any, w: Any, codes: Any, places: Any) -> None:
        self.table, self.length = table, len(y)
        self.store = np.empty(3 * self.length + 3, np.int64)  # what is not used is not touched
        self.runs = native.integers(self.store)  # each one's start, stop and row
        self._find(y, p, w, codes, places)

    def _find(self, y: Any, p: Any, w: Any, codes: Any, places: Any) -> None:
        weighted, has_codes = w is not None, codes is not None
        columns = self._columns(y, p, w)
        numbers = np.ascontiguousarray(codes if has_codes else [0], np.int64)
        rooms = np.ascontiguousarray(places if has_codes else [0], np.int64)
        if (has_codes and len(numbers) != self.length) or rooms.max(initial=-1) >= self.table.n:
            raise ValueError("the codes do not fit the samples")
        ys, ps, ws = native.floats(columns[0]), native.floats(columns[1]), native.floats(columns[2])
        code_of, place_of, n_codes = native.integers(numbers), native.integers(rooms), len(rooms)
        runs, length, n, start = self.runs, self.length, 0, 0
        while start < length:
            code, stop, end = code_of[start] if has_codes else 0, start, start + rows.BLOCK
            while (
                stop < min(end, length)
                and (not has_codes or code_of[stop] == code)
                and math.fabs(ys[stop]) <= samples.LIMIT
                and math.fabs(ps[stop]) <= samples.LIMIT
                and (not weighted or 0.0 < ws[stop] <= samples.LIMIT)
            ):
                stop += 1
            if stop > start and 0 <= code < n_codes and place_of[code] >= 0:
                runs[3 * n], runs[3 * n + 1], runs[3 * n + 2] = start, stop, place_of[code]
                n += 1
            start = max(stop, start + 1)
        self.n = n

    def add(
        self, column: int, name: str, y: Any, p: Any, w: Any, level: float = 0.0, scale: float = 1.0
    ) -> None:
        """Add `scale` times a term of `y` and `p`, weighted by `w` if it is given, to a column."""
        table, runs, term, weighted = self.table, self.runs, _named(name), w is not None
        if not 0 <= column < table.layout.n_sums:
            raise IndexError("a row has no such sum")
        columns = self._columns(y, p, w)
        ys, ps, ws = native.floats(columns[0]), native.floats(columns[1]), native.floats(columns[2])
        thread = native.let_go_for(self.length)
        for k in range(self.n):
            start, stop, row = runs[3 * k], runs[3 * k + 1], runs[3 * k + 2]
            total = 0.0
            if stop - start < _SHORT:
                for i in range(start, stop):
                    total += term(ys[i], ps[i], level, 1.0) * (ws[i] if weighted else 1.0)
            else:
                first, second = native.at(ys, start), native.at(ps, start)
                weights = native.at(ws, start)
                total = terms.total(
                    term, level, 1.0, first, second, weights, weighted, stop - start
                )
            rows._add_to_sum(table.hi(row), table.lo(row), column, scale * total)
        native.take_back(thread)

    def _columns(self, y: Any, p: Any, w: Any) -> Any:
        found = [np.require(one, np.float64, ["C", "A"]) for one in (y, p, y if w is None else w)]
        if {one.shape for one in found} != {(self.length,)}:
            raise ValueError("the columns differ in length")
        return found


def _named(name: str) -> Term:
    if name == "pinball":
        return terms.pinball
    if name == "absolute":
        return terms.absolute
    if name == "squared":
        return terms.squared
    if name == "size":
        return terms.target_size
    if name == "first":
        return _first
    if name == "at_or_below":
        return _at_or_below
    raise ValueError(f"there is no term called {name!r}")


def _first(y: float, p: float, parameter: float, zoom: float) -> float:
    return y


def _at_or_below(y: float, p: float, parameter: float, zoom: float) -> float:
    return 1.0 if y <= p else 0.0


def sums(table: Table, column: int) -> NDArray[np.float64]:
    """One sum of every row."""
    store = table.store[: table.n]
    return store[:, column] + store[:, table.layout.width + column]  # type: ignore[no-any-return]


def set_sums(table: Table, column: int, values: Any) -> None:
    store = table.store[: table.n]
    store[:, column], store[:, table.layout.width + column] = values, 0.0
