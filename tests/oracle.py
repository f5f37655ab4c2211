"""Every metric by its definition in exact arithmetic, and the streams that the tests feed it."""

import functools
import math
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np

from offby.metrics import catalogue

# A name for each record, so that a new metric is tested by being there.
NAMES = {
    f"{name}:{record.parameter.example}" if record.parameter else name: record
    for name, record in catalogue.RECORDS.items()
}
DEFAULTS = list(catalogue.DEFAULTS)
_OTHERS = [name for name in NAMES if name not in DEFAULTS and NAMES[name].formula != "quantile"]
ON_REQUEST = [name for name in _OTHERS if NAMES[name].domain is None]
LOGS = ["msle", "rmsle"]
QUANTILES = ["median_ae", "p5", "p95", "p99.9", "p100"]
EVERYTHING = DEFAULTS + ON_REQUEST + QUANTILES

_DIGITS = Context(prec=60)


def _decimal(value):
    return _DIGITS.divide(Decimal(value.numerator), Decimal(value.denominator))


def _root(value):
    return None if value is None else Fraction(_DIGITS.sqrt(_decimal(value)))


def _ratio(top, bottom):
    return top / bottom if bottom and top is not None else None


def _log_ratio(y, p):
    excess = (p - y) / (1 + y)
    return excess if abs(excess) < 1e-30 else Fraction(_DIGITS.ln(_decimal(1 + excess)))


_WIDE = Context(prec=110, Emax=10**6, Emin=-(10**6))


def _wide(value):
    return _WIDE.divide(Decimal(value.numerator), Decimal(value.denominator))


@functools.lru_cache(maxsize=2**16)
def _ln(value):
    return _WIDE.ln(_wide(value))


def _power(base, exponent):
    if base == 0 or exponent.denominator == 1:
        return base**exponent.numerator
    return Fraction(_WIDE.exp(_WIDE.multiply(_ln(base), _wide(exponent))))


def takes(y, p, power):
    """Whether a sample is in the domain of a Tweedie deviance."""
    return power == 0 or (p > 0 and (power < 0 or y > 0 or (y == 0 and power < 2)))


@functools.lru_cache(maxsize=2**16)
def deviance(y, p, power):
    if y == p or power == 0:
        return (y - p) ** 2
    if power in (1, 2):
        log = Fraction(_ln(y)) - Fraction(_ln(p)) if y else 0
        return 2 * _short(y * log - y + p if power == 1 else y / p - 1 - log)
    a, b = 2 - power, 1 - power
    return 2 * _short(_power(max(y, 0), a) / (a * b) + _power(p, b) * (p / a - y / b))


@functools.lru_cache(maxsize=2**16)
def _log_cosh(size):
    if size < 1e-20:
        return size**2 / 2
    fall = _WIDE.exp(_wide(-2 * min(size, Fraction(100))))
    return _short(size + Fraction(_WIDE.ln(_WIDE.divide(_WIDE.add(1, fall), 2))))


