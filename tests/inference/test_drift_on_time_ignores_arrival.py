"""The same events give the same episodes, however they are ordered, split, settled or saved."""

import contextlib
import copy

import numpy as np
import pytest

import offby
from benchmarks.drift_streams import DAY, START, events
from tests.inference.test_inference_state import forgeries


def make(days=24, rate=0.02):
    rng = np.random.default_rng(0)
    t, y, error = events(rng, rate, days)
    key, day = rng.integers(12, size=t.size), (t - START) / DAY
    faults = [(day > 3) & (day < 3.3), (day > 12) & (day < 15) & (key == 5), day > 22]
    error *= np.select(faults, [30, 2.2, 3], 1)
    error[rng.random(t.size) < 0.01] = np.nan
    return y, y + error, rng.uniform(0.5, 2, t.size), t, key


COLUMNS = make()
ALL = np.arange(len(COLUMNS[0]))


def fed(rows, drift=None):
    drift = drift or offby.Drift("7d", on_invalid="skip")
    drift.update_many(*(column[rows] for column in COLUMNS))
    return drift


def told(drift):
    return [(e.onset_time, e.raised_time, e.cleared_time, str(e)) for e in drift.episodes]


@pytest.fixture(scope="module")
def whole():
    drift = fed(ALL)
    assert [e.scope for e in drift.episodes] == ["all", "segments", "all"]
    return drift


def test_order_batches_and_readings_change_nothing(whole):
    rng = np.random.default_rng(1)
    for order in (ALL, rng.permutation(ALL), np.argsort(ALL + rng.exponential(900, ALL.size))):
        drift = offby.Drift("7d", on_invalid="skip")
        for rows in np.array_split(order, 7 if order[0] > 1000 else 90):
            fed(rows, drift).drifting  # noqa: B018
        assert (told(drift), drift.to_dict()) == (told(whole), whole.to_dict())


def test_one_by_one_and_in_a_grouped_equal_a_batch():
    rows, drift = ALL[:7000], offby.Drift("7d", on_invalid="skip")
    grouped, raised = offby.Grouped(drift), 0
    for sample in zip(*(column[rows].tolist() for column in COLUMNS), strict=True):
        drift.update(*sample)
        raised += drift.drift_detected
    y, p, w, t, _ = (column[rows] for column in COLUMNS)
    grouped.update_many(y, p, w, key=np.zeros(7000), t=t)
    assert (told(drift), raised) == (told(fed(rows)), 1)
    assert [found[:3] for found in told(grouped[0])] == [found[:3] for found in told(drift)]


def test_a_merge_equals_one_pass(whole):
    for shard in (COLUMNS[4] % 3, ALL // 15_000):
        merged = offby.merge(fed(ALL[shard == k]) for k in (2, 0, 1))
        assert (told(merged), merged.to_dict()) == (told(whole), whole.to_dict())
    with pytest.raises(ValueError, match="the tolerance differs"):
        whole.merge(offby.Drift("7d", 0.2))
    with pytest.raises(ValueError, match="no common order"):
        whole.merge(offby.Drift())


def test_scores_in_place_of_rows_give_the_same_times(whole):
    y, p, _, t, key = COLUMNS
    drift, rows = offby.Drift("7d"), offby.Drift("7d", on_invalid="skip")
    data = {"y_true": y, "y_pred": p, "t": t, "key": key}
    drift.add_scores(offby.score(data, by="key", time="t", every="15m"))
    rows.update_many(y, p, t=t, key=key)
    assert (told(drift), drift.count) == (told(rows), whole.count)


@pytest.mark.parametrize("pieces", [5, 150])
def test_settling_and_restarts_change_nothing_and_bound_the_memory(whole, pieces):
    drift = offby.Drift("7d", on_invalid="skip")
    for rows in np.array_split(ALL, pieces):
        fed(rows, drift).settle(COLUMNS[3][rows[-1]])
        drift = offby.loads(offby.dumps(drift))
    assert told(drift) == told(whole)
    assert len(drift.detector.store.segments) <= 12 * 11
    with pytest.raises(ValueError, match="let go of old steps"):
        drift.merge(drift.fresh())


def test_keys_that_come_and_go_are_let_go():
    drift = offby.Drift("7d")
    for day in range(60):
        t = START + DAY * (day + np.linspace(0, 0.99, 200))
        drift.update_many(0 * t, np.sin(t), t=t, key=100 * day + np.arange(200) // 2)
        drift.settle(t[-1])
        assert not drift.drifting
    assert len(offby.loads(offby.dumps(drift)).detector.store.index) < 2000


def test_a_stray_time_harms_nothing(whole):
    drift = fed(ALL)
    drift.update_many([100, 100], [103, 103], t=[0, START + 5000 * DAY], key=[1, 1])
    assert [e.scope for e in drift.episodes] == [e.scope for e in whole.episodes]


@pytest.mark.parametrize("is_settled", [False, True])
def test_forged_state_is_refused_or_usable(is_settled):
    original, refused = fed(ALL[:5500:4], offby.Drift("2d", on_invalid="skip")), 0
    original.reset("1d", t=START - DAY)
    if is_settled:
        original.settle(COLUMNS[3][5500])
    assert original.drifting
    for content in forgeries(original._content()):
        forged = type("Forged", (offby.Drift,), {"_content": lambda _, c=content: c})
        try:
            loaded = offby.loads(offby.dumps(forged(**original._settings())))
        except ValueError:
            refused += 1
        else:
            with contextlib.suppress(ValueError):
                repr(fed(ALL[5500:5600], copy.copy(loaded))), told(loaded)
    assert refused > 100
