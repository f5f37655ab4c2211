"""What a sample adds to each sum, for one sample and for a block.

They share a module because only calls within a module are inlined, and so vectorised.
A term takes the target, the prediction, its metric's parameter and the row's zoom. The zoom is a
power of two that scales a value before it is squared, so that squares neither overflow nor vanish.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from offby.core import native

if TYPE_CHECKING:
    from offby.core.layout import Layout, Term
    from offby.core.native import Floats


def squared(y: float, p: float, parameter: float, zoom: float) -> float:
    zoomed = (p - y) * zoom
    return zoomed * zoomed


def absolute(y: float, p: float, parameter: float, zoom: float) -> float:
    return math.fabs(p - y)


def relative(y: float, p: float, parameter: float, zoom: float) -> float:
    return math.fabs((p - y) / y) if y != 0.0 else 0.0


def nonzero_target(y: float, p: float, parameter: float, zoom: float) -> float:
    return 1.0 if y != 0.0 else 0.0


def symmetric(y: float, p: float, parameter: float, zoom: float) -> float:
    size = magnitude(y, p, parameter, zoom)
    return 2.0 * math.fabs(p - y) / size if size != 0.0 else 0.0


def target_size(y: float, p: float, parameter: float, zoom: float) -> float:
    return math.fabs(y)


def squared_log(y: float, p: float, parameter: float, zoom: float) -> float:
    # One logarithm of a ratio: the difference of two cancels when the values are large and close.
    zoomed = _log1p(math.fabs(p - y) / (1.0 + min(y, p))) * zoom
    return zoomed * zoomed


def huber(y: float, p: float, parameter: float, zoom: float) -> float:
    size = math.fabs(p - y)
    inner = min(size, parameter)
    return (inner * zoom) * ((size - 0.5 * inner) * zoom)


def pinball(y: float, p: float, parameter: float, zoom: float) -> float:
    return max(parameter * (y - p), (1.0 - parameter) * (p - y))


def within(y: float, p: float, parameter: float, zoom: float) -> float:
    tail = _tail(y, p)
    excess = (math.fabs(p - y) - parameter) + (tail if p > y else -tail)
    return 1.0 if excess <= 0.0 else 0.0


def signed_error(y: float, p: float, parameter: float, zoom: float) -> float:
    return p - y


def unit(y: float, p: float, parameter: float, zoom: float) -> float:
    return 1.0


def magnitude(y: float, p: float, parameter: float, zoom: float) -> float:
    return math.fabs(y) + math.fabs(p)


def at_most(y: float, p: float, parameter: float, zoom: float) -> float:
    return 1.0 if min(y, p) <= parameter else 0.0


def _log1p(x: float) -> float:
    """ln(1 + x) for x >= 0, to 15 digits. The C library's would stop the loop from vectorising."""
    exponent = native.to_bits((1.0 + x) * 1.4142135623730951) >> 52
    power = native.from_bits(exponent << 52)  # the power of two nearest to 1 + x
    doublings = exponent - 1023
    # ln((1 + x) / power) = 2 atanh(s), whose series is short as abs(s) < 0.172.
    s = (x - (power - 1.0)) / (x + (power + 1.0))
    s2 = s * s
    s4 = s2 * s2
    even = 1.0 + s4 * (1.0 / 5.0 + s4 * (1.0 / 9.0 + s4 * (1.0 / 13.0 + s4 * (1.0 / 17.0))))
    odd = 1.0 / 7.0 + s4 * (1.0 / 11.0 + s4 * (1.0 / 15.0 + s4 * (1.0 / 19.0)))
    return doublings * 0.6931471805599453 + 2.0 * s * (even + s2 * (1.0 / 3.0 + s4 * odd))


def _tail(y: float, p: float) -> float:
    """What rounding takes from p - y (Knuth's two-sum)."""
    error = p - y
    part = error - p
    return (p - (error - part)) - (y + part)


def _error_offset(y: float, p: float, pivot: float, pivot_tail: float) -> float:
    return ((p - y) - pivot) + (_tail(y, p) - pivot_tail)


def _target_offset(y: float, p: float, pivot: float, pivot_tail: float) -> float:
    return y - pivot


def set_pivots(layout: Layout, hi: Floats, y: float, p: float) -> None:
    if layout.error:
        hi[layout.error_pivot] = p - y
        hi[layout.error_pivot + 1] = _tail(y, p)
    if layout.target:
        hi[layout.target_pivot] = y
    if layout.prediction:
        hi[layout.prediction_pivot] = p


