"""The targets' scatter about their mean, for R², from two exact sums.

`W * sum(w * y**2) - sum(w * y)**2` is useless in floats, where it cancels, and faultless in
integers. It needs no pivot, so it does not depend on samples that have been taken back.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from offby.kernels import formulas
from offby.river import exact

if TYPE_CHECKING:
    from offby.river.exact import ExactSum

_SCATTER = exact.zero()


class Spread:
    """`first` sums `w * y` and `second` sums `w * y**2`, each product to its last bit."""

    def __init__(self) -> None:
        self.first, self.second = exact.zero(), exact.zero()

    def add(self, y: float, w: float) -> None:
        """A negative weight takes the target back."""
        y_shift = shift = 0
        if not (_is_moderate(y) and _is_moderate(w)):
            y_shift, shift = exact.exponent_of(y), exact.exponent_of(w)
            y *= exact.power_of_two(-y_shift)
            w *= exact.power_of_two(-shift)
        self._add_part(w * y, shift + y_shift, y, y_shift)
        if math.fabs(w) != 1.0:
            self._add_part(_product_tail(w, y), shift + y_shift, y, y_shift)

    def _add_part(self, part: float, shift: int, y: float, y_shift: int) -> None:
        self.first.add(part, shift)
        self.second.add(part * y, shift + y_shift)
        self.second.add(_product_tail(part, y), shift + y_shift)

    def explained(self, residual: ExactSum, weight: ExactSum) -> float:
        """R², from the sums of the squared errors and of the weights."""
        _SCATTER.clear()
        _SCATTER.add_product(weight, self.second, 1)
        _SCATTER.add_product(self.first, self.first, -1)
        top, bottom = residual.leading() * weight.leading(), _SCATTER.leading()
        exponent = residual.exponent() + weight.exponent() - _SCATTER.exponent()
        return 1.0 - formulas.quotient(top, bottom, exact.power_of_two(exponent >> 1), False)


def _is_moderate(value: float) -> bool:
    """Whether products of three such values, and their last bits, are normal floats."""
    return ((math.fabs(value) >= 1e-70) & (math.fabs(value) <= 1e70)) | (value == 0.0)


def _product_tail(a: float, b: float) -> float:
    """What rounding takes from a * b (Dekker's two-product)."""
    a_upper, b_upper = _upper_half(a), _upper_half(b)
    a_lower, b_lower = a - a_upper, b - b_upper
    return ((a_upper * b_upper - a * b) + a_upper * b_lower + a_lower * b_upper) + a_lower * b_lower


def _upper_half(value: float) -> float:
    scaled = value * 134217729.0  # 2**27 + 1
    return scaled - (scaled - value)
