"""Deviances, D² and log-cosh keep their digits where their textbook formulas cancel or overflow."""

import math

import numpy as np
import pytest
from sklearn import metrics as reference

import offby
from tests import oracle

POWERS = [-2.5, 0, 1, 1 + 1e-9, 1.5, 2 - 1e-9, 2, 2 + 1e-9, 3, 4.5]
SKIP = {"on_invalid": "skip"}


def names(*powers):
    return [f"{family}:{power!r}" for power in powers for family in ("tweedie", "d2")]


def _skewed(rng, n):
    return rng.gamma(0.1, 5, n), rng.gamma(2, 1, n)


def _zeros_first(rng, n):
    return rng.poisson(0.7, n) * (np.arange(n) > n // 2) * 1.0, rng.random(n)


def _negative_first(rng, n):
    return np.linspace(-5, 9, n) + rng.random(n), rng.random(n)


OWN = {"skewed": _skewed, "zeros first": _zeros_first, "negative first": _negative_first}
KINDS = ["plain", "offset 1e15", "integers and zeros", "trend", "constant", *OWN]


@pytest.mark.parametrize("power", [*POWERS, -100, 100])
def test_one_sample_is_exact_at_any_distance_and_scale(power):
    rng, name = np.random.default_rng(0), f"tweedie:{power!r}"
    reach = 149 / max(1, abs(power), abs(2 - power))
    p = 10 ** rng.uniform(-reach, reach, 90)
    y = p * np.exp(rng.choice([-1, 1], 90) * 10 ** rng.uniform(-16, 0.3, 90))
    y[:40] = p[:40] * np.exp(rng.uniform(-0.7, 0.7, 40) / max(1, abs(power) / 3))
    y[-15:] = 10 ** rng.uniform(-reach, reach, 15)
    for one, got in zip(zip(y, p, strict=True), offby.rolling(y, p, 1, name), strict=True):
        oracle.Exact(*zip(one)).check(name, got)


@pytest.mark.parametrize("power", [1, 1.5, 2, 3, -1])
@pytest.mark.parametrize(
    ("y", "p"), [(1e150, 5e-324), (5e-324, 1e150), (3e-310, 2e-310), (1e150, 1e150), (0, 1e-300)]
)
def test_the_ends_of_float64_give_no_nan(power, y, p):
    errors = offby.Errors(names(power), **SKIP)
    errors.update_many([y] * 40, [p] * 40)
    oracle.Exact([y], [p]).check(f"tweedie:{power}", errors.get(f"tweedie:{power}"))
    assert offby.loads(offby.dumps(errors)).count == 40


def test_log_cosh_is_exact_for_any_error():
    errors = np.r_[10 ** np.linspace(-140, 149, 60), 10 ** np.linspace(-3, 3, 200)]
    for error, got in zip(errors, offby.rolling(0 * errors, -errors, 1, "log_cosh"), strict=True):
        oracle.Exact([0], [error]).check("log_cosh", got)


@pytest.mark.parametrize("weights", ["unweighted", "wild weights"])
@pytest.mark.parametrize("kind", KINDS)
def test_they_are_exact_however_batched_and_merged(kind, weights):
    rng, n = np.random.default_rng(2), 70
    columns = *(OWN | oracle.STREAMS)[kind](rng, n), oracle.WEIGHTS[weights](rng, n)
    exact, chosen = oracle.Exact(*columns), names(-1, 0, 1, 1.5, 2, 3)
    whole, single, *shards = (offby.Errors(chosen, **SKIP) for _ in range(5))
    whole.update_many(*columns)
    for i in range(n):
        oracle.feed(single, columns, i, i + 1)
    for start, stop in oracle.pieces(n, rng, 30):
        oracle.feed(shards[rng.integers(3)], columns, start, stop)
    for errors in (whole, single, offby.merge(map(offby.loads, map(offby.dumps, shards)))):
        for name in chosen:
            exact.check(name, errors.get(name))


@pytest.mark.parametrize("power", [-1, 0, 1, 1.5, 2, 3])
def test_they_agree_with_scikit_learn(power):
    rng = np.random.default_rng(3)
    p, w = rng.gamma(4, 2, 300_000), rng.random(300_000)
    y = rng.poisson(p) * 1.0 if power < 2 else p * rng.gamma(5, 0.2, len(p))
    errors = offby.Errors(names(power))
    errors.update_many(y, p, w)
    expected = [
        function(y, p, sample_weight=w, power=power)
        for function in (reference.mean_tweedie_deviance, reference.d2_tweedie_score)
    ]
    assert [errors.get(name) for name in names(power)] == pytest.approx(expected, rel=1e-12)
    if power in (1, 2):
        assert (offby.poisson, offby.gamma)[power - 1](y, p, w) == errors.get(f"tweedie:{power}")


def test_each_power_has_its_own_domain():
    errors = offby.Errors(["mae", "poisson", "gamma", "d2:-1", "d2:0"], **SKIP)
    errors.update_many([-1, 0, 2, 3], [1, 1, 0, 1])
    counts = {name: n for name, n in errors.to_dict().items() if name.endswith("skipped")}
    assert counts == {"skipped": 0, "poisson_skipped": 2, "gamma_skipped": 3, "d2:-1_skipped": 1}
    with pytest.raises(ValueError, match=r"y_true\[1\] is 0.0, outside the domain of gamma"):
        offby.Errors(["poisson", "gamma"]).update_many([1, 0], [1, 1])


@pytest.mark.parametrize("name", ["tweedie", "tweedie:0.5", "d2:nan", "d2:101"])
def test_a_power_with_no_distribution_is_refused(name):
    with pytest.raises(ValueError, match="from -100 to 0 or from 1 to 100"):
        offby.Errors([name])


def test_d2_needs_its_own_sums_and_varying_targets():
    with pytest.raises(ValueError, match="not tracked"):
        offby.Errors(["poisson"]).get("d2:1")
    errors = offby.Errors(["d2:1"])
    errors.update_many([0.1] * 100, [0.3] * 100)
    assert math.isnan(errors.get("d2:1"))
    assert errors.poisson > 0


@pytest.mark.parametrize("name", ["poisson", "gamma", "d2:1.5", "log_cosh", "pbias", "concordance"])
def test_check_passes_the_same_model_and_fails_a_worse_one(name):
    def sample(seed, factor):
        rng = np.random.default_rng(seed)
        mean = rng.uniform(2, 30, 5000)
        return {"y_true": mean * rng.gamma(20, 0.05, 5000), "y_pred": factor * mean}

    assert offby.check(sample(1, 1), sample(0, 1), metrics=[name]).ok
    assert not offby.check(sample(1, 1.3), sample(0, 1), metrics=[name]).ok


def test_a_monitor_tracks_them():
    chosen = ["poisson", "gamma", "tweedie:1.5", "d2:1.5", "log_cosh", "pbias", "concordance"]
    y, p = np.random.default_rng(4).gamma(3, 1, (2, 50))
    monitor = offby.Monitor(metrics=chosen)
    for one in zip(y, p, strict=True):
        monitor.update(*one)
    oracle.assert_exact(offby.loads(offby.dumps(monitor)).scores().total(), y, p)
