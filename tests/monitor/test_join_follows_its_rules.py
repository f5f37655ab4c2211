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
    """The documented rules, in lists of `[id, since, t, value]`."""

    def __init__(self, timeout, limit):
        self.timeout, self.limit, self.clock = timeout, limit, -math.inf
        self.tables = {"prediction": [], "label": [], "paired": []}
        self.lapsed = dict.fromkeys(self.tables, 0)
        self.matched = self.duplicates = self.conflicts = 0

    def add(self, kind, id, t, value):
        self.clock = max(self.clock, t)
        for name, table in self.tables.items():
            while table and table[0][1] < self.clock - self.timeout:
                table.pop(0)
                self.lapsed[name] += 1
        [paired, prediction, label] = (
            next(iter(self.near(name, id, t, kind)), None)
            for name in ("paired", "prediction", "label")
        )
        if kind == "prediction" and (prediction or paired):
            self.duplicates += 1
            if prediction and t < prediction[2]:
                prediction[2:] = t, value
            return None
        if kind == "label" and (first := paired or label):
            self.duplicates += first[3] == value
            self.conflicts += first[3] != value
            if paired or not prediction:
                return None
        if not (label if kind == "prediction" else prediction):
            self.keep(kind, id, t, value)
            return None
        for name, row in (("prediction", prediction), ("label", label)):
            if row:
                self.tables[name].remove(row)
        t, (y_pred, w, key) = prediction[2:] if prediction else (t, value)
        y_true = label[3] if label else value
        self.keep("paired", id, t, y_true)
        self.matched += 1
        return Pair(y_true, y_pred, t, w, key)

    def near(self, name, id, t, kind):
        """A label also repeats one that it follows within the timeout."""
        last = 1 if (name, kind) == ("paired", "label") else 2
        rows = [row for row in self.tables[name] if row[0] == id]
        return [row for row in rows if row[2] - self.timeout <= t <= row[last] + self.timeout]

    def keep(self, name, id, t, value):
        table = self.tables[name]
        if len(table) == self.limit:
            assert name == "paired"  # or a sample would be taken
            table.pop(0)
        table.append([id, self.clock, t, value])

    def counts(self):
        return {
            "matched": self.matched,
            "pending": len(self.tables["prediction"]),
            "expired": self.lapsed["prediction"],
            "evicted": 0,
            "early": len(self.tables["label"]),
            "unmatched": self.lapsed["label"],
            "duplicates": self.duplicates,
            "conflicts": self.conflicts,
        }


@pytest.mark.parametrize(("timeout", "limit"), [(50, 10_000), (400, 200), (900, 300), (5, 100)])
def test_it_runs_in_lockstep_with_plain_lists_through_saves(timeout, limit):
    rng = random.Random(timeout)
    join, plain = LabelJoin(f"{timeout}s", limit), PlainJoin(timeout, limit)
    join.advance(T - 100)
    for step in range(5000):
        id, t = step // 3 + rng.randrange(-60, 60), T + step + rng.randrange(-80, 10)
        kind = "prediction" if rng.random() < 0.6 else "label"
        if any(len(plain.near(name, id, t, kind)) > 1 for name in plain.tables):
            continue  # the id was used again, and this event could belong to either use
        if kind == "prediction":
            y_pred, w, key = rng.random(), rng.random(), rng.choice([None, "a", step, (step, "b")])
            pair = join.add_prediction(id, y_pred, t=t, w=w, key=key)
            assert pair == plain.add(kind, id, t, (y_pred, w, key))
        else:
            assert join.add_label(str(id), step % 3, t=t) == plain.add(kind, id, t, step % 3)
        assert plain.counts().items() <= join.to_dict().items()
        if step % 997 == 0:
            join = offby.loads(offby.dumps(join))


def test_one_stray_time_expires_nothing():
    join = LabelJoin("1h")
    for id in range(100):
        join.add_prediction(id, 1, t=T + id + 86400 * (id == 50))
    join.add_label(7, 2, t=0)
    assert [join.add_label(id, 2, t=T + 200) is not None for id in range(100)].count(True) == 99


def test_a_missing_label_is_no_label():
    join = LabelJoin()
    join.add_prediction(1, 30, t=T)
    assert [join.add_label(1, y) for y in (None, math.nan, 34)] == [
        None,
        None,
        (34, 30, T, 1, None),
    ]
    assert (join.null_labels, join.duplicates) == (2, 0)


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
    join.add_prediction(0, 1, t=T)
    join.add_label(0, 1)
    join.add_prediction(1, 1, t=T)
    join.advance(T + 19)
    for id in range(2, 5):
        join.add_prediction(id, 1, t=T + 19)
    assert (join.matched, join.evicted, join.expired, join.pending) == (1, 1, 1, 2)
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
