"""The columns that a choice of metrics needs, and their formulas bound to those columns."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from offby.kernels import formulas, terms
from offby.kernels.layout import Layout
from offby.metrics import catalogue
from offby.metrics.catalogue import DEFAULTS
from offby.metrics.record import Domain, Metric

if TYPE_CHECKING:
    from offby.kernels.formulas import Formula

Choice = str | Metric | Iterable[str | Metric] | None

MAX_METRICS = 100
# These count the rows whose quantiles are out of order, and whose target equals one of them.
CROSSED, TIED = "crossed", "tied"
_WIDEST = 160  # the columns that a `Layout` has room for
_N_DEFAULT_SUMS = 6
_INPUTS = {
    "baseline": "a baseline's prediction",
    "train": "its series' scale in the training data",
    "quantiles": "the predicted quantiles",
}
_RESERVED = {"count", "skipped", "late", "weight", "error", "model", "key", "start", "zero_targets"}


class NotTrackedError(ValueError, AttributeError):
    """A metric was read whose sums are not kept."""


class Plan:
    """`chosen` is as the user gave it, and `records` has each name's record.

    `figures` has the formula of each metric and, after it, of the count that its domain leaves out.
    """

    def __init__(self, chosen: tuple[str | Metric, ...]) -> None:
        self.chosen = chosen
        self.own = {one.name: _checked(one) for one in chosen if isinstance(one, Metric)}
        self.records = {_name(one): self._parse(_name(one))[0] for one in chosen}
        self.names = tuple(self.records)
        if len(self.names) < len(chosen):
            raise ValueError("two different metrics have the same name")
        self.given = sorted([one for one in self.records.values() if one.is_given], key=_name)
        self._lay_out()
        self.bound = {name: self._bind(name) for name in self.names}
        self.recent = self.bound[self.names[0]]  # spares a loop that reads one metric the look-up
        self.figures: dict[str, Formula] = {}
        for name in self.names:
            self.figures[name] = self.bound[name]
            self._count_left_out(name)
        self.count = formulas.named("total")
        self.count.top = self.layout.count
        self.has_attributes = False

    @property
    def forecasts(self) -> dict[str, Metric]:
        """The records of the metrics that take more than a target and a prediction."""
        return {name: record for name, record in self.records.items() if record.needs}

    @property
    def headline(self) -> str:
        """The metric that ranks: RMSE by default, or else the first of the user's own choice."""
        return "rmse" if self.names[: len(DEFAULTS)] == DEFAULTS else self.names[0]

    def record(self, name: str) -> Metric:
        """The record of a metric that these columns can give."""
        self.formula(name)
        return self._parse(name)[0]

    def formula(self, name: str) -> Formula:
        """Of any metric that these columns can give, such as `mse` beside `rmse`."""
        formula = self.bound.get(name)
        if formula is None:
            formula = self._bind(name)
            if len(self.bound) < 2 * MAX_METRICS:
                self.bound[name] = formula
        self.recent = formula
        return formula

    def difference(self, other: Plan) -> str:
        """Why rows of the two plans cannot be merged, or nothing."""
        if other is self or set(other.names) == set(self.names):
            return ""
        return f"the metrics differ: {list(self.names)} and {list(other.names)}"

    def _parse(self, name: str) -> tuple[Metric, float]:
        return (self.own[name], 0.0) if name in self.own else catalogue.parse(name)

    def _lay_out(self) -> None:
        self.needs: set[str] = set()
        wanted, nulls = set(), {}
        for name in self.names:
            record, parameter = self._parse(name)
            wanted |= {_term(record, parameter), (_divisor(record), 0.0)}
            if record.formula == "d2":
                nulls[parameter] = str(record.term), str(_divisor(record))
            self.needs.update(formulas.named(record.formula).needs.split())
        domains = {
            r.domain.inside: r.domain for r in self.records.values() if type(r.domain) is Domain
        }
        self.layout = Layout()
        self.columns: dict[tuple[str, float], int] = {}
        self.domains: list[Domain] = []
        for label, entry in terms.SUMS.items():
            for parameter in sorted([value for other, value in wanted if other == label]):
                self.columns[label, parameter] = self.layout.add_term(
                    entry.term, parameter, entry.degree
                )
            if label in domains:
                self.domains.append(domains[label])
                self.layout.add_domain(entry.term, domains[label].counter is None)
        self.null_powers = sorted(nulls)
        for power in self.null_powers:
            entry = terms.SUMS[nulls[power][0]]
            inside = terms.SUMS[nulls[power][1]]
            self.layout.add_null(entry.term, inside.term, power)
        self.layout.finish(self.needs, len(self.given))
        defaults = [(label, 0.0) for label in terms.SUMS][:_N_DEFAULT_SUMS]
        has_default_needs = self.needs - {"sketch"} == {"largest", "error", "target"}
        self.layout.is_default = (
            has_default_needs and list(self.columns) == defaults and not self.given
        )
        for k, record in enumerate(self.given):
            self.columns[record.name, 0.0] = self.layout.first_given + 2 * k
            self.columns[f"{record.name}_weight", 0.0] = self.layout.first_given + 2 * k + 1
        if self.forecasts:
            self._make_room()

    def _make_room(self) -> None:
        """The sums of forecasts follow the given ones. Rows merge them, but samples add nothing."""
        labels = []
        for name, record in sorted(self.forecasts.items()):
            is_whole = record.needs == "quantiles"  # it takes every valid sample
            labels += [name, CROSSED] if is_whole else [name, f"{name}_weight", f"{name}_skipped"]
            labels += [TIED] * bool(record.ideal)
        labels, layout = list(dict.fromkeys(labels)), self.layout
        n = len(labels)
        if layout.width + n > _WIDEST:
            raise ValueError(f"too many metrics: together they may need {_WIDEST} sums")
        for k in range(n):
            self.columns[labels[k], 0.0] = layout.first_null + k
        layout.is_default = False
        layout.first_null += n
        layout.first_left_out += n
        layout.n_sums += n
        layout.zoom += n
        layout.largest += n if layout.largest else 0
        layout.error_pivot += n if layout.error_pivot else 0
        layout.target_pivot += n if layout.target_pivot else 0
        layout.prediction_pivot += n if layout.prediction_pivot else 0
        layout.first_mean += n
        layout.width += n

    def _bind(self, name: str) -> Formula:
        record, parameter = self._parse(name)
        formula = formulas.named(record.formula)
        top, bottom = (
            ((record.name, 0.0), f"{record.name}_weight")
            if record.is_given
            else (_term(record, parameter), _divisor(record))
        )
        formula.top = self.columns.get(top, 0) if top[0] else self.layout.weight
        formula.bottom = self.columns.get((bottom, 0.0), 0) if bottom else self.layout.weight
        if record.needs:
            formula.top = self.columns.get((name, 0.0), 0)
            formula.bottom = self.columns.get((f"{name}_weight", 0.0), self.layout.weight)
        if record.formula == "d2":
            formula.bottom = 0
            if parameter in self.null_powers:
                formula.bottom = self.layout.first_null + 2 * self.null_powers.index(parameter)
        if not (formula.top and formula.bottom and self.needs.issuperset(formula.needs.split())):
            raise NotTrackedError(
                f"{name} is not tracked: add it to metrics={list(self.names)} when you create this"
            )
        formula.name, formula.layout = sys.intern(str(name)), self.layout
        formula.is_root = record.formula == "root_mean"
        formula.level = parameter if record.formula == "quantile" else 0.0
        return formula

    def _count_left_out(self, metric: str) -> None:
        record, counter = self.records[metric], formulas.named("total")
        name, counter.top = f"{metric}_skipped", self.layout.first_left_out
        if record.needs:
            name = CROSSED if record.needs == "quantiles" else name
            counter.top = self.columns[name, 0.0]
        elif record.is_given:
            counter.top += len(self.domains) + self.given.index(record)
        elif type(record.domain) is Domain:
            counter.top += self.domains.index(record.domain)
            name = record.domain.counter or name
        else:
            return
        self.figures[name] = counter
        if record.needs and record.ideal:
            counter = formulas.named("total")
            counter.top = self.columns[TIED, 0.0]
            self.figures[TIED] = counter


