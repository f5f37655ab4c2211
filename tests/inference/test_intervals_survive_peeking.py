import math
from fractions import Fraction

import numpy as np
import pytest

import offby
from benchmarks import drift_intervals
from benchmarks.drift_noise import stream
from offby.inference import Comparison, Intervals

RNG = np.random.default_rng(0)
Y = RNG.normal(100, 10, 5000)
GOOD, BAD, WORSE = Y + RNG.normal(size=(3, 5000)) * [[1], [1.3], [2]]
W = RNG.integers(0, 4, 5000).astype(float)


def exact_mean(losses, w=W):
    total = sum(Fraction(loss) * Fraction(weight) for loss, weight in zip(losses, w, strict=True))
    return pytest.approx(float(total / Fraction(sum(w))), rel=1e-12)


def fed(errors, **settings):
    intervals = Intervals(**settings)
    intervals.update_many(np.zeros(len(errors)), errors)
    return intervals


@pytest.mark.skipif(not offby.COMPILED, reason="millions of samples need the compiled build")
@pytest.mark.parametrize("noise", ["gauss", "t3", "lognormal", "ar1", "moving average of 24"])
def test_intervals_rarely_ever_miss(noise):
    assert max(drift_intervals.outcomes(noise, runs=100, every=200)[:3]) <= 0.05


def test_estimates_are_exact_and_samples_agree_with_batches():
    single, batched = Intervals(), Intervals()
    for sample in zip(Y, GOOD, W, strict=True):
        single.update(*sample)
    batched.update_many(Y, GOOD, W)
    assert single.to_dict() == batched.to_dict()
    assert single.mae.estimate == exact_mean(abs(GOOD - Y))
    assert single.rmse.estimate**2 == exact_mean((GOOD - Y) ** 2)


def test_an_interval_is_narrow_enough_to_use_and_follows_the_level():
    errors = stream("gauss", 0, 100_000)
    usual, strict = fed(errors).mae, fed(errors, level=0.999).mae
    assert strict.low < usual.low < usual.estimate < usual.high < strict.high
    assert usual.high / usual.low < 1.03


@pytest.mark.parametrize("scale", [1e-50, 1e50])
def test_an_interval_scales_with_the_unit(scale):
    expected = [scale * bound for bound in fed(GOOD - Y).rmse[:3]]
    assert fed(scale * (GOOD - Y)).rmse[:3] == pytest.approx(expected, rel=1e-9, abs=0)


def test_where_there_is_no_interval_the_reason_is_given():
    assert math.isnan(Intervals().mae.estimate)
    assert "1,000 samples" in str(fed(np.ones(999)).mae)
    heavy = fed(stream("t3", 0, 20_000))
    assert heavy.mae.reason is None
    assert math.isnan(heavy.rmse.low)
    assert "large errors" in heavy.rmse.reason


@pytest.mark.parametrize("size", [0.0, 2.0])
def test_constant_errors_have_an_interval_of_no_width(size):
    assert fed(np.full(2000, size)).rmse == (size, size, size, None)


@pytest.mark.parametrize("cuts", [[0], [3], [2500], [4990], list(range(10, 5000, 10))])
def test_a_merge_has_the_estimate_of_one_pass_and_a_like_interval(cuts):
    whole = fed(GOOD - Y).mae
    merged = offby.merge(fed(part) for part in np.split(GOOD - Y, cuts))
    assert merged.count == 5000
    assert merged.mae.estimate == pytest.approx(whole.estimate, rel=1e-12)
    assert 0.5 < (merged.mae.high - merged.mae.low) / (whole.high - whole.low) < 4


def test_models_are_ranked_and_the_best_wins():
    comparison = Comparison(["bad", "good", "worse"])
    comparison.update_many(Y, {"good": GOOD, "worse": WORSE, "bad": BAD}, W)
    expected = zip(["good", "bad", "worse"], [GOOD, BAD, WORSE], strict=True)
    assert comparison.ranking == [(name, exact_mean(abs(p - Y))) for name, p in expected]
    gap = comparison.difference("bad", "good")
    assert gap.low < 0.3 * math.sqrt(2 / math.pi) < gap.high
    assert comparison.winner == "good"
    assert str(comparison).startswith("good wins")


def test_pairing_finds_a_gap_far_below_the_noise():
    comparison = Comparison(["a", "b"], loss="squared")
    comparison.update_many(Y, [GOOD, Y + 1.001 * (GOOD - Y)])
    assert comparison.winner == "a"


def test_equal_models_and_few_samples_give_no_winner():
    twins, early = Comparison(["a", "b"]), Comparison(["a", "b"])
    twins.update_many(Y, [GOOD, GOOD])
    early.update_many(Y[:500], [GOOD[:500], WORSE[:500]])
    assert twins.winner is early.winner is None
    assert str(early).startswith("No winner after 500 samples: a leads b")


def test_a_sample_invalid_for_one_model_is_skipped_for_all():
    holed = np.where(np.arange(5000) % 9 == 0, np.nan, BAD)
    single, batched = (Comparison(["a", "b"], on_invalid="skip") for _ in range(2))
    for y, a, b, w in zip(Y, GOOD, holed, W, strict=True):
        single.update(y, {"b": b, "a": a}, w)
    batched.update_many(Y, (GOOD, holed), W)
    assert offby.dumps(single) == offby.dumps(batched)
    assert single.skipped == 556
    assert single.ranking[0] == ("a", exact_mean(abs(GOOD - Y), W * np.isfinite(holed)))


@pytest.mark.parametrize(
    ("y_preds", "message"),
    [
        ([[1, 2], [1, None]], r"model 'b', y_pred\[1\] is missing"),
        ([[1, 2], [1]], "model 'b', y_true has 2 values"),
        ({"a": [1, 2]}, "no prediction for the model 'b'"),
        ([[1, 2]], "1 entries for 2 models"),
    ],
)
def test_a_bad_batch_names_the_model_and_changes_nothing(y_preds, message):
    comparison = Comparison(["a", "b"])
    with pytest.raises(ValueError, match=message):
        comparison.update_many([1, 2], y_preds)
    assert offby.dumps(comparison) == offby.dumps(comparison.fresh())


def test_comparisons_merge_only_with_their_like():
    first, second = Comparison(["a", "b"]), Comparison(["a", "b"])
    first.update_many(Y[:1200], [GOOD[:1200], BAD[:1200]], W[:1200])
    second.update_many(Y[1200:], [GOOD[1200:], BAD[1200:]], W[1200:])
    first.merge(second)
    first.merge(first)
    assert first.ranking[0] == ("a", exact_mean(abs(GOOD - Y)))
    assert first.winner == "a"
    with pytest.raises(ValueError, match="models"):
        first.merge(Comparison(["b", "a"]))


@pytest.mark.parametrize("models", ["ab", ["a", "a"], [str(k) for k in range(33)]])
def test_bad_model_names_are_refused(models):
    with pytest.raises(ValueError, match="2 to 32 different names"):
        Comparison(models)


def test_a_lead_that_swells_and_fades_still_wins():
    errors = stream("gauss", 0, 200_000)
    season = 1.05 + np.sin(np.linspace(0, np.pi, errors.size)) ** 2
    comparison = Comparison(["stale", "fresh"])
    comparison.update_many(np.zeros(errors.size), [season * errors, errors])
    assert comparison.winner == "fresh"
