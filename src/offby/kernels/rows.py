"""The operations on a row: add a sample, add a batch, combine two rows.

Samples go into `lo` by plain addition. Every few samples `settle` moves `lo` into `hi` and keeps
the rounding error in `lo`, so the sums are compensated at almost no cost per sample.

Variances come from moments about a pivot. They lose the digits by which the pivot's distance from
the mean exceeds the spread, so the heavier row's pivots always win, and `settle` recentres them.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from offby.kernels import native, nulls, terms

if TYPE_CHECKING:
    from offby.kernels.layout import Layout
    from offby.kernels.native import Floats
    from offby.kernels.samples import Samples

BLOCK = 1024  # samples summed without compensation; they stay in the first-level cache
_SHORT_RUN = 8  # fewer are quicker one by one
_MAX_RECENTRINGS = 24  # each gains 16 digits


def clear(layout: Layout, hi: Floats, lo: Floats) -> None:
    native.copy(hi, layout.blank, layout.width)
    native.copy(lo, layout.blank, layout.n_sums)


def flatten(layout: Layout, target: Floats, hi: Floats, lo: Floats) -> None:
    """Write the row as one without a `lo`."""
    for column in range(layout.n_sums):
        target[column] = hi[column] + lo[column]
    for column in range(layout.n_sums, layout.width):
        target[column] = hi[column]


def add(layout: Layout, hi: Floats, lo: Floats, y: float, p: float, w: float) -> None:
    """Add one valid sample."""
    if not terms.try_add(layout, hi, lo, y, p, w):
        _add_with_care(layout, hi, lo, y, p, w)
    if layout.n_nulls:
        nulls.add(layout, hi, lo, y, p, w)


def _add_with_care(layout: Layout, hi: Floats, lo: Floats, y: float, p: float, w: float) -> None:
    if hi[layout.count] == 0.0 and terms.is_ordinary(terms.magnitude(y, p, 0.0, 0.0), w):
        hi[layout.zoom] = terms.FULL_ZOOM
        terms.set_pivots(layout, hi, y, p)
        terms.add(layout, hi, hi, y, p, w)
        return
    settle(layout, hi, lo)
    if not terms.try_add(layout, hi, lo, y, p, w):
        one = native.on_stack(24)
        one[0], one[1], one[2] = y, p, w
        _add_block(layout, hi, lo, one, native.at(one, 1), native.at(one, 2), True, 1, True)


def add_samples(
    layout: Layout, hi: Floats, lo: Floats, samples: Samples, start: int, stop: int
) -> None:
    """Add the valid samples from `start` up to `stop`."""
    for i in range(add_blocks(layout, hi, lo, samples, start, stop, True), stop):
        add_one_of(layout, hi, lo, samples, i)


def add_one_of(layout: Layout, hi: Floats, lo: Floats, samples: Samples, i: int) -> None:
    add(layout, hi, lo, samples.y[i], samples.p[i], samples.w[i] if samples.weighted else 1.0)
    if samples.n_given:
        _add_given(layout, hi, lo, samples, i, i + 1)


def _add_given(
    layout: Layout, hi: Floats, lo: Floats, samples: Samples, start: int, stop: int
) -> None:
    for k in range(samples.n_given):
        column = layout.first_given + 2 * k
        for i in range(start, stop):
            value = samples.given[i * samples.n_given + k]
            w = samples.w[i] if samples.weighted else 1.0
            if value == value:
                _add_to_sum(hi, lo, column, w * value)
                _add_to_sum(hi, lo, column + 1, w)
            else:
                hi[layout.first_left_out + layout.n_domains + k] += 1.0


def _add_to_sum(hi: Floats, lo: Floats, column: int, value: float) -> None:
    total = hi[column] + value
    lo[column] += _rounding(hi[column], value, total)
    hi[column] = total


def add_blocks(
    layout: Layout, hi: Floats, lo: Floats, samples: Samples, start: int, stop: int, valid: bool
) -> int:
    """Add all but the last few samples, and return where that ended.

    Unless they are known to be `valid`, it ends early at a block that is not plainly so.
    """
    length = BLOCK if layout.error or layout.target else 4 * BLOCK
    if layout.n_sums == layout.first_term + 1 and layout.terms[0] == terms.squared:
        length = 16 * BLOCK  # one pass over it, so it need not stay in the cache
    while stop - start >= _SHORT_RUN:
        n = min(length, stop - start)
        y, p = native.at(samples.y, start), native.at(samples.p, start)
        w = native.at(samples.w, start)
        if not _add_block(layout, hi, lo, y, p, w, samples.weighted, n, valid):
            break
        _add_given(layout, hi, lo, samples, start, start + n)
        if layout.n_nulls:
            nulls.add_block(layout, hi, lo, y, p, w, samples.weighted, n)
        start += n
    return start


def _add_block(
    layout: Layout,
    hi: Floats,
    lo: Floats,
    y: Floats,
    p: Floats,
    w: Floats,
    weighted: bool,
    n: int,
    valid: bool,
) -> bool:
    row = native.on_stack(8 * layout.width)
    if hi[layout.zoom] == terms.FULL_ZOOM:  # try the row's own pivots
        for column in range(layout.n_sums, layout.width):
            row[column] = hi[column]
    else:
        _start_block(layout, row, y[0], p[0], terms.FULL_ZOOM)
    size = terms.sum_block(layout, row, y, p, w, weighted, n)
    weight = row[layout.weight]
    is_ordinary = terms.is_ordinary(size, weight)
    if not valid and (not is_ordinary or (weighted and has_no_weight(w, n))):
        return False
    if not is_ordinary:
        _start_block(layout, row, y[0], p[0], _zoom_for(size, weight))
        terms.sum_block(layout, row, y, p, w, weighted, n)
    elif hi[layout.zoom] == terms.FULL_ZOOM and (
        lo[layout.weight] + weight <= terms.MAX_GROWTH * hi[layout.weight]
    ):
        for column in range(layout.n_sums):
            lo[column] += row[column]
        if layout.largest:
            hi[layout.largest] = max(hi[layout.largest], row[layout.largest])
        if lo[layout.count] >= 8.0 * n:
            settle(layout, hi, lo)
        return True
    for _ in range(_MAX_RECENTRINGS):
        if not _is_off_centre(layout, row):
            break
        _centre_pivots(layout, row)
        terms.sum_block(layout, row, y, p, w, weighted, n)
    combine(layout, hi, lo, row, layout.blank)
    return True


def has_no_weight(w: Floats, n: int) -> bool:
    """Whether some weight is 0 or negative."""
    return terms.total(terms.at_most, 0.0, 0.0, w, w, w, False, n) != 0.0


def _start_block(layout: Layout, row: Floats, y: float, p: float, zoom: float) -> None:
    row[layout.zoom] = zoom
    terms.set_pivots(layout, row, y, p)
    for column in range(layout.first_mean, layout.width):
        row[column] = 0.0


def _zoom_for(size: float, weight: float) -> float:
    # Keeps weight * (zoom * size)**2 under 2**900, which leaves room for any number of samples.
    room = 450.0 - math.log2(max(size, 1.0)) - 0.5 * math.log2(max(weight, 1.0))
    return math.exp2(math.floor(min(room, 255.0)))


def combine(layout: Layout, hi: Floats, lo: Floats, other_hi: Floats, other_lo: Floats) -> None:
    """Add another row to this one."""
    if other_hi[layout.count] == 0.0:
        return
    if hi[layout.count] == 0.0:
        native.copy(hi, other_hi, layout.width)
        native.copy(lo, other_lo, layout.n_sums)
        return
    if layout.error or layout.target or hi[layout.zoom] != other_hi[layout.zoom]:
        twin = native.on_stack(16 * layout.width)
        native.copy(twin, other_hi, layout.width)
        native.copy(native.at(twin, layout.width), other_lo, layout.n_sums)
        other_hi, other_lo = twin, native.at(twin, layout.width)
        _align(layout, hi, lo, other_hi, other_lo)
    if layout.largest:
        hi[layout.largest] = max(hi[layout.largest], other_hi[layout.largest])
    for column in range(layout.first_null):
        _add_to_sum(hi, lo, column, other_hi[column])
        lo[column] += other_lo[column]
    if layout.n_nulls:
        nulls.combine(layout, hi, lo, other_hi, other_lo)
    for column in range(layout.first_left_out, layout.n_sums):
        hi[column] += other_hi[column] + other_lo[column]  # whole counts, which never round
    settle(layout, hi, lo)


def settle(layout: Layout, hi: Floats, lo: Floats) -> None:
    """Leave only rounding errors in `lo`, and recentre the pivots if they have strayed."""
    for column in range(layout.n_sums):
        total = hi[column] + lo[column]
        lo[column] = _rounding(hi[column], lo[column], total)
        hi[column] = total
    if _is_off_centre(layout, hi):
        centre = native.on_stack(8 * layout.width)
        native.copy(centre, hi, layout.width)
        _centre_pivots(layout, centre)
        _move_pivots(layout, hi, lo, centre)


def fade(layout: Layout, hi: Floats, lo: Floats, factor: float) -> None:
    """Multiply every sample's weight by `factor`."""
    for column in range(layout.weight, layout.first_left_out):
        hi[column] = hi[column] * factor if factor else 0.0
        lo[column] *= factor


