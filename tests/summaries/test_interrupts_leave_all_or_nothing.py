"""A signal whose handler raises, as Ctrl-C's does, never leaves half a batch or half a merge."""

import copy
import faulthandler
import functools
import inspect
import itertools
import signal
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest

import offby
import offby.river
from offby.inputs.reading import read_batches
from offby.kernels.interrupts import Uninterrupted

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")

METRICS = ["rmse", "p95", "d2:1.5", offby.Metric("own", lambda y, p: y > p)]
LONG, N_POINTS = (3000, 14) if offby.COMPILED else (140, 3)
SKIP = {"on_invalid": "skip"}


class Interrupt(BaseException):
    pass


def interrupt(*_):
    raise Interrupt


@pytest.fixture(autouse=True)
def handlers():
    numbers = signal.SIGUSR1, signal.SIGUSR2
    old = [signal.signal(number, interrupt) for number in numbers]
    yield
    assert all(signal.getsignal(number) is interrupt for number in numbers)
    for number, handler in zip(numbers, old, strict=True):
        signal.signal(number, handler)


SINGLE = {
    "Errors": lambda: offby.Errors(METRICS, **SKIP),
    "Rolling": lambda: offby.Rolling(500, METRICS, **SKIP),
    "TimeRolling": lambda: offby.TimeRolling("30d", metrics=METRICS, **SKIP),
    "Decayed": lambda: offby.Decayed("10d", METRICS, **SKIP),
    "Intervals": lambda: offby.Intervals(**SKIP),
    "Drift": lambda: offby.Drift(500, **SKIP),
    "Drift on time": lambda: offby.Drift("7d", **SKIP),
}
MAKERS = {
    **SINGLE,
    **{f"Grouped {n}": lambda n=n: offby.Grouped(SINGLE[n](), 3) for n in SINGLE},
    "MultiOutput": lambda: offby.MultiOutput(offby.Errors(**SKIP)),
    "Comparison": lambda: offby.Comparison(["a", "b"], **SKIP),
    "Comparison by key": lambda: offby.Comparison(["a", "b"], loss="poisson", **SKIP),
    "Scores": lambda: offby.Scores(by="key"),
    "river R2": lambda: offby.river.R2(**SKIP),
    "river window": lambda: offby.river.MAE(window=500, **SKIP),
}


def feeder(name, n, seed):
    """Later seeds bring new keys, later times and larger errors."""
    rng = np.random.default_rng(seed)
    y = rng.gamma(9, 1, n)
    p = y + rng.normal(0, 1 + seed, n) * np.linspace(1, 3, n)
    p[n // 2] = np.nan
    t, key = 1.6e9 + 86400 * (10 * seed + rng.uniform(0, 10, n)), rng.integers(2 + seed, size=n)
    where = {"t": t} if any(word in name for word in ("Time", "Decayed", "Drift")) else {}
    where |= {"key": key} if "Grouped" in name or "key" in name else {}
    if name == "Scores":
        return lambda scores: scores.update({"y_true": y, "y_pred": p, "key": key})
    if name == "MultiOutput":
        y, p = np.c_[y, y], np.c_[p, p + 1]
    p = [p, p + 1] if "Comparison" in name else p
    return lambda summary: summary.update_many(y, p, **where)


def changes(name, start):
    yield from (feeder(name, n, seed) for n, seed in ((20, 0), (20, 3), (LONG, 3)))
    feeder(name, 100, 3)(other := MAKERS[name]())
    if not start._refusal(other):
        yield lambda summary: summary.merge(other)


def at_step(step, call):
    """Sends a signal as the call enters its Python function number `step`, counted from 0."""
    steps = itertools.count()

    def watch(frame, event, _):
        # Closing a generator is a call too, but one in which Python looks for no signal.
        is_step = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if is_step and next(steps) == step:
            signal.raise_signal(signal.SIGUSR1)

    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(None)
    return next(steps)


def after_seconds(seconds, call):
    old = signal.signal(signal.SIGALRM, interrupt)
    limit = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            call()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, old)
        signal.setitimer(signal.ITIMER_REAL, *limit)


