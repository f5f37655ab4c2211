import json
import math

import numpy as np
import pytest

import offby
from offby.inference import Drift, transitions


def noise(*stretches, seed=0):
    """Gaussian errors, from (length, scale) pairs."""
    scales = np.concatenate([np.full(length, float(scale)) for length, scale in stretches])
    return scales * np.random.default_rng(seed).normal(size=scales.size)


def fed(errors, reference=2000, **settings):
    drift = Drift(reference, **settings)
    drift.update_many(np.zeros(len(errors)), errors)
    return drift


RELAPSE = noise((3000, 1), (1500, 2), (2500, 1), (1000, 3))


def test_an_episode_is_raised_once_held_and_cleared():
    first, second = fed(RELAPSE).episodes
    assert 3000 <= first.raised_at < 3200
    assert 4500 < first.cleared_at < 6000
    assert (second.number, second.cleared_at, second.raised_time) == (2, None, None)
    assert first.size == pytest.approx(1, abs=0.15)
    assert second.size == pytest.approx(2, abs=0.25)


def test_figures_are_those_of_the_samples_since_the_onset():
    episode = fed(RELAPSE).episodes[-1]
    ends = range(RELAPSE.size - 64, RELAPSE.size + 1)
    candidates = [RELAPSE[episode.onset : end] for end in ends]
    exact = [(np.abs(e).mean(), np.sqrt(np.mean(e**2)), e.mean()) for e in candidates]
    assert pytest.approx((episode.mae, episode.rmse, episode.bias), rel=1e-11) in exact
    assert episode.reference_mae == pytest.approx(np.abs(RELAPSE[:2000]).mean(), rel=1e-12)


def test_samples_and_batches_of_any_size_agree():
    rng = np.random.default_rng(1)
    errors = np.where(rng.random(RELAPSE.size) < 0.05, np.nan, RELAPSE)
    w, t = rng.integers(0, 5, errors.size), 1e9 + np.arange(errors.size)
    single, batched = Drift(2000, on_invalid="skip"), Drift(2000, on_invalid="skip")
    detected = []
    for i, error in enumerate(errors):
        single.update(0, error, w[i], t[i])
        if single.drift_detected:
            detected.append(t[i])
    for part in np.split(np.arange(errors.size), np.sort(rng.integers(errors.size, size=40))):
        batched.update_many(np.zeros(part.size), errors[part], w[part], t[part])
        assert batched.drift_detected == bool(set(detected) & set(t[part]))
    assert len(detected) == 2
    assert detected == [episode.raised_time for episode in single.episodes]
    assert single.episodes == batched.episodes
    assert single.to_dict() == batched.to_dict()


def test_positions_count_skipped_samples_and_match_the_times():
    errors = np.where(np.arange(RELAPSE.size) % 7 == 0, np.nan, RELAPSE)
    drift = Drift(2000, on_invalid="skip")
    drift.update_many(np.zeros(errors.size), errors, t=np.arange(errors.size))
    first = drift.episodes[0]
    assert (first.onset, first.raised_at, first.cleared_at) == (
        first.onset_time,
        first.raised_time,
        first.cleared_time,
    )


def test_a_skipped_sample_does_not_repeat_a_detection():
    drift = fed(RELAPSE[:3500], on_invalid="skip")
    assert drift.drift_detected
    drift.update(0, None)
    assert drift.drifting
    assert not drift.drift_detected


def test_a_failed_batch_changes_nothing():
    drift = fed(RELAPSE[:2500])
    before = offby.dumps(drift)
    with pytest.raises(ValueError, match=r"y_pred\[1000\]"):
        drift.update_many(np.zeros(1001), [9.0] * 1000 + [math.nan])
    assert offby.dumps(drift) == before


@pytest.mark.parametrize(("tolerance", "episodes"), [(0.1, 1), (0.6, 0)])
def test_the_tolerance_decides_what_matters(tolerance, episodes):
    assert fed(noise((3000, 1), (8000, 1.4)), tolerance=tolerance).episode_count == episodes


def test_the_tolerance_holds_for_whole_number_errors():
    errors = np.rint(noise((12_000, 1)))
    errors[3000:] *= 1.15
    assert not fed(errors, tolerance=0.3).episodes