class Exact:
    """The metrics of some samples. `value` is None where a metric is undefined."""

    def __init__(self, y_true, y_pred, w=None):
        w = [1] * len(y_true) if w is None else w
        rows = [tuple(map(Fraction, row)) for row in zip(y_true, y_pred, w, strict=True)]
        self.rows = [row for row in rows if row[2]]
        self.weight = sum(w for _, _, w in self.rows)
        self.value = functools.cache(self._value)

    def mean(self, term):
        return _ratio(sum(w * term(y, p) for y, p, w in self.rows), self.weight)

    def variance(self, term):
        return self.mean(lambda y, p: term(y, p) ** 2) - self.mean(term) ** 2

    def quantile(self, level):
        pairs = sorted((abs(p - y), w) for y, p, w in self.rows)
        below = 0
        for index, (error, w) in enumerate(pairs):
            below += w
            if below == level * self.weight and index + 1 < len(pairs):
                return (error + pairs[index + 1][0]) / 2
            if below >= level * self.weight:
                return error
        return None

    def _value(self, name):
        if not self.rows:
            return None
        family, _, text = name.partition(":")
        if name == "median_ae" or (name[0] == "p" and name[1].isdigit()):
            return self.quantile(Fraction("50" if name == "median_ae" else name[1:]) / 100)
        a = Fraction(float(text or 0))
        mean, variance, value = self.mean, self.variance, self.value
        definitions = {
            "mse": lambda: mean(lambda y, p: (p - y) ** 2),
            "rmse": lambda: _root(value("mse")),
            "mae": lambda: mean(lambda y, p: abs(p - y)),
            "max_error": lambda: max(abs(p - y) for y, p, _ in self.rows),
            "bias": lambda: mean(lambda y, p: p - y),
            "std": lambda: _root(variance(lambda y, p: p - y)),
            "mape": lambda: _ratio(
                mean(lambda y, p: _short(abs((p - y) / y)) if y else 0), mean(lambda y, p: y != 0)
            ),
            "smape": lambda: mean(
                lambda y, p: _short(2 * abs(p - y) / (abs(y) + abs(p))) if y or p else 0
            ),
            "wape": lambda: _ratio(value("mae"), mean(lambda y, p: abs(y))),
            "nrmse": lambda: _ratio(value("rmse"), mean(lambda y, p: abs(y))),
            "r2": lambda: self._explained(value("mse")),
            "explained_variance": lambda: self._explained(variance(lambda y, p: p - y)),
            "msle": lambda: _ratio(
                mean(lambda y, p: _log_ratio(y, p) ** 2 if min(y, p) > -1 else 0),
                mean(lambda y, p: min(y, p) > -1),
            ),
            "rmsle": lambda: _root(value("msle")),
            "huber": lambda: mean(
                lambda y, p: (p - y) ** 2 / 2 if abs(p - y) <= a else a * (abs(p - y) - a / 2)
            ),
            "pinball": lambda: mean(lambda y, p: a * (y - p) if y > p else (1 - a) * (p - y)),
            "within": lambda: mean(lambda y, p: abs(p - y) <= a),
            "pearson": lambda: _ratio(
                mean(lambda y, p: y * p) - mean(lambda y, p: y) * mean(lambda y, p: p),
                _root(variance(lambda y, p: y) * variance(lambda y, p: p)),
            ),
            "concordance": lambda: _ratio(
                2 * (mean(lambda y, p: y * p) - mean(lambda y, p: y) * mean(lambda y, p: p)),
                variance(lambda y, p: y) + variance(lambda y, p: p) + value("bias") ** 2,
            ),
            "pbias": lambda: _ratio(value("bias"), mean(lambda y, p: abs(y))),
            "log_cosh": lambda: mean(lambda y, p: _log_cosh(abs(p - y))),
            "poisson": lambda: value("tweedie:1"),
            "gamma": lambda: value("tweedie:2"),
            "tweedie": lambda: self._mean_inside(a, lambda y, p: deviance(y, p, a)),
            "d2": lambda: self._d2(a, value(f"tweedie:{text}")),
            "late_share": lambda: mean(lambda y, p: y > p + 5),
            "root_gap": lambda: _ratio(
                mean(lambda y, p: abs(_root(y) - _root(p)) if min(y, p) >= 0 else 0),
                mean(lambda y, p: min(y, p) >= 0),
            ),
        }
        assert family in definitions, f"define {family} in tests/oracle.py"
        return definitions[family]()

    def _mean_inside(self, power, term):
        return _ratio(
            self.mean(lambda y, p: term(y, p) if takes(y, p, power) else 0),
            self.mean(lambda y, p: takes(y, p, power)),
        )

    def _d2(self, power, residual):
        centre = self._mean_inside(power, lambda y, p: y)
        if centre is None or (centre <= 0 and power != 0):
            return None
        share = _ratio(residual, self._mean_inside(power, lambda y, p: deviance(y, centre, power)))
        return None if share is None else 1 - share

    def _explained(self, residual):
        share = _ratio(residual, self.variance(lambda y, p: y))
        return None if share is None else 1 - share

    def check(self, name, got):
        """Twelve digits; for a near-cancelling difference, twelve digits of its terms."""
        expected = self.value(name)
        if expected is None:
            assert math.isnan(got), f"{name} is {got}, but is undefined"
            return
        if abs(expected) > 1e308:
            assert math.isinf(got), f"{name} is {got}, but is beyond float64"
            return
        size = abs(expected)
        if name == "bias":
            size = self.value("mae")
        elif name == "pbias":
            size = self.value("wape")
        elif name.partition(":")[0] in ("r2", "explained_variance", "pearson", "concordance", "d2"):
            size = max(size, 1)
        share = Fraction(1, 100 if name in QUANTILES else 10**12)
        assert math.isfinite(got), f"{name} is {got}, not {float(expected)}"
        assert abs(Fraction(got) - expected) <= share * size + Fraction(1e-320), (
            f"{name} is {got}, not {float(expected)}"
        )


