"""Threads lose nothing, memory stays bounded, and no misuse or forged state crashes the process."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import offby
from tests import forgery
from tests.examples import EXAMPLES


def test_forged_states_are_refused_or_harmless(python):
    rounds = 600 if offby.COMPILED else 100
    opened = int(python(f"from tests import forgery; print(forgery.run({rounds}))"))
    assert opened > 0


@pytest.mark.parametrize(
    "header", [b"[" * 100_000, b"1", b'{"$kind":"eval"}', b'{"$bytes":99}', b"\xff", b"1" * 9999]
)
def test_a_nonsense_header_is_corrupt(header):
    with pytest.raises(ValueError, match="corrupt"):
        offby.loads(forgery.wrap(header, b""))


MISUSE = """
import contextlib, importlib, inspect, offby
from offby.summaries import accumulator, summary
from offby.summaries import steps

classes = [getattr(offby, name) for name in offby.__all__ if name[0].isupper()]
classes += [accumulator.Accumulator, summary.Summary, steps.Steps]
calls = 0
for cls in filter(inspect.isclass, classes):
    class Careless(cls):
        def __init__(self): pass
    for name in dir(cls):
        if name in ("__class__", "__del__"):
            continue
        for arguments in [(), (1,), (1.0, 2.0), ([1.0], [2.0]), ("rmse",), (None,), "self"]:
            for options in [{}, {"t": 1}, {"key": "a"}, {"t": [1], "key": ["a"]}]:
                with contextlib.suppress(Exception):
                    calls += 1
                    raw = Careless()
                    getattr(raw, name)(*([raw] if arguments == "self" else arguments), **options)
    for use in (offby.dumps, offby.Grouped, offby.MultiOutput, offby.Errors().merge):
        with contextlib.suppress(Exception):
            use(Careless())
print(calls)
"""


def test_a_skipped_init_never_crashes(python):
    assert int(python(MISUSE)) > 1000


@pytest.mark.parametrize("make", [offby.Errors, lambda: offby.Rolling(2)])
def test_a_second_init_is_refused_and_changes_nothing(make):
    accumulator = make()
    accumulator.update(1, 3)
    with pytest.raises(RuntimeError, match="twice"):
        accumulator.__init__(*([9] if isinstance(accumulator, offby.Rolling) else ["p95"]))
    assert accumulator.mae == 2


@pytest.mark.parametrize(
    "name", ["errors-on-request", "time-rolling", "decayed-by-time", "grouped"]
)
def test_merging_with_itself_doubles(name):
    twice = EXAMPLES[name]()
    twice.merge(twice)
    assert offby.dumps(twice) == offby.dumps(offby.merge([EXAMPLES[name](), EXAMPLES[name]()]))
    assert twice.count == 2 * EXAMPLES[name]().count


def test_a_list_that_shrinks_while_it_is_read():
    class Saboteur:
        def __float__(self):
            values.clear()
            return 1.0

    values = [1.0, Saboteur(), *[1.0] * 100]
    with pytest.raises(ValueError, match="changed its length"):
        offby.Errors().update_many(values, [1.0] * 102)


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("restless_threads")
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("kind", ["Errors", "Rolling", "TimeRolling", "Decayed"])
def test_threads_lose_nothing_and_see_whole_calls(kind, grouped):
    names = ["mae", "bias", "p95"]
    first = {"Errors": [], "Rolling": [10**6], "TimeRolling": ["1d", "1h"], "Decayed": ["1d"]}[kind]
    shared = getattr(offby, kind)(*first, names)
    shared = offby.Grouped(shared) if grouped else shared
    rounds = 300 if offby.COMPILED else 15

    def write(thread):
        for i in range(rounds):
            where = {"t": i * 100.0} if kind in ("TimeRolling", "Decayed") else {}
            where |= {"key": i // 10} if grouped else {}
            shared.update(thread, thread + 2, **where)
            shared.update_many([0] * 30, [2] * 30, **{k: [v] * 30 for k, v in where.items()})

    def read():
        for i in range(rounds // 10 + 1):
            view = offby.loads(offby.dumps(shared)) if i % 2 else shared
            figures = (view.total() if grouped else view).to_dict()
            assert figures["count"] % 31 <= 3  # each writer is at most one `update` into a round
            if figures["count"]:
                assert [figures[name] for name in names] == pytest.approx([2, 2, 2])

    with ThreadPoolExecutor(5) as pool:
        jobs = [*(pool.submit(write, i) for i in range(3)), pool.submit(read), pool.submit(read)]
        for job in jobs:
            job.result()
    assert shared.count == 3 * 31 * rounds


def held_by(make):
    make()
    tracemalloc.start()
    kept = make()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del kept
    return size


@pytest.mark.skipif(not offby.COMPILED, reason="plain Python objects are larger")
class TestMemory:
    def test_errors_stays_under_a_kilobyte(self):
        column = np.arange(100_000.0)

        def make():
            errors = offby.Errors()
            errors.update_many(column, column + 1)
            return errors

        assert held_by(make) < 1000

    @pytest.mark.parametrize("per_step", [1, 5000])
    def test_a_segment_of_sixty_steps_stays_under_ten_kilobytes(self, per_step):
        n_keys = 200 if per_step == 1 else 20
        keys = np.tile([f"route-{i}" for i in range(n_keys)], per_step)
        values = np.ones(len(keys))

        def make():
            grouped = offby.Grouped(offby.TimeRolling("1h"))
            for minute in range(70):
                grouped.update_many(values, values, key=keys, t=values * 60 * minute)
            assert grouped.count == 60 * len(keys)
            return grouped

        assert held_by(make) < 10_000 * n_keys + 5000

    def test_a_window_holds_only_what_it_was_given(self):
        def make():
            windows = offby.Rolling(100_000_000), offby.TimeRolling("1d", "1s")
            windows[0].update(1, 2)
            windows[1].update(1, 2, t=0)
            return [window for window in windows if window.rmse]

        assert held_by(make) < 5000
