"""The table of metrics, and the plan of columns that a choice of them needs."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from offby.kernels import formulas, terms
from offby.kernels.formulas import Metric
from offby.kernels.layout import Layout

if TYPE_CHECKING:
    from offby.kernels.formulas import Formula
    from offby.kernels.layout import Term

DEFAULTS = (
    *("mse", "rmse", "mae", "max_error", "bias", "std"),
    *("mape", "smape", "wape", "nrmse", "r2", "explained_variance"),
)
MAX_METRICS = 100

_QUANTILE = re.compile(r"p(\d+(?:\.\d+)?)", re.ASCII)
PARAMETERS: dict[str, tuple[str, Callable[[float], bool]]] = {
    "huber": ("DELTA above 0", lambda delta: 0 < delta <= 1e150),
    "pinball": ("Q from 0 to 1", lambda q: 0 <= q <= 1),
    "within": ("TOL of 0 or more", lambda tolerance: 0 <= tolerance <= 1e150),
}


class NotTrackedError(ValueError, AttributeError):
    """A metric was read whose sums are not kept."""


class _Sum:
    term: Term
    degree: int


class _Recipe:
    formula: Formula
    top: str
    bottom: str
    extras: str
    is_root: bool


def _sum(term: Term, degree: int) -> _Sum:
    entry = _Sum()
    entry.term, entry.degree = term, degree
    return entry


def _recipe(formula: Formula, top: str, bottom: str, extras: str, is_root: bool) -> _Recipe:
    entry = _Recipe()
    entry.formula, entry.is_root = formula, is_root
    entry.top, entry.bottom, entry.extras = top, bottom, extras
    return entry


# Each sum's term, and the power of the zoom in it. Saved rows follow this order: append only.
_SUMS = {
    "squared_error": _sum(terms.squared, 2),
    "absolute_error": _sum(terms.absolute, 0),
    "relative_error": _sum(terms.relative, 0),
    "nonzero_target": _sum(terms.nonzero_target, 0),
    "symmetric_error": _sum(terms.symmetric, 0),
    "absolute_target": _sum(terms.target_size, 0),
    "squared_log_error": _sum(terms.squared_log, 2),
    "huber": _sum(terms.huber, 2),
    "pinball": _sum(terms.pinball, 0),
    "within": _sum(terms.within, 0),
}
_N_DEFAULT_SUMS = 6

# Formula, the sum on top, the sum below (else the weight), other columns, whether it is a root.
_RECIPES = {
    "mse": _recipe(formulas.mean, "squared_error", "", "", False),
    "rmse": _recipe(formulas.mean, "squared_error", "", "", True),
    "mae": _recipe(formulas.mean, "absolute_error", "", "", False),
    "max_error": _recipe(formulas.largest, "", "", "largest", False),
    "bias": _recipe(formulas.bias, "", "", "error", False),
    "std": _recipe(formulas.std, "", "", "error", False),
    "mape": _recipe(formulas.mean, "relative_error", "nonzero_target", "zeros", False),
    "smape": _recipe(formulas.mean, "symmetric_error", "", "", False),
    "wape": _recipe(formulas.mean, "absolute_error", "absolute_target", "", False),
    "nrmse": _recipe(formulas.nrmse, "squared_error", "absolute_target", "", False),
    "r2": _recipe(formulas.r2, "squared_error", "", "target", False),
    "explained_variance": _recipe(formulas.explained_variance, "", "", "error target", False),
    "msle": _recipe(formulas.mean, "squared_log_error", "", "", False),
    "rmsle": _recipe(formulas.mean, "squared_log_error", "", "", True),
    "huber": _recipe(formulas.mean, "huber", "", "", False),
    "pinball": _recipe(formulas.mean, "pinball", "", "", False),
    "within": _recipe(formulas.mean, "within", "", "", False),
    "pearson": _recipe(formulas.pearson, "", "", "target prediction", False),
    # A quantile is read from the sketch, and capped by the largest error.
    "median_ae": _recipe(formulas.largest, "", "", "largest sketch", False),
}


def _parse(name: str) -> tuple[_Recipe, float]:
    """A name's recipe, and its parameter or quantile level."""
    if not isinstance(name, str):
        raise TypeError(f"a metric's name is a string, not {name!r:.60}")
    quantile = _QUANTILE.fullmatch("p50" if name == "median_ae" else name)
    if quantile:
        if not 0 < float(quantile[1]) <= 100:
            raise ValueError(f"the quantile {name!r:.60} must be above p0 and at most p100")
        return _RECIPES["median_ae"], float(quantile[1]) / 100
    family, _, text = name.partition(":")
    if family in PARAMETERS:
        wanted, accepts = PARAMETERS[family]
        try:
            if accepts(float(text)):
                return _RECIPES[family], float(text)
        except ValueError:
            pass
        raise ValueError(f"{name!r:.60} must be written {family}:{wanted.replace(' ', ', ', 1)}")
    if name not in _RECIPES:
        known = [f"{n}:{PARAMETERS[n][0].split()[0]}" if n in PARAMETERS else n for n in _RECIPES]
        raise ValueError(f"unknown metric {name!r:.60}; choose from {', '.join(known)}, p95, ...")
    return _RECIPES[name], 0.0