def check(layout: Layout, hi: Floats, lo: Floats) -> None:
    """Refuse a loaded row that no samples could have made."""
    count = hi[layout.count] + lo[layout.count]
    sound = 0.0 <= count < 1e18 and hi[layout.weight] >= 0.0
    for column in range(layout.first_left_out, layout.n_sums):
        sound = sound and 0.0 <= hi[column] + lo[column] <= count
    sound = sound and (0.0 < hi[layout.zoom] <= terms.FULL_ZOOM or count == 0.0)
    for column in range(layout.width):
        value = hi[column] + (lo[column] if column < layout.n_sums else 0.0)
        may_be_unknown = layout.first_term <= column < layout.first_left_out  # of an added metric
        sound = sound and (may_be_unknown or not math.isnan(value))
        sound = sound and (hi[layout.count] > 0.0 or value == 0.0)
    if not sound:
        raise ValueError("a row of sums is impossible")


def _rounding(first: float, second: float, total: float) -> float:
    """What `total` lacks of `first + second` (Knuth's two-sum). 0 once a sum is infinite."""
    part = total - first
    error = (first - (total - part)) + (second - part)
    return error if error == error else 0.0


def _align(layout: Layout, hi: Floats, lo: Floats, other_hi: Floats, other_lo: Floats) -> None:
    if hi[layout.zoom] > other_hi[layout.zoom]:
        _zoom_out(layout, hi, lo, other_hi[layout.zoom])
    elif hi[layout.zoom] < other_hi[layout.zoom]:
        _zoom_out(layout, other_hi, other_lo, hi[layout.zoom])
    weight = layout.weight
    if hi[weight] + lo[weight] >= other_hi[weight] + other_lo[weight]:
        _move_pivots(layout, other_hi, other_lo, hi)
    else:
        _move_pivots(layout, hi, lo, other_hi)


