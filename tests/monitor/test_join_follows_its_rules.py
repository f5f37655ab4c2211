import math
import pickle
import random
import time

import numpy as np
import pytest

import offby
from offby.monitor import LabelJoin, Pair

T = 1_700_000_000


class PlainJoin:
    """The documented rules, in dictionaries."""

    def __init__(self, timeout, limit):
        self.timeout, self.limit, self.clock = timeout, limit, -math.inf
        self.tables = {"prediction": {}, "label": {}, "paired": {}}
        self.lapsed, self.evicted = dict.fromkeys(self.tables, 0), dict.fromkeys(self.tables, 0)
        self.matched = self.duplicates = 0

    def add(self, kind, id, t, value):
        self.clock = max(self.clock, t)
        for name, table in self.tables.items():
            for old in [i for i, row in table.items() if row[0] < self.clock - self.timeout]:
                self.lapse(name, old)
        if self.holds("paired", id, t):
            self.duplicates += 1
            return None
        here = {name: self.holds(name, id, t) for name in ("prediction", "label")}
        other = "label" if kind == "prediction" else "prediction"
        if here[kind]:
            self.duplicates += 1
        elif here[other]:
            both = {kind: (None, t, value), other: self.tables[other].pop(id)}
            _, t, (y_pred, w, key) = both["prediction"]
            self.keep("paired", id, t, None)
            self.matched += 1
            return Pair(both["label"][2], y_pred, t, w, key)
        else:
            self.keep(kind, id, t, value)
        return None

    def holds(self, name, id, t):
        if id in self.tables[name] and abs(t - self.tables[name][id][1]) > self.timeout:
            self.lapse(name, id)
        return id in self.tables[name]

    def lapse(self, name, id):
        del self.tables[name][id]
        self.lapsed[name] += 1

    def keep(self, name, id, t, value):
        table = self.tables[name]
        if len(table) == self.limit:
            del table[next(iter(table))]
            self.evicted[name] += 1
        table[id] = (self.clock, t, value)

    def counts(self):
        return {
            "matched": self.matched,
            "pending": len(self.tables["prediction"]),
            "expired": self.lapsed["prediction"],
            "evicted": self.evicted["prediction"],
            "early": len(self.tables["label"]),
            "unmatched": self.lapsed["label"] + self.evicted["label"],
            "duplicates": self.duplicates,
        }


@pytest.mark.parametrize(("timeout", "limit"), [(50, 10_000), (400, 30), (900, 300), (5, 1)])
def test_it_runs_in_lockstep_with_dictionaries_through_saves(timeout, limit):
    rng = random.Random(timeout)
    join, plain = LabelJoin(f"{timeout}s", limit), PlainJoin(timeout, limit)
    for step in range(5000):
        id, t = step // 3 + rng.randrange(-60, 60), T + step + rng.randrange(-80, 10)
        if rng.random() < 0.6:
            y_pred, w, key = rng.random(), rng.random(), rng.choice([None, "a", step, (step, "b")])
            pair = join.add_prediction(id, y_pred, t=t, w=w, key=key)
            assert pair == plain.add("prediction", id, t, (y_pred, w, key))
        else:
            assert join.add_label(str(id), step, t=t) == plain.add("label", id, t, step)
        assert plain.counts().items() <= join.to_dict().items()
        if step % 997 == 0:
            join = offby.loads(offby.dumps(join))


def test_a_pair_has_the_time_of_its_prediction_in_either_order():
    join = LabelJoin("3d", models=2)
    assert join.add_label("a", 5, t=T + 200_000) is None
    assert join.add_prediction("a", [4, 6], t=T, key="x") == (5, (4, 6), T, 1, "x")
    assert join.add_prediction("b", [1, 2], t=T + 1) is None
    assert join.add_label("b", 3).t == T + 1


def test_a_resent_pair_is_not_counted_twice():
    join = LabelJoin()
    made = [[join.add_prediction(1, 2, t=T), join.add_label(1, 3, t=T)][1] for _ in range(2)]
    assert made == [(3, 2, T, 1, None), None]
    assert (join.matched, join.duplicates, join.pending, join.early) == (1, 2, 0, 0)


def test_an_untimed_label_that_comes_before_any_clock_waits_one_timeout():
    join = LabelJoin("10s")
    join.add_label("kept", 1)
    join.add_label("dropped", 1)
    assert join.add_prediction("kept", 2, t=T) is not None
    join.advance(T + 10)
    assert join.early == 1
    join.advance(T + 11)
    assert (join.early, join.unmatched) == (0, 1)


def test_coverage_counts_every_prediction():
    join = LabelJoin("10s", max_pending=2)
    assert math.isnan(join.coverage)
    for id in range(4):
        join.add_prediction(id, 1, t=T + 4 * id)
    join.add_label(3, 1)
    join.advance(T + 19)
    join.add_prediction(4, 1, t=T + 19)
    assert (join.matched, join.evicted, join.expired, join.pending) == (1, 2, 1, 1)
    assert join.coverage == 0.2


def test_state_stays_small_when_every_prediction_has_a_new_key():
    join = LabelJoin("10s")
    for i in range(20_000):
        join.add_prediction(i, i, t=T + i, key=f"user-{i}")
    assert len(offby.dumps(join)) < 20_000
    assert join.add_label(19_995, 0).key == "user-19995"


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"id": 1.5}, TypeError),
        ({"id": None}, TypeError),
        ({"y_pred": "3"}, TypeError),
        ({"key": object()}, TypeError),
        ({"key": "k" * 1001}, ValueError),
        ({"t": None}, ValueError),
        ({"t": T * 10}, ValueError),
        ({"t": time.time() + 1e8}, ValueError),
    ],
)
def test_a_refused_call_changes_nothing(change, error):
    join = LabelJoin()
    join.add_prediction(np.int64(7), np.float32(2), t=T, key=np.int64(3))
    before = offby.dumps(join)
    with pytest.raises(error):
        join.add_prediction(**{"id": 1, "y_pred": 2.0, "t": T, **change})
    assert offby.dumps(join) == before
    assert pickle.loads(pickle.dumps(join)).add_label("7", 1) == (1, 2, T, 1, 3)


@pytest.mark.parametrize("settings", [{"max_pending": 0}, {"max_pending": 10**12}, {"models": -1}])
def test_sizes_past_the_limits_are_refused(settings):
    with pytest.raises(ValueError, match="must be from"):
        LabelJoin(**settings)
