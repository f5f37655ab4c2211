"""A filled object of each kind that format 1 did not have, for `tests.forgery` to start from."""

import random
import tempfile
from pathlib import Path

import numpy as np

import offby
from tests.forecasts.panels import COLUMNS, panel, spoilt
from tests.monitor.rig import START, log_of
from tests.monitor.test_arrival_decides_nothing import KINDS, stream

LATE = offby.Metric("late_share", lambda y_true, y_pred: y_true > y_pred)
METRICS = ["mae", "rmsle", "poisson", "d2:1.5", "concordance", "log_cosh", "p95"]
FORECASTS, TRAIN = panel(n_series=2, days=8)
EVENTS = {kind: log_of(stream(kind, random.Random(0), 150)) for kind in KINDS}


def rows(hours, start=0):
    """Four samples an hour, whose errors leap in the 200th."""
    rng, at = np.random.default_rng(hours), start + np.arange(4 * hours) / 4
    y = rng.uniform(50, 150, len(at))
    y_pred = y + rng.uniform(-1, 1, len(at)) * np.where(at > 200, 40, 1)
    return {
        "y_true": y,
        "y_pred": y_pred,
        "t": START + 3600 * at,
        "key": rng.choice([1, 2], len(at)),
    }


def _monitor(kind, **settings):
    monitor = offby.Monitor(**KINDS[kind], **settings)
    monitor.feed(EVENTS[kind][:-40:2], source="a")
    monitor.feed(EVENTS[kind][1:-60:2], source="b")
    return monitor


def _drifting_monitor():
    monitor = offby.Monitor(time="t", by="route", drift={"reference": "2d"}, window="1d")
    monitor.update_many(**rows(230))
    return monitor


def _drift(**settings):
    drift = offby.Drift(**settings)
    drift.update_many(**rows(230))
    return drift


def _settled_drift():
    drift = _drift(reference="3d", metric="wape")
    drift.settle(START + 220 * 3600)
    return drift


def _comparison():
    comparison, given = offby.Comparison(["a", "b"], loss="pinball:0.9"), rows(10)
    comparison.update_many(given["y_true"], [given["y_pred"], given["t"]], key=given["key"])
    return comparison


def _summary(summary, *parts):
    given = rows(3)
    summary.update_many(given["y_true"], given["y_pred"], **{name: given[name] for name in parts})
    return summary


def _counted_files():
    with tempfile.TemporaryDirectory() as folder:
        for day in (1, 2):
            Path(folder, f"{day}.csv").write_text(f"y_true,y_pred,key\n1,{day},a\n2,2,{day}\n")
        offby.rescore(f"{folder}/*.csv", state := Path(folder, "state"), by="key")
        return offby.loads(state.read_bytes())


SPECIMENS = {
    **{kind: lambda kind=kind: _monitor(kind, drift={"reference": "2h"}) for kind in KINDS},
    "monitor by sample": lambda: _monitor("labels", drift={"reference": 100}, metrics=METRICS),
    "drifting monitor": _drifting_monitor,
    "history": lambda: _monitor("models", drift=False).history("1h"),
    "drift on time": lambda: _drift(reference="3d"),
    "settled drift": _settled_drift,
    "given reference": lambda: _drift(reference=tuple(rows(100, -100).values())[:3]),
    "comparison by key": _comparison,
    "deviances": lambda: _summary(offby.Rolling(5, METRICS)),
    "grouped deviances": lambda: _summary(offby.Grouped(offby.Decayed("1h", METRICS)), "key", "t"),
    "own metric": lambda: _summary(offby.Errors(["mae", LATE])),
    "scores": lambda: offby.score(
        rows(50), by="key", time="t", every="1d", tz="Europe/Berlin", metrics=METRICS
    ),
    "forecasts": lambda: offby.score(
        spoilt(FORECASTS), **COLUMNS, train=TRAIN, by="shop", time="ds", every="1w"
    ),
    "counted files": _counted_files,
}
