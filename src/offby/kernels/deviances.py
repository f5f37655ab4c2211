"""The terms that need logarithms and powers: Tweedie deviances and log-cosh.

The C library's functions would stop a loop from vectorising, so these are series with no branches:
each `if` only picks one of two values. A `gap` is `y - p`, which a caller may know more exactly.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from offby.kernels import native

if TYPE_CHECKING:
    from offby.kernels.layout import Term
    from offby.kernels.native import Floats


def poisson(y: float, p: float, parameter: float, zoom: float) -> float:
    value = _poisson(y, p, y - p)
    return value if (y >= 0.0) & (p > 0.0) else 0.0


def gamma(y: float, p: float, parameter: float, zoom: float) -> float:
    value = _gamma(y, p, y - p)
    return value if (y > 0.0) & (p > 0.0) else 0.0


def tweedie(y: float, p: float, parameter: float, zoom: float) -> float:
    """For any power but 0, 1 and 2."""
    return _tweedie(y, p, y - p, parameter)


def log_cosh(y: float, p: float, parameter: float, zoom: float) -> float:
    size = math.fabs(p - y)
    drop = _expm1(-2.0 * size)
    far = size + _log_ratio(2.0 + drop, 2.0, drop)
    x = size * size
    rest = 17.0 / 2520.0 - x * (31.0 / 14175.0 - x * (691.0 / 935550.0))
    near = x * (0.5 - x * (1.0 / 12.0 - x * (1.0 / 45.0 - x * rest)))
    return near if size < 0.1 else far


def from_mean(y: float, mean: float, gap: float, power: float) -> float:
    """The deviance from a mean of targets, which unlike a prediction need not be positive."""
    if mean <= 0.0:
        if power > 0.0 or y <= 0.0:
            return 0.0
        root = _exp((1.0 - 0.5 * power) * _log_ratio(y, 1.0, y - 1.0))
        return 2.0 * root / ((1.0 - power) * (2.0 - power)) * root
    if power == 1.0:
        return _poisson(y, mean, gap)
    return _gamma(y, mean, gap) if power == 2.0 else _tweedie(y, mean, gap, power)


# Where y is near p, ln(y / p) is 2 s + tail. The first-order parts of a deviance cancel there,
# which is done on paper: what is left of them is a multiple of s.


def _poisson(y: float, p: float, gap: float) -> float:
    doublings, s = _doublings(y, p), _contrast(y, p, gap)
    near = gap * s + y * _tail(s)
    far = y * _log_ratio(y, p, gap) - gap
    value = near if doublings == 0 else far
    return 2.0 * (value if y > 0.0 else p)


def _gamma(y: float, p: float, gap: float) -> float:
    doublings, s = _doublings(y, p), _contrast(y, p, gap)
    excess = gap / _positive(p)
    near = excess * s - _tail(s)
    far = excess - _log_ratio(y, p, gap)
    return 2.0 * (near if doublings == 0 else far)


def _tweedie(y: float, p: float, gap: float, power: float) -> float:
    """Half of it is the second divided difference of p**(a - t) * y**t, at t = 0, 1 and a.

    Here a is 2 - power. With the largest of those three values taken out, the shape that is left
    neither overflows nor cancels, even for a power next to 1 or 2.
    """
    shape = _shape(_log_ratio(y, p, gap), power)
    return _product(y, p, gap, power, shape, _log_root(y, p, gap, power))


def _shape(log: float, power: float) -> float:
    a, x = 2.0 - power, math.fabs(log)
    lower, upper = math.fabs(min(a, 1.0)), math.fabs(max(a, 0.0) - 1.0)  # between 0, 1 and a
    over_lower, over_upper, span = 1.0 / lower, 1.0 / upper, lower + upper
    first, second = upper if log > 0.0 else lower, lower if log > 0.0 else upper
    over_first = over_upper if log > 0.0 else over_lower
    over_second = over_lower if log > 0.0 else over_upper
    drop = _expm1(-first * x)
    far = ((1.0 + drop) * _expm1(-second * x) * over_second - drop * over_first) * (1.0 / span)
    near = _near_difference(first * x, span * x) * x * x
    return near if span * x < 0.0625 else far


def _log_root(y: float, p: float, gap: float, power: float) -> float:
    """Half the logarithm of the power in the largest value: y**a, y * p**(a - 1) or p**a."""
    is_low, is_high = _step(-power), _step(power - 2.0)
    share = is_low if gap > 0.0 else is_high
    base = share * y + (1.0 - share) * p
    base = base if y > 0.0 else p
    exponent = (1.0 - power) + (is_low if gap > 0.0 else 1.0)
    exponent = exponent if y > 0.0 else 1.0 - power
    return 0.5 * exponent * _log_ratio(base, 1.0, base - 1.0)


def _product(y: float, p: float, gap: float, power: float, shape: float, log_root: float) -> float:
    is_low, root = _step(-power), _exp(log_root)
    factor = is_low + (1.0 - is_low) * y if gap > 0.0 else 1.0
    at_zero = p * (1.0 / (2.0 - power)) - y * (1.0 / (1.0 - power))
    value = root * shape * factor if y > 0.0 else root * at_zero
    least = 5e-324 * _step(power - 2.0) - 1e300 * is_low
    return 2.0 * value * root if (y >= least) & (p > 0.0) & (gap != 0.0) else 0.0


def _step(x: float) -> float:
    """0 below 0, else 1. A flag that is the same for every sample would stop GCC vectorising."""
    return 0.5 + math.copysign(0.5, x)


def _near_difference(u: float, v: float) -> float:
    """The second divided difference of exp(-t) at 0, u and v, for 0 <= u <= v < 1/16."""
    u2 = u * u
    u4 = u2 * u2
    h1 = u + v
    h2 = u2 + v * h1
    h3 = u2 * u + v * h2
    h4 = u4 + v * h3
    h5 = u4 * u + v * h4
    h6 = u4 * u2 + v * h5
    h7 = u4 * u2 * u + v * h6
    rest = (h4 * (1.0 / 720.0) - h5 * (1.0 / 5040.0)) + (h6 - h7 * (1.0 / 9.0)) * (1.0 / 40320.0)
    return (0.5 - h1 * (1.0 / 6.0)) + ((h2 * (1.0 / 24.0) - h3 * (1.0 / 120.0)) + rest)


def _positive(value: float) -> float:
    """A stand-in for what is outside a domain, whose result is then dropped."""
    return value if value > 0.0 else 1.0


def _bits(value: float) -> int:
    """Scaled by 2**64 first, so that a subnormal value has a true exponent."""
    return native.to_bits(_positive(value) * 18446744073709551616.0)


def _doublings(y: float, p: float) -> int:
    """log2(y / p), to within 0.59."""
    return (((_bits(y) - _bits(p)) >> 51) + 1) >> 1


def _contrast(y: float, p: float, gap: float) -> float:
    """(y - q) / (y + q), where q is p doubled until it is next to y. It is at most 0.21 in size."""
    doublings = _doublings(y, p)
    high, low = native.from_bits(_bits(y)), native.from_bits(_bits(p) + (doublings << 52))
    return (gap * 18446744073709551616.0 if doublings == 0 else high - low) / (high + low)


def _tail(s: float) -> float:
    """2 atanh(s) - 2 s."""
    s2 = s * s
    s4 = s2 * s2
    even = 2.0 / 3.0 + s4 * (2.0 / 7.0 + s4 * (2.0 / 11.0 + s4 * (2.0 / 15.0 + s4 * (2.0 / 19.0))))
    odd = 2.0 / 5.0 + s4 * (2.0 / 9.0 + s4 * (2.0 / 13.0 + s4 * (2.0 / 17.0 + s4 * (2.0 / 21.0))))
    return s * s2 * (even + s2 * odd)


def _log_ratio(y: float, p: float, gap: float) -> float:
    doublings, s = _doublings(y, p), _contrast(y, p, gap)
    return doublings * 0.6931471805599453 + (2.0 * s + _tail(s))


def _exp(x: float) -> float:
    x = min(710.0, max(-708.0, x))
    return _scale(x) * (1.0 + _remainder(x))


def _expm1(x: float) -> float:
    """For x <= 0."""
    x = max(-708.0, x)
    scale = _scale(x)
    return scale * _remainder(x) + (scale - 1.0)


def _rounded(x: float) -> float:
    """x / ln 2 plus 1.5 * 2**52, which leaves the nearest whole number in the lowest bits."""
    return x * 1.4426950408889634 + 6755399441055744.0


def _scale(x: float) -> float:
    """The power of two that is nearest to exp(x)."""
    return native.from_bits(((native.to_bits(_rounded(x)) + 1023) & 2047) << 52)


def _remainder(x: float) -> float:
    """exp(x) / _scale(x) - 1. ln 2 comes in two parts, of which the first multiplies exactly."""
    k = _rounded(x) - 6755399441055744.0
    r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    r2 = r * r
    even = 1.0 / 40320.0 + r2 * (1.0 / 3628800.0 + r2 * (1.0 / 479001600.0))
    odd = 1.0 / 362880.0 + r2 * (1.0 / 39916800.0 + r2 * (1.0 / 6227020800.0))
    even = 0.5 + r2 * (1.0 / 24.0 + r2 * (1.0 / 720.0 + r2 * even))
    odd = 1.0 / 6.0 + r2 * (1.0 / 120.0 + r2 * (1.0 / 5040.0 + r2 * odd))
    return r + r2 * (even + r * odd)


def fill(term: Term, parameter: float, y: Floats, p: Floats, out: Floats, n: int) -> None:
    """Write each sample's term to `out`. A term that is named here gets a vector loop."""
    if term == poisson:
        _fill(poisson, parameter, y, p, out, n)
    elif term == gamma:
        _fill(gamma, parameter, y, p, out, n)
    elif term == tweedie:
        _fill_tweedie(parameter, y, p, out, n)
    elif term == log_cosh:
        _fill(log_cosh, parameter, y, p, out, n)
    else:
        _fill(term, parameter, y, p, out, n)


def is_here(term: Term) -> bool:
    return (term == poisson) | (term == gamma) | (term == tweedie) | (term == log_cosh)


def _fill(term: Term, parameter: float, y: Floats, p: Floats, out: Floats, n: int) -> None:
    for i in range(n):
        out[i] = term(y[i], p[i], parameter, 1.0)


def _fill_tweedie(power: float, y: Floats, p: Floats, out: Floats, n: int) -> None:
    """`_tweedie` in four short loops, of which a processor can overlap several rounds."""
    log_roots = native.on_stack(8 * 256)
    for start in range(0, n, 256):
        stop = min(start + 256, n)
        for i in range(start, stop):
            out[i] = _log_ratio(y[i], p[i], y[i] - p[i])
        for i in range(start, stop):
            out[i] = _shape(out[i], power)
        for i in range(start, stop):
            log_roots[i - start] = _log_root(y[i], p[i], y[i] - p[i], power)
        for i in range(start, stop):
            out[i] = _product(y[i], p[i], y[i] - p[i], power, out[i], log_roots[i - start])
