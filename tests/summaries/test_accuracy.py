"""Per sample, per batch and merged in any order, every metric equals exact arithmetic."""

import math
from fractions import Fraction
from statistics import NormalDist

import numpy as np
import pytest
from sklearn import metrics as sklearn

import offby
from tests import oracle
from tests.oracle import EVERYTHING, STREAMS, WEIGHTS, Exact, assert_exact


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("kind", STREAMS)
@pytest.mark.parametrize("metrics", ["default", "all"])
def test_every_way_of_adding_is_exact(kind, weights, metrics):
    n, rng = 200, np.random.default_rng(1)
    columns = oracle.stream(kind, weights, n)
    names = EVERYTHING + (oracle.LOGS if min(columns[0].min(), columns[1].min()) > -1 else [])
    names = oracle.DEFAULTS if metrics == "default" else names  # which have loops of their own
    single, batch, mixed = (offby.Errors(names) for _ in range(3))
    for i in range(n):
        oracle.feed(single, columns, i, i + 1)
    batch.update_many(*columns)
    shards = []
    for start, stop in oracle.pieces(n, rng, 60):
        shards.append(offby.Errors(names))
        oracle.feed(shards[-1], columns, start, stop)
        oracle.feed(mixed, columns, start, stop)
    while len(shards) > 1:
        taken = shards.pop(rng.integers(len(shards)))
        shards[rng.integers(len(shards))].merge(taken)
    exact = Exact(*columns)
    for name in names:
        for errors in (single, batch, mixed, shards[0]):
            exact.check(name, errors.get(name))


@pytest.mark.parametrize("name", EVERYTHING + oracle.LOGS)
def test_each_metric_works_alone(name):
    columns = oracle.stream("plain", "weighted", 100)
    errors = offby.Errors([name])
    oracle.feed(errors, columns, 0, 1)
    oracle.feed(errors, columns, 1, 100)
    assert_exact(errors, *columns)


@pytest.mark.parametrize("kind", ["offset 1e15", "spikes"])
def test_a_batch_of_several_blocks_is_exact(kind):
    columns = oracle.stream(kind, "weighted", 2500)
    errors = offby.Errors()
    errors.update_many(*columns)
    assert_exact(errors, *columns)


@pytest.mark.parametrize("kind", ["plain", "offset 1e9", "constant", "huge"])
def test_long_streams_keep_twelve_digits(kind):
    """A stream repeated has the metrics of one round, and its roundings all lean the same way."""
    y_true, y_pred, _ = oracle.stream(kind, "unweighted", 50)
    w = np.full(50, 0.1)
    rounds = 20_000 if offby.COMPILED else 200
    long = [np.tile(column, rounds) for column in (y_true, y_pred, w)]
    single, batch = offby.Errors(), offby.Errors()
    for sample in zip(*(column.tolist() for column in long), strict=True):
        single.update(*sample)
    batch.update_many(*long)
    total = offby.Errors()
    for _ in range(1000):
        total.merge(batch)
    exact = Exact(y_true, y_pred, w)
    for name in oracle.DEFAULTS:
        for errors in (single, batch, total):
            exact.check(name, errors.get(name))


def test_a_billion_samples_keep_twelve_digits():
    y_true, y_pred, _ = oracle.stream("offset 1e9", "unweighted", 100)
    repeats, batches = (1000, 10_000) if offby.COMPILED else (10, 10)
    batch = np.tile(y_true, repeats), np.tile(y_pred, repeats)
    errors = offby.Errors()
    for _ in range(batches):
        errors.update_many(*batch)
    assert errors.count == 100 * repeats * batches
    exact = Exact(y_true, y_pred)
    for name in oracle.DEFAULTS:
        exact.check(name, errors.get(name))


def test_definitions_match_scikit_learn():
    y, p, w = oracle.stream("plain", "weighted", 501)
    y, p = np.abs(y), np.abs(p)
    errors = offby.Errors(EVERYTHING + oracle.LOGS)
    errors.update_many(y, p, w)
    for name, function in {
        "mse": sklearn.mean_squared_error,
        "rmse": sklearn.root_mean_squared_error,
        "mae": sklearn.mean_absolute_error,
        "mape": sklearn.mean_absolute_percentage_error,
        "r2": sklearn.r2_score,
        "explained_variance": sklearn.explained_variance_score,
        "msle": sklearn.mean_squared_log_error,
        "rmsle": sklearn.root_mean_squared_log_error,
    }.items():
        assert errors.get(name) == pytest.approx(function(y, p, sample_weight=w), rel=1e-12)
    pinball = sklearn.mean_pinball_loss(y, p, sample_weight=w, alpha=0.9)
    assert errors.get("pinball:0.9") == pytest.approx(pinball, rel=1e-12)
    assert errors.max_error == sklearn.max_error(y[w > 0], p[w > 0])
    median = sklearn.median_absolute_error(y, p, sample_weight=w)
    assert errors.get("median_ae") == pytest.approx(median, rel=0.01)