def test_less_bias_is_no_drift_but_the_opposite_bias_is():
    errors = noise((9000, 1)) + np.repeat([2, 0, -3], 3000)
    (episode,) = fed(errors, tolerance=0).episodes
    assert episode.raised_at >= 6000
    assert "too low" in str(episode)


def test_one_wild_error_raises_nothing_and_spoils_no_later_episode():
    errors = noise((4000, 1), (1000, 2))
    errors[2500] = 1e150
    (episode,) = fed(errors).episodes
    assert episode.size == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("as_pair", [True, False])
def test_a_reference_can_be_given_up_front(as_pair):
    reference = (np.zeros(2000), RELAPSE[:2000].tolist()) if as_pair else RELAPSE[:2000]
    drift = Drift(reference).fresh()
    assert not drift.learning
    drift.update_many(np.zeros(RELAPSE.size - 2000), RELAPSE[2000:])
    expected = [episode.raised_at - 2000 for episode in fed(RELAPSE).episodes]
    assert [episode.raised_at for episode in drift.episodes] == expected


def test_a_reset_closes_the_episode_and_learns_again():
    drift = fed(RELAPSE[:4000])
    drift.reset()
    assert drift.learning
    assert drift.episodes[0].cleared_at == 4000
    drift.update_many(np.zeros(5000), noise((4000, 2), (1000, 5)))
    assert 8000 <= drift.episodes[1].raised_at < 8100
    drift.reset(noise((1000, 5)))
    assert not drift.learning
    assert not drift.drifting


@pytest.mark.parametrize("constant", [0.0, 0.1, -3e7])
def test_a_constant_reference_is_sound_and_says_so(constant):
    drift = fed(np.full(4000, constant))
    assert not drift.episodes
    assert "every reference error" in drift.warning
    drift.update_many(np.zeros(50), np.full(50, 2 * constant or 1e-9))
    (episode,) = drift.episodes
    assert episode.size == (pytest.approx(1) if constant else math.inf)
    json.dumps(episode.to_dict(), allow_nan=False)


@pytest.mark.parametrize("scale", [1e-200, 1e149])
def test_extreme_units_give_the_same_alarms(scale):
    alarms = [[e.raised_at for e in fed(by * RELAPSE / 2).episodes] for by in (1, scale)]
    assert alarms[0] == alarms[1]


def test_a_reference_too_short_for_its_slow_variation_is_named():
    assert fed(noise((2000, 1))).warning is None
    assert "too short" in fed(noise((700, 1), (600, 2), (700, 1.3))).warning


