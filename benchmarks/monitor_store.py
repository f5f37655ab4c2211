"""What a monitor's state on disk costs: memory, bytes written, stalls and restarts.

Each figure comes from a process of its own, which commits as `offby watch` does. The whole takes
about half an hour; OFFBY_WAITING sets the number of waiting predictions.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.harness import Result, apart, peak_megabytes
from offby.monitor import Checkpoint, Monitor

START = 1_700_000_000
BATCH = 10_000
INTERVAL = 5.0
BY_SEGMENT = {"by": "route", "time": "t"}


class Loop:
    """Feeds, commits when it is time or there is much to move, and times each turn."""

    def __init__(self, checkpoint, **settings):
        self.checkpoint, self.monitor = checkpoint, checkpoint.resume(Monitor(**settings))
        self.turns, self._due = [], 0.0

    def feed(self, messages, commit=False):
        started = time.perf_counter()
        self.monitor.feed(messages)
        if commit or started > self._due or self.checkpoint.pressure(self.monitor) > 1:
            self.checkpoint.save(self.monitor)
            self._due = time.perf_counter() + INTERVAL
        self.turns.append(time.perf_counter() - started)


def pairs(rng, routes, times):
    targets = rng.uniform(30, 400, len(routes))
    columns = times, routes, targets, targets + rng.normal(0, 10, len(routes))
    form = b'{"t":%.3f,"route":"route-%d","y_true":%.1f,"y_pred":%.2f}'
    return [form % row for row in zip(*(column.tolist() for column in columns), strict=True)]


def waiting(state, n):
    """All the predictions come first. Labels come in random order within each million."""
    rng = np.random.default_rng(0)
    with Checkpoint(state) as checkpoint:
        loop = Loop(checkpoint, id="id", **BY_SEGMENT)
        form = b'{"id":"order-%d","t":%.3f,"route":"route-%d","y_pred":3.5}'
        for start in range(0, n, BATCH):
            loop.feed([form % (i, START + i / 1000, i % 20) for i in range(start, start + BATCH)])
        first, form = sum(loop.turns), b'{"id":"order-%d","t":%.3f,"y_true":4.25}'
        for million in range(0, n, 10**6):
            ids = million + rng.permutation(min(10**6, n - million))
            for start in range(0, len(ids), BATCH):
                t = START + (n + million + start) / 1000
                loop.feed([form % (i, t) for i in ids[start : start + BATCH].tolist()])
        loop.feed([], commit=True)
        assert (loop.monitor.count, loop.monitor.join.evicted) == (n, 0)
    return peak_megabytes(), n / sum(loop.turns), n / (sum(loop.turns) - first)


def fill_windows(loop, rng, segments, minutes=75):
    """Every segment has a pair in every minute."""
    for minute in range(minutes):
        routes, times = (
            rng.permutation(segments),
            START + 60 * (minute + np.arange(segments) / segments),
        )
        for start in range(0, segments, BATCH):
            loop.feed(pairs(rng, routes[start : start + BATCH], times[start : start + BATCH]))
    loop.feed([], commit=True)


def full_windows(state, segments, metrics):
    with Checkpoint(state) as checkpoint:
        loop = Loop(checkpoint, metrics=metrics, **BY_SEGMENT)
        fill_windows(loop, np.random.default_rng(0), segments)
        assert loop.monitor.window().count >= 59 * segments
        loop.monitor.worst_segments()
    return peak_megabytes(), 1e3 * max(loop.turns)


def quiet(state, segments=10_000, hours=3):
    """After three days: all that the process writes, with the store's own rewriting."""

    def written():
        return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])

    rng = np.random.default_rng(0)
    with Checkpoint(state) as checkpoint:
        loop = Loop(checkpoint, **BY_SEGMENT)
        t, marks = START + 3 * 86400, []
        for times in np.split(np.arange(START, t), 36):
            loop.feed(pairs(rng, rng.integers(segments, size=len(times)), times), commit=True)
        time.sleep(3)  # for the store to digest that
        for commit in range(hours * 720):
            marks.append(written())
            loop.feed(
                pairs(rng, rng.integers(segments, size=5), t + 5 * commit + np.arange(5)), True
            )
    return np.mean(np.diff(marks)) / 1e3, np.median(np.diff(marks)) / 1e3


def restart(state, metrics):
    """From the start of the process until it has counted a first message, which is a bad one."""
    source = state.with_suffix(".jsonl")
    source.write_text("first\n")
    command = [sys.executable, "-m", "offby", "watch", source, "--state", state]
    command += [
        "--by",
        "route",
        "--time",
        "t",
        *(["--metric", ",".join(metrics)] if metrics else []),
    ]
    started = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert any(b"bad message" in line for line in process.stderr)
        seconds = time.perf_counter() - started
        process.kill()
    return seconds


def churn(state, days=400, keep=100):
    """Memory and disk at the end of each day. Each hour has 100 keys that never come again."""
    rng, peaks, sizes = np.random.default_rng(0), [], []
    with Checkpoint(state) as checkpoint:
        loop = Loop(checkpoint, keep=f"{keep}d", **BY_SEGMENT)
        for day in range(days):
            seconds = 86400 * day + np.sort(rng.uniform(0, 86400, BATCH))
            routes = 100 * (seconds // 3600).astype(int) + rng.integers(100, size=BATCH)
            loop.feed(pairs(rng, routes, START + seconds), commit=True)
            peaks.append(peak_megabytes())
            sizes.append(disk_megabytes(state / "current"))
    return peaks, sizes


def disk_megabytes(folder):
    size = 0
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # the store has just replaced it
            size += path.stat().st_size
    return size / 1e6


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mean, median = apart(quiet, folder / "quiet")
        yield Result(
            "10,000 segments, an event a second: mean commit (target: 100)", mean, unit="kB"
        )
        yield Result("... the median commit", median, unit="kB")
        for work, segments, metrics in [
            ("100,000 segments", 100_000, None),
            ("10,000 segments with `p95`", 10_000, ["rmse", "mae", "p95"]),
        ]:
            peak, stall = apart(full_windows, folder / str(segments), segments, metrics)
            yield Result(f"{work}, full windows: memory (target: 1,000)", peak, unit="MB")
            yield Result("... the longest batch with its commit (target: 250)", stall, unit="ms")
            seconds = restart(folder / str(segments), metrics)
            yield Result("... a restart, until it reads (target: 3)", seconds, unit="s")
        peaks, sizes = apart(churn, folder / "churn")
        for first in (200, 300):
            work = f"Keys that come and go, `--keep 100d`, days {first} to {first + 100}"
            yield Result(f"{work}: memory", peaks[first + 99], unit="MB")
            yield Result("... disk", np.mean(sizes[first : first + 100]), unit="MB")
        n = int(os.environ.get("OFFBY_WAITING", 50_000_000))
        peak, whole, matching = apart(waiting, folder / "waiting", n)
    yield Result(f"{n:,} waiting predictions, all matched: memory (target: 500)", peak, unit="MB")
    yield Result("... filed and matched (target: 100,000)", whole, unit="pairs/s")
    yield Result("... the matching alone", matching, unit="pairs/s")
