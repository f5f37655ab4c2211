"""What every reader delivers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from offby.inputs import arrow, coding
from offby.inputs.coding import Coded
from offby.inputs.text import option
from offby.inputs.times import in_range

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. A missing number is NaN, and a missing segment is None.

    `t` is in microseconds since the epoch, and outside `times.VALID` where it is missing. `zone`
    names the time column's own zone. With `is_local`, they are dates or times with no zone, given
    as if in UTC. With `has_text_keys`, the source has no types, so "7" may stand for 7.
    `others` has the columns that play no part, as they came, if the schema asks for them.
    In long format the rows are those of one `model`, and `lowest` may have the least of all the
    models' predictions for each row's id, or NaN if one of them has none.
    Forecasts may have a `baseline`, each model's `quantiles` by level, the keys of their `series`,
    and the `scales` that those have in the training data.
    """

    y_true: Floats
    y_preds: tuple[Floats, ...]
    w: Floats | None
    keys: tuple[Coded, ...]
    t: NDArray[np.int64] | None
    zone: str | None = None
    is_local: bool = False
    has_text_keys: bool = False
    others: Mapping[str, Any] = field(default_factory=dict)
    model: str | None = None
    lowest: Floats | None = None
    baseline: Floats | None = None
    quantiles: tuple[Mapping[float, Floats], ...] = ()
    series: tuple[Coded, ...] = ()
    scales: Any = None

    def predictions(self, models: Sequence[str]) -> Iterable[tuple[str, Floats]]:
        """Those of the table's `models` that have rows here, each with its column."""
        return zip(models if self.model is None else [self.model], self.y_preds, strict=True)

    def each(self, models: Sequence[str]) -> Iterator[tuple[str, Self]]:
        """As `predictions`, each with the batch as it would be if that were the only model."""
        for k, (name, y_pred) in enumerate(self.predictions(models)):
            own = self.quantiles[k : k + 1]
            yield name, replace(self, y_preds=(y_pred,), quantiles=own, model=None, lowest=None)

    def taken(self, rows: NDArray[np.int64]) -> Self:
        """The batch of some of its rows."""

        def part(column: Any) -> Any:
            if isinstance(column, Coded):
                return column._replace(codes=column.codes.take(rows))
            if isinstance(column, list | tuple):
                return [column[row] for row in rows.tolist()]
            if hasattr(column, "gather"):  # Polars
                return column.gather(rows)
            return None if column is None else column.take(rows)

        def parts(columns: Mapping[Any, Any]) -> dict[Any, Any]:
            return {name: part(column) for name, column in columns.items()}

        single: dict[str, Any] = {
            n: part(getattr(self, n)) for n in ("y_true", "w", "t", "lowest", "baseline")
        }
        several: dict[str, Any] = {
            n: tuple(map(part, getattr(self, n))) for n in ("y_preds", "keys", "series")
        }
        named: dict[str, Any] = {
            "others": parts(self.others),
            "quantiles": tuple(map(parts, self.quantiles)),
        }
        return replace(self, **single | several | named)

    def labelled(self) -> NDArray[np.bool_]:
        """Which rows have a valid target and weight, so that only a prediction can spoil them."""
        found = is_valid(self.y_true)
        return found if self.w is None else found & is_valid(self.w) & (self.w >= 0)

    def dated(self) -> NDArray[np.bool_]:
        """Which rows have a valid time: all, if there is no column of times."""
        if self.t is None:
            return np.full(len(self.y_true), True)
        return in_range(self.t)


def is_valid(values: Floats) -> NDArray[np.bool_]:
    return np.abs(values) <= 1e150  # the kernels' limit, which Python cannot import from them


def segments(cells: Any, name: str, padding: str = "") -> Coded:
    """Empty text is missing, as it must be in CSV. Each name is tidied once, not each row."""
    if str(getattr(cells, "type", "")) == "month_day_nano_interval":
        cells = arrow.to_numbers(cells)
    try:
        coded = codes, found, base = coding.column(list(cells) if type(cells) is tuple else cells)
    except TypeError as error:
        raise ValueError(f"{name} cannot be used for {option('by')}: {error}") from None
    if not isinstance(found, list) or not (padding or "" in found):
        return coded
    names = [key.strip(padding) or None if isinstance(key, str) else key for key in found]
    return coded if names == found else coding.from_dictionary(codes - base, names)
