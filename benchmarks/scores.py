"""How long does `offby.score(frame).to_frame()` take a row, and how long do other threads wait?"""

import threading
import time
from functools import partial

import numpy as np
import polars as pl

import offby
from benchmarks.harness import Result, compare
from benchmarks.peers import pairs, with_duckdb, with_polars

N = 5_000_000
DAY = 86_400_000_000


def scoring(frame, **split):
    return lambda: offby.score(frame, true="y", pred="p", **split).to_frame()


def keys(n_keys, rng, n=N):
    integers = pl.Series(rng.integers(n_keys, size=n))
    return {"integer": integers, "text": "route-" + integers.cast(pl.String)}


def by_keys(y, p, rng):
    for n_keys in (10, 1000, 10_000, 100_000):
        for label, key in keys(n_keys, rng).items():
            frame = pl.DataFrame({"y": y, "p": p, "key": key})
            peers = {"DuckDB": with_duckdb(frame, "key")} | with_polars(frame, "key")
            yield compare(
                f"{n_keys:,} {label} keys", scoring(frame, by="key"), peers, items=N, target=3
            )


def by_keys_and_days(y, p, rng):
    ticks = 19_700 * DAY + rng.integers(100 * DAY, size=N)
    for order, t in (("shuffled", ticks), ("in time order", np.sort(ticks))):
        for label, key in keys(1000, rng).items():
            frame = pl.DataFrame({"y": y, "p": p, "key": key, "t": t.view("M8[us]")})
            peers = {"DuckDB": with_duckdb(frame, "key, date_trunc('day', t)")}
            peers |= with_polars(frame, ["key", pl.col("t").dt.truncate("1d")])
            ours = scoring(frame, by="key", time="t", every="1d")
            yield compare(
                f"1,000 {label} keys by 100 days, {order}", ours, peers, items=N, target=3
            )


def other_tables(rng):
    for n in (1000, 100_000):
        y, p = pairs(n, seed=n)
        frame = pl.DataFrame({"y": y, "p": p, "key": keys(50, rng, n)["text"]})
        peers = {"DuckDB": with_duckdb(frame, "key")} | with_polars(frame, "key")
        yield compare(f"{n:,} rows, 50 text keys", scoring(frame, by="key"), peers, items=n)
    y, p = pairs(N, seed=1)
    key = "customer/" + pl.Series(rng.zipf(1.3, N) % 3000).cast(pl.String) + "/checkout"
    frame = pl.DataFrame(
        {"y": np.where(rng.random(N) < 0.05, np.nan, y), "p": p, "key": key}
    ).fill_nan(None)
    peers = {"DuckDB": with_duckdb(frame, "key")} | with_polars(frame, "key")
    ours = scoring(frame.to_pandas(), by="key")
    yield compare("pandas, 3,000 uneven long keys, 5% missing", ours, peers, items=N)


def longest_pause(call):
    """Of a thread that wakes every millisecond, in the best of three runs."""

    def once():
        gaps, done = [0.0], threading.Event()

        def tick():
            last = time.perf_counter()
            while not done.is_set():
                time.sleep(0.001)
                gaps.append(-last + (last := time.perf_counter()))

        ticker = threading.Thread(target=tick)
        ticker.start()
        call()
        done.set()
        ticker.join()
        return 1000 * max(gaps)

    return min(once() for _ in range(3))


def pauses(rng):
    y, p = pairs(2 * N)
    key, t = keys(10_000, rng, 2 * N)["text"], 1.7e9 + np.arange(2 * N) / 1000
    frame = pl.DataFrame({"y": y, "p": p, "key": key, "t": t})

    def batch(template, *columns, **where):
        return lambda: template.fresh().update_many(*columns or (y, p), **where)

    offby.set_threads(1)
    for work, call in {
        "`Errors`": batch(offby.Errors()),
        "`Errors` with `p95`, from lists": batch(offby.Errors(["p95"]), y.tolist(), p.tolist()),
        "`offby.score`, by text keys and hours": scoring(frame, by="key", time="t", every="1h"),
        "`Grouped(TimeRolling)`": batch(offby.Grouped(offby.TimeRolling("1h")), key=key, t=t),
        "`Drift`": batch(offby.Drift()),
        "`rolling`, `p95`": partial(offby.rolling, y, p, 1000, "p95"),
    }.items():
        yield Result(
            f"Another thread's pause, 10 million rows: {work}",
            longest_pause(call),
            "allowed",
            25,
            1,
            "ms",
        )
    offby.set_threads(None)


def run():
    y, p = pairs(N)
    rng = np.random.default_rng(2)
    yield from by_keys(y, p, rng)
    yield from by_keys_and_days(y, p, rng)
    yield from other_tables(rng)
    yield from pauses(rng)