def _name(metric: str | Metric) -> str:
    return metric.name if isinstance(metric, Metric) else metric


def _term(record: Metric, parameter: float) -> tuple[Any, float]:
    """A sum's name and parameter. A term that is named for a metric is the one that takes its."""
    return record.term, parameter if record.term in catalogue.RECORDS else 0.0


def _divisor(record: Metric) -> str | None:
    return record.domain.inside if type(record.domain) is Domain else record.over


def _checked(own: Metric) -> Metric:
    name = own.name
    if (
        catalogue.is_built_in(name)
        or name in (*_RESERVED, CROSSED, TIED)
        or name in terms.SUMS
        or name.endswith(("_skipped", "_weight"))
    ):
        raise ValueError(f"the name {name} is taken: give your metric another")
    if not own.is_given or own.over or own.parameter or type(own.domain) is Domain:
        raise ValueError(f"{name} must be the mean or root mean of a function of arrays")
    return own


_cached_plan = functools.lru_cache(maxsize=256)(Plan)


def plan(metrics: Choice) -> Plan:
    """For summaries that are fed pairs. A total of a `Scores` is saved with `{"scored": ...}`."""
    if metrics is None:
        return _cached_plan(DEFAULTS)
    if isinstance(metrics, Mapping) and list(metrics) == ["scored"]:
        return for_scores(metrics["scored"])
    found: Plan = for_scores(metrics)
    refuse_forecasts(found)
    return found


def of_pairs(metrics: Choice) -> list[str | Metric] | None:
    """Those of the metrics that take only a target and a prediction, or None."""
    chosen = for_scores(metrics)
    return [one for one in chosen.chosen if _name(one) not in chosen.forecasts] or None


def refuse_forecasts(chosen: Plan) -> None:
    for name, record in chosen.forecasts.items():
        remedy = "score a table with offby.score, check or report"
        if record.needs == "baseline":
            remedy += (
                ", or track the baseline as one more model and read the result against it, "
                "with offby history --baseline or Scores.against"
            )
        raise ValueError(
            f"{name} takes {_INPUTS[record.needs]} with each sample, and a monitor, a window or "
            f"an Errors is given only a target and a prediction: {remedy}"
        )


def for_scores(metrics: Choice) -> Plan:
    """As `plan`, with the metrics of forecasts too."""
    if metrics is None:
        return _cached_plan(DEFAULTS)
    chosen = (metrics,) if isinstance(metrics, str | Metric) else tuple(dict.fromkeys(metrics))
    if not 0 < len(chosen) <= MAX_METRICS:
        raise ValueError(f"metrics must name 1 to {MAX_METRICS} metrics, or be None for defaults")
    return _cached_plan(chosen)