def test_a_wild_reference_error_does_not_blind_the_detector():
    errors = noise((4000, 1)) + np.repeat([0, 1], [3000, 1000])
    errors[5] = 1e100
    drift = fed(errors)
    assert drift.drifting
    assert "one error" in drift.warning


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reference": 10}, "reference must be from 100"),
        ({"reference": 10**12}, "reference must be from 100"),
        ({"reference": [1.0, 2.0, 3.0]}, "has 3 valid samples"),
        ({"reference": [math.nan] * 200}, "in the reference"),
        ({"reference": ([0] * 200, [0] * 300)}, "200 values"),
        ({"tolerance": -0.1}, "tolerance"),
        ({"tolerance": math.nan}, "tolerance"),
        ({"false_alarm_every": 0}, "false_alarm_every"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Drift(**settings)


def test_only_the_newest_episodes_are_kept():
    drift = fed(np.r_[np.zeros(100), np.tile(np.repeat([1.0, 0.0], [20, 1800]), 105)], 100)
    assert drift.episode_count == 105
    assert [episode.number for episode in drift.episodes] == list(range(6, 106))


def test_changes_lists_each_raise_and_clear_once():
    before = transitions()
    drift = fed(RELAPSE)
    assert transitions() - before == drift.transitions == 3
    seen = [(entry.number, entry.cleared_at is None) for entry in drift.changes(0)]
    assert seen == [(1, True), (1, False), (2, True)]
    assert [len(drift.changes(since)) for since in (1, 2, 3)] == [2, 1, 0]


def test_the_sentence_gives_size_time_and_advice():
    drift = Drift(2000)
    drift.update_many(np.zeros(4000), RELAPSE[:4000], t=86_400 + np.arange(4000))
    sentence = str(drift.episodes[0])
    assert sentence.startswith("Errors are larger from about 1970-01-02 00:")
    assert f"({drift.episodes[0].size:+.0%})" in sentence
    assert sentence.endswith("retrain.")


def test_each_segment_of_a_group_has_its_own_detector():
    errors = np.column_stack([RELAPSE, noise((RELAPSE.size, 50))]).ravel()
    groups = offby.Grouped(Drift(2000))
    groups.update_many(np.zeros(errors.size), errors, key=np.tile([1, 2], RELAPSE.size))
    groups = offby.loads(offby.dumps(groups))
    assert groups[1].episodes == fed(RELAPSE).episodes
    assert not groups[2].episodes


@pytest.mark.skipif(not offby.COMPILED, reason="millions of samples need the compiled build")
def test_the_budget_covers_all_segments_together():
    rng = np.random.default_rng(0)
    groups, n = offby.Grouped(Drift(1000, tolerance=0)), 3_200_000
    groups.update_many(np.zeros(n), rng.normal(size=n), key=rng.integers(200, size=n))
    assert sum(drift.episode_count for _, drift in groups.items()) <= 30


def test_a_merge_is_refused_with_the_reason():
    with pytest.raises(ValueError, match="no common order"):
        Drift().merge(Drift())


def test_a_segment_with_skipped_samples_matches_a_detector_of_its_own():
    errors = np.where(np.arange(RELAPSE.size) % 7 == 0, np.nan, RELAPSE)
    groups = offby.Grouped(Drift(2000, on_invalid="skip"))
    groups.update_many(np.zeros(errors.size), errors, key=["a"] * errors.size)
    assert offby.dumps(groups["a"]) == offby.dumps(fed(errors, on_invalid="skip"))


def test_a_short_wandering_reference_still_sees_a_large_change():
    errors = noise((150, 0.3), (200, 2), (150, 1), (5000, 6))
    assert fed(errors, 500).drifting


@pytest.mark.parametrize("seed", range(60))
def test_any_reference_gives_a_detector_that_sees_errors_far_larger(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(100, 900))
    shapes = [
        rng.choice(rng.normal(size=3), n),
        np.resize(rng.normal(size=rng.integers(1, 9)), n),
        np.arange(n, dtype=float),
        1e9 + rng.normal(size=n),
        10 ** rng.uniform(-310, 0, n),
        rng.normal(size=n) * (np.arange(n) < rng.integers(1, 30)),
    ]
    reference = shapes[seed % 6] * 10.0 ** rng.integers(-100, 100)
    drift = offby.loads(offby.dumps(fed(reference, n, tolerance=rng.choice([0, 0.1]))))
    drift.update_many(np.zeros(n), reference)
    assert not drift.episodes
    for _ in range(20):
        if not drift.drifting:
            drift.update_many(np.zeros(500), np.full(500, 1e3 * np.abs(reference).max()))
    assert drift.episodes[0].size > 10


def test_gross_errors_are_raised_at_once_however_long_the_errors_memory():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=3000) * np.exp(np.repeat(rng.normal(size=30), 100))
    errors[2500], errors[2800:2872] = 1e9, 1e9
    assert [episode.raised_at for episode in fed(errors).episodes] in ([2801], [2802])


@pytest.mark.parametrize("way", ["batch", "one by one", "grouped"])
def test_a_jump_in_invalid_predictions_is_raised_by_sample_too(way):
    y_true, y_pred = np.zeros(9000), noise((9000, 1))
    y_pred[::50], y_pred[6000:6400:2], y_true[4000:5000] = np.nan, np.inf, np.nan
    drift = Drift(2000, on_invalid="skip")
    if way == "batch":
        drift.update_many(y_true, y_pred)
    elif way == "grouped":
        shops = offby.Grouped(drift)
        for rows in np.split(np.arange(9000), 100):
            shops.update_many(y_true[rows], y_pred[rows], key=["a"] * 90)
        drift = shops["a"]
    else:
        for pair in zip(y_true, y_pred, strict=True):
            drift.update(*pair)
    (episode,) = offby.loads(offby.dumps(drift)).episodes
    assert (episode.kind, episode.onset) == ("invalid", 6000)
    assert episode.raised_at < 6100 and 6400 < episode.cleared_at < 7500
    assert episode.invalid_share == pytest.approx(0.5, abs=0.02)
