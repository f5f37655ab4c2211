"""Sums of floats without rounding, so that whatever was added can be taken back.

A sum is one wide fixed-point integer, after Neal's small superaccumulator: digits of 32 bits, each
in a 64-bit word so that carries can wait. Carried digits lie from -2**31 to 2**31 - 1. That makes
them unique, and a negative sum as short as a positive one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from offby.inputs import numbers
from offby.kernels import native

if TYPE_CHECKING:
    from offby.kernels.native import Integers

# From 2**-4608 to 2**2304: room for a product of two weights and two targets.
_DIGITS = 216
_ORIGIN = 144
_BASE = 2**32
_HALF = 2**31
_HIDDEN_BIT = 2**52
_FRACTION = 2**52 - 1
_MAX_PENDING = 1000  # additions of up to 2**52 to one word


class ExactSum:
    """Only the digits from `low` up to `high` can differ from 0."""

    store: bytearray
    digits: Integers
    low: int
    high: int
    pending: int

    def add(self, value: float, shift: int) -> None:
        """Add the finite `value * 2**shift`."""
        if value == 0.0:
            return
        bits = native.to_bits(value)
        exponent, mantissa = (bits >> 52) & 2047, bits & _FRACTION
        mantissa = mantissa | _HIDDEN_BIT if exponent else 2 * mantissa
        if bits < 0:
            mantissa = -mantissa
        position = exponent - 1075 + shift + 32 * _ORIGIN
        i, offset = position >> 5, position & 31
        if not self._cover(i):
            return
        self.digits[i] += (mantissa & ((_BASE - 1) >> offset)) << offset
        self.digits[i + 1] += mantissa >> (32 - offset)
        self.pending += 1
        if self.pending >= _MAX_PENDING:
            self._carry()

    def absorb(self, other: ExactSum) -> None:
        other._carry()
        for i in range(other.low, other.high):
            self.digits[i] += other.digits[i]
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self._carry()

    def add_product(self, left: ExactSum, right: ExactSum, sign: int) -> None:
        left._carry()
        right._carry()
        for i in range(left.low, left.high):
            for j in range(right.low, right.high):
                k = i + j - _ORIGIN
                if self._cover(k):
                    product = sign * left.digits[i] * right.digits[j]
                    self.digits[k] += product & (_BASE - 1)
                    self.digits[k + 1] += product >> 32

    def clear(self) -> None:
        for i in range(self.low, self.high):
            self.digits[i] = 0
        self.low, self.high, self.pending = _DIGITS, 0, 0

    def leading(self) -> float:
        """The sum is this times `2**exponent()`, to a float's precision."""
        self._carry()
        value = 0.0
        for i in range(max(self.low, self.high - 3), self.high):
            value = value * 2.0**-32 + self.digits[i]
        return value

    def exponent(self) -> int:
        """A multiple of 32. Valid after `leading`."""
        return 32 * (self.high - 1 - _ORIGIN)

    def _cover(self, i: int) -> bool:
        """Bring digit `i` and the next into use. Only forged input asks for one out of range."""
        if i < self.low or i + 2 > self.high:
            if not 0 <= i < _DIGITS - 1:
                return False
            self.low, self.high = min(self.low, i), max(self.high, i + 2)
        return True

    def _carry(self) -> None:
        digits, low, high = self.digits, self.low, self.high
        carry, i = 0, low
        while i < high or (carry and i < _DIGITS):
            digit = digits[i] + carry
            carry = (digit + _HALF) >> 32
            digits[i] = digit - carry * _BASE
            i += 1
        while i > low and not digits[i - 1]:
            i -= 1
        while low < i and not digits[low]:
            low += 1
        if low >= i:
            low, i = _DIGITS, 0
        self.low, self.high, self.pending = low, i, 0


def zero() -> ExactSum:
    total = ExactSum.__new__(ExactSum)
    total.store = native.allocate(_DIGITS)
    total.digits = native.integers(total.store)
    total.low, total.high, total.pending = _DIGITS, 0, 0
    return total


def content(total: ExactSum) -> list[int]:
    """The place of the lowest digit, then the digits."""
    total._carry()
    return [total.low - _ORIGIN] + [total.digits[i] for i in range(total.low, total.high)]


def load(total: ExactSum, saved: Any) -> None:
    place, *digits = saved
    low = _ORIGIN + numbers.whole(place, "a place", -_ORIGIN, _DIGITS - _ORIGIN - len(digits))
    total.clear()
    for i, digit in enumerate(digits):
        total.digits[low + i] = numbers.whole(digit, "a digit", -_HALF, _HALF - 1)
        total.low, total.high = low, low + i + 1


def exponent_of(value: float) -> int:
    """The floor of log2(abs(value)), but at least -1022."""
    return max(((native.to_bits(value) >> 52) & 2047) - 1023, -1022)


def power_of_two(exponent: int) -> float:
    """The nearest one that is a normal float."""
    return native.from_bits((min(max(exponent, -1022), 1023) + 1023) << 52)
