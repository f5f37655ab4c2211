"""Do windows, segments and several outputs keep their speed in small batches and other forms?"""

from collections import defaultdict
from datetime import timedelta
from functools import partial

import bottleneck
import numpy as np
import pandas as pd
import polars as pl
from river import metrics, stats, utils
from sklearn.metrics import root_mean_squared_error

import offby
from benchmarks.harness import compare
from benchmarks.peers import pairs, with_duckdb, with_numpy, with_polars

N = 20_000
LARGE = 1_000_000
HOUR = timedelta(hours=1)


class OneByOne:
    """river has no batch call, so it unpacks the same batches."""

    def __init__(self):
        self.by_count = utils.Rolling(metrics.RMSE, window_size=1000)
        self.by_time = utils.TimeRolling(metrics.RMSE, period=HOUR)
        self.by_key = defaultdict(metrics.RMSE)

    def update_many(self, y, p, t=None, key=None):
        y, p = y.tolist(), p.tolist()
        if t is not None:
            for target, prediction, time in zip(y, p, t.tolist(), strict=True):
                self.by_time.update(target, prediction, t=time)
        elif key is not None:
            for target, prediction, name in zip(y, p, key, strict=True):
                self.by_key[name].update(target, prediction)
        else:
            for target, prediction in zip(y, p, strict=True):
                self.by_count.update(target, prediction)


def feed(make, batches):
    accumulator = make()
    for y, p, where in batches:
        accumulator.update_many(y, p, **where)


def small_batches():
    y, p = pairs(N, seed=5)
    t = np.datetime64("2024-01-01", "us") + np.arange(N) * 500_000
    keys = [f"route-{i}" for i in np.random.default_rng(5).integers(100, size=N)]
    for label, make, where in (
        ("`Rolling`", partial(offby.Rolling, 1000), {}),
        ("`TimeRolling`", partial(offby.TimeRolling, "1h"), {"t": t}),
        ("`Grouped`, 100 keys", partial(offby.Grouped, offby.Errors()), {"key": keys}),
    ):
        for size in (1, 10, 100, 1000):
            cuts = [slice(start, start + size) for start in range(0, N, size)]
            batches = [(y[c], p[c], {name: v[c] for name, v in where.items()}) for c in cuts]
            ours, peers = partial(feed, make, batches), {"river": partial(feed, OneByOne, batches)}
            yield compare(f"{label}, batches of {size:,}", ours, peers, items=N)


def lasting_segments():
    """A batch has few rows for each of many segments, which exist already."""
    y, p = pairs(10 * N, seed=7)
    keys = [f"store-{i}" for i in np.random.default_rng(7).integers(20_000, size=len(y))]
    cuts = [slice(start, start + 10_000) for start in range(0, len(y), 10_000)]
    batches = [(y[c], p[c], {"key": keys[c]}) for c in cuts]
    ours, theirs = offby.Grouped(offby.Errors()), OneByOne()
    yield compare(
        "`Grouped`, 20,000 keys, batches of 10,000",
        partial(feed, lambda: ours, batches),
        {"river": partial(feed, lambda: theirs, batches)},
        items=len(y),
    )


