"""The errors by each of a table's other columns, one column at a time, in bounded memory."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from offby.inputs import arrow, coding
from offby.inputs.batch import Batch, Floats, segments
from offby.inputs.coding import Coded
from offby.inputs.keys import identity
from offby.summaries.cells import used
from offby.summaries.scores import Scores

MOST_VALUES = 5000
EXACT = 16  # significant digits
_METRICS = ("mae", "mse")
_FEWEST_ROWS_FOR_IDS = 100


class Column:
    """A `Scores` by one column's values. Numbers lose `digits` until they are few enough.

    Text that has too many values cannot be coarsened, so its column is given up: it is an id.
    """

    def __init__(self, scores: Scores) -> None:
        self.scores: Scores | None = scores
        self.digits = EXACT
        self.may_be_id = True  # as long as it holds whole numbers that do not repeat
        self._rows = 0

    @property
    def is_id(self) -> bool:
        return self.scores is None or (self.may_be_id and self._rows >= _FEWEST_ROWS_FOR_IDS)

    def add(self, batch: Batch, values: Floats | Coded) -> None:
        if self.scores is None:
            return
        if isinstance(values, Coded):
            coded, self.may_be_id = used(values), False
        else:
            coded = self._binned(values)
        if len(coded.keys) <= MOST_VALUES + 1:
            self.scores.add(replace(batch, keys=(coded,), t=None))
        if max(len(coded.keys), len(self.scores)) > MOST_VALUES + 1:
            self.scores = None

    def _binned(self, values: Floats) -> Coded:
        assert self.scores is not None
        distinct, codes = np.unique(values, return_inverse=True)
        finite = distinct[np.isfinite(distinct)]
        is_unique = len(finite) >= 0.99 * np.isfinite(values).sum()
        self.may_be_id &= bool(is_unique and (finite == np.floor(finite)).all())
        self._rows += len(finite)
        old, digits = self.scores, self.digits
        keys: list[Any] = [key for (key,) in old.rows(old.models[0])[0]]
        every = np.concatenate([finite, [key for key in keys if is_number(key)]])
        while self.digits > 1 and len(np.unique(rounded(every, self.digits))) > MOST_VALUES:
            self.digits -= 1
        if self.digits < digits:
            self.scores = _empty(old.models)
            for model in old.models:
                self.scores.add_rows(model, old.rows(model)[2], rounded_keys(keys, self.digits))
        edges, bins = np.unique(rounded(distinct, self.digits), return_inverse=True)
        return coding.from_dictionary(bins[codes], edges.tolist())


class Slices:
    """A `Column` for each of `by`, and for each of the batches' other columns."""

    def __init__(self, models: Sequence[str], by: Sequence[str] = ()) -> None:
        self._models, self._by = models, by
        self.columns: dict[str, Column] = {}
        self.has_rows = False

    @classmethod
    def of(cls, scores: Scores) -> Self:
        """Saved sums can be searched by their own segments only."""
        slices = cls(scores.models)
        slices.has_rows = len(scores) > 0
        if {"mae"} <= {*scores.metrics} and {"rmse", "mse"} & {*scores.metrics}:
            slices.columns = {name: Column(scores.rollup(name, None)) for name in scores.by}
        return slices

    def add(self, batch: Batch, chosen: Any = None) -> None:
        """Add the rows of a batch, or those of them that the mask `chosen` marks."""
        rows = slice(None) if chosen is None else chosen
        w = None if batch.w is None else batch.w[rows]
        part = Batch(batch.y_true[rows], tuple(p[rows] for p in batch.y_preds), w, (), None)
        if not len(part.y_true):
            return
        self.has_rows = True
        for name, cells in (*zip(self._by, batch.keys, strict=True), *batch.others.items()):
            if name not in self.columns:
                self.columns[name] = Column(_empty(self._models))
            column = self.columns[name]
            if column.scores is None:
                continue
            values = _values(cells, name)
            if values is None or len(getattr(values, "codes", values)) != len(batch.y_true):
                column.scores = None
            elif isinstance(values, Coded):
                column.add(part, values._replace(codes=values.codes[rows]))
            else:
                column.add(part, values[rows])


def is_number(key: Any) -> bool:
    return type(key) in (int, float) and abs(key) < 1e300


@np.errstate(all="ignore")
def rounded(values: Floats, digits: int) -> Floats:
    """Down to so many significant digits. These bins nest, and suit any scale and offset."""
    if digits >= EXACT:
        return values
    power = (digits - 1 - np.floor(np.log10(np.abs(values)))).clip(-300, 300)
    up, down = 10.0 ** power.clip(0), 10.0 ** (-power).clip(0)
    scaled = values * up / down
    # 0.29 * 100 is just under 29.
    found = np.floor(scaled + np.abs(scaled) * 4e-16) * down / up
    return np.where(np.isfinite(found), found, values)


def rounded_keys(keys: Sequence[Any], digits: int) -> list[Any]:
    """With numbers rounded, also where they are spelled as text."""
    found = [_number_in(key) for key in keys]
    places = [i for i, key in enumerate(found) if is_number(key) and digits < EXACT]
    edges = rounded(np.array([found[i] for i in places], float), digits)
    for i, edge in zip(places, edges.tolist(), strict=True):
        found[i] = int(edge) if edge.is_integer() else edge
    return found


def _number_in(key: Any) -> Any:
    if isinstance(key, str):
        with suppress(ValueError):
            if type(whole := identity(key)) is int:
                return whole
            if "." in key and np.isfinite(number := float(key)):
                return number
    return key


def _empty(models: Sequence[str]) -> Scores:
    return Scores(models, by="value", metrics=_METRICS)


def _values(cells: Any, name: str) -> Floats | Coded | None:
    """Numbers, or else keys. None for a column that has neither, such as one of lists."""
    if isinstance(cells, Coded):
        return cells
    with suppress(TypeError, ValueError, NotImplementedError):
        if (numbers := _numbers(cells)) is None:
            return segments(cells, name, " ")
        # Larger whole numbers are codes, which a float cannot tell apart.
        is_code = (np.abs(numbers) > 2**53) & (np.abs(numbers) < 2**64)
        return segments(cells, name, " ") if is_code.any() else numbers
    return None


def _numbers(cells: Any) -> Floats | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    with suppress(pa.ArrowException, TypeError, OverflowError):
        if not arrow.is_column(cells):
            cells = cells.to_arrow() if hasattr(cells, "to_arrow") else pa.array(cells)
        if "string" in str(cells.type) and not pa.types.is_nested(cells.type):
            text = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
            is_missing = pc.is_in(pc.utf8_lower(text), pa.array(["", "na", "n/a", "null", "none"]))
            text = pc.if_else(is_missing, None, text)
            if pc.any(pc.match_substring_regex(text, r"^-?\d+,(\d\d?|\d{4,})$")).as_py():
                text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
            text.drop_null()[:100].cast(pa.float64())  # a cast that fails is slow to give up
            if pc.any(pc.match_substring_regex(text, "^0[0-9]")).as_py():
                return None  # "007" is a name
            cells = text.cast(pa.float64())
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        if any(is_kind(cells.type) for is_kind in kinds):
            return np.ma.filled(arrow.to_numbers(cells).astype(float), np.nan)
    return None
