"""What MASE and RMSSE divide by: each series' naive errors in the training data."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np

from offby.inputs import coding, keys, names, numbers
from offby.inputs.batch import Batch, Floats
from offby.inputs.keys import KeyIndex
from offby.inputs.reading import Table, read_batches
from offby.inputs.schema import Schema
from offby.inputs.text import option, printable
from offby.kernels.runs import seasonal_sums
from offby.summaries.cells import Integers, used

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

    def at(self, batch: Batch, rows: Integers) -> dict[str, Floats]:
        """The `mae` and `rmse` of the series of some rows. NaN where there is none to divide by."""
        parts = [coding.keys_at(column, rows) for column in batch.series]
        found = list(zip(*parts, strict=True)) if parts[1:] else parts[0] if parts else [None]
        if found == self.index.keys:  # as in two panels that are sorted alike
            places = np.arange(len(found))
        else:
            known = {key: self.index.number(key, False) for key in set(found)}
            places = np.array([known[key] for key in found], np.int64)
        sizes = {name: np.append(self[name], np.nan)[places] for name in ("mae", "rmse")}
        return {name: np.where(size >= _SMALLEST, size, np.nan) for name, size in sizes.items()}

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
            if batch.t is not None and not batch.dated().all():
                raise ValueError(f"a row has no valid {own.time}, so its place is unknown")
            if len(batch.y_true):
                parts.append([*_stretches(batch, index), batch.y_true, batch.t])
    if not parts:
        raise ValueError("there are no rows")
    series, lengths, y, t = (
        column[0] if len(column) == 1 or column[0] is None else np.concatenate(column)
        for column in zip(*parts, strict=True)
    )
    y = _in_order(series, lengths, y, t, index)
    counts, absolute, squared = seasonal_sums(y, np.bincount(series, lengths), season)
    with np.errstate(invalid="ignore"):
        sizes = {"mae": absolute / counts, "rmse": np.sqrt(squared / counts)}
    scales = Scales({"keys": list(map(keys.encode, index.keys)), **sizes})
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


def _stretches(batch: Batch, index: KeyIndex) -> tuple[Integers, Integers]:
    """The series and the length of each stretch of rows of one series. Series count from 0."""
    if not batch.keys:
        return np.array([index.number(None)]), np.array([len(batch.y_true)])
    column = coding.combined(list(batch.keys)) if batch.keys[1:] else batch.keys[0]
    starts = np.flatnonzero(np.r_[True, column.codes[1:] != column.codes[:-1]])
    codes, found, _ = used(column._replace(codes=column.codes[starts]))
    return index.numbers_of(list(found))[codes], np.diff(starts, append=len(batch.y_true))


def _in_order(series: Integers, lengths: Integers, y: Floats, t: Any, index: KeyIndex) -> Floats:
    """The targets, series by series, each by its times if there are any."""
    if t is None and (series[1:] >= series[:-1]).all():
        return y
    series = series.repeat(lengths)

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
    return y
