"""Sums that take more columns than a target and a prediction, added to a table that is filled."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import native, rows, samples, terms, threads

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from offby.kernels.layout import Term
    from offby.kernels.native import Floats
    from offby.kernels.table import Table

_LEAST_SHARE = 2**17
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
        columns = _floats([y, p, y if w is None else w], self.length)
        numbers = np.ascontiguousarray(codes if has_codes else [0], np.int64)
        rooms = np.ascontiguousarray(places if has_codes else [0], np.int64)
        if (has_codes and len(numbers) != self.length) or rooms.max(initial=-1) >= self.table.n:
            raise ValueError("the codes do not fit the samples")
        ys, ps, ws = native.floats(columns[0]), native.floats(columns[1]), native.floats(columns[2])
        code_of, place_of, n_codes = native.integers(numbers), native.integers(rooms), len(rooms)
        runs, length, n, start, end, is_sound = self.runs, self.length, 0, 0, 0, False
        while start < length:
            if start == end:
                end = min(start + rows.BLOCK, length)
                is_sound = not weighted and _is_small(ys, ps, start, end)
            code = code_of[start] if has_codes else 0
            stop = end if is_sound and not has_codes else start
            while (
                stop < end
                and (not has_codes or code_of[stop] == code)
                and (is_sound or samples.is_valid(ys[stop], ps[stop], 1.0))
                and (not weighted or 0.0 < ws[stop] <= samples.LIMIT)
            ):
                stop += 1
            if stop > start and 0 <= code < n_codes and place_of[code] >= 0:
                runs[3 * n], runs[3 * n + 1], runs[3 * n + 2] = start, stop, place_of[code]
                n += 1
            start = max(stop, start + 1)
        self.n = n

    def add(self, column: int, name: str, y: Any, p: Any, w: Any, scale: float = 1.0) -> None:
        """Add `scale` times a term of `y` and `p`, weighted by `w` if it is given, to a column."""
        table, runs, term, weighted = self.table, self.runs, _named(name), w is not None
        if not 0 <= column < table.layout.n_sums:
            raise IndexError("a row has no such sum")
        columns = _floats([y, p, y if w is None else w], self.length)
        ys, ps, ws = native.floats(columns[0]), native.floats(columns[1]), native.floats(columns[2])
        thread = native.let_go_for(self.length)
        for k in range(self.n):
            start, stop, row = runs[3 * k], runs[3 * k + 1], runs[3 * k + 2]
            total = 0.0
            if stop - start < _SHORT:
                for i in range(start, stop):
                    total += term(ys[i], ps[i], 0.0, 1.0) * (ws[i] if weighted else 1.0)
            else:
                first, second = native.at(ys, start), native.at(ps, start)
                weights = native.at(ws, start)
                total = terms.total(term, 0.0, 1.0, first, second, weights, weighted, stop - start)
            rows._add_to_sum(table.hi(row), table.lo(row), column, scale * total)
        native.take_back(thread)


def are_valid(columns: list[Any]) -> bool:
    """Whether all the values are valid. It may deny that if some are near the limit."""
    if not columns:
        return True
    n = len(columns[0])
    return all(threads.share(functools.partial(_are_small, _floats(columns, n)), n, _LEAST_SHARE))


def _are_small(columns: list[Any], start: int, stop: int) -> bool:
    for k in range(0, len(columns), 2):
        first = native.floats(columns[k])
        second = native.floats(columns[min(k + 1, len(columns) - 1)])
        thread = native.let_go_for(stop - start)
        is_small = _is_small(first, second, start, stop)
        native.take_back(thread)
        if not is_small:
            return False
    return True


def _is_small(y: Floats, p: Floats, start: int, stop: int) -> bool:
    y, p = native.at(y, start), native.at(p, start)
    return terms.total(terms.magnitude, 0.0, 1.0, y, p, y, False, stop - start) <= samples.LIMIT


def pinball_sums(y: Any, quantiles: Any) -> Any:
    """Each sample's pinball losses over `quantiles` by level, and whether they are out of order."""
    n = len(y)
    losses, crossed = np.empty(n), np.zeros(n, np.int32)
    columns = _floats([y, *quantiles.values()], n)
    levels = np.array(list(quantiles), np.float64)
    threads.share(functools.partial(_pinballs, columns, levels, losses, crossed), n, _LEAST_SHARE)
    return losses, crossed


