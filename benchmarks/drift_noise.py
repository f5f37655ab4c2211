"""Seeded streams of errors for judging drift detectors. Sizes are in standard deviations."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

Floats = NDArray[np.float64]
Noise = Callable[[Generator, int], Floats]

REFERENCE = 5000
CHANGE_AT = REFERENCE + 1000


def autoregressive(rng: Generator, n: int, correlation: float = 0.6) -> Floats:
    start = [correlation * rng.normal()]
    gain = np.sqrt(1 - correlation**2)
    return lfilter([gain], [1, -correlation], rng.normal(size=n), zi=start)[0]


def lognormal(rng: Generator, n: int) -> Floats:
    """Skewed to the right, with shape 0.75."""
    return np.expm1(0.75 * rng.normal(size=n) - 0.75**2 / 2) / np.sqrt(np.expm1(0.75**2))


def wave(rng: Generator, n: int, period: float) -> Floats:
    return np.sin(np.arange(n) * (2 * np.pi / period) + rng.uniform(0, 2 * np.pi))


def seasonal(rng: Generator, n: int, period: float = 288, depth: float = 0.5) -> Floats:
    return rng.normal(size=n) * (1 + depth * wave(rng, n, period)) / np.sqrt(1 + depth**2 / 2)


def garch(shocks: Floats, reaction: float, persistence: float) -> Floats:
    variance, floor, errors = 1.0, 1 - reaction - persistence, []
    for shock in shocks.tolist():
        errors.append(shock * variance**0.5)
        variance = floor + (reaction * shock * shock + persistence) * variance
    return np.array(errors)


def volatile(rng: Generator, n: int, depth: float, correlation: float) -> Floats:
    """The logarithm of the size wanders."""
    return rng.normal(size=n) * np.exp(depth * autoregressive(rng, n, correlation) - depth**2)


# The charts were tuned on these.
FAMILIES: dict[str, Noise] = {
    "gauss": lambda rng, n: rng.normal(size=n),
    "t3": lambda rng, n: rng.standard_t(3, n) / 3**0.5,
    "lognormal": lognormal,
    "ar1": autoregressive,
    "seasonal": seasonal,
    "discrete": lambda rng, n: rng.normal(size=n),  # rounded by `stream`, after any change
}
# These were looked at while the margins for bursts were set.
BURSTY: dict[str, Noise] = {
    "GARCH(0.1, 0.85)": lambda rng, n: garch(rng.normal(size=n), 0.1, 0.85),
    "GARCH(0.09, 0.9)": lambda rng, n: garch(rng.normal(size=n), 0.09, 0.9),
    "stochastic volatility": lambda rng, n: volatile(rng, n, 0.4, 0.98),
    "slow wander": lambda rng, n: volatile(rng, n, 0.15, 0.998),
}
# Nothing was tuned to these.
UNTUNED: dict[str, Noise] = {
    "GARCH(0.15, 0.8)": lambda rng, n: garch(rng.normal(size=n), 0.15, 0.8),
    "GARCH(0.06, 0.92), Laplace": lambda rng, n: garch(rng.laplace(0, 0.5**0.5, n), 0.06, 0.92),
    "fast volatility": lambda rng, n: volatile(rng, n, 0.6, 0.9),
    "negative AR(1)": lambda rng, n: autoregressive(rng, n, -0.7),
    "moving average of 24": lambda rng, n: lfilter(np.ones(24), 24**0.5, rng.normal(size=n + 24))[
        24:
    ],
    "two seasons": lambda rng, n: seasonal(rng, n, 24, 0.6) * (1 + 0.3 * wave(rng, n, 168)),
    "rush hour": lambda rng, n: rng.normal(size=n) * np.where(wave(rng, n, 400) > 0.9, 3, 1),
    "one-sided": lambda rng, n: rng.gamma(0.5, size=n),
    "1% wild": lambda rng, n: rng.normal(size=n) * np.where(rng.random(n) < 0.01, 30, 1),
    "mostly zero counts": lambda rng, n: rng.poisson(0.1, n).astype(float),
}
NOISES = FAMILIES | BURSTY | UNTUNED


def add_outliers(rng: Generator, errors: Floats) -> Floats:
    return errors + rng.choice([-10, 0, 10], errors.size, p=[0.01, 0.98, 0.01])


DEGRADATIONS: dict[str, Callable[[Generator, Floats], Floats]] = {
    **{f"x{by}": lambda _, errors, by=by: by * errors for by in (1.1, 1.25, 1.5, 2)},
    "bias": lambda _, errors: errors + 0.5,
    "ramp": lambda _, errors: errors * np.interp(np.arange(errors.size), [-1, 4999], [1, 1.5]),
    "outliers": add_outliers,
}
CHANGES = {**DEGRADATIONS, "none": lambda _, errors: errors, "x0.7": lambda _, errors: 0.7 * errors}


def stream(noise: str, seed: int, n: int, change: str = "none") -> Floats:
    """`n` errors, of which those from `CHANGE_AT` on are changed."""
    rng = np.random.default_rng([seed, *noise.encode()])
    errors = NOISES[noise](rng, n)
    errors[CHANGE_AT:] = CHANGES[change](rng, errors[CHANGE_AT:])
    return 1.5 * np.rint(errors / 1.5) if noise == "discrete" else errors
