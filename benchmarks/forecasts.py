"""How long do MASE and CRPS take per row, beside utilsforecast and scoringrules?"""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import scoringrules
from scipy.special import ndtri
from utilsforecast import losses

import offby
from benchmarks.harness import compare

SERIES, ROWS, SEASON = 10_000, 100, 7
LEVELS = np.arange(1, 10) / 10
QUANTILES = {level: f"q{100 * level:.0f}" for level in LEVELS.tolist()}


def panel(rng, n_series, first_day):
    """Sorted by series and then by day, as forecasting libraries write it."""
    centre = np.repeat(np.linspace(50, 150, n_series), ROWS)
    days = np.datetime64("2024-01-01", "us") + np.timedelta64(1, "D") * (
        first_day + np.arange(ROWS)
    )
    columns = {
        "unique_id": np.repeat([f"item_{k}" for k in range(n_series)], ROWS),
        "ds": np.tile(days, n_series),
        "y": rng.normal(centre, 10),
        "model": rng.normal(centre, 2),
    }
    return columns | {name: columns["model"] + 10 * ndtri(q) for q, name in QUANTILES.items()}


def mase(frame, train):
    named = {"by": "unique_id", "train": train, "season": SEASON, "metrics": ["mase"]}
    return offby.score(frame, "y", "model", **named).to_frame("polars")


def crps_by_series(frame):
    named = {"by": "unique_id", "quantiles": QUANTILES, "metrics": ["crps"]}
    return offby.score(frame, "y", **named).to_frame("polars")


def crps(columns):
    return offby.score(columns, "y", quantiles=QUANTILES, metrics=["crps"]).total().crps


def run(n_series=SERIES):
    rng, n = np.random.default_rng(0), n_series * ROWS
    past, columns = panel(rng, n_series, 0), panel(rng, n_series, ROWS)
    past = {name: past[name] for name in ("unique_id", "ds", "y")}
    frames = {lib.__name__: (lib.DataFrame(columns), lib.DataFrame(past)) for lib in (pd, pl)}
    frame, train = frames["polars"]
    size = f"{n_series:,} series of {ROWS} rows"

    peers = {
        f"utilsforecast, {library}": partial(losses.mase, rows, ["model"], SEASON, history)
        for library, (rows, history) in frames.items()
    }
    right = peers["utilsforecast, polars"]().sort("unique_id")["model"]
    np.testing.assert_allclose(mase(frame, train)["mase"], right, rtol=1e-10)
    yield compare(f"MASE, {size}", partial(mase, frame, train), peers, items=n, target=5)

    models = {"model": list(QUANTILES.values())}
    peers = {
        f"utilsforecast, {library}": partial(losses.mqloss, rows, models, LEVELS)
        for library, (rows, _) in frames.items()
    }
    right = 2 * peers["utilsforecast, polars"]().sort("unique_id")["model"]
    np.testing.assert_allclose(crps_by_series(frame)["crps"], right, rtol=1e-10)
    yield compare(f"9 quantiles, {size}", partial(crps_by_series, frame), peers, items=n, target=5)

    # Each side has the layout that suits it: columns, or a matrix with a row for each forecast.
    matrix = np.column_stack([columns[name] for name in QUANTILES.values()])

    def theirs():
        return scoringrules.crps_quantile(columns["y"], matrix, LEVELS).mean()

    np.testing.assert_allclose(crps(columns), theirs(), rtol=1e-10)
    work = f"CRPS of 9 quantiles, {n:,} rows"
    yield compare(work, partial(crps, columns), {"scoringrules": theirs}, items=n, target=10)
