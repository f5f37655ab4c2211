"""offby's river metrics beside river's own, and their batches beside scikit-learn's."""

import numpy as np
import river.metrics
from river import utils
from sklearn import metrics as sk

import offby.river
from benchmarks.harness import compare

SAMPLES = 10_000
BATCH = 1_000_000
WINDOW = 1000
SCIKIT_LEARN = {
    "MAE": sk.mean_absolute_error,
    "RMSE": sk.root_mean_squared_error,
    "RMSLE": sk.root_mean_squared_log_error,
    "MAPE": sk.mean_absolute_percentage_error,
    "R2": sk.r2_score,
}

# CPython tunes each call site to the one type that it meets, so every metric gets its own loop.
LOOPS = {
    "update": "metric.update(y, p)",
    "update by keyword": "metric.update(y_true=y, y_pred=p)",
    "update with a weight": "metric.update(y, p, 0.5)",
    "update and get": "metric.update(y, p); metric.get()",
}


def looping(work, metric, pairs):
    names = {}
    exec(f"def loop(metric, pairs):\n for y, p in pairs: {LOOPS[work]}", names)
    return lambda: names["loop"](metric, pairs)


def per_sample(title, work, ours, theirs, pairs, target=None):
    peers = {"river": looping(work, theirs, pairs)}
    return compare(title, looping(work, ours, pairs), peers, items=len(pairs), target=target)


def batch(name, y_true, y_pred, w):
    def ours():
        metric = getattr(offby.river, name)()
        metric.update_many(y_true, y_pred, w)
        return metric.get()

    peers = {"scikit-learn": lambda: SCIKIT_LEARN[name](y_true, y_pred, sample_weight=w)}
    title = f"`river.{name}.update_many`{'' if w is None else ', weighted'}"
    return compare(title, ours, peers, items=len(y_true))


def run():
    rng = np.random.default_rng(0)
    y_true = rng.lognormal(4, 0.5, BATCH)
    y_pred = y_true * rng.lognormal(0, 0.1, BATCH)
    pairs = list(zip(y_true[:SAMPLES].tolist(), y_pred[:SAMPLES].tolist(), strict=True))
    for name in offby.river.__all__:
        ours, theirs = getattr(offby.river, name), getattr(river.metrics, name)
        for work in LOOPS if name in ("RMSE", "R2") else ["update"]:
            target = 4 if (name, work) == ("RMSE", "update") else None
            yield per_sample(f"`river.{name}`, {work}", work, ours(), theirs(), pairs, target)

    ours, theirs = offby.river.RMSE, river.metrics.RMSE
    integers = [(int(y), int(p)) for y, p in pairs]
    yield per_sample("`river.RMSE`, update with integers", "update", ours(), theirs(), integers)
    for title, window in {
        "`river.RMSE` in river's `Rolling`": utils.Rolling(ours, WINDOW),
        "`river.RMSE(window=)`": ours(WINDOW),
    }.items():
        work = "update and get"
        yield per_sample(f"{title}, {work}", work, window, utils.Rolling(theirs, WINDOW), pairs)

    for name in SCIKIT_LEARN:
        yield batch(name, y_true, y_pred, None)
    for name in ("RMSE", "R2"):
        yield batch(name, y_true, y_pred, rng.random(BATCH))
