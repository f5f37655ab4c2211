"""The seven metrics: a compiled `Tally` inside river's own class hierarchy."""

import copy
from typing import Any, ClassVar, Self

from river.metrics.base import RegressionMetric

from offby import state
from offby.river.tally import Tally, specialise
from offby.summaries.accumulator import OnInvalid


class _Metric(Tally, RegressionMetric):
    _name: ClassVar[str]
    _scale: ClassVar[float] = 1.0

    def __init__(self, window: int | None = None, *, on_invalid: OnInvalid = "raise") -> None:
        """Score every sample, or only the last `window`.

        With `on_invalid="skip"` an invalid sample is counted in `skipped` rather than refused.
        """
        Tally.__init__(self, self._name, self._scale, window, on_invalid)

    def snapshot(self) -> Self:
        """Return what counts now as an independent metric without a window, which can merge."""
        copied = state.blank(type(self), self._settings() | {"window": None})
        with self.locked():
            if self.window is None:
                copied.merge(self)
            else:
                copied.update_many(*self._content()[1:])
        return copied

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return an empty metric with the same settings, or with `include_attributes` a copy."""
        cloned = super().clone(new_params)
        if include_attributes:
            if cloned.window != self.window:
                raise ValueError("a clone that keeps the samples must keep the window too")
            cloned._load(self._content())
            # What remains are a subclass's attributes. Uncompiled, the sums are attributes too.
            for name in vars(self).keys() - {*vars(self.fresh()), *cloned._get_params()}:
                setattr(cloned, name, copy.deepcopy(getattr(self, name)))
        return cloned


@specialise
class MAE(_Metric):
    """Mean absolute error.

    >>> metric = MAE(window=2)
    >>> metric.update_many([1e20, 1.0, 2.0], [0.0, 0.0, 0.0])
    >>> metric
    MAE: 1.5
    """

    _name = "mae"


@specialise
class MSE(_Metric):
    """Mean squared error."""

    _name = "mse"


@specialise
class RMSE(_Metric):
    """Root mean squared error.

    >>> metric = RMSE()
    >>> metric.update(0.0, 0.5)
    >>> metric.update(0.0, 1e100)
    >>> metric.revert(0.0, 1e100)
    >>> metric.get()
    0.5
    """

    _name = "rmse"


@specialise
class RMSLE(_Metric):
    """Root mean squared error of log(1 + value). Values must be above -1."""

    _name = "rmsle"


@specialise
class MAPE(_Metric):
    """Mean absolute error relative to each non-zero target, in percent.

    >>> metric = MAPE()
    >>> metric.update_many([8, 0], [9, 3])
    >>> metric
    MAPE: 12.5 (zero targets left out: 1)
    """

    _name = "mape"
    _scale = 100.0

    @property
    def zero_targets(self) -> int:
        """The number of samples that are left out because their target is 0."""
        return self._zero_targets()

    def __repr__(self) -> str:
        with self.locked():
            value, zeros = super().__repr__(), self.zero_targets
        return f"{value} (zero targets left out: {zeros:,})" if zeros else value


@specialise
class SMAPE(_Metric):
    """Symmetric MAPE, in percent from 0 to 200."""

    _name = "smape"
    _scale = 100.0


@specialise
class R2(_Metric):
    """Coefficient of determination."""

    _name = "r2"

    @property
    def bigger_is_better(self) -> bool:
        return True
