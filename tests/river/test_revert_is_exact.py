import math
from fractions import Fraction

import numpy as np
import pytest

import offby
from offby.river import MAE, MAPE, MSE, R2, RMSE, RMSLE, SMAPE
from tests import oracle

METRICS = [MAE, MSE, RMSE, RMSLE, MAPE, SMAPE, R2]
every_metric = pytest.mark.parametrize("kind", METRICS)


def check(metric, columns):
    exact, name = oracle.Exact(*columns), type(metric).__name__.lower()
    assert metric.count == len(exact.rows)
    if exact.value(name) is None:
        assert metric.get() == 0.0
    else:
        exact.check(name, metric.get() / (100 if "ape" in name else 1))


def stream(kind, *args):
    y_true, y_pred, w = oracle.stream(*args)
    return (abs(y_true), abs(y_pred), w) if kind is RMSLE else (y_true, y_pred, w)


def samples(columns):
    return list(zip(*[column.tolist() for column in columns if column is not None], strict=True))


@every_metric
@pytest.mark.parametrize("weights", oracle.WEIGHTS)
@pytest.mark.parametrize("values", oracle.STREAMS)
def test_every_path_gives_the_same_exact_state(kind, values, weights):
    columns = stream(kind, values, weights, 48)
    singly, batched, east, west = kind(), kind(), kind(), kind()
    for sample in samples(columns):
        singly.update(*sample)
    batched.update_many(*columns)
    east.update_many(*oracle.cut(columns, 0, 20))
    west.update_many(*oracle.cut(columns, 20, 48))
    west.merge(east)
    check(singly, columns)
    assert offby.dumps(singly) == offby.dumps(batched) == offby.dumps(west)

    for sample in samples(oracle.cut(columns, 0, 40)):
        batched.revert(*sample)
    check(batched, oracle.cut(columns, 40, 48))


@every_metric
@pytest.mark.parametrize("seed", range(4))
def test_reverting_everything_in_any_order_leaves_nothing(kind, seed):
    rng = np.random.default_rng(seed)
    least = -323 if seed % 2 else -20
    y_true, y_pred, w = 10.0 ** rng.uniform(least, 150 if seed % 2 else 20, (3, 2500))
    if kind is not RMSLE:
        y_true *= rng.integers(-1, 2, len(w))
    columns = y_true, y_pred, w if seed < 2 else None
    metric = kind()
    metric.update_many(*columns)
    for sample in rng.permutation(samples(columns)):
        metric.revert(*sample)
    assert offby.dumps(metric) == offby.dumps(kind())


@pytest.mark.parametrize("size", [5e-324, 1e-310, 3e-308, 1e-300])
def test_a_batch_of_subnormal_errors_is_summed(size):
    metric = MAE()
    metric.update_many(np.zeros(100), np.full(100, size))
    assert metric.get() == pytest.approx(size, rel=1e-15, abs=0)


@pytest.mark.parametrize("kind", [MAE, RMSE, R2])
def test_tiny_weights_keep_their_digits(kind):
    y_true, y_pred, w = oracle.stream("tiny", "weighted", 40)
    metric = kind()
    metric.update_many(y_true, y_pred, w * 1e-300)
    check(metric, (y_true, y_pred, w * 1e-300))


@pytest.mark.parametrize("offset", [1e9, 1e15])
def test_r2_slides_past_spikes_at_an_offset(offset):
    rng = np.random.default_rng(1)
    y_true = offset + rng.normal(0, 3, 120)
    y_pred = y_true + rng.normal(0, 1, 120)
    y_true[[0, 30, 31, 70]] = 1e150, -1.1e20, 3.3e10, 0.0
    metric = R2()
    for i in range(120):
        metric.update(y_true[i], y_pred[i])
        if i >= 10:
            metric.revert(y_true[i - 10], y_pred[i - 10])
        check(metric, oracle.cut([y_true, y_pred], max(0, i - 9), i + 1))


def test_carries_survive_a_long_run_of_the_largest_mantissa():
    metric, error = MAE(), math.nextafter(2.0**17, 0)
    for _ in range(5000):
        metric.update(0.0, error, 1.0)
    for _ in range(40):
        metric.merge(metric)
    assert metric.count == 5000 * 2**40
    assert abs(Fraction(metric.get()) / Fraction(error) - 1) < 1e-15


def test_an_infinite_relative_error_can_be_taken_back():
    metric = MAPE()
    metric.update(4.0, 5.0)
    metric.update(1e-300, 1e100)
    assert metric.get() == math.inf
    metric.revert(1e-300, 1e100)
    assert metric.get() == 25.0


@every_metric
@pytest.mark.parametrize("values", ["spikes", "offset 1e15", "integers and zeros"])
def test_a_window_holds_the_last_samples(kind, values):
    columns = stream(kind, values, "unweighted", 90)
    metric = kind(window=12)
    for start, stop in oracle.pieces(90, np.random.default_rng(0), 30):
        oracle.feed(metric, columns, start, stop)
        check(metric, oracle.cut(columns, max(0, stop - 12), stop))
    check(metric.snapshot(), oracle.cut(columns, 78, 90))


@pytest.mark.parametrize("window", [None, 3])
def test_zero_targets_are_left_out_of_mape_and_shown(window):
    metric = MAPE(window)
    metric.update(0.0, 3.0)
    assert metric.get() == 0.0
    metric.update(8.0, 9.0)
    assert (metric.get(), metric.count, metric.zero_targets) == (12.5, 2, 1)
    assert str(metric) == "MAPE: 12.5 (zero targets left out: 1)"
