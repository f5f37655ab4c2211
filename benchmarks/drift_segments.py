"""How much of `offby watch`'s time goes to judging drift in 10,000 segments?"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.drift_streams import DAY, events
from benchmarks.harness import Result, compare
from benchmarks.monitor import watch, write

SEGMENTS = 10_000


def run(n: int = 2_000_000) -> Iterator[Result]:
    for days in (1, 10):
        rng = np.random.default_rng(0)
        t, y, error = events(rng, n / days / DAY, days)
        columns = (t, y, y + error, rng.integers(SEGMENTS, size=t.size))
        rows = [
            {"t": t, "y_true": y, "y_pred": p, "route": f"r{k}"}
            for t, y, p, k in zip(*(column.tolist() for column in columns), strict=True)
        ]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "events.jsonl"
            yield compare(
                f"`offby watch`, {SEGMENTS:,} segments over {days} days",
                lambda path=path: watch(path),
                {"with --no-drift": lambda path=path: watch(path, "--no-drift")},
                items=write(path, rows),
                target=1 / 1.1,
            )