def add(layout: Layout, hi: Floats, sums: Floats, y: float, p: float, w: float) -> None:
    """Add one sample to `sums`, at the zoom and about the pivots in `hi`."""
    zoom = hi[layout.zoom]
    sums[0] += 1.0
    sums[1] += w
    done = 0
    if layout.has_default_terms:  # spelled out, in the order of `metrics`' table, to be inlined
        sums[2] += w * squared(y, p, 0.0, zoom)
        sums[3] += w * absolute(y, p, 0.0, zoom)
        sums[4] += w * relative(y, p, 0.0, zoom)
        sums[5] += w * nonzero_target(y, p, 0.0, zoom)
        sums[6] += w * symmetric(y, p, 0.0, zoom)
        sums[7] += w * target_size(y, p, 0.0, zoom)
        done = 6
    for k in range(done, layout.n_terms):
        sums[2 + k] += w * layout.terms[k](y, p, layout.parameters[k], zoom)
    if y == 0.0 and layout.zeros:
        sums[layout.zeros] += 1.0
    if layout.largest:
        hi[layout.largest] = max(hi[layout.largest], absolute(y, p, 0.0, zoom))
    if layout.error:
        offset = _error_offset(y, p, hi[layout.error_pivot], hi[layout.error_pivot + 1]) * zoom
        _add_moments(sums, layout.error, offset, w)
    if layout.target:
        offset = (y - hi[layout.target_pivot]) * zoom
        _add_moments(sums, layout.target, offset, w)
        if layout.prediction:
            other = (p - hi[layout.prediction_pivot]) * zoom
            _add_moments(sums, layout.prediction, other, w)
            sums[layout.cross] += w * offset * other


def _add_moments(sums: Floats, column: int, offset: float, w: float) -> None:
    sums[column] += w * offset
    sums[column + 1] += w * offset * offset


# Blocks are summed in 16 independent lanes. That fixes the order of the additions, so a compiler
# may vectorise them without fast-math, and every instruction set gives the same bits.


def _across(lanes: Floats) -> float:
    for j in range(8):
        lanes[j] += lanes[j + 8]
    for j in range(4):
        lanes[j] += lanes[j + 4]
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


def _lanes(
    term: Term,
    parameter: float,
    zoom: float,
    y: Floats,
    p: Floats,
    w: Floats,
    weighted: bool,
    n: int,
) -> float:
    lanes = [0.0] * 16
    whole = n - n % 16
    for i in range(0, whole, 16):
        for j in range(16):
            value = term(y[i + j], p[i + j], parameter, zoom)
            lanes[j] += w[i + j] * value if weighted else value
    rest = 0.0
    for i in range(whole, n):
        value = term(y[i], p[i], parameter, zoom)
        rest += w[i] * value if weighted else value
    return _across(lanes) + rest


def _sum(
    term: Term,
    parameter: float,
    zoom: float,
    y: Floats,
    p: Floats,
    w: Floats,
    weighted: bool,
    n: int,
) -> float:
    if weighted:
        return _lanes(term, parameter, zoom, y, p, w, True, n)
    return _lanes(term, parameter, zoom, y, p, w, False, n)


def total(
    term: Term,
    parameter: float,
    zoom: float,
    y: Floats,
    p: Floats,
    w: Floats,
    weighted: bool,
    n: int,
) -> float:
    """The sum of a term over `n` samples. A term that is named here gets a loop of its own."""
    if term == magnitude:
        return _lanes(magnitude, parameter, zoom, y, p, w, False, n)
    if term == at_most:
        return _lanes(at_most, parameter, zoom, y, p, w, False, n)
    if term == squared:
        return _sum(squared, parameter, zoom, y, p, w, weighted, n)
    if term == absolute:
        return _sum(absolute, parameter, zoom, y, p, w, weighted, n)
    if term == relative:
        return _sum(relative, parameter, zoom, y, p, w, weighted, n)
    if term == nonzero_target:
        return _sum(nonzero_target, parameter, zoom, y, p, w, weighted, n)
    if term == symmetric:
        return _sum(symmetric, parameter, zoom, y, p, w, weighted, n)
    if term == target_size:
        return _sum(target_size, parameter, zoom, y, p, w, weighted, n)
    if term == squared_log:
        return _sum(squared_log, parameter, zoom, y, p, w, weighted, n)
    if term == huber:
        return _sum(huber, parameter, zoom, y, p, w, weighted, n)
    if term == pinball:
        return _sum(pinball, parameter, zoom, y, p, w, weighted, n)
    if term == within:
        return _sum(within, parameter, zoom, y, p, w, weighted, n)
    return _sum(term, parameter, zoom, y, p, w, weighted, n)


