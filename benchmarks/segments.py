"""How long does `Grouped.update_many` take per sample, and how much memory do segments hold?"""

import tracemalloc

import numpy as np
import polars as pl

import offby
from benchmarks.harness import Result, compare
from benchmarks.peers import pairs, polars_metrics, with_duckdb, with_polars

N = 5_000_000


def grouping(template, y, p, **where):
    return lambda: offby.Grouped(template).update_many(y, p, **where)


def by_keys(y, p, rng):
    for n_keys in (1000, 100_000):
        integers = pl.Series(rng.integers(n_keys, size=N))
        for label, keys in (("integer", integers), ("text", "route-" + integers.cast(pl.String))):
            frame = pl.DataFrame({"y": y, "p": p, "key": keys})
            peers = {"DuckDB": with_duckdb(frame, "key")} | with_polars(frame, "key")
            ours = grouping(offby.Errors(), y, p, key=keys)
            yield compare(f"{n_keys:,} {label} keys", ours, peers, items=N, target=2)


def by_window(y, p, rng):
    keys, t = rng.integers(1000, size=N), 1.7e9 + np.linspace(0, 3500, N)
    frame = pl.LazyFrame({"y": y, "p": p, "key": keys, "t": t})
    step = (pl.col("t") // 60).cast(pl.Int64)
    share = (2 ** ((pl.col("t") - t[-1]) / 600)).alias("w")
    for template, query in (
        (
            offby.Rolling(1000),
            frame.group_by("key").tail(1000).group_by("key").agg(polars_metrics()),
        ),
        (offby.TimeRolling("1h"), frame.group_by("key", step).agg(polars_metrics())),
        (offby.Decayed("10m"), frame.with_columns(share).group_by("key").agg(polars_metrics(True))),
    ):

        def ours(template=template):
            grouped = offby.Grouped(template)
            grouped.update_many(y, p, key=keys, t=t)
            return grouped.worst(1)

        work = f"`Grouped({type(template).__name__})`, 1,000 keys, with a read"
        yield compare(work, ours, {"Polars": query.collect}, items=N)


def memory():
    keys = np.tile([f"route-{i}" for i in range(10_000)], 10)
    y, p = pairs(len(keys))
    tracemalloc.start()
    grouped = offby.Grouped(offby.TimeRolling("1h"))
    for minute in range(90):
        grouped.update_many(y, p, key=keys, t=np.full(len(keys), 60.0 * minute))
    grouped.worst()
    held = tracemalloc.get_traced_memory()[0] / 1e6
    tracemalloc.stop()
    return Result("Memory of 10,000 segments of 60 steps", held, "allowed", 100, 1, "MB")


def run():
    y, p = pairs(N)
    rng = np.random.default_rng(2)
    yield from by_keys(y, p, rng)
    yield from by_window(y, p, rng)
    yield memory()