def segments():
    y, p = pairs(LARGE, seed=6)
    rng = np.random.default_rng(6)
    numbers = (2000 * rng.random(LARGE) ** 3).astype(int)
    names = "customer-account-" + pl.Series(numbers).cast(pl.String)
    w, gaps = rng.random(LARGE), np.where(rng.random(LARGE) < 0.05, np.nan, y)
    for label, frame, ours in (
        ("long text in Polars", {"key": names}, {"key": names}),
        ("long text in pandas", {"key": names}, {"key": names.to_pandas()}),
        ("a categorical", *[{"key": names.cast(pl.Categorical)}] * 2),
        ("sparse integers", *[{"key": numbers * 10**9}] * 2),
        ("two columns", {"key": numbers // 50, "k": numbers % 50}, {"key": divmod(numbers, 50)}),
        ("weighted", *[{"key": numbers, "w": w}] * 2),
        ("5% missing", {"key": numbers, "y": gaps}, {"key": numbers, "y_true": gaps}),
    ):
        frame = pl.DataFrame({"y": y, "p": p} | frame).fill_nan(None)
        by = [name for name in ("key", "k") if name in frame]
        peers = with_polars(frame, by)
        if "w" not in frame:
            peers["DuckDB"] = with_duckdb(frame, ", ".join(by))

        def group(columns={"y_true": y, "y_pred": p} | ours):
            offby.Grouped(offby.Errors(on_invalid="skip")).update_many(**columns)

        yield compare(f"`Grouped`, 2,000 uneven keys, {label}", group, peers, items=LARGE)


def curves():
    y, p = pairs(LARGE, seed=7)
    rng = np.random.default_rng(7)
    w, gaps = rng.random(LARGE), np.where(rng.random(LARGE) < 0.05, np.nan, y)
    mean = bottleneck.move_mean

    def skipping():
        errors = p - gaps
        kept = errors == errors
        return np.append(np.nan, np.sqrt(mean(errors[kept] ** 2, 500)))[kept.cumsum()]

    few_y, few_p = y[:100], p[:100]
    walk = y.cumsum()
    near = walk + (p - y)
    for label, n, ours, peer in (
        (
            "100 rows",
            100,
            lambda: offby.rolling(few_y, few_p, 10),
            lambda: np.sqrt(mean((few_p - few_y) ** 2, 10)),
        ),
        (
            "weighted",
            LARGE,
            lambda: offby.rolling(y, p, 500, w=w),
            lambda: np.sqrt(mean(w * (p - y) ** 2, 500) / mean(w, 500)),
        ),
        ("5% missing", LARGE, lambda: offby.rolling(gaps, p, 500, on_invalid="skip"), skipping),
        (
            "`r2` of a trend",
            LARGE,
            lambda: offby.rolling(walk, near, 500, "r2"),
            lambda: 1 - mean((near - walk) ** 2, 500) / bottleneck.move_var(walk, 500),
        ),
    ):
        yield compare(f"`rolling`, {label}", ours, {"bottleneck": peer}, items=n)


def reading_windows():
    y, p = (column.tolist() for column in pairs(N, seed=8))
    moments = pd.date_range("2024", periods=N, freq="500ms")
    stamps = moments.to_pydatetime().tolist()

    def our_median():
        window = offby.Rolling(1000, ["median_ae"])
        for target, prediction in zip(y, p, strict=True):
            window.update(target, prediction)
            window.get("median_ae")

    def river_median():
        window = stats.RollingQuantile(0.5, 1000)
        for target, prediction in zip(y, p, strict=True):
            window.update(abs(prediction - target))
            window.get()

    work = "`Rolling(1_000)`, update and read `median_ae`"
    yield compare(work, our_median, {"river": river_median}, items=N)

    def river_by_time():
        window = utils.TimeRolling(metrics.RMSE, period=HOUR)
        for target, prediction, time in zip(y, p, stamps, strict=True):
            window.update(target, prediction, t=time)
            window.get()

    for label, times in (
        ("pandas `Timestamp`", list(moments)),
        ("`datetime64`", list(moments.values)),
    ):

        def ours(times=times):
            window = offby.TimeRolling("1h")
            for target, prediction, time in zip(y, p, times, strict=True):
                window.update(target, prediction, t=time)
                window.get("rmse")

        work = f"`TimeRolling`, update and read, {label}"
        yield compare(work, ours, {"river, `datetime`": river_by_time}, items=N)


def outputs():
    y, p = (column.reshape(-1, 4) for column in pairs(4 * LARGE, seed=9))
    rows = list(zip(y[:N].tolist(), p[:N].tolist(), strict=True))
    named = [(dict(enumerate(target)), dict(enumerate(prediction))) for target, prediction in rows]

    def each(make, samples):
        metric = make()
        for target, prediction in samples:
            metric.update(target, prediction)

    rivers = partial(each, lambda: metrics.multioutput.MacroAverage(metrics.RMSE()), named)
    ours = partial(each, offby.MultiOutput, rows)
    yield compare("`MultiOutput.update`, 4 outputs", ours, {"river RMSE alone": rivers}, items=N)
    for n in (10, 1000, LARGE):
        targets, predictions = y[:n], p[:n]

        def batch(targets=targets, predictions=predictions):
            errors = offby.MultiOutput()
            errors.update_many(targets, predictions)
            return errors.rmse

        peers = {
            "NumPy": lambda a=targets, b=predictions: list(map(with_numpy, a.T, b.T, strict=True)),
            "scikit-learn, RMSE alone": partial(root_mean_squared_error, targets, predictions),
        }
        yield compare(f"`MultiOutput`, 4 outputs, batch of {n:,}", batch, peers, items=n)


def run():
    for part in (small_batches, lasting_segments, segments, curves, reading_windows, outputs):
        yield from part()
