"""The monitor's memory on a long stream, and with a year of history and no checkpoint."""

import tempfile
from pathlib import Path

import msgspec
import numpy as np

import offby
from benchmarks.harness import Result, apart, peak_megabytes
from benchmarks.monitor import START, events
from offby.monitor import Checkpoint, Monitor

BATCH = 10_000
CHECKPOINT_EVERY = 2_500_000


def long_stream(folder, n):
    """The process's peak after a tenth of the events and after all. Each batch is a minute on."""
    rows = b"\n".join(msgspec.json.encode({**event, "t": 0}) for event in events(BATCH))
    monitor, peaks = Monitor(by="route", time="t"), []
    with Checkpoint(Path(folder) / "long.state") as checkpoint:
        for done in range(BATCH, n + 1, BATCH):
            stamp = b'"t":%d' % (START + 60 * done // BATCH)
            monitor.feed(rows.replace(b'"t":0', stamp).split(b"\n"))
            if done % CHECKPOINT_EVERY == 0:
                checkpoint.save(monitor)
            if done in (n // 10, n):
                peaks.append(peak_megabytes())
    assert monitor.count == n
    return peaks


def year_of_history(per_minute, segments=100):
    """What a year adds to the peak. Every segment has pairs in every minute of it."""
    monitor, rng = Monitor(by="route", time="t"), np.random.default_rng(0)
    n = 60 * segments * per_minute
    keys, offsets = np.arange(n) % segments, np.arange(n) * 3600 / n
    y_true, y_pred = rng.normal(100, 20, (2, n))
    # Learning a reference loads code, which is no part of the history.
    monitor.fresh().update_many(y_true, y_pred, key=keys, t=START + offsets)
    before = peak_megabytes()
    for hour in range(365 * 24):
        monitor.update_many(y_true, y_pred, key=keys, t=START + 3600 * hour + offsets)
    peak = peak_megabytes() - before
    assert len(monitor.history()) == 366 * segments
    return peak, len(offby.dumps(monitor)) / 1e6


def run(n=50_000_000):
    with tempfile.TemporaryDirectory() as folder:
        peaks = apart(long_stream, folder, n)
        for count, peak in zip((n // 10, n), peaks, strict=True):
            yield Result(f"Monitor, 1,000 segments: peak after {count:,} events", peak, unit="MB")
        for per_minute in (1, 3):
            peak, size = apart(year_of_history, per_minute)
            work = f"100 segments, a year of {100 * per_minute} pairs a minute (target: 50 MB)"
            yield Result(work, peak, unit="MB")
        yield Result("That history as saved state", size, unit="MB")
