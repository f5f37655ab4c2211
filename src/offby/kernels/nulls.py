"""D²'s null deviance: that of the targets from their own mean.

A row keeps it with the weight and the mean of the targets in the metric's domain. Two groups join
by adding the deviance of each one's mean from the common mean, so nothing is ever subtracted.
A mean is two floats, since the targets may differ only in their last digits.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from offby.kernels import deviances, native, terms

if TYPE_CHECKING:
    from offby.kernels.layout import Layout
    from offby.kernels.native import Floats


def add(layout: Layout, hi: Floats, lo: Floats, y: float, p: float, w: float) -> None:
    for k in range(layout.n_nulls):
        if layout.null_domains[k](y, p, 0.0, 0.0):
            _join(layout, hi, lo, k, w, y, 0.0, 0.0)


def add_block(
    layout: Layout, hi: Floats, lo: Floats, y: Floats, p: Floats, w: Floats, weighted: bool, n: int
) -> None:
    weights, means = native.on_stack(8 * n), native.on_stack(8 * n)
    for k in range(layout.n_nulls):
        terms.fill(layout.null_domains[k], 0.0, 0.0, y, p, weights, n)
        for i in range(n if weighted else 0):
            weights[i] *= w[i]
        weight = terms.total(terms.target_size, 0.0, 0.0, weights, weights, weights, False, n)
        if weight == 0.0:
            continue
        mean = _offset(y, weights, 0.0, n) / weight
        mean += _offset(y, weights, mean, n) / weight  # now the float that is nearest to it
        tail, power = _offset(y, weights, mean, n) / weight, layout.null_powers[k]
        for i in range(n):
            means[i] = mean if weights[i] else y[i]  # so that no infinity meets a weight of 0
        if mean > 0.0:
            total = terms.total(layout.null_terms[k], power, 0.0, y, means, weights, True, n)
            total = max(total - weight * deviances.from_mean(mean, mean, tail, power), 0.0)
        else:
            total = 0.0
            for i in range(n):
                total += weights[i] * deviances.from_mean(y[i], means[i], 0.0, power)
        _join(layout, hi, lo, k, weight, mean, tail, total)


def _offset(y: Floats, w: Floats, pivot: float, n: int) -> float:
    return terms.total(terms.target_about, pivot, 1.0, y, y, w, True, n)


def combine(layout: Layout, hi: Floats, lo: Floats, other_hi: Floats, other_lo: Floats) -> None:
    for k in range(layout.n_nulls):
        at, place = layout.first_null + 2 * k, layout.first_mean + 2 * k
        total, weight = other_hi[at] + other_lo[at], other_hi[at + 1] + other_lo[at + 1]
        _join(layout, hi, lo, k, weight, other_hi[place], other_hi[place + 1], total)


def _join(
    layout: Layout,
    hi: Floats,
    lo: Floats,
    k: int,
    weight: float,
    mean: float,
    tail: float,
    total: float,
) -> None:
    if weight <= 0.0:
        return
    at, place = layout.first_null + 2 * k, layout.first_mean + 2 * k
    base_weight, base, base_tail = hi[at + 1] + lo[at + 1], hi[place], hi[place + 1]
    _add_to_sum(hi, lo, at + 1, weight)
    if weight > base_weight:  # the step from the heavier mean is the shorter, and so the more exact
        weight, base_weight = base_weight, weight
        mean, tail, base, base_tail = base, base_tail, mean, tail
    gap = (mean - base) + (tail - base_tail)
    step = gap * (weight / (weight + base_weight))
    common = base + (base_tail + step)
    hi[place], hi[place + 1] = common, terms.tail_of(-base, base_tail + step)
    if weight > 0.0:
        total += base_weight * deviances.from_mean(base, common, -step, layout.null_powers[k])
        total += weight * deviances.from_mean(mean, common, gap - step, layout.null_powers[k])
    _add_to_sum(hi, lo, at, total)


def _add_to_sum(hi: Floats, lo: Floats, column: int, value: float) -> None:
    if math.isfinite(hi[column] + value):
        lo[column] += terms.tail_of(-value, hi[column])
    hi[column] += value