def fill(
    term: Term, parameter: float, zoom: float, y: Floats, p: Floats, out: Floats, n: int
) -> None:
    """Write each sample's term to `out`."""
    if term == squared:
        _fill(squared, parameter, zoom, y, p, out, n)
    elif term == absolute:
        _fill(absolute, parameter, zoom, y, p, out, n)
    elif term == signed_error:
        _fill(signed_error, parameter, zoom, y, p, out, n)
    else:
        _fill(term, parameter, zoom, y, p, out, n)


def _fill(
    term: Term, parameter: float, zoom: float, y: Floats, p: Floats, out: Floats, n: int
) -> None:
    for i in range(n):
        out[i] = term(y[i], p[i], parameter, zoom)


def largest(y: Floats, p: Floats, n: int) -> float:
    lanes = [0.0] * 16
    whole = n - n % 16
    for i in range(0, whole, 16):
        for j in range(16):
            lanes[j] = max(lanes[j], absolute(y[i + j], p[i + j], 0.0, 0.0))
    for j in range(8):
        lanes[j] = max(lanes[j], lanes[j + 8])
    result = 0.0
    for j in range(8):
        result = max(result, lanes[j])
    for i in range(whole, n):
        result = max(result, absolute(y[i], p[i], 0.0, 0.0))
    return result


def _moment_lanes(
    offset_of: Term,
    pivot: float,
    pivot_tail: float,
    zoom: float,
    y: Floats,
    p: Floats,
    w: Floats,
    weighted: bool,
    n: int,
    row: Floats,
    column: int,
) -> None:
    firsts = [0.0] * 16
    seconds = [0.0] * 16
    whole = n - n % 16
    for i in range(0, whole, 16):
        for j in range(16):
            offset = offset_of(y[i + j], p[i + j], pivot, pivot_tail) * zoom
            part = w[i + j] * offset if weighted else offset
            firsts[j] += part
            seconds[j] += part * offset
    row[column] = _across(firsts)
    row[column + 1] = _across(seconds)
    for i in range(whole, n):
        offset = offset_of(y[i], p[i], pivot, pivot_tail) * zoom
        _add_moments(row, column, offset, w[i] if weighted else 1.0)


def _moments(
    layout: Layout, row: Floats, y: Floats, p: Floats, w: Floats, weighted: bool, n: int
) -> None:
    zoom = row[layout.zoom]
    if layout.error:
        pivot, tail = row[layout.error_pivot], row[layout.error_pivot + 1]
        _moment_lanes(_error_offset, pivot, tail, zoom, y, p, w, weighted, n, row, layout.error)
    if layout.target:
        pivot = row[layout.target_pivot]
        _moment_lanes(_target_offset, pivot, 0.0, zoom, y, p, w, weighted, n, row, layout.target)
    if layout.prediction:
        other = row[layout.prediction_pivot]
        _moment_lanes(
            _target_offset, other, 0.0, zoom, p, y, w, weighted, n, row, layout.prediction
        )
        row[layout.cross] = _cross(row[layout.target_pivot], other, zoom, y, p, w, weighted, n)


def _cross(
    y_pivot: float,
    p_pivot: float,
    zoom: float,
    y: Floats,
    p: Floats,
    w: Floats,
    weighted: bool,
    n: int,
) -> float:
    lanes = [0.0] * 16
    for i in range(0, n, 16):
        for j in range(min(16, n - i)):
            value = ((y[i + j] - y_pivot) * zoom) * ((p[i + j] - p_pivot) * zoom)
            lanes[j] += w[i + j] * value if weighted else value
    return _across(lanes)


def set_moments(
    layout: Layout, row: Floats, y: Floats, p: Floats, w: Floats, weighted: bool, n: int
) -> None:
    """Fill the moments of `row` from `n` samples, at its zoom and about its pivots."""
    if weighted:
        _moments(layout, row, y, p, w, True, n)
    else:
        _moments(layout, row, y, p, w, False, n)
