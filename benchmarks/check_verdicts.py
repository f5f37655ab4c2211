"""How often does `offby.check` fail a model that is the same, and one whose errors have doubled?

`python -m benchmarks.check_verdicts [RUNS]`. The variable OFFBY_HOUSES may name a Parquet file of
real `y_true` and `y_pred`, from which both sides are then also drawn.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from scipy.signal import lfilter

import offby

Rows = dict[str, Any]
Draw = Callable[[np.random.Generator, int], Rows]
TARGETED = ("Normal", "t3", "House prices")
SIZES = (20, 200, 2000, 100_000)


def around_100(rng: np.random.Generator, errors: Any, **more: Any) -> Rows:
    y = rng.normal(100, 20, len(errors))
    return {"y_true": y, "y_pred": y + errors, **more}


def normal(rng: np.random.Generator, n: int) -> Rows:
    return around_100(rng, rng.normal(size=n))


def t3(rng: np.random.Generator, n: int) -> Rows:
    return around_100(rng, rng.standard_t(3, n))


def weighted(rng: np.random.Generator, n: int) -> Rows:
    return t3(rng, n) | {"w": rng.lognormal(size=n)}


def dependent(rng: np.random.Generator, n: int) -> Rows:
    return around_100(rng, lfilter([1], [1, -0.9], rng.normal(size=n + 100))[100:])


def segmented(rng: np.random.Generator, n: int) -> Rows:
    return t3(rng, n) | {"key": rng.integers(50, size=n)}


def drawn_from(path: str) -> Draw:
    table = pq.read_table(path)
    y, p = (table[name].to_numpy() for name in ("y_true", "y_pred"))

    def draw(rng: np.random.Generator, n: int) -> Rows:
        rows = rng.integers(len(y), size=n)
        return {"y_true": y[rows], "y_pred": p[rows]}

    return draw


def failing(draw: Draw, n: int, runs: int, factor: float = 1, saved: int = 0, **how: Any) -> float:
    """The share of checks that fail. The first `saved` of reference and current are `Scores`."""
    rng, failures = np.random.default_rng(n), 0
    for _ in range(runs):
        before, now = draw(rng, n), draw(rng, n)
        now["y_pred"] = now["y_true"] + factor * (now["y_pred"] - now["y_true"])
        given = {k: name for k, name in (("weight", "w"), ("by", "key")) if name in now} | how
        sides = [offby.score(s, **given) if k < saved else s for k, s in enumerate((before, now))]
        failures += not offby.check(sides[1], sides[0], **given)
    return failures / runs


def main(most: int = 1000) -> None:
    cases: list[tuple[str, Draw, dict[str, Any]]] = [("Normal", normal, {}), ("t3", t3, {})]
    if path := os.environ.get("OFFBY_HOUSES"):
        cases.append(("House prices", drawn_from(path), {}))
    cases += [
        ("t3, lognormal weights", weighted, {}),
        ("Normal, autocorrelation 0.9", dependent, {}),
        ("t3, 50 segments", segmented, {}),
        ("t3, judged by p95 and R²", t3, {"metrics": ["p95", "r2"]}),
        ("t3, both sides only sums", t3, {"saved": 2}),
        ("Autocorrelation 0.9, reference only sums", dependent, {"saved": 1}),
        ("Autocorrelation 0.9, both sides only sums", dependent, {"saved": 2}),
    ]
    print("| Errors |", *(f"Same, {n:,} rows |" for n in SIZES), "Doubled, 200 rows |")
    print("| --- " * (len(SIZES) + 2) + "|")
    for name, draw, how in cases:
        runs = most if name in TARGETED else most // 2
        shares = [failing(draw, n, runs if n < 10_000 else runs // 10, **how) for n in SIZES]
        shares.append(failing(draw, 200, runs, 2, **how))
        print(f"| {name} |", *(f"{share:.1%} |" for share in shares), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
