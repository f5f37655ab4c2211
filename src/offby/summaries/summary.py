"""Reading metrics: the same for `Errors` and every window."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from offby.inputs import numbers
from offby.kernels import formulas, native, rows, sketch
from offby.metrics import display
from offby.metrics.catalogue import DEFAULTS, RECORDS
from offby.metrics.plans import NotTrackedError
from offby.summaries.accumulator import Accumulator, OnInvalid, counter

if TYPE_CHECKING:
    from offby.kernels.formulas import Formula
    from offby.kernels.native import Floats
    from offby.kernels.samples import Samples
    from offby.kernels.sketch import Sketch
    from offby.metrics.plans import Plan


_HALF_LOG_TAU = 0.5 * math.log(6.283185307179586)


class _Reading:
    """A metric as an attribute. `__getattr__` would do, but it slows the call of every method."""

    def __init__(self, name: str) -> None:
        self.name = sys.intern(name)

    def __get__(self, instance: Any, owner: Any) -> float:
        if instance is None:
            return self  # type: ignore[return-value]
        return _attribute(instance, self.name)


class Summary(Accumulator):
    """An accumulator whose content is one row, `hi` and `lo`, and perhaps a quantile sketch.

    Each tracked metric whose name is an identifier is an attribute, such as `rmse` or `p95`.
    """

    # Spelled out for type checkers. Any other is added when it is first tracked.
    mse, rmse, mae = _Reading("mse"), _Reading("rmse"), _Reading("mae")
    max_error, bias, std = _Reading("max_error"), _Reading("bias"), _Reading("std")
    mape, smape, wape = _Reading("mape"), _Reading("smape"), _Reading("wape")
    nrmse, r2, pearson = _Reading("nrmse"), _Reading("r2"), _Reading("pearson")
    explained_variance = _Reading("explained_variance")
    msle, rmsle, median_ae = _Reading("msle"), _Reading("rmsle"), _Reading("median_ae")
    concordance, pbias, log_cosh = _Reading("concordance"), _Reading("pbias"), _Reading("log_cosh")
    poisson, gamma = _Reading("poisson"), _Reading("gamma")
    p90, p95, p99 = _Reading("p90"), _Reading("p95"), _Reading("p99")

    def _configure_row(self, plan: Plan, on_invalid: OnInvalid) -> None:
        self._configure(on_invalid)
        self.plan, self.layout = plan, plan.layout
        self.checks_domains = self.layout.has_strict_domain and not self.skips
        self.has_given = self.layout.first_null > self.layout.first_given  # or those of forecasts
        if not plan.has_attributes:
            _add_attributes(plan.names)
            plan.has_attributes = True
        self.sketch = sketch.empty() if self.layout.has_sketch else None
        self._use(native.allocate(self.layout.width + self.layout.n_sums + 1))

    def _use(self, store: bytearray) -> None:
        self.store: Any = store
        self.hi = native.floats(store)
        self.lo = native.at(self.hi, self.layout.width)

    def _refresh(self) -> None:
        """Bring the row up to date. Like `_add`, it must call no Python code."""

    def _refresh_sketch(self) -> None:
        """Bring the sketch up to date."""

    def _fading(self) -> float:
        """What the row's weights must be multiplied by to be today's."""
        return 1.0

    def _read(self, metric: Formula) -> float:
        self._refresh()
        value = metric.function(metric, self.hi, self.lo)
        return self._quantile(metric.level, value) if metric.level else value

    def _quantile(self, level: float, largest: float) -> float:
        self._refresh_sketch()
        return largest if self.sketch is None else min(self.sketch.quantile(level), largest)

    def _value(self, name: str) -> float:
        if not self._is_ready():
            self._require_ready()
        metric = self.plan.recent
        if metric.name is not name:
            metric = self.plan.formula(name)
        if self.lock.depth == 0:
            return self._read(metric)
        with self.locked():
            return self._read(metric)

    def _sum(self, column: int) -> float:
        with self.lock:
            self._refresh()
            return self.hi[column] + self.lo[column]

    def _ready_plan(self) -> Plan:
        self._require_ready()
        return self.plan

    def _catch_up_fully(self) -> None:
        self._refresh()
        if self.sketch is not None:
            self._refresh_sketch()

    def get(self, metric: str) -> float:
        """Return a tracked metric by name, or NaN while it is undefined."""
        return self._value(metric)

    def to_dict(self) -> dict[str, Any]:
        """Return the counts and every tracked metric, all from one instant."""
        with self.locked():
            figures: dict[str, Any] = {
                "count": int(self._sum(self.layout.count)),
                "skipped": self._skipped(),
            }
            if self.clock is not None and self.clock.n_steps:
                figures["late"] = self.n_late
            for name, formula in self.plan.figures.items():
                value = self._read(formula)
                figures[name] = value if name in self.plan.records else int(value)
        return figures

    def sums(self) -> dict[str, float]:
        """Return the weighted sums that add across shards, such as `squared_error` and `weight`."""
        with self.locked():
            totals = {"weight": self.weight}
            fading = self._fading()
            for (label, parameter), column in self.plan.columns.items():
                unzoom = formulas.unzoom_of(self.layout, self.hi, column)
                name = f"{label}:{parameter:.15g}" if label in RECORDS else label
                totals[name] = self._sum(column) * unzoom * unzoom * fading
            if self.layout.error:
                totals["error"] = formulas.error_sum(self.layout, self.hi, self.lo) * fading
        return totals

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the tracked metrics."""
        return self._ready_plan().names

    @property
    def count(self) -> int:
        """The number of valid samples of positive weight."""
        return int(self._sum(self._ready_plan().layout.count))

    @property
    def weight(self) -> float:
        """The samples' total weight."""
        with self.locked():
            return self._sum(self._ready_plan().layout.weight) * self._fading()

    @property
    def zero_targets(self) -> int:
        """The number of samples that `mape` leaves out because their target is 0."""
        self._ready_plan().formula("mape")
        return int(self._sum(self.layout.first_left_out))

    @property
    def log_likelihood(self) -> float:
        """Gaussian log-likelihood of all the samples, at variance = MSE."""
        with self.locked():
            rmse, n = self._value("rmse"), self.count
        if not rmse > 0.0:
            return formulas.UNDEFINED
        return -n * (math.log(rmse) + _HALF_LOG_TAU + 0.5)

    def standard_error(self, n_params: int) -> float:
        """Return the residual standard error. `n_params` includes the constant."""
        with self.locked():
            return self._value("rmse") * math.sqrt(self.count / self._freedom(n_params))

    def adjusted_r2(self, n_params: int) -> float:
        """Return R² adjusted for `n_params` fitted parameters, the constant included."""
        with self.locked():
            return 1.0 - (1.0 - self._value("r2")) * ((self.count - 1) / self._freedom(n_params))

    def _freedom(self, n_params: int) -> float:
        spare = self.count - numbers.whole(n_params, "n_params", 0, 10**15)
        return spare if spare > 0 else formulas.UNDEFINED

    def prediction_interval(self, y_pred: Any, level: float = 0.95) -> tuple[Any, Any]:
        """Return the bounds that hold the target with probability `level`, if errors are normal.

        They are centred on `y_pred - bias`. `y_pred` is a number or a column.
        """
        from statistics import NormalDist

        if not 0.0 < level < 1.0:
            raise ValueError(f"level must lie between 0 and 1, not {level!r:.60}")
        if hasattr(y_pred, "__len__"):
            y_pred = numbers.column(y_pred, "y_pred")
        with self.locked():
            centre = y_pred - self._value("bias")
            reach = -NormalDist().inv_cdf((1.0 - level) / 2.0) * self._value("std")
        return centre - reach, centre + reach

    def _title(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        return display.line(self._title(), self.to_dict(), self.plan.records)

    def _repr_html_(self) -> str:
        return display.table(self._title(), "", [("", self.to_dict())], self.plan.records)

    def _refusal(self, other: Any) -> str:
        peer: Summary = self._peer(other)
        return self.plan.difference(peer.plan) or Accumulator._refusal(self, other)

    def _absorbs_at_once(self) -> bool:
        return True

    def _settings(self) -> dict[str, Any]:
        plan = self._ready_plan()
        names = {"scored": plan.chosen} if plan.forecasts else plan.chosen
        return {
            "metrics": None if names == DEFAULTS else names,
            "on_invalid": self.on_invalid,
        }

    def _add_to_row(self, y: float, p: float, w: float) -> None:
        if self.sketch is not None:
            self.sketch.add(p - y, w)
        rows.add(self.layout, self.hi, self.lo, y, p, w)

    def _add_samples_to_row(self, batch: Samples, start: int, stop: int) -> None:
        if self.sketch is not None:
            self.sketch.add_samples(batch, start, stop)
        rows.add_samples(self.layout, self.hi, self.lo, batch, start, stop)

    def _add_row(self, hi: Floats, lo: Floats, quantiles: Sketch | None) -> None:
        if self.sketch is not None and quantiles is not None:
            self.sketch.absorb(quantiles)
        rows.combine(self.layout, self.hi, self.lo, hi, lo)

    def _fade(self, factor: float) -> None:
        if self.sketch is not None:
            self.sketch.fade(factor)
        rows.fade(self.layout, self.hi, self.lo, factor)

    def _forget(self) -> None:
        rows.clear(self.layout, self.hi, self.lo)
        if self.sketch is not None:
            self.sketch.clear()

    def _row_bytes(self) -> bytes:
        store = native.allocate(self.layout.width + self.layout.n_sums)
        native.copy(native.floats(store), self.hi, len(store) // 8)
        return bytes(store)

    def _row_content(self) -> list[Any]:
        with self.locked():
            quantiles = None if self.sketch is None else self.sketch.content()
            return [self._skipped(), self._row_bytes(), quantiles]

    def _load_row(self, content: Any) -> None:
        self._require_ready()
        skipped, row, quantiles = content
        if not isinstance(row, bytes) or len(row) != len(self._row_bytes()):
            raise ValueError("a row of sums does not fit its metrics")
        self._skip(counter(skipped) - self._skipped())
        native.copy(self.hi, native.floats(row), len(row) // 8)
        rows.check(self.layout, self.hi, self.lo)
        if self.sketch is not None:
            self.sketch = sketch.load(quantiles)


def _attribute(summary: Summary, name: str) -> float:
    try:
        return summary._value(name)
    except ValueError as error:  # also for a name that only some other accumulator knows
        raise NotTrackedError(str(error)) from None


def _add_attributes(names: Iterable[str]) -> None:
    for name in names:
        if name.isidentifier() and not hasattr(Summary, name):
            native.add_attribute(Summary, name, _Reading(name))
