import copy
import datetime
import pickle

import numpy as np
import pytest
from river import (
    bandit,
    base,
    ensemble,
    evaluate,
    forest,
    linear_model,
    metrics,
    model_selection,
    optim,
    time_series,
    utils,
)

import offby.river
from offby.river import MAE, R2, RMSE

every_name = pytest.mark.parametrize("name", offby.river.__all__)


def pair(name):
    return getattr(offby.river, name)(), getattr(metrics, name)()


def dataset(n=300):
    rng = np.random.default_rng(0)
    return [({"x": x}, 5 + 2 * x + rng.normal(0, 0.1)) for x in rng.random(n).tolist()]


def candidates():
    """The second is clearly the best."""
    rates = 1e-5, 0.1, 1e-4
    return [linear_model.LinearRegression(optim.SGD(rate), intercept_lr=rate) for rate in rates]


@every_name
def test_it_looks_like_rivers_own(name):
    ours, theirs = pair(name)
    assert isinstance(ours, metrics.base.RegressionMetric)
    assert ours
    assert ours.get() == theirs.get() == 0.0
    assert ours.bigger_is_better == theirs.bigger_is_better
    assert ours.works_with(linear_model.LinearRegression())
    assert not ours.works_with(linear_model.LogisticRegression())
    for sample in [(3, 2.5), (0.5, 0.0), (2, 2, 3), (7, 8)]:
        ours.update(*sample)
        theirs.update(*sample)
        assert ours.get() == pytest.approx(theirs.get(), rel=1e-12)
        assert repr(ours) == repr(theirs)


@every_name
def test_progressive_validation(name):
    ours, theirs = (
        evaluate.progressive_val_score(dataset(), candidates()[1], metric) for metric in pair(name)
    )
    assert ours.count == 300
    assert ours.get() == pytest.approx(theirs.get(), rel=1e-10)


def test_keywords():
    metric = MAE()
    metric.update(y_pred=3.0, y_true=1.0, w=2.0)
    metric.update(y_true=1.0, y_pred=9.0)
    metric.revert(y_true=1.0, y_pred=9.0)
    assert metric.get() == 2.0


def test_plus_bundles_with_each_other_and_with_rivers():
    bundle = MAE() + metrics.MAE() + RMSE()
    bundle.update(0.0, 1.0, 3.0)
    bundle.update(0.0, 5.0)
    assert bundle.get() == pytest.approx([2.0, 2.0, 7**0.5])
    bundle.revert(0.0, 5.0)
    assert bundle.clone().get() == [0.0, 0.0, 0.0]
    assert bundle.get() == pytest.approx([1.0, 1.0, 1.0])
    assert len(metrics.MSE() + R2()) == 2


SPIKED = [1.0, 1.1e20, 3.3e10, 1e150, 2.0, 3.0, 4.0, 3.0, 4.0]


def test_rivers_count_window_forgets_spikes():
    ours, theirs = utils.Rolling(RMSE, window_size=2), utils.Rolling(metrics.MSE, window_size=4)
    for error in SPIKED:
        ours.update(0.0, error)
        theirs.update(0.0, error)
    assert ours.get() == 12.5**0.5
    assert theirs.get() != pytest.approx(12.5)


def test_rivers_time_window_forgets_spikes():
    window = utils.TimeRolling(RMSE, period=datetime.timedelta(days=2))
    for day, error in enumerate(SPIKED):
        window.update(0.0, error, t=datetime.datetime(2024, 1, 1 + day))
    assert window.get() == 12.5**0.5


def test_rivers_window_lets_skipped_samples_go():
    window = utils.Rolling(MAE, window_size=2, on_invalid="skip")
    for error, skipped in [(1.0, 0), (None, 1), (3.0, 1), (5.0, 0)]:
        window.update(0.0, error)
        assert window.skipped == skipped
    assert window.get() == 4.0


def test_progressive_validation_of_a_window():
    wrapped = utils.Rolling(RMSE, window_size=50)
    own = RMSE(window=50)
    for metric in wrapped, own:
        evaluate.progressive_val_score(dataset(), candidates()[1], metric)
    assert own.get() == pytest.approx(wrapped.get(), rel=1e-12)
    assert own.get() < 0.2


