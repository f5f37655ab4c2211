"""JSON events into time windows for 1,000 segments, beside `json.loads` and river."""

import contextlib
import io
import json
import random
import shutil
import tempfile
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from river import metrics, utils

from benchmarks.harness import compare
from offby.cli import main
from offby.monitor import Monitor

SEGMENTS = 1000
START = 1_700_000_000
# Two hours of events, so that both sides' windows fill and then slide.
SPAN = 7200


def events(n):
    rng = random.Random(0)
    for i in range(n):
        y_true = round(rng.uniform(30, 400), 1)
        yield {
            "t": round(START + i * SPAN / n, 3),
            "route": f"route-{rng.randrange(SEGMENTS)}",
            "y_true": y_true,
            "y_pred": round(y_true + rng.gauss(0, 10), 2),
        }


def halves(n, delay=10_000):
    """Each label comes `delay` predictions after its own."""
    labels = []
    for i, event in enumerate(events(n)):
        labels.append({"id": f"order-{i}", "y_true": event.pop("y_true")})
        yield {"id": f"order-{i}", **event}
        if i >= delay:
            yield labels[i - delay]


def river_windows():
    return defaultdict(lambda: utils.TimeRolling(metrics.RMSE, period=timedelta(hours=1)))


def river_loop(path):
    """RMSE alone, with no totals, drift, checks or checkpoint."""
    windows, moment = river_windows(), datetime.fromtimestamp
    with path.open() as lines:
        for line in lines:
            event = json.loads(line)
            windows[event["route"]].update(event["y_true"], event["y_pred"], t=moment(event["t"]))


def river_join(path):
    windows, pending, moment = river_windows(), {}, datetime.fromtimestamp
    with path.open() as lines:
        for line in lines:
            event = json.loads(line)
            if "y_pred" in event:
                pending[event["id"]] = event
            elif guess := pending.pop(event["id"], None):
                window = windows[guess["route"]]
                window.update(event["y_true"], guess["y_pred"], t=moment(guess["t"]))


def watch(path, *options):
    """The whole command with its defaults: all metrics, totals, drift and checkpoints."""
    state = path.with_suffix(".state")
    shutil.rmtree(state, ignore_errors=True)
    command = ["watch", str(path), "--state", str(state), "--time", "t", "--by", "route"]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert main([*command, "--until-end", *options]) == 0


def write(path, rows):
    path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return path.read_bytes().count(b"\n")


def one_at_a_time(n):
    rows = [(e["y_true"], e["y_pred"], e["route"], e["t"]) for e in events(n)]
    dated = [(*row[:3], datetime.fromtimestamp(row[3])) for row in rows]
    messages = [msgspec.json.encode(event) for event in events(n)]

    def update():
        monitor = Monitor(by="route")
        for y_true, y_pred, key, t in rows:
            monitor.update(y_true, y_pred, key=key, t=t)

    def river_update():
        windows = river_windows()
        for y_true, y_pred, key, t in dated:
            windows[key].update(y_true, y_pred, t=t)

    def feed():
        monitor = Monitor(by="route", time="t")
        for message in messages:
            monitor.feed(message)

    def river_feed():
        windows, moment = river_windows(), datetime.fromtimestamp
        for message in messages:
            event = json.loads(message)
            windows[event["route"]].update(event["y_true"], event["y_pred"], t=moment(event["t"]))

    yield compare("`Monitor.update`, 1,000 segments", update, {"river": river_update}, items=n)
    peers = {"json and river": river_feed}
    yield compare("`Monitor.feed`, one message a call", feed, peers, items=n)


def run(n=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events.jsonl"
        yield compare(
            "`offby watch`: JSON into windows for 1,000 segments, checkpoints on",
            lambda: watch(path),
            {"json and river": lambda: river_loop(path)},
            items=write(path, events(n)),
            target=15,
        )
        yield compare(
            "`offby watch --id`: the same with labels apart, per message",
            lambda: watch(path, "--id", "id"),
            {"json, a dict and river": lambda: river_join(path)},
            items=write(path, halves(n // 2)),
        )
    yield from one_at_a_time(n // 5)
