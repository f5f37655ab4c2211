"""How fast are drift detection, intervals and comparison, beside river?"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from river import drift, metrics

import offby
from benchmarks.harness import Result, compare
from offby.inference import Comparison, Drift, Intervals

N = 1_000_000


def each(make: Callable[[], Any], *columns: list[Any]) -> Callable[[], None]:
    """One `update` a sample on a new object, so a detector's time includes its reference."""

    def one() -> None:
        update = make().update
        for value in columns[0]:
            update(value)

    def two() -> None:
        update = make().update
        for first, second in zip(*columns, strict=True):
            update(first, second)

    return one if len(columns) == 1 else two


def run() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    y = rng.normal(100, 20, N)
    p, q = y + rng.normal(size=(2, N))
    ys, ps, qs = y.tolist(), p.tolist(), q.tolist()

    def adwin() -> None:
        update = drift.ADWIN().update
        for y_true, y_pred in zip(ys, ps, strict=True):
            update(abs(y_pred - y_true))

    per_sample = {"river ADWIN": adwin}
    yield compare("Drift.update", each(Drift, ys, ps), per_sample, items=N, target=3)
    on_errors = {"river ADWIN, given the errors": each(drift.ADWIN, np.abs(p - y).tolist())}
    yield compare("Drift.update", each(Drift, ys, ps), on_errors, items=N)
    yield compare(
        "Drift.update_many", lambda: Drift().update_many(y, p), on_errors, items=N, target=6
    )

    first = {"river ADWIN, given the errors": each(drift.ADWIN, np.abs(p - y)[:5000].tolist())}
    yield compare(
        "Drift.update_many, the reference alone",
        lambda: Drift().update_many(y[:5000], p[:5000]),
        first,
        items=5000,
    )

    keys = rng.integers(10, size=N)

    def adwin_by_key() -> None:
        detectors = [drift.ADWIN() for _ in range(10)]
        for key, error in zip(keys.tolist(), np.abs(p - y).tolist(), strict=True):
            detectors[key].update(error)

    yield compare(
        "Grouped(Drift).update_many, 10 keys",
        lambda: offby.Grouped(Drift()).update_many(y, p, key=keys),
        {"river ADWIN": adwin_by_key},
        items=N,
    )

    river_mae = {"river MAE, no interval": each(metrics.MAE, ys, ps)}
    yield compare("Intervals.update", each(Intervals, ys, ps), river_mae, items=N)
    yield compare(
        "Intervals.update_many", lambda: Intervals().update_many(y, p), river_mae, items=N
    )

    def two_maes() -> None:
        first, second = metrics.MAE().update, metrics.MAE().update
        for y_true, old, new in zip(ys, ps, qs, strict=True):
            first(y_true, old)
            second(y_true, new)

    both = each(lambda: Comparison(["a", "b"]), ys, list(zip(ps, qs, strict=True)))
    yield compare("Comparison.update, 2 models", both, {"two river MAEs": two_maes}, items=N)
