"""The compiled part of a river metric: one metric's sums, from which samples can be taken back."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeVar

from offby.core import formulas, guard, native, numbers, rows, sliding, terms
from offby.core import metrics as table
from offby.core.accumulator import Accumulator, counter
from offby.river import exact
from offby.river.spread import Spread
from offby.windows.count import MAX_SIZE, Rolling

if TYPE_CHECKING:
    from offby.core.accumulator import OnInvalid
    from offby.core.native import Floats
    from offby.core.numbers import Column, Number
    from offby.core.samples import Samples
    from offby.river.exact import ExactSum

_T = TypeVar("_T")

_GUARD = guard.GUARD
_ZOOM = terms.FULL_ZOOM
_LIGHTEST = 1e-30  # a smaller weight could make its product with a term vanish
_MAX_COUNT = 2**62
_STORE = native.allocate(rows.BLOCK + 7)
_VALUES = native.on_line(native.floats(_STORE))


class Tally(Accumulator):
    """A sample's weighted term is rounded once, the same way on every path, and summed exactly.

    With a window, a `Rolling` holds the samples instead.
    """

    def __init__(self, name: str, scale: float, window: int | None, on_invalid: OnInvalid) -> None:
        plan = table.plan(name)
        rolling = None if window is None else Rolling(_size(window), name)
        self._configure(on_invalid)
        self.scale, self.rolling = scale, rolling
        self.takes_logs = plan.takes_logs
        self.metric = plan.metric(name)
        self.term = plan.layout.terms[self.metric.top - plan.layout.first_term]
        self.shift = -plan.layout.degrees[self.metric.top] * exact.exponent_of(_ZOOM)
        self.omits_zeros = plan.layout.zeros != 0
        self.spread = Spread() if plan.layout.target else None
        self.total, self.weight = exact.zero(), exact.zero()
        self.n_samples = self.n_zeros = 0
        self.n_units = 0  # weights of 1 that are not yet in `weight`
        self.ready = True

    def update(self, y_true: Number, y_pred: Number, w: Number = 1.0) -> None:
        """Add one sample."""
        y, p, weight = native.quick_float(y_true), native.quick_float(y_pred), native.quick_float(w)
        is_plain = _GUARD.depth == 0 and self.ready and self.rolling is None
        if is_plain and weight > 0.0 and self._is_valid(y, p, weight):
            self._include(y, p, weight, 1)  # where `_update` would end, two calls later
        else:
            self._update(y_true, y_pred, w, ...)

    def update_many(self, y_true: Column, y_pred: Column, w: Column | None = None) -> None:
        """Add a batch from lists or NumPy, pandas, Polars or Arrow columns: all of it, or none."""
        self._update_many(y_true, y_pred, w, None)

    def revert(self, y_true: Number, y_pred: Number, w: Number = 1.0) -> None:
        """Take back a sample that was added, leaving no trace of it."""
        y, p = numbers.number(y_true, "y_true", -1), numbers.number(y_pred, "y_pred", -1)
        weight = numbers.number(w, "w", -1)
        self._require_ready()
        if _GUARD.depth == 0:
            self._take_back(y, p, weight)
            return
        with _GUARD:
            self._take_back(y, p, weight)

    def get(self) -> float:
        """Return the metric in river's unit, and like river 0.0 while it is undefined."""
        self._require_ready()
        if _GUARD.depth == 0:
            return self._read()
        with _GUARD:
            return self._read()

    @property
    def window(self) -> int | None:
        """The number of latest samples that count, or None for all."""
        self._require_ready()
        return None if self.rolling is None else self.rolling.size

    @property
    def count(self) -> int:
        """The number of valid samples of positive weight."""
        self._require_ready()
        return self.n_samples if self.rolling is None else self.rolling.count

    def _zero_targets(self) -> int:
        self._require_ready()
        return self.n_zeros if self.rolling is None else self.rolling.zero_targets

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        if self.rolling is None:
            self._include(y, p, w, 1)
        else:
            self.rolling._add(y, p, w, t, rest)

    def _include(self, y: float, p: float, w: float, sign: int) -> None:
        self.n_samples += sign
        if self.omits_zeros and y == 0.0:
            self.n_zeros += sign
            return
        value = w * self.term(y, p, 0.0, _ZOOM)
        if value <= exact.LARGEST and w >= _LIGHTEST:
            self.total.add(sign * value, self.shift)
        else:
            self._add_extreme(y, p, sign * w)
        if w == 1.0:
            self.n_units += sign
        else:
            self.weight.add(sign * w, 0)
        if self.spread is not None:
            self.spread.add(y, sign * w)

    def _add_extreme(self, y: float, p: float, w: float) -> None:
        """Add a weighted term that may not fit a float."""
        value, shift = self.term(y, p, 0.0, _ZOOM), self.shift
        if value > exact.LARGEST:
            value, shift = self.term(y, p, 0.0, 1.0), 0
        if math.isinf(value):  # an error relative to a tiny target: keep the mean infinite
            self.total.add(math.copysign(1.0, w), 2000)
            return
        value_shift, w_shift = exact.exponent_of(value), exact.exponent_of(w)
        product = (value * exact.power_of_two(-value_shift)) * (w * exact.power_of_two(-w_shift))
        self.total.add(product, shift + value_shift + w_shift)

    def _take_back(self, y: float, p: float, w: float) -> None:
        if self.rolling is not None:
            raise ValueError("a metric with window= lets samples go by itself, and cannot revert")
        if not self._is_valid(y, p, w):
            if not self.skips:
                raise self._invalid(y, p, w, -1)
            if not self.skipped:
                raise ValueError("cannot revert an invalid sample: none was skipped")
            self.skipped -= 1
        elif w > 0.0:
            is_zero = self.omits_zeros and y == 0.0
            if not (self.n_zeros if is_zero else self.n_samples - self.n_zeros):
                raise ValueError("cannot revert a sample that was never added")
            self._include(y, p, w, -1)

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        if self.rolling is not None:
            self.rolling._add_samples(batch, start, stop)
            return
        while start < stop:
            n = min(stop - start, rows.BLOCK)
            y, p = native.at(batch.y, start), native.at(batch.p, start)
            w = native.at(batch.w, start)
            if n < 16 or not self._add_block(y, p, w, batch.weighted, n):
                for i in range(n):
                    self._include(y[i], p[i], w[i] if batch.weighted else 1.0, 1)
            start += n

    def _add_block(self, y: Floats, p: Floats, w: Floats, weighted: bool, n: int) -> bool:
        """Do what `_include` would for each sample, or nothing if one of them is extreme."""
        if weighted and terms.total(terms.at_most, _LIGHTEST, 0.0, w, w, w, False, n):
            return False
        values = _VALUES
        terms.fill(self.term, 0.0, _ZOOM, y, p, values, n)
        if weighted:
            sliding.multiply(values, w, values, n)
        if not self.total.add_block(values, n, self.shift):
            return False
        zeros = 0
        if self.omits_zeros:
            zeros = n - int(terms.total(terms.nonzero_target, 0.0, 0.0, y, p, w, False, n))
        self.n_samples += n
        self.n_zeros += zeros
        if weighted:
            native.copy(values, w, n)
            for i in range(n if zeros else 0):
                values[i] = w[i] if y[i] != 0.0 else 0.0
            self.weight.add_block(values, n, 0)
        else:
            self.n_units += n - zeros
        if self.spread is not None:
            self.spread.add_block(y, w, weighted, n)
        return True

    def _read(self) -> float:
        self._weigh_units()
        if self.rolling is not None:
            value = self.rolling._read(self.metric)
        elif self.spread is not None:
            value = self.spread.explained(self.total, self.weight)
        else:
            top, bottom = self.total.leading(), self.weight.leading()
            half = (self.total.exponent() - self.weight.exponent()) >> 1
            value = formulas.quotient(
                max(top, 0.0), bottom, exact.power_of_two(half), self.metric.is_root
            )
        return 0.0 if math.isnan(value) else self.scale * value

    def _weigh_units(self) -> None:
        self.weight.add(float(self.n_units), 0)
        self.n_units = 0

    def _sums(self) -> list[ExactSum]:
        self._weigh_units()
        moments = [] if self.spread is None else [self.spread.first, self.spread.second]
        return [self.total, self.weight, *moments]

    def _merge_refusal(self) -> str:
        return "" if self.rolling is None else self.rolling._merge_refusal()

    def _merge(self, other: Any) -> None:
        peer: Tally = other
        if peer.n_samples > _MAX_COUNT - self.n_samples:
            raise ValueError("cannot merge: together they hold more than 2**62 samples")
        for mine, theirs in zip(self._sums(), peer._sums(), strict=True):
            mine.absorb(theirs)
        self.n_samples += peer.n_samples
        self.n_zeros += peer.n_zeros

    def _settings(self) -> dict[str, Any]:
        return {"window": self.window, "on_invalid": self.on_invalid}

    def _content(self) -> Any:
        self._require_ready()
        with _GUARD:
            if self.rolling is not None:
                return [self.skipped, *self.rolling._content()[1:]]
            sums = [exact.content(part) for part in self._sums()]
            return [self.skipped, self.n_samples, self.n_zeros, sums]

    def _load(self, content: Any) -> None:
        self._require_ready()
        if self.rolling is not None:
            self.rolling._load(content)
        else:
            _, n_samples, n_zeros, sums = content
            self.n_samples = counter(n_samples)
            self.n_zeros = numbers.whole(n_zeros, "zero targets", 0, self.n_samples)
            for part, saved in zip(self._sums(), sums, strict=True):
                exact.load(part, saved)
        self.skipped = counter(content[0])


def specialise(cls: _T) -> _T:
    """Make the per-sample methods the class's own: CPython calls inherited ones more slowly."""
    if isinstance(cls, type) and type.__subclasscheck__(Tally, cls):
        for name in ("update", "revert", "get"):
            setattr(cls, name, native.method_of(cls, vars(Tally)[name]))
    return cls


def _size(window: int) -> int:
    return numbers.whole(window, "window", 1, MAX_SIZE)
