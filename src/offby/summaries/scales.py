"""What MASE and RMSSE divide by: each series' naive errors in the training data."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np

from offby.inputs import coding, keys, names, numbers
from offby.inputs.batch import Batch, Floats
from offby.inputs.coding import Coded
from offby.inputs.keys import KeyIndex
from offby.inputs.reading import Table, read_batches
from offby.inputs.schema import Schema
from offby.inputs.text import option, printable
from offby.summaries import errors
from offby.summaries.cells import Integers, used
from offby.summaries.errors import Errors

_MOST_NAMED = 5
_SMALLEST = 1e-150  # the square of a smaller scale cannot be divided by


class Scales(dict[str, Any]):
    """The `keys` of the series, and each one's `mae` and `rmse`. As a dict it can be saved."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        sizes = {name: np.asarray(saved[name], np.float64) for name in ("mae", "rmse")}
        super().__init__(sizes, keys=list(saved["keys"]))
        if {size.shape for size in sizes.values()} != {(len(self["keys"]),)}:
            raise ValueError("the scales do not fit their series")

    @cached_property
    def index(self) -> KeyIndex:
        index = KeyIndex()
        for key in self["keys"]:
            index.number(keys.decode(key))
        return index

    def of_rows(self, batch: Batch, powers: Sequence[int]) -> dict[int, Floats]:
        """One over each row's MAE, for the power 1, or MSE, for 2. NaN where it has no scale."""
        codes, found = _series(batch.series, len(batch.y_true))
        if found == self.index.keys:
            places = np.arange(len(found))
        else:
            places = np.array([self.index.number(key, False) for key in found], np.int64)
        factors = {}
        for power in powers:
            sizes = np.append(self["mae" if power == 1 else "rmse"], np.nan)[places]
            factors[power] = (np.where(sizes >= _SMALLEST, sizes, np.nan) ** -power).take(codes)
        return factors

    def agrees_with(self, other: "Scales") -> bool:
        if self is other or len(self.index) != len(other.index):
            return self is other
        places = [other.index.number(key, False) for key in self.index.keys]
        return -1 not in places and all(
            np.allclose(self[name], other[name][places], rtol=1e-13, atol=0, equal_nan=True)
            for name in ("mae", "rmse")
        )


def series_of(train: Table, schema: Schema) -> tuple[str, ...]:
    """The segments that the training data has too."""
    header = train.header(Schema(schema.true, ()))
    found = tuple(name for name in schema.by if names.has(header, name) and name != schema.time)
    if not found and header[1:] and not (schema.time and names.has(header, schema.time)):
        raise ValueError(
            f"the training data may hold several series: name their column with {option('by')} "
            f"or {option('series')}, or for one series give {option('time')}"
        )
    return found


def measured(train: Table, schema: Schema, season: int) -> Scales:
    """Each target is set against the one `season` rows earlier in its series."""
    season = numbers.whole(season, option("season").rstrip("="), 1, 10**9)
    own = Schema(schema.true, (), by=schema.series)
    if schema.time is not None and names.has(train.header(own), schema.time):
        own = Schema(schema.true, (), by=schema.series, time=schema.time)
    index, parts = KeyIndex(), []
    with closing(read_batches(train, own)) as batches:
        for batch in batches:
            codes, found = _series(batch.keys, len(batch.y_true))
            if batch.t is not None and not batch.dated().all():
                raise ValueError(f"a row has no valid {own.time}, so its place is unknown")
            parts.append([index.numbers_of(found).take(codes), batch.y_true, batch.t])
    if not len(index):
        raise ValueError("there are no rows")
    series, y, t = (
        column[0] if len(column) == 1 or column[0] is None else np.concatenate(column)
        for column in zip(*parts, strict=True)
    )
    series, y = _in_order(series, y, t, index)
    later, earlier = slice(season, None), slice(0, max(len(y) - season, 0))
    codes = series[later].copy()
    codes[codes != series[earlier]] = len(index)  # a pair across two series goes to a spare row
    judge = Errors(["mae", "rmse"], on_invalid="skip")
    coded = Coded(codes, range(len(index) + 1))
    table, firsts = errors.tabulate(judge, y[later], y[earlier], None, coded)
    sizes = np.full((2, len(index) + 1), np.nan)
    sizes[:, codes[firsts]] = table.read([judge.plan.formula(name) for name in judge.metrics])
    saved = list(map(keys.encode, index.keys))
    scales = Scales({"keys": saved, "mae": sizes[0, :-1], "rmse": sizes[1, :-1]})
    scales.index = index
    return scales


def left_out(unscaled: Sequence[Any]) -> str:
    """A sentence that counts and names the series that have no scale, or nothing."""
    shown = ", ".join(
        "the only one" if k == () else printable(k, 60) for k in unscaled[:_MOST_NAMED]
    )
    rest = f" and {len(unscaled) - _MOST_NAMED:,} more" * (len(unscaled) > _MOST_NAMED)
    return (
        f"Series with no scale, which MASE and RMSSE leave out: {len(unscaled):,} ({shown}{rest}). "
        "Their training data is missing, no longer than a season, or the same in each season."
    ) * bool(unscaled)


def _series(columns: Sequence[Coded], n: int) -> tuple[Any, list[Any]]:
    """Each row's series as a code from 0, and their keys. With no columns there is one series."""
    if not columns:
        return np.zeros(n, np.int64), [None] * bool(n)
    column = coding.combined(list(columns)) if columns[1:] else columns[0]
    if column.base or not isinstance(column.keys, list):
        column = used(column)
    return column.codes, list(column.keys)


def _in_order(series: Integers, y: Floats, t: Any, index: KeyIndex) -> tuple[Integers, Floats]:
    """Series by series, each by its times if there are any."""

    def out_of_order() -> Any:
        found = series[1:] < series[:-1]
        return found if t is None else found | ((series[1:] == series[:-1]) & (t[1:] <= t[:-1]))

    if out_of_order().any():
        order = np.lexsort([series] if t is None else [t, series])
        series, y, t = series[order], y[order], None if t is None else t[order]
        if (repeats := out_of_order()).any():
            key = index.keys[series[repeats.argmax()]]
            whose = "the series" if key is None else f"the series {printable(key, 60)}"
            raise ValueError(
                f"{whose} has two rows at one time: keep one, or name the columns that tell "
                f"series apart with {option('series')}"
            )
    return series, y
