import math
import pickle
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import offby
import offby.river
from offby.river import MAE, MAPE, MSE, R2, RMSE, RMSLE

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"


@pytest.mark.parametrize("method", ["update", "revert"])
@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ((math.nan, 1.0), "y_true is missing"),
        ((1.0, None), "y_pred is missing"),
        ((1.0, math.inf), "y_pred is infinite"),
        ((1.0, 1.0, -1.0), "w is negative"),
        ((-1.0, 1.0), "values above -1"),
    ],
)
def test_an_invalid_sample_changes_nothing(method, sample, message):
    metric = RMSLE()
    metric.update(1.0, 2.0)
    before = offby.dumps(metric)
    with pytest.raises(ValueError, match=message):
        getattr(metric, method)(*sample)
    assert offby.dumps(metric) == before


def test_a_bad_batch_changes_nothing():
    metric, y_pred = R2(), np.ones(5000)
    y_pred[4999] = math.nan
    with pytest.raises(ValueError, match=r"y_pred\[4999\]"):
        metric.update_many(np.arange(5000), y_pred)
    assert offby.dumps(metric) == offby.dumps(R2())


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: MAE().revert(1.0, 2.0), "never added"),
        (lambda: MAPE().revert(0.0, 2.0), "never added"),
        (lambda: MAE(on_invalid="skip").revert(None, 2.0), "none was skipped"),
        (lambda: MAE(3).revert(1.0, 2.0), "cannot revert"),
        (lambda: MAE(3).merge(MAE(3)), "no common order"),
        (lambda: MAE().merge(MAE(3)), "window differs"),
        (lambda: MSE().merge(RMSE()), "cannot merge RMSE into MSE"),
        (lambda: MAE().merge(offby.Errors()), "cannot merge Errors"),
        (lambda: MAE(0), "window must be from 1"),
        (lambda: MAE(10**12), "window must be from 1"),
        (lambda: MAE(on_invalid="ignore"), "on_invalid"),
        (lambda: MAE(3).clone({"window": None}, include_attributes=True), "keep the window"),
    ],
)
def test_refusals_name_the_cause(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse()


def test_init_skipped_or_repeated():
    bare = R2.__new__(R2)
    for call in (
        lambda: bare.update(1.0, 2.0),
        lambda: bare.update_many([1.0], [2.0]),
        lambda: bare.revert(1.0, 2.0),
        lambda: R2().merge(bare),
        lambda: bare._load([0, 0, 0, []]),
        lambda: bare.count,
        lambda: offby.dumps(bare),
        bare.get,
        R2().__init__,
    ):
        with pytest.raises(RuntimeError, match="__init__"):
            call()


@pytest.mark.parametrize("total", [[-145, 1], [72, 1], [0, 2**31], [0, 0.5], [], [0] * 300])
def test_forged_sums_are_refused(total):
    with pytest.raises((TypeError, ValueError)):
        MAE()._load([0, 1, 0, [total, [0, 1]]])


@pytest.mark.parametrize("total", [[71, 2**31 - 1], [-144, -1], [-144] + [-(2**31)] * 216])
def test_sums_forged_at_the_edge_of_the_range_stay_in_it(total):
    metric = R2()
    metric._load([0, 0, 0, [total] * 4])
    for _ in range(70):
        metric.merge(metric)
        assert not math.isnan(metric.get())
    assert offby.dumps(offby.loads(offby.dumps(metric))) == offby.dumps(metric)


def test_a_count_cannot_overflow():
    metric = MAE()
    metric.update(0.0, 3.0)
    for _ in range(62):
        metric.merge(metric)
    with pytest.raises(ValueError, match="more than"):
        metric.merge(metric)
    assert metric.get() == 3.0


class Labelled(MAE):
    def __init__(self, label):
        super().__init__()
        self.label = label


def test_a_subclass_with_its_own_settings_clones_and_pickles():
    metric = Labelled("east")
    metric.update(1.0, 3.0)
    metric.notes = ["retrained"]
    assert metric.clone().label == "east"
    for twin in pickle.loads(pickle.dumps(metric)), metric.clone(include_attributes=True):
        assert (twin.label, twin.notes, twin.get()) == ("east", ["retrained"], 2.0)
    assert metric.snapshot().get() == 2.0


def test_it_is_a_template_for_segments():
    routes = offby.Grouped(MAE())
    routes.update_many([0, 0, 0], [1, 5, 3], key=["a", "b", "a"])
    assert [metric.get() for metric in offby.merge([routes, routes]).values()] == [2.0, 5.0]


def test_threads_lose_nothing():
    metric, interval = R2(), sys.getswitchinterval()

    def work():
        for i in range(100):
            metric.update(float(i), 1.0)
            metric.update_many(np.arange(20.0), np.ones(20))
            metric.get()
            metric.revert(float(i), 1.0)

    threads = [threading.Thread(target=work) for _ in range(3)]
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    alone = R2()
    alone.update_many(np.tile(np.arange(20.0), 300), np.ones(6000))
    assert offby.dumps(metric) == offby.dumps(alone)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAE", 1.25),
        ("MSE", 2.75),
        ("RMSE", 2.75**0.5),
        ("RMSLE", (math.log(2) ** 2 / 2 + math.log(5 / 4) ** 2 / 4) ** 0.5),
        ("MAPE", 100 * 14 / 45),
        ("SMAPE", 100 * 22 / 28),
        ("R2", 1 - 11 / 14.75),
        ("MAE-window", 2.0),
    ],
)
def test_state_saved_in_format_1_opens(name, value):
    """Each holds y_true [0, 1, 3, 5] and y_pred [1, 1, 4, 2]; the window holds the last two."""
    metric = offby.loads((FIXTURES / f"river-{name}.offby").read_bytes())
    assert type(metric) is getattr(offby.river, name.partition("-")[0])
    assert metric.get() == pytest.approx(value, rel=1e-14)
