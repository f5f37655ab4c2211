"""How long do batches into windows, and whole curves, take per sample?"""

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
    for metric, peer in (
        ("bias", lambda: bottleneck.move_mean(p - y, 1000)),
        ("max_error", lambda: bottleneck.move_max(np.abs(p - y), 1000)),
        ("std", lambda: bottleneck.move_std(p - y, 1000)),
        ("median_ae", lambda: bottleneck.move_median(np.abs(p - y), 1000)),
    ):
        yield compare(
            f"`rolling`, `{metric}`, size 1,000",
            lambda metric=metric: offby.rolling(y, p, 1000, metric),
            {"bottleneck": peer},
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
    yield from batches()