class Plan:
    """A choice of metrics: their names, their row's layout, and their formulas bound to it."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        self._lay_out()
        self.has_sketch = "sketch" in self.extras
        self.takes_logs = ("squared_log_error", 0.0) in self.columns
        self.bound = {name: self._bind(name) for name in names}
        self.recent = self.bound[names[0]]  # spares a loop that reads one metric the look-up

    def _lay_out(self) -> None:
        self.extras: set[str] = set()
        wanted = set()
        for name in self.names:
            recipe, parameter = _parse(name)
            wanted |= {(recipe.top, parameter), (recipe.bottom, 0.0)}
            self.extras.update(recipe.extras.split())
        self.layout = Layout()
        self.columns: dict[tuple[str, float], int] = {}
        for label, entry in _SUMS.items():
            for parameter in sorted([value for other, value in wanted if other == label]):
                column = self.layout.add_term(entry.term, parameter, entry.degree)
                self.columns[label, parameter] = column
        self.layout.finish(self.extras)
        defaults = [(label, 0.0) for label in _SUMS][:_N_DEFAULT_SUMS]
        has_default_extras = self.extras - {"sketch"} == {"largest", "error", "target", "zeros"}
        self.layout.is_default = has_default_extras and list(self.columns) == defaults

    def metric(self, name: str) -> Metric:
        """Any metric that these columns can give, such as `mse` beside `rmse`."""
        metric = self.bound.get(name)
        if metric is None:
            metric = self._bind(name)
            if len(self.bound) < 2 * MAX_METRICS:
                self.bound[name] = metric
        self.recent = metric
        return metric

    def _bind(self, name: str) -> Metric:
        recipe, parameter = _parse(name)
        weight = self.layout.weight
        metric = Metric()
        metric.name = sys.intern(str(name))
        metric.top = self.columns.get((recipe.top, parameter), 0) if recipe.top else weight
        metric.bottom = self.columns.get((recipe.bottom, 0.0), 0) if recipe.bottom else weight
        if not (metric.top and metric.bottom and self.extras.issuperset(recipe.extras.split())):
            raise NotTrackedError(
                f"{name} is not tracked: add it to metrics={list(self.names)} when you create this"
            )
        metric.formula, metric.layout, metric.is_root = recipe.formula, self.layout, recipe.is_root
        metric.is_quotient = recipe.formula == formulas.mean
        metric.level = parameter if "sketch" in recipe.extras else 0.0
        return metric


_cached_plan = functools.lru_cache(maxsize=256)(Plan)


def plan(metrics: str | Iterable[str] | None) -> Plan:
    if metrics is None:
        return _cached_plan(DEFAULTS)
    names = (metrics,) if isinstance(metrics, str) else tuple(dict.fromkeys(metrics))
    if not 0 < len(names) <= MAX_METRICS:
        raise ValueError(f"metrics must name 1 to {MAX_METRICS} metrics, or be None for defaults")
    return _cached_plan(names)