def _pinballs(
    columns: list[Any], levels: Any, losses: Any, crossed: Any, start: int, stop: int
) -> None:
    """A block at a time, so that each column comes from memory once."""
    y, out, marks = native.floats(columns[0]), native.floats(losses), native.small_integers(crossed)
    level_of, n_levels = native.floats(levels), len(levels)
    for group in range(0, n_levels, 16):
        pointers, size = [y] * 17, min(n_levels - group, 16)
        for k in range(size + 1):
            pointers[k] = native.floats(columns[group + k])
        thread, first = native.let_go_for(stop - start), start
        while first < stop:
            end = min(first + 128, stop)  # so few that all the columns are fetched ahead together
            for i in range(first, first if group else end):
                out[i] = 0.0
            for k in range(size):
                lower, upper, level = pointers[k], pointers[k + 1], level_of[group + k]
                for i in range(first, end):
                    miss = y[i] - upper[i]
                    out[i] += max(level * miss, (level - 1.0) * miss)
                if group + k and _may_exceed(lower, upper, first, end):
                    for i in range(first, end):
                        marks[i] |= lower[i] > upper[i]
            first = end
        native.take_back(thread)


def _may_exceed(lower: Floats, upper: Floats, start: int, stop: int) -> bool:
    lower, upper = native.at(lower, start), native.at(upper, start)
    return terms.total(terms.pinball, 1.0, 1.0, lower, upper, lower, False, stop - start) != 0.0


def seasonal_sums(y: Any, lengths: Any, season: int) -> Any:
    """Each series' count, sum and sum of squares of the valid `abs(y[i] - y[i - season])`.

    `y` has one series after another, of these `lengths`.
    """
    values, sizes = _floats([y], len(y))[0], np.ascontiguousarray(lengths, np.int64)
    if sizes.sum() != len(values) or sizes.min(initial=0) < 0 or season < 1:
        raise ValueError("the series do not fit the samples")
    found, stop = np.zeros((len(sizes), 3)), 0
    ys, length_of, out = native.floats(values), native.integers(sizes), native.floats(found)
    for k in range(len(sizes)):
        start, stop = stop + season, stop + length_of[k]
        while start < stop:
            later, earlier = native.at(ys, start), native.at(ys, start - season)
            _add_moves(native.at(out, 3 * k), later, earlier, min(stop - start, rows.BLOCK))
            start += rows.BLOCK
    return found.T


def _add_moves(out: Floats, later: Floats, earlier: Floats, n: int) -> None:
    if n >= _SHORT and _is_small(later, earlier, 0, n):
        out[0] += n
        out[1] += terms.total(terms.absolute, 0.0, 1.0, later, earlier, later, False, n)
        out[2] += terms.total(terms.squared, 0.0, 1.0, later, earlier, later, False, n)
        return
    count, absolute, squared = 0.0, 0.0, 0.0
    for i in range(n):
        if samples.is_valid(later[i], earlier[i], 1.0):
            size = math.fabs(later[i] - earlier[i])
            count, absolute, squared = count + 1.0, absolute + size, squared + size * size
    out[0], out[1], out[2] = out[0] + count, out[1] + absolute, out[2] + squared


def _floats(columns: list[Any], n: int) -> list[Any]:
    found = [np.require(one, np.float64, ["C", "A"]) for one in columns]
    if {one.shape for one in found} != {(n,)}:
        raise ValueError("the columns differ in length")
    return found


def _named(name: str) -> Term:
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
    return store[:, column] + store[:, table.layout.width + column]


def set_sums(table: Table, column: int, values: Any) -> None:
    store = table.store[: table.n]
    store[:, column], store[:, table.layout.width + column] = values, 0.0
