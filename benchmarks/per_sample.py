"""How long does one `update` take, with and without a read? Figures include the Python loop."""

import time
from datetime import datetime, timedelta

import ddsketch
import numpy as np
from river import metrics, stats, utils

import offby
from benchmarks.harness import Result, compare
from benchmarks.peers import kll_sketch, pairs

N = 20_000
Y, P = (column.tolist() for column in pairs(N))
HOUR = timedelta(hours=1)


def updates(metric, ys=Y, ps=P):
    def loop():
        for y, p in zip(ys, ps, strict=False):
            metric.update(y, p)

    return loop


def by_keyword(metric):
    def loop():
        for y, p in zip(Y, P, strict=False):
            metric.update(y_true=y, y_pred=p, w=2.0)

    return loop


def with_reads(metric):
    def ours():
        for y, p in zip(Y, P, strict=False):
            metric.update(y, p)
            metric.rmse  # noqa: B018

    def rivers():
        for y, p in zip(Y, P, strict=False):
            metric.update(y, p)
            metric.get()

    return ours if hasattr(metric, "snapshot") else rivers


def timed(make, times):
    def loop():
        metric = make()
        for y, p, t in zip(Y, P, times, strict=False):
            metric.update(y, p, t=t)

    return loop


def on_errors(add):
    def loop():
        for y, p in zip(Y, P, strict=False):
            add(abs(p - y))

    return loop


def full(window, size):
    for _ in range(size // N + 1):
        updates(window)()
    return window


def cumulative():
    def against_river(work, loop, target=None):
        peers = {"river RMSE alone": loop(metrics.RMSE())}
        return compare(work, loop(offby.Errors()), peers, items=N, target=target)

    whole = [[round(value) for value in column] for column in (Y, P)]
    yield against_river("`Errors.update`, all default metrics", updates, 5)
    yield against_river("... integers", lambda metric: updates(metric, *whole))
    for dtype in ("float64", "float32"):
        scalars = [list(np.array(column, dtype)) for column in (Y, P)]
        yield against_river(f"... NumPy {dtype} scalars", lambda m, s=scalars: updates(m, *s))
    yield against_river("... by keyword, weighted", by_keyword)
    yield against_river("... and read", with_reads)
    sketches = {"ddsketch": on_errors(ddsketch.DDSketch(0.01).add)}
    if kll := kll_sketch():
        sketches["DataSketches KLL"] = on_errors(kll().update)
    yield compare("... `p95`", updates(offby.Errors(["p95"])), sketches, items=N, target=2)


def windows():
    for size in (10, 1000, 100_000):
        peer = with_reads(full(utils.Rolling(metrics.RMSE, window_size=size), size))
        ours = with_reads(full(offby.Rolling(size), size))
        work = f"`Rolling({size:_})`, update and read"
        yield compare(work, ours, {"river": peer}, items=N, target=20)
    seconds = (1.7e9 + np.arange(N) * 0.5).tolist()
    stamps = [datetime(2024, 1, 1) + timedelta(seconds=i / 2) for i in range(N)]
    peers = {"river": timed(lambda: utils.TimeRolling(metrics.RMSE, period=HOUR), stamps)}
    for label, times, target in (("epoch seconds", seconds, 20), ("`datetime`", stamps, 10)):
        ours = timed(lambda: offby.TimeRolling("1h"), times)
        yield compare(f"`TimeRolling.update`, {label}", ours, peers, items=N, target=target)
    fading = stats.EWMean(0.01)

    def river_fading():
        for y, p in zip(Y, P, strict=False):
            fading.update((p - y) * (p - y))

    peers = {"river EWMean of squares": river_fading}
    yield compare("`Decayed.update`", updates(offby.Decayed(70)), peers, items=N)
    yield from segments(stamps)


def segments(stamps):
    keys = [f"route-{i}" for i in np.random.default_rng(1).integers(100, size=N)]
    for template, make_peer in (
        (offby.Errors(), metrics.RMSE),
        (offby.Rolling(100), lambda: utils.Rolling(metrics.RMSE, window_size=100)),
        (offby.TimeRolling("1h"), lambda: utils.TimeRolling(metrics.RMSE, period=HOUR)),
    ):

        def ours(template=template):
            grouped = offby.Grouped(template)
            for y, p, key, t in zip(Y, P, keys, stamps, strict=False):
                grouped.update(y, p, key=key, t=t)

        def rivers(make=make_peer, template=template):
            is_timed = isinstance(template, offby.TimeRolling)
            members = {key: make() for key in set(keys)}
            for y, p, key, t in zip(Y, P, keys, stamps, strict=False):
                if is_timed:
                    members[key].update(y, p, t=t)
                else:
                    members[key].update(y, p)

        work = f"`Grouped({type(template).__name__}).update`, 100 keys"
        yield compare(work, ours, {"a dict of river's": rivers}, items=N)


def worst_pause(make, is_timed, n):
    """Each update's least time in three runs, which leaves out the machine's own pauses."""
    least = np.full(n, np.inf)
    for _ in range(3):
        window, took = make(), np.empty(n)
        for i in range(n):
            where = {"t": i / 10} if is_timed else {}
            start = time.perf_counter_ns()
            window.update(Y[i % N], P[i % N], **where)
            window.rmse  # noqa: B018
            took[i] = time.perf_counter_ns() - start
        least = np.minimum(least, took)
    return least.max() / 1000


def pauses():
    for label, make, is_timed, n in (
        ("Rolling(1_000)", lambda: offby.Rolling(1000), False, 10_000),
        ("Rolling(1_000_000)", lambda: offby.Rolling(1_000_000), False, 1_500_000),
        ('TimeRolling("1h")', lambda: offby.TimeRolling("1h"), True, 100_000),
        ('TimeRolling("1h", "1s")', lambda: offby.TimeRolling("1h", "1s"), True, 100_000),
        ('Decayed("1m")', lambda: offby.Decayed("1m"), True, 100_000),
    ):
        work = f"Worst pause of an update and read, `{label}`"
        yield Result(work, worst_pause(make, is_timed, n), unit="µs")


def run():
    yield from cumulative()
    yield from windows()
    yield from pauses()
