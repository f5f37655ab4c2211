"""How long do reading, merging, saving and importing take, per call?"""

import heapq
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
from river import metrics, stats, utils

import offby
from benchmarks.harness import Result, best_seconds, compare
from benchmarks.peers import pairs


def bundle():
    return metrics.MAE() + metrics.RMSE() + metrics.MAPE() + metrics.SMAPE() + metrics.R2()


def saving(label, ours, rivers):
    saved, pickled = offby.dumps(ours), pickle.dumps(rivers)
    peers = {"pickle of river's": lambda: pickle.dumps(rivers)}
    yield compare(f"`dumps`, {label}", lambda: offby.dumps(ours), peers)
    peers = {"pickle of river's": lambda: pickle.loads(pickled)}
    yield compare(f"`loads`, {label}", lambda: offby.loads(saved), peers)


def segments(grouped, members):
    def river_worst():
        return heapq.nlargest(5, [(five[1].get(), key) for key, five in members.items()])

    def river_frame():
        return pd.DataFrame([[key, *five.get()] for key, five in members.items()])

    variances = [stats.Var() for _ in members]
    for variance in variances:
        variance.update_many(np.arange(10.0))

    def river_total():
        total = stats.Var()
        for variance in variances:
            total += variance

    yield compare("`worst`, 1,000 segments", grouped.worst, {"river": river_worst})
    yield compare("`to_frame`, 1,000 segments", grouped.to_frame, {"river, five": river_frame})
    yield compare("`total`, 1,000 segments", grouped.total, {"river `Var` alone": river_total})


def importing():
    """offby imports each name on first use, so all its accumulators are asked for."""

    def running(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    names = "Errors, Rolling, TimeRolling, Decayed, Grouped, MultiOutput, rolling, merge, loads"
    codes = (f"from offby import {names}", "import numpy")
    best = best_seconds({code: running(code) for code in codes}, budget=5)
    ours, peer = (1000 * seconds for seconds in best.values())
    return Result(
        "Importing the accumulators, whole process", ours, "`import numpy`", peer, 1 / 1.3, "ms"
    )


def run():
    y, p = pairs(10_000)
    keys = np.arange(len(y)) % 1000
    errors, window, grouped = offby.Errors(), offby.Rolling(len(y)), offby.Grouped(offby.Errors())
    errors.update_many(y, p)
    window.update_many(y, p)
    grouped.update_many(y, p, key=keys)
    five, rolling = bundle(), utils.Rolling(metrics.RMSE, window_size=len(y))
    members, variance = {key: bundle() for key in range(1000)}, stats.Var()
    for key, target, prediction in zip(keys.tolist(), y.tolist(), p.tolist(), strict=True):
        for metric in (five, rolling, members[key]):
            metric.update(target, prediction)
        variance.update(prediction - target)
    rmse = five[1]
    yield compare("Read `rmse`", lambda: errors.rmse, {"river": lambda: rmse.get()})
    yield compare("`to_dict`, twelve metrics", errors.to_dict, {"river, five": five.get})
    total, summed = offby.Errors(), stats.Var()
    peers = {"river `Var` alone": lambda: summed.__iadd__(variance)}
    yield compare("`merge`", lambda: total.merge(errors), peers)
    yield from segments(grouped, members)
    yield from saving("`Errors`", errors, five)
    yield from saving("`Rolling(10_000)`", window, rolling)
    yield from saving("1,000 segments", grouped, members)
    yield importing()
