"""Which mean loss a `Comparison` goes by, and each sample's value of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby.kernels import native, samples, terms
from offby.metrics import plans
from offby.metrics.record import Domain, Metric
from offby.summaries.errors import Errors

if TYPE_CHECKING:
    from offby.kernels.samples import Samples
    from offby.summaries.accumulator import OnInvalid

_NAMES = {"absolute": "mae", "squared": "mse"}
_LINEAR = ("mae", "smape", "huber", "pinball", "log_cosh")
_NAN = float("nan")


class Loss:
    """`judge` refuses what the loss cannot take. It never holds a sample."""

    def __init__(self, loss: str | Metric, on_invalid: OnInvalid) -> None:
        if not isinstance(loss, str | Metric):
            raise ValueError(f"loss must be a metric's name or an offby.Metric, not {loss!r:.60}")
        try:
            plan = plans.plan([_NAMES.get(loss, loss) if isinstance(loss, str) else loss])
        except ValueError as error:
            raise ValueError(f"loss must be 'absolute', 'squared' or a metric: {error}") from None
        self.name = plan.names[0]
        record = plan.records[self.name]
        if record.formula != "mean" or record.over or record.better != "lower":
            raise ValueError(
                f"loss must be a mean over samples that is better when lower, such as mae, mse, "
                f"pinball:0.9 or poisson, and {self.name} is not"
            )
        self.judge = Errors(plan.chosen, on_invalid=on_invalid)
        self.is_of_error = self.name in ("mae", "mse")  # which batches work out for themselves
        self.is_linear = record.name in _LINEAR  # it grows no faster than the error
        self.is_given, self.has_domain = record.is_given, type(record.domain) is Domain
        if not self.is_given:
            layout = plan.layout
            k = plan.formula(self.name).top - layout.first_term
            self.term, self.parameter = layout.terms[k], layout.parameters[k]
            self.domain = layout.domains[0]

    def of_sample(self, y: float, p: float) -> float:
        """NaN outside the domain. A loss is cut at the largest valid value, so that it counts."""
        if self.has_domain and not self.domain(y, p, 0.0, 1.0):
            return _NAN
        return min(self.term(y, p, self.parameter, 1.0), samples.LIMIT)

    def of_batch(self, batch: Samples) -> Samples:
        """Samples whose errors are the losses, and NaN where there is none."""
        values: Any = np.empty(batch.n)
        out = native.floats(values)
        if not self.is_given:
            terms.fill(self.term, self.parameter, 1.0, batch.y, batch.p, out, batch.n)
        for i in range(batch.n):
            y, p = batch.y[i], batch.p[i]
            value = batch.given[i] if self.is_given else min(out[i], samples.LIMIT)
            is_outside = self.has_domain and not self.domain(y, p, 0.0, 1.0)
            out[i] = _NAN if is_outside or not samples.is_valid(y, p, 1.0) else value
        return samples.over(batch.n, np.zeros(batch.n), values, batch.stores[2])