@pytest.mark.parametrize("name", MAKERS)
def test_the_state_is_the_one_before_or_the_one_after(name):
    feeder(name, 490 if "Drift" in name else 100, 0)(start := MAKERS[name]())
    for change in changes(name, start):
        before, done = offby.dumps(copy.copy(start)), copy.copy(start)
        change(copy.copy(start))  # fills any caches
        n_steps = at_step(-1, functools.partial(change, copy.copy(start)))
        began = time.perf_counter()
        change(done)
        seconds, after = time.perf_counter() - began, offby.dumps(done)
        assert before != after
        steps = np.unique(np.linspace(0, n_steps - 1, N_POINTS).astype(int)).tolist()
        ways = [functools.partial(at_step, step) for step in steps]
        ways += [
            functools.partial(after_seconds, seconds * (k + 1) / N_POINTS) for k in range(N_POINTS)
        ]
        for way in ways:
            summary, was_interrupted = copy.copy(start), False
            try:
                way(functools.partial(change, summary))
            except Interrupt:
                was_interrupted = True
            assert was_interrupted or way.func is after_seconds
            saved = offby.dumps(summary)
            assert saved == after or (saved == before and was_interrupted), way
            assert type(offby.loads(saved)) is type(start)


@pytest.mark.parametrize("method", ["add", "add_rows", "add_batches"])
def test_each_way_into_a_table_is_all_or_nothing(method):
    rows = {"y_true": [1, None, 3], "a": [2, 2, None], "b": [3, 3, 3], "k": ["1", "2", "3"]}
    start = offby.score(
        {n: v[:1] for n, v in rows.items()} | {"j": ["7"]}, pred=["a", "b"], by=["k", "j"]
    )
    (batch,) = read_batches(rows | {"j": ["7", "8", "9"]}, start.schema)
    keys, _, table = start.rows("a")
    change = {
        "add": lambda scores: scores.add(batch),
        "add_rows": lambda scores: scores.add_rows("b", table, [("5", *keys[0][1:])]),
        "add_batches": lambda s: s.add_batches(replace(b, has_text_keys=True) for b in [batch]),
    }[method]
    states = {offby.dumps(start)}
    for step in (change, *[lambda scores: scores.add(batch)] * (method == "add_batches")):
        step(done := copy.copy(start))  # a batch may be in, with its keys not yet retyped
        states.add(offby.dumps(done))
    n_steps = at_step(-1, functools.partial(change, copy.copy(start)))
    for step in range(0, n_steps, 1 if offby.COMPILED else n_steps // 20 + 1):
        with pytest.raises(Interrupt):
            at_step(step, functools.partial(change, scores := copy.copy(start)))
        assert offby.dumps(scores) in states, step


def test_signals_wait_for_the_outermost_block_and_none_is_lost():
    seen = []
    signal.signal(signal.SIGUSR2, lambda *_: seen.append("handled"))

    def change():
        with Uninterrupted():
            with Uninterrupted():
                signal.raise_signal(signal.SIGUSR1)
                signal.raise_signal(signal.SIGUSR2)
            seen.append("changed")

    with pytest.raises(Interrupt):
        change()
    signal.signal(signal.SIGUSR2, interrupt)
    assert seen == ["changed", "handled"]


def test_another_thread_holds_nothing_back():
    inside, leave = threading.Event(), threading.Event()

    def hold():
        with Uninterrupted():
            inside.set()
            leave.wait()

    (thread := threading.Thread(target=hold)).start()
    inside.wait()
    with pytest.raises(Interrupt):
        signal.raise_signal(signal.SIGUSR1)
    leave.set()
    thread.join()


def test_a_handler_that_a_library_put_in_front_of_pythons_stays(tmp_path):
    with (tmp_path / "trace").open("w") as file:
        faulthandler.register(signal.SIGUSR1, file, chain=True)
        with Uninterrupted():
            pass
        with pytest.raises(Interrupt):
            signal.raise_signal(signal.SIGUSR1)
        faulthandler.unregister(signal.SIGUSR1)
    assert "test_a_handler_that" in (tmp_path / "trace").read_text()
