"""Large batches use the cores, small ones start no thread, and forking stays safe."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import offby
from tests import oracle

pytestmark = pytest.mark.skipif(not offby.COMPILED, reason="too slow uncompiled")
N = 2_200_000


@pytest.fixture
def started(monkeypatch):
    """The threads that start."""
    threads, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda t: (threads.append(t), start(t)))
    yield threads
    offby.set_threads(None)


@pytest.mark.parametrize("metrics", [None, ["rmse", "p95", "rmsle"]])
@pytest.mark.parametrize("n_keys", [1, 7, 30_000])
def test_any_number_of_threads_gives_the_same_figures(started, n_keys, metrics):
    y, p, w = oracle.stream("offset 1e9", "weighted", N)
    y[::1001] = np.nan
    # New keys come to the very end, so that each thread meets some that the first never saw.
    numbers = np.random.default_rng(0).integers(1 + np.arange(N) * n_keys // N)
    frame = pl.DataFrame(
        {"y_true": y, "y_pred": p, "w": w, "k": "k" + pl.Series(numbers).cast(str)}
    )
    results = []
    for threads in (1, 2, 5):
        offby.set_threads(threads)
        groups = offby.Grouped(offby.Errors(metrics, on_invalid="skip"))
        groups.update_many(y, p, w, key=frame["k"])
        whole = groups.template
        whole.update_many(y, p, w)
        assert whole.to_dict() == pytest.approx(groups.total().to_dict(), rel=1e-12)
        results.append(groups.to_frame())
        assert bool(started) == (threads > 1)
    counted = frame.filter((pl.col("w") > 0) | pl.col("y_true").is_nan())
    expected = counted.group_by("k", maintain_order=True).len()
    for result in results:
        assert result.key.tolist() == expected["k"].to_list()
        assert (result["count"] + result.skipped).tolist() == expected["len"].to_list()
        np.testing.assert_allclose(result.iloc[:, 1:], results[0].iloc[:, 1:], 1e-11, 1e-11)


def test_a_small_call_starts_no_thread_and_a_large_one_leaves_none(started):
    offby.set_threads(4)
    y = np.ones(N)
    offby.score({"y_true": y[:50_000], "y_pred": y[:50_000], "k": ["a"] * 50_000}, by="k")
    assert not started
    assert offby.mae(y, 3 * y) == 2
    assert len(started) == 3
    assert not any(thread.is_alive() for thread in started)


def test_a_refusal_late_in_a_large_batch_changes_nothing():
    y = np.ones(N)
    y[-2] = np.inf
    for summary, where in (
        (offby.Errors(), {}),
        (offby.Grouped(offby.Errors()), {"key": np.arange(N) % 3}),
    ):
        with pytest.raises(ValueError, match=rf"y_true\[{N - 2}\] is infinite"):
            summary.update_many(y, y, **where)
        assert offby.dumps(summary) == offby.dumps(summary.fresh())


def test_the_count_can_be_set_and_is_checked(started, monkeypatch):
    monkeypatch.setenv("OFFBY_THREADS", "1")
    assert offby.mae(np.ones(N), np.ones(N)) == 0
    assert not started
    monkeypatch.setenv("OFFBY_THREADS", "many")
    with pytest.raises(ValueError, match="OFFBY_THREADS"):
        offby.mae(np.ones(N), np.ones(N))
    with pytest.raises(ValueError, match="number of threads"):
        offby.set_threads(0)


def test_one_objects_lock_holds_up_no_other():
    busy, free = offby.Errors(), offby.Errors()
    with busy.locked(), ThreadPoolExecutor(1) as pool:
        pool.submit(free.update_many, [1], [3]).result(timeout=30)
    assert free.mae == 2


def test_merges_in_both_directions_do_not_deadlock():
    pair = offby.Grouped(offby.Errors()), offby.Grouped(offby.Errors())
    with ThreadPoolExecutor(2) as pool:
        jobs = [
            pool.submit(lambda a, b: [a.merge(b) for _ in range(2000)], *p)
            for p in (pair, pair[::-1])
        ]
        assert [len(job.result(timeout=60)) for job in jobs] == [2000, 2000]


FORKS = """
import os, signal, threading, warnings, numpy as np, offby
warnings.simplefilter("ignore")
y, groups, stop = np.ones(1_100_000), offby.Grouped(offby.Rolling(10**7)), threading.Event()
errors = offby.Errors()
def write():
    while not stop.is_set():
        errors.update_many(y, y)
        groups.reset()
        groups.update_many(y, y, key=np.arange(len(y)) % 2)
writer = threading.Thread(target=write)
writer.start()
codes = []
for _ in range(10):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        errors.update_many(y, y)
        os._exit(errors.count % len(y) != 0 or groups.count % len(y) != 0)
    codes.append(os.waitpid(child, 0)[1])
stop.set()
print(set(codes))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_child_inherits_no_held_lock_and_no_half_batch(python):
    assert python(FORKS).strip() == "{0}"
