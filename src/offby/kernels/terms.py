"""What a sample adds to each sum, for one sample and for a block.

They share a module because only calls within a module are inlined, and so vectorised.
A term takes the target, the prediction, its metric's parameter and the row's zoom. The zoom is a
power of two that scales a value before it is squared, so that squares neither overflow nor vanish.
Outside its metric's domain a term is 0.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from offby.kernels import deviances, native

if TYPE_CHECKING:
    from offby.kernels.layout import Layout, Term
    from offby.kernels.native import Floats

# Ordinary samples cannot overflow at the full zoom. Larger ones lower it.
FULL_ZOOM = 2.0**256
MAX_GROWTH = 16.0  # of a row's weight between two looks at its pivots


def is_ordinary(size: float, weight: float) -> bool:
    return size <= 1e40 and weight <= 1e30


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
    least = min(y, p)
    zoomed = _log1p(math.fabs(p - y) / (1.0 + least) if least > -1.0 else 0.0) * zoom
    return zoomed * zoomed


def above_minus_one(y: float, p: float, parameter: float, zoom: float) -> float:
    return 1.0 if min(y, p) > -1.0 else 0.0


def positive_prediction(y: float, p: float, parameter: float, zoom: float) -> float:
    return 1.0 if p > 0.0 else 0.0


def count_and_rate(y: float, p: float, parameter: float, zoom: float) -> float:
    return 1.0 if (y >= 0.0) & (p > 0.0) else 0.0


def both_positive(y: float, p: float, parameter: float, zoom: float) -> float:
    return 1.0 if (y > 0.0) & (p > 0.0) else 0.0


def huber(y: float, p: float, parameter: float, zoom: float) -> float:
    size = math.fabs(p - y)
    inner = min(size, parameter)
    return (inner * zoom) * ((size - 0.5 * inner) * zoom)


def pinball(y: float, p: float, parameter: float, zoom: float) -> float:
    return max(parameter * (y - p), (1.0 - parameter) * (p - y))


def within(y: float, p: float, parameter: float, zoom: float) -> float:
    tail = tail_of(y, p)
    excess = (math.fabs(p - y) - parameter) + (tail if p > y else -tail)
    return 1.0 if excess <= 0.0 else 0.0


def signed_error(y: float, p: float, parameter: float, zoom: float) -> float:
    return p - y


def error_about(y: float, p: float, parameter: float, zoom: float) -> float:
    return _error_offset(y, p, parameter, 0.0) * zoom


def target_about(y: float, p: float, parameter: float, zoom: float) -> float:
    return _target_offset(y, p, parameter, 0.0) * zoom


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


def tail_of(y: float, p: float) -> float:
    """What rounding takes from p - y (Knuth's two-sum)."""
    error = p - y
    part = error - p
    return (p - (error - part)) - (y + part)


def _error_offset(y: float, p: float, pivot: float, pivot_tail: float) -> float:
    return ((p - y) - pivot) + (tail_of(y, p) - pivot_tail)


def _target_offset(y: float, p: float, pivot: float, pivot_tail: float) -> float:
    return y - pivot


def set_pivots(layout: Layout, hi: Floats, y: float, p: float) -> None:
    if layout.error:
        hi[layout.error_pivot] = p - y
        hi[layout.error_pivot + 1] = tail_of(y, p)
    if layout.target:
        hi[layout.target_pivot] = y
    if layout.prediction:
        hi[layout.prediction_pivot] = p


def try_add(layout: Layout, hi: Floats, lo: Floats, y: float, p: float, w: float) -> bool:
    """Add a sample, unless it is unusual or the row is due to be settled. NaN is unusual."""
    if (
        lo[0] < 64.0
        and w > 0.0
        and lo[1] + w <= MAX_GROWTH * hi[1]
        and hi[layout.zoom] == FULL_ZOOM
        and is_ordinary(magnitude(y, p, 0.0, 0.0), w)
    ):
        add(layout, hi, lo, y, p, w)
        return True
    return False


def add(layout: Layout, hi: Floats, sums: Floats, y: float, p: float, w: float) -> None:
    """Add one sample to `sums`, at the zoom and about the pivots in `hi`."""
    if layout.is_default:
        sums[0] += 1.0
        _add_defaults(hi, sums, 0, 1, y, p, w, True)
        hi[14] = max(hi[14], absolute(y, p, 0.0, 0.0))
    else:
        _add_chosen_apart(layout, hi, sums, y, p, w)


def _add_defaults(
    hi: Floats, sums: Floats, at: int, stride: int, y: float, p: float, w: float, weighs: bool
) -> None:
    """`_add_chosen` for the default layout, spelled out so that it is inlined and vectorised.

    There the sums are columns 0 to 12, the zoom 13, the largest error 14, and the pivots 15 to 17.
    The count is left to the caller, and unless it `weighs`, so are the two sums of weights.
    """
    zoom = hi[13]
    error, target = _error_offset(y, p, hi[15], hi[16]) * zoom, (y - hi[17]) * zoom
    if weighs:
        sums[at + stride] += w
        sums[at + 5 * stride] += w * nonzero_target(y, p, 0.0, zoom)
    sums[at + 2 * stride] += w * squared(y, p, 0.0, zoom)
    sums[at + 3 * stride] += w * absolute(y, p, 0.0, zoom)
    sums[at + 4 * stride] += w * relative(y, p, 0.0, zoom)
    sums[at + 6 * stride] += w * symmetric(y, p, 0.0, zoom)
    sums[at + 7 * stride] += w * target_size(y, p, 0.0, zoom)
    sums[at + 8 * stride] += w * error
    sums[at + 9 * stride] += w * error * error
    sums[at + 10 * stride] += w * target
    sums[at + 11 * stride] += w * target * target
    sums[at + 12 * stride] += 1.0 if y == 0.0 else 0.0


def _add_chosen(layout: Layout, hi: Floats, sums: Floats, y: float, p: float, w: float) -> None:
    zoom = hi[layout.zoom]
    sums[layout.count] += 1.0
    sums[layout.weight] += w
    for k in range(layout.n_terms):
        sums[layout.first_term + k] += w * layout.terms[k](y, p, layout.parameters[k], zoom)
    for k in range(layout.n_domains):
        sums[layout.first_left_out + k] += 1.0 - layout.domains[k](y, p, 0.0, zoom)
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


# Called through a pointer, so that it is not inlined and its set-up does not slow the defaults.
_add_chosen_apart = _add_chosen


def _add_moments(sums: Floats, column: int, offset: float, w: float) -> None:
    sums[column] += w * offset
    sums[column + 1] += w * offset * offset


# Blocks are summed in independent lanes. That fixes the order of the additions, so a compiler
# may vectorise them without fast-math, and every instruction set gives the same bits.


def _across(lanes: Floats) -> float:
    for j in range(8):
        lanes[j] += lanes[j + 8]
    return _across_eight(lanes, 0)


def _across_eight(lanes: Floats, at: int) -> float:
    even = (lanes[at] + lanes[at + 4]) + (lanes[at + 2] + lanes[at + 6])
    return even + ((lanes[at + 1] + lanes[at + 5]) + (lanes[at + 3] + lanes[at + 7]))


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
        if term == magnitude:  # the check that is the first to read a batch
            native.fetch_ahead(y, p, i, 16)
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
    if term == above_minus_one:
        return _sum(above_minus_one, parameter, zoom, y, p, w, weighted, n)
    if term == huber:
        return _sum(huber, parameter, zoom, y, p, w, weighted, n)
    if term == pinball:
        return _sum(pinball, parameter, zoom, y, p, w, weighted, n)
    if term == within:
        return _sum(within, parameter, zoom, y, p, w, weighted, n)
    if term == positive_prediction:
        return _sum(positive_prediction, parameter, zoom, y, p, w, weighted, n)
    if term == count_and_rate:
        return _sum(count_and_rate, parameter, zoom, y, p, w, weighted, n)
    if term == both_positive:
        return _sum(both_positive, parameter, zoom, y, p, w, weighted, n)
    if term == target_about:
        return _sum(target_about, parameter, zoom, y, p, w, weighted, n)
    if deviances.is_here(term):
        return _sum_deviances(term, parameter, y, p, w, weighted, n)
    return _sum(term, parameter, zoom, y, p, w, weighted, n)


def _sum_deviances(
    term: Term, parameter: float, y: Floats, p: Floats, w: Floats, weighted: bool, n: int
) -> float:
    values = native.on_stack(8 * n)
    deviances.fill(term, parameter, y, p, values, n)
    return total(target_size, 0.0, 0.0, values, values, w, weighted, n)


def fill(
    term: Term, parameter: float, zoom: float, y: Floats, p: Floats, out: Floats, n: int
) -> bool:
    """Write each sample's term to `out`, and return whether all the samples are ordinary."""
    if term == squared:
        return _fill(squared, parameter, zoom, y, p, out, n)
    if term == absolute:
        return _fill(absolute, parameter, zoom, y, p, out, n)
    if term == signed_error:
        return _fill(signed_error, parameter, zoom, y, p, out, n)
    if term == relative:
        return _fill(relative, parameter, zoom, y, p, out, n)
    if term == squared_log:
        return _fill(squared_log, parameter, zoom, y, p, out, n)
    if term == target_size:
        return _fill(target_size, parameter, zoom, y, p, out, n)
    if term == error_about:
        return _fill(error_about, parameter, zoom, y, p, out, n)
    if term == target_about:
        return _fill(target_about, parameter, zoom, y, p, out, n)
    if term == unit:
        return _fill(unit, parameter, zoom, y, p, out, n)
    if term == count_and_rate:
        return _fill(count_and_rate, parameter, zoom, y, p, out, n)
    if term == both_positive:
        return _fill(both_positive, parameter, zoom, y, p, out, n)
    if deviances.is_here(term):
        are_ordinary = _fill(unit, parameter, zoom, y, p, out, n)
        deviances.fill(term, parameter, y, p, out, n)
        return are_ordinary
    return _fill(term, parameter, zoom, y, p, out, n)


def _fill(
    term: Term, parameter: float, zoom: float, y: Floats, p: Floats, out: Floats, n: int
) -> bool:
    unusual = 0
    for i in range(n):
        unusual |= not is_ordinary(magnitude(y[i], p[i], 0.0, 0.0), 0.0)
        out[i] = term(y[i], p[i], parameter, zoom)
    return not unusual


def sum_block(
    layout: Layout, row: Floats, y: Floats, p: Floats, w: Floats, weighted: bool, n: int
) -> float:
    """Set the sums of `row` from `n` samples, at its zoom and about its pivots.

    Returns the sum of their magnitudes, which any NaN or infinity spoils. The first pass finds it,
    so that samples can be checked and summed in one trip to memory.
    """
    if weighted:
        return _sum_block(layout, row, y, p, w, True, n)
    return _sum_block(layout, row, y, p, w, False, n)


def _sum_block(
    layout: Layout, row: Floats, y: Floats, p: Floats, w: Floats, weighted: bool, n: int
) -> float:
    if layout.is_default:
        whole = n - n % 8
        size = _default_lanes(row, y, p, w, weighted, whole)
    else:
        whole = n - n % 16
        size = _chosen_lanes(layout, row, y, p, w, weighted, whole)
    for i in range(whole, n):
        add(layout, row, row, y[i], p[i], w[i] if weighted else 1.0)
        size += magnitude(y[i], p[i], 0.0, 0.0)
    return size


def _default_lanes(row: Floats, y: Floats, p: Floats, w: Floats, weighted: bool, n: int) -> float:
    """One loop for all, so that the other sums are done while the divisions take their time."""
    lanes = [0.0] * 120
    for i in range(0, n, 8):
        native.fetch_ahead(y, p, i, 8)
        for j in range(8):
            _add_defaults(
                row, lanes, j, 8, y[i + j], p[i + j], w[i + j] if weighted else 1.0, weighted
            )
            lanes[104 + j] += magnitude(y[i + j], p[i + j], 0.0, 0.0)
            lanes[112 + j] = max(lanes[112 + j], absolute(y[i + j], p[i + j], 0.0, 0.0))
    for k in range(13):
        row[k] = _across_eight(lanes, 8 * k)
    row[0], row[14] = n, 0.0
    if not weighted:
        row[1], row[5] = n, n - row[12]
    for j in range(8):
        row[14] = max(row[14], lanes[112 + j])
    return _across_eight(lanes, 104)


def _chosen_lanes(
    layout: Layout, row: Floats, y: Floats, p: Floats, w: Floats, weighted: bool, n: int
) -> float:
    zoom, done = row[layout.zoom], 0
    if layout.n_terms and layout.terms[0] == squared:
        size = _square_lanes(zoom, y, p, w, weighted, n, row, layout.first_term)
        done = 1
    else:
        size = total(magnitude, 0.0, 0.0, y, p, w, False, n)
    row[layout.count] = n
    row[layout.weight] = total(target_size, 0.0, 0.0, w, w, w, False, n) if weighted else n
    for k in range(done, layout.n_terms):
        term, parameter = layout.terms[k], layout.parameters[k]
        row[layout.first_term + k] = total(term, parameter, zoom, y, p, w, weighted, n)
    for k in range(layout.first_given, layout.n_sums):
        row[k] = 0.0
    for k in range(layout.n_domains):
        row[layout.first_left_out + k] = n - total(layout.domains[k], 0.0, 0.0, y, p, w, False, n)
    if layout.largest:
        row[layout.largest] = _largest(y, p, n)
    if layout.error:
        pivot, tail = row[layout.error_pivot], row[layout.error_pivot + 1]
        _moment_lanes(_error_offset, pivot, tail, zoom, y, p, w, weighted, n, row, layout.error)
    if layout.target:
        pivot = row[layout.target_pivot]
        _moment_lanes(_target_offset, pivot, 0.0, zoom, y, p, w, weighted, n, row, layout.target)
    if layout.prediction:
        pivot, column = row[layout.prediction_pivot], layout.prediction
        _moment_lanes(_target_offset, pivot, 0.0, zoom, p, y, w, weighted, n, row, column)
        row[layout.cross] = _cross(row[layout.target_pivot], pivot, zoom, y, p, w, weighted, n)
    return size


def _square_lanes(
    zoom: float, y: Floats, p: Floats, w: Floats, weighted: bool, n: int, row: Floats, column: int
) -> float:
    squares, sizes = [0.0] * 16, [0.0] * 16
    for i in range(0, n, 16):
        native.fetch_ahead(y, p, i, 16)
        for j in range(16):
            value = squared(y[i + j], p[i + j], 0.0, zoom)
            squares[j] += w[i + j] * value if weighted else value
            sizes[j] += magnitude(y[i + j], p[i + j], 0.0, 0.0)
    row[column] = _across(squares)
    return _across(sizes)


def _largest(y: Floats, p: Floats, n: int) -> float:
    lanes = [0.0] * 16
    for i in range(0, n, 16):
        for j in range(16):
            lanes[j] = max(lanes[j], absolute(y[i + j], p[i + j], 0.0, 0.0))
    for j in range(1, 16):
        lanes[0] = max(lanes[0], lanes[j])
    return lanes[0]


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
    firsts, seconds = [0.0] * 16, [0.0] * 16
    for i in range(0, n, 16):
        for j in range(16):
            offset = offset_of(y[i + j], p[i + j], pivot, pivot_tail) * zoom
            part = w[i + j] * offset if weighted else offset
            firsts[j] += part
            seconds[j] += part * offset
    row[column], row[column + 1] = _across(firsts), _across(seconds)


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
        for j in range(16):
            value = ((y[i + j] - y_pivot) * zoom) * ((p[i + j] - p_pivot) * zoom)
            lanes[j] += w[i + j] * value if weighted else value
    return _across(lanes)


class Sum:
    """A term as a metric's record names it, with the power of the zoom in it."""

    term: Term
    degree: int


def _named(term: Term, degree: int) -> Sum:
    entry = Sum()
    entry.term, entry.degree = term, degree
    return entry


# Saved rows follow this order: append only.
SUMS = {
    "squared_error": _named(squared, 2),
    "absolute_error": _named(absolute, 0),
    "relative_error": _named(relative, 0),
    "nonzero_target": _named(nonzero_target, 0),
    "symmetric_error": _named(symmetric, 0),
    "absolute_target": _named(target_size, 0),
    "squared_log_error": _named(squared_log, 2),
    "huber": _named(huber, 2),
    "pinball": _named(pinball, 0),
    "within": _named(within, 0),
    "above_minus_one": _named(above_minus_one, 0),
    "poisson_deviance": _named(deviances.poisson, 0),
    "gamma_deviance": _named(deviances.gamma, 0),
    "tweedie": _named(deviances.tweedie, 0),
    "log_cosh_error": _named(deviances.log_cosh, 0),
    "positive_prediction": _named(positive_prediction, 0),
    "count_and_rate": _named(count_and_rate, 0),
    "both_positive": _named(both_positive, 0),
}