def _zoom_out(layout: Layout, hi: Floats, lo: Floats, zoom: float) -> None:
    factor = zoom / hi[layout.zoom]
    hi[layout.zoom] = zoom
    for column in range(layout.n_sums):
        for _ in range(layout.degrees[column]):
            hi[column] *= factor
            lo[column] *= factor


def _is_off_centre(layout: Layout, row: Floats) -> bool:
    """Whether some pivot lies more than two standard deviations from its mean."""
    weight = row[layout.weight]
    return weight > 0.0 and (
        _strays(row, layout.error, weight)
        or _strays(row, layout.target, weight)
        or _strays(row, layout.prediction, weight)
    )


def _strays(row: Floats, column: int, weight: float) -> bool:
    return column != 0 and row[column] / weight * row[column] > 0.8 * row[column + 1]


def _centre_pivots(layout: Layout, row: Floats) -> None:
    """Set the pivots to the means. The moments are then out of date."""
    weight, zoom = row[layout.weight], row[layout.zoom]
    if layout.error:
        pivot = row[layout.error_pivot]
        step = row[layout.error_pivot + 1] + row[layout.error] / weight / zoom
        row[layout.error_pivot] = pivot + step
        row[layout.error_pivot + 1] = _rounding(pivot, step, pivot + step)
    if layout.target:
        row[layout.target_pivot] += row[layout.target] / weight / zoom
    if layout.prediction:
        row[layout.prediction_pivot] += row[layout.prediction] / weight / zoom


def _move_pivots(layout: Layout, hi: Floats, lo: Floats, model: Floats) -> None:
    """Restate the moments about the pivots of `model`."""
    weight, zoom = hi[layout.weight] + lo[layout.weight], hi[layout.zoom]
    if layout.error:
        shift = _take_pivot(hi, model, layout.error_pivot)
        shift += _take_pivot(hi, model, layout.error_pivot + 1)
        _shift_moments(hi, lo, layout.error, weight, shift * zoom)
    if layout.target:
        shift = _take_pivot(hi, model, layout.target_pivot) * zoom
        if layout.prediction:
            other = _take_pivot(hi, model, layout.prediction_pivot) * zoom
            hi[layout.cross] += other * (hi[layout.target] + lo[layout.target])
            _shift_moments(hi, lo, layout.prediction, weight, other)
            hi[layout.cross] += shift * (hi[layout.prediction] + lo[layout.prediction])
        _shift_moments(hi, lo, layout.target, weight, shift)


def _take_pivot(hi: Floats, model: Floats, column: int) -> float:
    shift = hi[column] - model[column]
    hi[column] = model[column]
    return shift


def _shift_moments(hi: Floats, lo: Floats, column: int, weight: float, shift: float) -> None:
    hi[column + 1] += shift * (2.0 * (hi[column] + lo[column]) + shift * weight)
    hi[column] += shift * weight
