"""A seeded panel of forecasts, and its metrics by their definitions in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

SEASON = 3
LEVELS = (0.1, 0.5, 0.9)
METRICS = ["crps", "mase", "rmsse", "relative_mae", "skill"]
METRICS += ["coverage:0.8", "winkler:0.8", "calibration:0.1"]
COLUMNS = {
    "true": "y",
    "pred": ["a", "b"],
    "baseline": "naive",
    "quantiles": {level: f"{{model}}_{level}" for level in LEVELS},
    "season": SEASON,
    "series": "id",
    "metrics": METRICS,
}


def panel(seed=0, n_series=6, days=24, scale=1.0, offset=0.0):
    """The forecasts and the training data. Some quantiles cross, and some targets equal one."""
    rng, n = np.random.default_rng(seed), n_series * days
    size = np.repeat(np.arange(1.0, n_series + 1), days) ** 2

    def frame(start):
        ids = np.repeat([f"s{k}" for k in range(n_series)], days)
        ds = np.tile(pd.date_range(start, periods=days), n_series)
        return pd.DataFrame({"id": ids, "ds": ds, "y": offset + scale * rng.normal(0, size)})

    rows = frame("2024-03-20").assign(shop=rng.choice(["x", "z"], n), w=rng.integers(0, 4, n) / 2)
    for name in ("a", "b", "naive"):
        rows[name] = offset + scale * rng.normal(0, size)
    for name in "ab":
        for level in LEVELS:
            rows[f"{name}_{level}"] = rows[name] + scale * rng.normal(4 * level - 2, 0.8, n) * size
    rows.loc[::17, "a_0.1"] = rows.y
    return rows, frame("2024-01-01")


def spoilt(rows):
    """With a gap in each kind of column."""
    rows = rows.copy()
    for k, name in enumerate(["y", "a", "naive", "b_0.9", "w"]):
        rows.loc[rows.index[k + 1 :: 19], name] = np.inf if k % 2 else np.nan
    return rows


def _mean(pairs):
    pairs = list(pairs)
    return sum(w * x for w, x in pairs) / sum(w for w, _ in pairs) if pairs else math.nan


def _scaled(samples, train, power):
    found = []
    for key, history in train.groupby("id"):
        y = [Fraction(value) for value in history.sort_values("ds").y]
        scale = _mean((1, abs(a - b) ** power) for a, b in zip(y[SEASON:], y, strict=False))
        own = [(s["w"], abs(s["p"] - s["y"]) ** power) for s in samples if s["id"] == key]
        if own and scale > 0:
            found.append((1, float(_mean(own) / scale) ** (1 / power)))
    return _mean(found)


def exact(rows, train, model, weighted=False):
    samples = []
    for row in rows.to_dict("records"):
        own = {"y": row["y"], "p": row[model], "w": row["w"] if weighted else 1}
        own |= {level: row[f"{model}_{level}"] for level in LEVELS}
        if np.isfinite(list(own.values())).all() and own["w"]:
            own |= {"naive": row["naive"]} if np.isfinite(row["naive"]) else {}
            samples.append({name: Fraction(v) for name, v in own.items()} | {"id": row["id"]})

    def mean(term):
        return _mean((s["w"], term(s)) for s in samples)

    def ratio(power):
        top, bottom = (
            _mean((s["w"], abs(s[name] - s["y"]) ** power) for s in samples if "naive" in s)
            for name in ("p", "naive")
        )
        return top / bottom if bottom else math.nan

    def pinball(s, level):
        return (s["y"] - s[level]) * (Fraction(level) - (s["y"] < s[level]))

    def misses(s):
        return max(s[0.1] - s["y"], 0) + max(s["y"] - s[0.9], 0)

    return {
        "count": len(samples),
        "crps": mean(lambda s: 2 * sum(pinball(s, level) for level in LEVELS) / 3),
        "mase": _scaled(samples, train, 1),
        "rmsse": _scaled(samples, train, 2),
        "relative_mae": ratio(1),
        "skill": 1 - ratio(2),
        "coverage:0.8": mean(lambda s: s[0.1] <= s["y"] <= s[0.9]),
        "winkler:0.8": mean(lambda s: s[0.9] - s[0.1] + 10 * misses(s)),
        "calibration:0.1": mean(lambda s: s["y"] <= s[0.1]),
        "crossed": sum(not s[0.1] <= s[0.5] <= s[0.9] for s in samples),
        "tied": sum(s["y"] in (s[0.1], s[0.5], s[0.9]) for s in samples),
        "skill_skipped": sum("naive" not in s for s in samples),
    }


def assert_exact(figures, *arguments):
    right = {name: float(value) for name, value in exact(*arguments).items()}
    found = {name: figures[name] for name in right}
    assert found == pytest.approx(right, rel=1e-12, abs=0, nan_ok=True)
