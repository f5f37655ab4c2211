"""The compiled part of a river metric: one metric's sums, from which samples can be taken back."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeVar

from offby.inputs import numbers
from offby.kernels import formulas, native, terms
from offby.metrics import plans
from offby.river import exact
from offby.river.spread import Spread
from offby.summaries.accumulator import Accumulator, counter
from offby.summaries.rolling import MAX_SIZE, Rolling

if TYPE_CHECKING:
    from offby.inputs.numbers import Column, Number
    from offby.kernels.samples import Samples
    from offby.river.exact import ExactSum
    from offby.summaries.accumulator import OnInvalid

_T = TypeVar("_T")

_ZOOM = terms.FULL_ZOOM
_LIGHTEST = 1e-30  # a smaller weight could make its product with a term vanish
_LARGEST = 1e290
_MAX_COUNT = 2**62


class Tally(Accumulator):
    """A sample's weighted term is rounded once, the same way on every path, and summed exactly.

    With a window, a `Rolling` holds the samples instead.
    """

    def __init__(self, name: str, scale: float, window: int | None, on_invalid: OnInvalid) -> None:
        plan = plans.plan(name)
        rolling = None if window is None else Rolling(_size(window), name)
        self._configure(on_invalid)
        self.scale, self.rolling = scale, rolling
        self.plan, self.keeps_positions = plan, True
        self.checks_domains = plan.layout.has_strict_domain  # with one metric, it is all or none
        self.metric = plan.formula(name)
        self.term = plan.layout.terms[self.metric.top - plan.layout.first_term]
        self.shift = -plan.layout.degrees[self.metric.top] * exact.exponent_of(_ZOOM)
        self.omits_zeros = plan.layout.n_domains > 0 and not self.checks_domains
        self._forget()
        self.ready = True

    def _forget(self) -> None:
        if self.rolling is not None:
            self.rolling.reset()
        self.spread = Spread() if self.plan.layout.target else None
        self.total, self.weight = exact.zero(), exact.zero()
        self.n_samples = self.n_zeros = 0
        self.n_units = 0  # weights of 1 that are not yet in `weight`

    def update(self, y_true: Number, y_pred: Number, w: Number = 1.0) -> None:
        """Add one sample."""
        y, p, weight = native.quick_float(y_true), native.quick_float(y_pred), native.quick_float(w)
        is_plain = self._is_ready() and self.lock.depth == 0 and self.rolling is None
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
        if self.lock.depth == 0:
            self._take_back(y, p, weight)
            return
        with self.locked():
            self._take_back(y, p, weight)

    def get(self) -> float:
        """Return the metric in river's unit, and like river 0.0 while it is undefined."""
        self._require_ready()
        if self.lock.depth == 0:
            return self._read()
        with self.locked():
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
        if value <= _LARGEST and w >= _LIGHTEST:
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
        if value > _LARGEST:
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
            if not self.n_skipped:
                raise ValueError("cannot revert an invalid sample: none was skipped")
            self.n_skipped -= 1
        elif w > 0.0:
            is_zero = self.omits_zeros and y == 0.0
            if not (self.n_zeros if is_zero else self.n_samples - self.n_zeros):
                raise ValueError("cannot revert a sample that was never added")
            self._include(y, p, w, -1)

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        is_plain = self._is_plain(batch, start, stop)
        if is_plain and self.rolling is not None:
            self.rolling._add_samples(batch, start, stop)
            return
        for i in range(start, stop):
            w = batch.w[i] if batch.weighted else 1.0
            if not (is_plain or self._is_valid_at(batch, i)):
                self.n_skipped += 1
            elif w > 0.0:
                Tally._add(self, batch.y[i], batch.p[i], w, 0, 0.0)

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

    def _refusal(self, other: Any) -> str:
        return (
            Accumulator._refusal(self, other)
            if self.rolling is None
            else self.rolling._refusal(other)
        )

    def _absorbs_at_once(self) -> bool:
        return True

    def _merge(self, other: Any) -> None:
        peer: Tally = other
        if peer.n_samples > _MAX_COUNT - self.n_samples:
            raise ValueError("cannot merge: together they hold more than 2**62 samples")
        for mine, theirs in zip(self._sums(), peer._sums(), strict=True):
            mine.absorb(theirs)
        self.n_samples += peer.n_samples
        self.n_zeros += peer.n_zeros

    def _columns(self) -> dict[str, Any]:
        return {"count": [self.count], "skipped": [self.skipped], self.plan.names[0]: [self.get()]}

    def _settings(self) -> dict[str, Any]:
        return {"window": self.window, "on_invalid": self.on_invalid}

    def _content(self) -> Any:
        with self.locked():
            if self.rolling is not None:
                return [self.n_skipped, *self.rolling._content()[1:]]
            sums = [exact.content(part) for part in self._sums()]
            return [self.n_skipped, self.n_samples, self.n_zeros, sums]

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
        self.n_skipped = counter(content[0])


def specialise(cls: _T) -> _T:
    """Make the per-sample methods the class's own: CPython calls inherited ones more slowly."""
    if isinstance(cls, type) and type.__subclasscheck__(Tally, cls):
        for name in ("update", "revert", "get"):
            setattr(cls, name, native.method_of(cls, vars(Tally)[name]))
    return cls


def _size(window: int) -> int:
    return numbers.whole(window, "window", 1, MAX_SIZE)