def _short(value):
    """Sixty digits, which stops a sum of quotients from growing a huge denominator."""
    return Fraction(_decimal(value))


def assert_exact(summary, y_true, y_pred, w=None):
    exact = Exact(y_true, y_pred, w)
    assert summary.count == len(exact.rows)
    for name in summary.metrics:
        exact.check(name, summary.get(name))


def _spiked(rng, n):
    y = rng.normal(size=n)
    y[rng.integers(n, size=3)] = 1.1e20, -3.3e10, 1e150
    y[0] = 1e9
    return y, rng.normal(size=n)


def _near(offset, spread=3.0):
    def make(rng, n):
        y = offset + spread * rng.normal(size=n)
        return y, y + spread * rng.normal(0.1, 0.3, n)

    return make


STREAMS = {
    "plain": _near(10.0),
    "offset 1e9": _near(1e9),
    "offset 1e15": _near(1e15),
    "huge": _near(5e149, 1e148),
    "tiny": _near(1e-190, 1e-190),
    "spikes": _spiked,
    "integers and zeros": lambda rng, n: rng.integers(-2, 3, (2, n)).astype(float),
    "errors wider than a float": lambda rng, n: (np.full(n, 1e15), rng.normal(0.03, 1e-6, n)),
    "trend": lambda rng, n: (1.2 ** (np.arange(n) % 300), 1.21 ** (np.arange(n) % 300)),
    "constant": lambda rng, n: (np.full(n, 0.1), np.full(n, 0.7)),
}
WEIGHTS = {
    "unweighted": lambda rng, n: None,
    "weighted": lambda rng, n: rng.random(n) * (rng.random(n) > 0.1),
    "wild weights": lambda rng, n: 10.0 ** rng.uniform(-40, 40, n),
    "huge weights": lambda rng, n: rng.uniform(1e149, 1e150, n),
}


def stream(kind, weights, n, seed=0):
    rng = np.random.default_rng(seed)
    y_true, y_pred = STREAMS[kind](rng, n)
    return y_true, y_pred, WEIGHTS[weights](rng, n)


def cut(columns, start, stop):
    return [None if column is None else column[start:stop] for column in columns]


def pieces(n, rng, longest):
    """Consecutive (start, stop) ranges that cover n samples; about half hold just one."""
    start = 0
    while start < n:
        stop = min(n, start + (1 if rng.random() < 0.5 else int(rng.integers(longest))))
        yield start, stop
        start = stop


def feed(accumulator, columns, start, stop, **where):
    """One sample goes through `update`, and any other number through `update_many`."""
    if stop - start == 1:
        values = [column[start] for column in columns if column is not None]
        accumulator.update(*values, **{name: column[start] for name, column in where.items()})
    else:
        places = {name: column[start:stop] for name, column in where.items()}
        accumulator.update_many(*cut(columns, start, stop), **places)
