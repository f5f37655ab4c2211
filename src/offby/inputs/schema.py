"""Which column plays which part, and how files are written."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from offby.inputs import numbers
from offby.inputs.text import option

MAX_MODELS = 10_000
EACH_MODEL = "{model}"  # in the name of a quantile's column
MIDDLE = "(median)"  # the model of quantiles that have no prediction among them
Quantiles = Mapping[float, str] | Iterable[tuple[float, str]] | None


@dataclass(frozen=True)
class Schema:
    """Which column of a table, or field of an event, plays which part.

    With `others`, the columns that play no part are read too. `ids` and `model_field` say which
    of `by` were chosen for a join, for messages. `quantiles` has each level with its column, in
    order, and `series` names the columns whose keys have a scale each.
    """

    true: str = "y_true"
    preds: tuple[str, ...] = ("y_pred",)
    weight: str | None = None
    by: tuple[str, ...] = ()
    time: str | None = None
    others: bool = False
    ids: tuple[str, ...] = ()
    model_field: str | None = None
    baseline: str | None = None
    quantiles: tuple[tuple[float, str], ...] = ()
    series: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        true: str = "y_true",
        pred: str | Iterable[str] = "y_pred",
        weight: str | None = None,
        by: str | Iterable[str] | None = None,
        time: str | None = None,
        baseline: str | None = None,
        quantiles: Quantiles = None,
        series: str | Iterable[str] | None = None,
    ) -> Self:
        """From a user's keywords. `pred` and `by` are each a name or several."""
        if not (preds := column_names("pred", pred)):
            raise ValueError(f"{option('pred')} must name at least one column")
        return cls(
            _name("true", true),
            preds,
            None if weight is None else _name("weight", weight),
            () if by is None else column_names("by", by),
            None if time is None else _name("time", time),
            baseline=None if baseline is None else _name("baseline", baseline),
            quantiles=() if quantiles is None else _levels(quantiles),
            series=() if series is None else column_names("series", series),
        )

    @property
    def is_forecast(self) -> bool:
        return bool(self.baseline is not None or self.quantiles or self.series)

    @property
    def grain(self) -> tuple[str, ...]:
        """The segments' columns, and then those of series that are not among them."""
        return (*self.by, *(name for name in self.series if name not in self.by))

    def forecast_columns(self) -> dict[str, Any]:
        """The keywords for those of a forecast's columns that it has."""
        found = {"baseline": self.baseline, "quantiles": self.quantiles, "series": self.series}
        return {name: value for name, value in found.items() if value not in (None, ())}

    @property
    def numbers(self) -> tuple[str, ...]:
        return self.true, *self.preds, *([] if self.weight is None else [self.weight])


def _name(part: str, name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{option(part)} takes a column's name, not {type(name).__name__} values")
    return str(name)


def _levels(quantiles: Any) -> tuple[tuple[float, str], ...]:
    found: dict[float, str] = {}
    try:
        given = quantiles.items() if isinstance(quantiles, Mapping) else quantiles
        pairs = [(round(float(level), 12), name) for level, name in given]
    except (TypeError, ValueError):
        raise TypeError("quantiles must map levels to columns, as in {0.1: 'q10'}") from None
    for level, name in pairs:
        if not 0 < level < 1:
            raise ValueError(
                f"a quantile's level is above 0 and below 1, such as 0.9, not {level:g}"
            )
        if found.setdefault(level, _name("quantiles", name)) != name:
            raise ValueError(f"the {level} quantile is given two columns")
    return tuple(sorted(found.items()))


def column_names(part: str, names: Any) -> tuple[str, ...]:
    is_several = isinstance(names, Iterable) and not isinstance(names, str | bytes)
    return tuple(dict.fromkeys(_name(part, name) for name in (names if is_several else [names])))


@dataclass(frozen=True)
class FileOptions:
    """How files are written, where the user has said so. None leaves it to the reader.

    `missing` and `time_format` hold for frames too.
    """

    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    missing: str | float | Sequence[str | float] | None = None
    time_format: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name in ("format", "delimiter", "decimal", "encoding", "time_format", "sheet"):
            if not isinstance(value := getattr(self, name), str | None):
                raise TypeError(f"{option(name)} takes text, not {value!r:.60}")
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        if self.format not in (None, "csv", "json", "parquet"):
            raise ValueError(f"{option('format')} takes csv, json or parquet, not {self.format!r}")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError(f"{option('delimiter')} takes one character, and no quote or line end")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{option('decimal')} takes '.' or ',', not {self.decimal!r}")
        if self.skip is not None:
            numbers.whole(self.skip, option("skip").rstrip("="), 0, 10**9)
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except LookupError:
            raise ValueError(f"there is no text encoding called {self.encoding!r}") from None
        given: Any = () if self.missing is None else self.missing
        words = (given,) if isinstance(given, str) or not isinstance(given, Iterable) else (*given,)
        if not all(isinstance(word, str | Real) for word in words):
            raise TypeError(f"{option('missing')} takes text or numbers, not {given!r:.60}")
        object.__setattr__(self, "missing", words or None)

    @property
    def missing_words(self) -> tuple[str, ...]:
        """The user's own spellings of a missing value."""
        words: Any = self.missing or ()
        return tuple(str(word).strip() for word in words)

    @property
    def missing_codes(self) -> tuple[float, ...]:
        """Those that are numbers, such as -999."""
        pattern = r"[-+]?[0-9]+\.?[0-9]*([eE][-+]?[0-9]+)?"
        return tuple(float(word) for word in self.missing_words if re.fullmatch(pattern, word))
