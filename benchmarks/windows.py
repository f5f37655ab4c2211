"""How long do batches into windows, and whole curves, take per sample?"""

from functools import partial

import bottleneck
import numpy as np
import polars as pl

import offby
from benchmarks.harness import compare
from benchmarks.peers import pairs, polars_metrics, with_numpy

N = 2_000_000


def filling(window, *columns, **where):
    def fill():
        fresh = window.fresh()
        fresh.update_many(*columns, **where)
        return fresh.rmse

    return fill


def curves():
    for n, size in ((10_000, 100), (N, 10), (N, 1000), (N, 100_000)):
        y, p = pairs(n)

        def moving(y=y, p=p, size=size):
            d = p - y
            d *= d
            means = bottleneck.move_mean(d, size)
            return np.sqrt(means, out=means)

        yield compare(
            f"`rolling`, RMSE, {n:,} rows, size {size:,}",
            lambda y=y, p=p, size=size: offby.rolling(y, p, size),
            {"bottleneck": moving},
            items=n,
            target=2,
        )


def other_curves():
    y, p = pairs(N)
    frame, error = pl.DataFrame({"y": y, "p": p}), pl.col("p") - pl.col("y")
    mean, variance = bottleneck.move_mean, bottleneck.move_var
    with_bottleneck = {
        "bias": lambda size: mean(p - y, size),
        "max_error": lambda size: bottleneck.move_max(np.abs(p - y), size),
        "std": lambda size: bottleneck.move_std(p - y, size),
        "smape": lambda size: 2 * mean(np.abs(p - y) / (np.abs(y) + np.abs(p)), size),
        "nrmse": lambda size: np.sqrt(mean((p - y) ** 2, size)) / mean(np.abs(y), size),
        "r2": lambda size: 1 - mean((p - y) ** 2, size) / variance(y, size),
        "explained_variance": lambda size: 1 - variance(p - y, size) / variance(y, size),
        "pearson": lambda size: (
            (mean(y * p, size) - mean(y, size) * mean(p, size))
            / np.sqrt(variance(y, size) * variance(p, size))
        ),
        "median_ae": lambda size: bottleneck.move_median(np.abs(p - y), size),
    }
    with_polars = {
        "pearson": lambda size: frame.select(pl.rolling_corr("y", "p", window_size=size)),
        "median_ae": lambda size: frame.select(error.abs().rolling_median(size)),
        "p95": lambda size: frame.select(error.abs().rolling_quantile(0.95, window_size=size)),
    }
    libraries = {"bottleneck": with_bottleneck, "Polars": with_polars}
    cases = [(metric, 1000) for metric in with_bottleneck | with_polars]
    for metric, size in [*cases, ("r2", 20), ("median_ae", 20)]:
        yield compare(
            f"`rolling`, `{metric}`, size {size:,}",
            partial(offby.rolling, y, p, size, metric),
            {name: partial(way[metric], size) for name, way in libraries.items() if metric in way},
            items=N,
        )


def batches():
    y, p = pairs(N)
    peers = {"NumPy on the last rows": lambda: with_numpy(y[-N // 2 :], p[-N // 2 :])}
    yield compare("`Rolling.update_many`", filling(offby.Rolling(N // 2), y, p), peers, items=N)
    ordered = 1.7e9 + np.linspace(0, 3500, N)
    for label, t in (
        ("in order", ordered),
        ("shuffled", np.random.default_rng(0).permutation(ordered)),
    ):
        frame = pl.LazyFrame({"y": y, "p": p, "t": t})
        query = frame.group_by((pl.col("t") // 60).cast(pl.Int64)).agg(polars_metrics())
        ours = filling(offby.TimeRolling("1h"), y, p, t=t)
        yield compare(
            f"`TimeRolling.update_many`, {label}", ours, {"Polars": query.collect}, items=N
        )
    ages = np.arange(N - 1.0, -1, -1)
    peers = {"NumPy": lambda: with_numpy(y, p, np.exp2(ages / -1e5))}
    yield compare(
        "`Decayed.update_many`, by samples", filling(offby.Decayed(1e5), y, p), peers, items=N
    )
    peers = {"NumPy": lambda: with_numpy(y, p, np.exp2((ordered - ordered.max()) / 600))}
    ours = filling(offby.Decayed("10m"), y, p, t=ordered)
    yield compare("`Decayed.update_many`, by time", ours, peers, items=N)


def run():
    yield from curves()
    yield from other_curves()
    yield from batches()
