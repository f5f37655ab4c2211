"""A comparison goes by any mean loss, and with keys its verdict does not follow the sort order."""

import numpy as np
import pytest

import offby
import offby.plot
from tests import oracle

SIGNED = offby.Metric("signed", lambda y, p: abs(p - y) - 50)
LOSSES = ["mae", "mse", "pinball:0.9", "huber:1", "poisson", "tweedie:1.5", "log_cosh", "mape"]
MODELS = ["good", "poor"]


def stream(n=3000):
    rng = np.random.default_rng(0)
    y = rng.uniform(20, 30, n)
    return y, [y + rng.normal(0, size, n) for size in (1, 2)], rng.random(n) + 0.5


def panel(n_series, length, edge=0.0):
    """Each series and each stretch of time favours one of the models. Sorted by series."""
    rng = np.random.default_rng(1)
    lean = rng.normal(0, 0.2, (n_series, 1)) + np.sin(np.arange(length) / 9) / 10 + edge
    errors = rng.normal(size=(2, n_series, length)) * np.exp([-lean, lean])
    key, t = np.indices((n_series, length)).reshape(2, -1)
    return errors.reshape(2, -1), key, t


def compared(errors, key, rows):
    comparison = offby.Comparison(MODELS)
    comparison.update_many(0 * errors[0, rows], errors[:, rows], key=key[rows])
    return comparison


@pytest.mark.parametrize("loss", LOSSES)
def test_it_ranks_by_the_metric_itself(loss):
    y, predictions, w = stream()
    batch, single = (offby.Comparison(MODELS, loss=loss) for _ in range(2))
    batch.update_many(y, predictions, w)
    for i in range(len(y)):
        single.update(y[i], [p[i] for p in predictions], w[i])
    assert offby.dumps(single) == offby.dumps(batch)
    assert offby.loads(offby.dumps(batch)).winner == "good"
    errors = offby.Errors([loss])
    errors.update_many(y, predictions[1], w)
    assert batch.ranking[1] == ("poor", pytest.approx(errors.get(loss), rel=1e-12))
    assert loss in str(batch)
    assert loss in batch.to_frame()


def test_ones_own_loss_may_be_negative():
    y, predictions, w = stream()
    own, plain = offby.Comparison(MODELS, loss=SIGNED), offby.Comparison(MODELS)
    for comparison in (own, plain):
        comparison.update_many(y, predictions, w)
        comparison.update(1, [2, 3])
    loaded = offby.loads(offby.dumps(own))
    loaded.merge(own.fresh())
    assert loaded.winner == "good"
    assert loaded.difference(*MODELS).estimate == pytest.approx(plain.difference(*MODELS).estimate)
    assert offby.plot.ranking(loaded).axes[0].get_xlabel() == "signed"


@pytest.mark.parametrize("loss", ["rmse", "r2", "wape", "p95", "within:1", "bias", "nonsense", 2])
def test_what_is_no_mean_loss_is_refused(loss):
    with pytest.raises(ValueError, match="loss must be"):
        offby.Comparison(MODELS, loss=loss)


def test_a_sample_outside_the_domain_for_one_model_is_left_out_for_all():
    y, predictions = [1, 2, 3], [[1, 5, 4], [2, -1, 3]]
    with pytest.raises(ValueError, match=r"'poor'.*y_pred\[1\].*domain of poisson"):
        offby.Comparison(MODELS, loss="poisson").update_many(y, predictions)
    comparison = offby.Comparison(MODELS, loss="poisson", on_invalid="skip")
    comparison.update_many(y, predictions)
    comparison.update(2, [5, -1])
    assert (comparison.count, comparison.skipped) == (2, 2)
    oracle.Exact([1, 3], [1, 4]).check("poisson", dict(comparison.ranking)["good"])


@pytest.mark.parametrize("shape", [(40, 300), (600, 7), (3, 1000)])
def test_a_panel_has_one_verdict_in_any_order_and_from_shards(shape):
    errors, key, t = panel(*shape, edge=0.1)
    by_series = compared(errors, key, np.arange(len(key)))
    by_time = compared(errors, key, np.lexsort([-key, t]))
    shards = offby.merge(compared(errors, key, key % 2 == k) for k in (1, 0))
    assert by_series.difference(*MODELS).reason is None
    for other in (by_time, shards, offby.loads(offby.dumps(by_time))):
        assert other.difference(*MODELS) == by_series.difference(*MODELS)
        assert (other.count, str(other)) == (len(key), str(by_series))
    assert dict(by_time.ranking)["good"] == pytest.approx(abs(errors[0]).mean(), rel=1e-12)


def test_shocks_that_all_series_share_seldom_name_a_false_winner():
    rng, key = np.random.default_rng(2), np.repeat(np.arange(50), 100)
    winners = []
    for _ in range(100):
        errors = rng.normal(size=(2, 50, 100)) * np.exp(rng.normal(0, 0.5, (2, 1, 100)))
        winners.append(compared(errors.reshape(2, -1), key, slice(None)).winner)
    assert winners.count(None) >= 95


def test_each_segment_has_its_own_winner():
    y, (good, poor), _ = stream()
    comparison = offby.Comparison(MODELS)
    comparison.update_many(y, [good, poor], key=["north"] * len(y))
    for i in range(len(y)):
        comparison.update(y[i], [poor[i], good[i]], key=("south", 1))
    comparison.update(1, [1, 1], 0, key="absent")
    winners = {key: part.winner for key, part in comparison.segments.items()}
    assert (winners, comparison.winner) == ({"north": "good", ("south", 1): "poor"}, None)
    with pytest.raises(ValueError, match="key has 1"):
        comparison.update_many(y, [good, poor], key=["north"])
    comparison.reset()
    assert (comparison.count, comparison.segments) == (0, {})
