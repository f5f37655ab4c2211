"""What a metric is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
ArrayTerm = Callable[[Floats, Floats], ArrayLike]
_Value = TypeVar("_Value", float, Floats)

_CHOICES = {
    "unit": ("target", "squared", "fraction", "none"),
    "better": ("lower", "higher", "zero"),
}


class Domain(NamedTuple):
    """The samples that a metric takes: those for which the compiled term `inside` is 1.

    The rest are invalid, unless the domain has a `counter` of its own: then they are only counted.
    """

    inside: str
    wording: str
    counter: str | None = None


class Parameter(NamedTuple):
    """The number after the colon in a name such as `huber:5`."""

    letter: str
    wording: str
    accepts: Callable[[float], bool]
    example: float


@dataclass(frozen=True)
class Metric:
    """One metric: by default the weighted mean of `term(y_true, y_pred)`, a function of arrays.

    Where the term is NaN or infinite, or `domain(y_true, y_pred)` is false, a sample is outside
    the metric's domain. `formula` may also be "root_mean". `better` is "lower", "higher" or "zero",
    and `unit` is "target", "squared", "fraction" or "none".

    >>> import offby
    >>> late = Metric("late_share", lambda y_true, y_pred: y_true > y_pred + 5, unit="fraction")
    >>> errors = offby.Errors(["mae", late])
    >>> errors.update_many([30, 41], [32, 35])
    >>> errors
    <Errors count=2 mae=4 late_share=50%>
    """

    name: str
    term: ArrayTerm | str | None = None  # text names a compiled term
    _: KW_ONLY
    formula: str = "mean"
    over: str | None = None  # the compiled term that it is divided by, if not the weight
    domain: ArrayTerm | Domain | None = None
    unit: Literal["target", "squared", "fraction", "none"] = "none"
    better: Literal["lower", "higher", "zero"] = "lower"
    title: str = ""
    parameter: Parameter | None = None
    needs: str = ""  # what a forecast's metric takes too: "baseline", "train" or "quantiles"
    ideal: float = 0.0  # the best value, if `better` is "zero"

    def __post_init__(self) -> None:
        name = self.name
        if not (
            isinstance(name, str) and name.isidentifier() and name.isascii() and name[0] != "_"
        ):
            raise ValueError(f"a metric's name must be like late_share, not {name!r:.60}")
        if not (self.term is None or isinstance(self.term, str) or callable(self.term)):
            raise TypeError(f"a metric's term must be a function, not {self.term!r:.60}")
        for field, choices in _CHOICES.items():
            if getattr(self, field) not in choices:
                raise ValueError(f"a metric's {field} must be one of {', '.join(choices)}")
        object.__setattr__(self, "title", str(self.title or name.replace("_", " ")))

    @property
    def is_given(self) -> bool:
        """Whether NumPy computes its term. One that was loaded by name alone has lost it."""
        is_compiled = self.needs or isinstance(self.term, str)
        return not is_compiled and self.formula in ("mean", "root_mean")

    def badness(self, value: _Value) -> _Value:
        """A number that rises as the metric gets worse."""
        if self.better == "zero":
            return abs(value - self.ideal)
        return -value if self.better == "higher" else value

    def terms(self, y_true: Floats, y_pred: Floats) -> Floats:
        """Each sample's given term, and NaN outside the domain."""
        if not callable(self.term):
            raise ValueError(
                f"{self.name} was saved without its function, so it can be read and merged but not "
                "updated: load it with metrics=[the Metric]"
            )
        with np.errstate(all="ignore"):
            values = self._column(self.term(y_true, y_pred), len(y_true), "term")
            inside = np.abs(values) <= 1e150
            if callable(self.domain):
                inside &= self._column(self.domain(y_true, y_pred), len(y_true), "domain") != 0
        return np.where(inside, values, np.nan)

    def saved_form(self) -> dict[str, Any]:
        """The arguments that make this metric again, all but its functions."""
        return {
            name: getattr(self, name) for name in ("name", "formula", "unit", "better", "title")
        }

    def _column(self, result: ArrayLike, n: int, part: str) -> Floats:
        values = np.asarray(result)
        if values.shape != (n,) or values.dtype.kind not in "fiub":
            raise ValueError(
                f"the {part} of {self.name} must give one number for each of the {n:,} samples, "
                f"not {values.dtype} values of shape {values.shape}"
            )
        return values.astype(np.float64, copy=False)