SELECTORS = {
    "greedy": lambda models, metric: model_selection.GreedyRegressor(models, metric),
    "halving": lambda models, metric: model_selection.SuccessiveHalvingRegressor(
        models, metric, budget=600
    ),
    "bandit": lambda models, metric: model_selection.BanditRegressor(
        models, metric, bandit.EpsilonGreedy(epsilon=0.3, burn_in=30, seed=1)
    ),
}


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("metric", [MAE(), RMSE(window=20), R2()], ids=repr)
def test_model_selection_picks_the_best(selector, metric):
    model = SELECTORS[selector](candidates(), metric)
    for x, y in dataset():
        model.predict_one(x)
        model.learn_one(x, y)
    assert model.best_model.intercept_lr.learning_rate == 0.1


def test_a_bandit_policy_pulls_the_arm_with_the_least_error():
    policy = bandit.EpsilonGreedy(epsilon=0.0, reward_obj=MAE(), seed=0)
    for arm, error in enumerate([5.0, 1.0, 9.0]):
        policy.update(arm, 0.0, error)
    assert policy.pull([0, 1, 2]) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda metric: forest.ARFRegressor(
            n_models=3,
            metric=metric,
            aggregation_method="mean",
            disable_weighted_vote=False,
            seed=1,
        ),
        lambda metric: ensemble.SRPRegressor(
            n_models=3, metric=metric, disable_weighted_vote=False, seed=1
        ),
    ],
)
def test_ensembles_weigh_their_members_by_it(make):
    ours, theirs = make(MAE()), make(metrics.MAE())
    assert isinstance(ours.metric, MAE)
    assert isinstance(ours.clone().metric, MAE)
    for x, y in dataset(120):
        assert ours.predict_one(x) == pytest.approx(theirs.predict_one(x), rel=1e-9)
        ours.learn_one(x, y)
        theirs.learn_one(x, y)
    assert pickle.loads(pickle.dumps(ours)).predict_one(x) == ours.predict_one(x)


@pytest.mark.parametrize("wrapper", ["MacroAverage", "MicroAverage", "SampleAverage", "PerOutput"])
def test_multi_output_wrappers(wrapper):
    ours, theirs = (getattr(metrics.multioutput, wrapper)(metric) for metric in pair("RMSE"))
    for metric in ours, theirs:
        metric.update({"a": 1.0, "b": 2.0}, {"a": 2.0, "b": 5.0})
        metric.update({"a": 1.0, "b": 2.0}, {"a": 8.0, "b": 3.0}, 2.0)
        metric.update({"a": 0.0, "b": 0.0}, {"a": 4.0, "b": 4.0})
        metric.revert({"a": 0.0, "b": 0.0}, {"a": 4.0, "b": 4.0})
    assert repr(ours) == repr(theirs)


def test_forecast_horizons():
    ours, theirs = (time_series.HorizonMetric(metric) for metric in pair("MAE"))
    for metric in ours, theirs:
        metric.update([1.0, 2.0], [2.0, 5.0])
    assert ours.get() == theirs.get() == [1.0, 3.0]


def test_a_model_that_holds_it_prints_its_settings():
    model = forest.ARFRegressor(metric=MAE(7))
    assert model.clone().metric.window == 7
    assert "window=7" in base.Base.__repr__(model)


@every_name
@pytest.mark.parametrize("window", [None, 2])
def test_clones_are_empty_and_copies_are_independent(name, window):
    metric = getattr(offby.river, name)(window, on_invalid="skip")
    metric.update_many([1, 2, 4, None], [2, 2, 3, 1])
    empty = metric.clone()
    assert (empty.count, empty.window, empty.on_invalid) == (0, window, "skip")
    assert metric.clone({"window": 5}).window == 5
    before = offby.dumps(metric)
    for twin in (
        metric.clone(include_attributes=True),
        copy.deepcopy(metric),
        pickle.loads(pickle.dumps(metric)),
        offby.loads(before),
    ):
        assert type(twin) is type(metric)
        assert (twin.get(), twin.skipped) == (metric.get(), 1)
        twin.update(1.0, 9.0)
        assert offby.dumps(metric) == before


def test_comparisons_follow_the_direction():
    for kind in MAE, R2:
        good, bad = kind(), kind()
        good.update_many([1, 2], [1, 2.1])
        bad.update_many([1, 2], [5, 0])
        assert good.is_better_than(bad)
        assert not bad > good