def test_a_worked_example():
    errors = offby.Errors()
    errors.update_many(
        [34, 37, 44, 47, 48, 48, 46, 43, 32, 27, 26, 24],
        [37, 40, 46, 44, 46, 50, 45, 44, 34, 30, 22, 23],
    )
    assert errors.rmse == pytest.approx(2.4324199198, abs=1e-10)
    assert errors.mae == 2.25


def test_derived_metrics_follow_their_definitions():
    y, p, _ = oracle.stream("plain", "unweighted", 40)
    errors = offby.Errors()
    errors.update_many(y, p)
    residual, total = ((p - y) ** 2).sum(), ((y - y.mean()) ** 2).sum()
    assert errors.standard_error(3) == pytest.approx(math.sqrt(residual / 37), rel=1e-12)
    assert errors.adjusted_r2(3) == pytest.approx(1 - (residual / 37) / (total / 39), rel=1e-12)
    density = NormalDist(0, errors.rmse).pdf
    assert errors.log_likelihood == pytest.approx(sum(math.log(density(e)) for e in p - y))
    targets = NormalDist(7 - (p - y).mean(), (p - y).std())
    bounds = targets.inv_cdf(0.05), targets.inv_cdf(0.95)
    assert errors.prediction_interval(7, level=0.9) == pytest.approx(bounds)
    assert errors.prediction_interval([7, 8], 0.9)[0] == pytest.approx([bounds[0], bounds[0] + 1])
    assert math.isnan(errors.standard_error(40))
    assert math.isnan(errors.adjusted_r2(41))


def test_undefined_is_nan():
    errors = offby.Errors(EVERYTHING + oracle.LOGS)
    assert all(math.isnan(errors.get(name)) for name in errors.metrics)
    assert math.isnan(errors.log_likelihood)
    errors.update_many([0, 0, 0], [0, 0, 0])
    undefined = {name for name in errors.metrics if math.isnan(errors.get(name))}
    assert undefined == {"mape", "wape", "nrmse", "pbias"} | {
        "r2",
        "explained_variance",
        "pearson",
        "concordance",
    }
    assert (errors.smape, errors.zero_targets) == (0, 3)


@pytest.mark.parametrize(
    ("y_true", "y_pred"),
    [
        ([1e15], [1e15 + 1]),
        ([-0.5, 2.0], [-0.25, 1.0]),
        ([-1 + 1e-16, 1e150], [1e150, -1 + 1e-16]),
        ([1e-20, 2e-20], [2e-20, 3e-20]),
        ([1e-300, 1.0], [1e150, 2.0]),
        ([-1e-20], [0.5]),
    ],
)
def test_no_epsilon_and_no_cancellation_at_the_edges(y_true, y_pred):
    errors = offby.Errors([*oracle.LOGS, "mape", "smape", "within:0.5"])
    errors.update_many(y_true, y_pred)
    assert_exact(errors, y_true, y_pred)


def test_logarithms_are_right_at_every_size():
    for y_pred in np.concatenate([10.0 ** np.arange(-30, 150, 1.3), np.linspace(-0.99, 3, 300)]):
        errors = offby.Errors(["rmsle"])
        errors.update_many([0.0] * 32, [y_pred] * 32)
        assert errors.get("rmsle") == pytest.approx(abs(math.log1p(y_pred)), rel=3e-15, abs=0)


def test_quantiles_of_small_integers_are_exact():
    errors = offby.Errors(["median_ae"])
    errors.update_many(np.zeros(100), np.arange(1, 101))
    assert [errors.get(name) for name in ("median_ae", "p95", "p99.5")] == [50.5, 95.5, 100]


def test_sums_add_across_shards():
    y, p, w = oracle.stream("plain", "weighted", 50)
    errors = offby.Errors([*oracle.DEFAULTS, "pinball:0.9"])
    errors.update_many(y, p, w)
    sums = errors.sums()
    assert sums["weight"] == pytest.approx(float(sum(map(Fraction, w))), rel=1e-14)
    assert sums["squared_error"] == pytest.approx((w * (p - y) ** 2).sum(), rel=1e-12)
    assert sums["error"] == pytest.approx((w * (p - y)).sum(), rel=1e-12)
    assert sums["pinball:0.9"] / sums["weight"] == errors.get("pinball:0.9")
