"""The detector on time, with default settings: what it raises, what it does not, and why."""

import json
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import offby
from benchmarks import drift_on_time as bench
from benchmarks.drift_streams import DAY, HOUR, START, by_sums, events


def stream(days=45, rate=0.01, seed=0):
    return events(np.random.default_rng(seed), rate, days)


def watched(t, y, error, key=None, **settings):
    drift = offby.Drift(**{"reference": "28d", "on_invalid": "skip", **settings})
    drift.update_many(y, y + error, t=t, key=key)
    return drift


def during(t, first, last=np.inf):
    return (t >= START + first * DAY) & (t < START + last * DAY)


def day_of(time):
    return (time - START) / DAY


@pytest.mark.parametrize("rate", [0.01, 1, 50, 1000])
def test_healthy_cycles_raise_nothing_from_any_starting_hour(rate):
    assert [bench.false_episodes(rate, seed, days=45) for seed in range(5)] == [0] * 5


@pytest.mark.parametrize("degrees", [2, 3])
def test_heavy_tails_about_a_target_of_zero_raise_nothing(degrees):
    t = START + 20.0 * np.arange(4320 * 90)
    assert not watched(t, 0 * t, np.random.default_rng(0).standard_t(degrees, t.size)).episodes


def test_labels_whose_delay_follows_the_target_raise_nothing():
    assert bench.late_label_episodes(0, days=9) == 0


@pytest.mark.parametrize("seed", range(4))
def test_fivefold_errors_on_the_third_day_are_one_episode_within_an_hour(seed):
    count, minutes = bench.fivefold_on_day_three(1, seed)
    assert count == 1
    assert 0 < minutes <= 60


def test_hourly_predictions_of_1e9_are_raised_at_once_and_clear_soon_after():
    t = START + HOUR * np.arange(24.0 * 45)
    error = np.random.default_rng(0).standard_t(3, t.size)
    (episode,) = watched(t, 0 * t, np.where(during(t, 35, 38), 1e9, error)).episodes
    assert 35 < day_of(episode.raised_time) < 35 + 2 / 24
    assert 38 < day_of(episode.cleared_time) < 39.5
    assert episode.mae == pytest.approx(1e9)


def test_a_gross_failure_shows_in_the_first_hours_and_before_its_step_is_over():
    t, y, error = stream(days=0.2, rate=0.1)
    drift = watched(t, y, error)
    assert drift.armed and drift.learning and not drift.drift_detected
    for k in range(3):
        drift.update(100, 1e9, t=t[-1] + k)
    assert drift.drift_detected and drift.drifting and not drift.drift_detected


def test_a_gross_failure_does_not_wait_for_steps_to_settle():
    t, y, error = stream(days=10)
    drift = watched(t, y, np.where(during(t, 9.9), 1e9, error))
    drift.settle(START + 8 * DAY)
    assert day_of(drift.episodes[0].raised_time) == pytest.approx(9.9, abs=0.03)
    drift.settle(START + 10 * DAY)
    assert drift.episode_count == 1 and drift.drifting


def test_a_jump_in_invalid_predictions_is_raised_but_missing_labels_are_not():
    t, y, error = stream(days=10, rate=0.1)
    is_hit, key = during(t, 8, 8.5) & (np.arange(t.size) % 3 == 0), np.arange(t.size) % 6
    (episode,) = watched(t, y, np.where(is_hit, np.nan, error), key).episodes
    assert (episode.kind, {name for name, _ in episode.causes}) == ("invalid", {0, 3})
    assert episode.invalid_share == pytest.approx(1 / 3, abs=0.02)
    assert day_of(episode.raised_time) < 8.03 and day_of(episode.cleared_time) < 9
    drift = offby.Drift("28d", on_invalid="skip")
    drift.update_many(np.where(is_hit, np.nan, y), y + error, t=t)
    assert (drift.episode_count, drift.skipped) == (0, is_hit.sum())


def test_a_daily_forecast_is_armed_within_months():
    t = START + DAY * np.arange(200.0)
    error = np.random.default_rng(0).normal(size=200) * np.where(during(t, 150), 3, 1)
    assert watched(t[:50], 0 * t[:50], error[:50]).status.startswith("learning, 49 of 100 samples")
    assert not watched(t[:110], 0 * t[:110], error[:110]).learning
    (episode,) = watched(t, 0 * t, error).episodes
    assert 150 < day_of(episode.raised_time) < 180


def test_the_status_says_what_can_be_seen_and_is_about_right():
    rng = np.random.default_rng(0)
    assert offby.Drift("28d").status == "learning, day 1 of 28; nothing can be raised yet"
    assert by_sums(rng, 1, 2.5, START).status.startswith(
        "learning, day 3 of 28; a doubling would not"
    )
    t, y, error = stream(days=35, rate=0.1)
    assert "no sample has been valid" in watched(t[:99], y[:99], np.nan).status
    status = watched(t, y, error).status
    assert status.startswith("steady; a doubling would take about")
    (episode,) = watched(t, y, error * np.where(during(t, 31), 2, 1)).episodes
    assert 24 * (day_of(episode.raised_time) - 31) == pytest.approx(int(status.split()[6]), rel=0.5)


def test_the_reference_learns_nothing_from_an_episode():
    t, y, error = stream(days=70)
    first, second = watched(
        t, y, error * np.where(during(t, 10, 20) | during(t, 55), 3, 1)
    ).episodes
    assert second.reference_mae == pytest.approx(np.abs(error).mean(), rel=0.03)
    assert first.size == pytest.approx(2, abs=0.3) and second.cleared_at is None


@pytest.mark.parametrize("reference", ["28d", 20_000])
@pytest.mark.parametrize("row", [0, 9000])
def test_one_label_of_1e9_in_the_reference_changes_no_size(reference, row):
    t, y, error = stream()
    predicted, wrong = y + error * np.where(during(t, 35), 2, 1), y.copy()
    wrong[row] = 1e9
    (clean,), (dirty,) = (
        watched(t, v, predicted - v, reference=reference).episodes for v in (y, wrong)
    )
    assert dirty.size == pytest.approx(clean.size, rel=0.02)
    assert dirty.reference_rmse == pytest.approx(clean.reference_rmse, rel=0.01)


def test_one_region_of_50_that_doubles_is_named_within_a_day():
    is_named, hours = bench.one_segment_doubles(30, 0)
    assert is_named and 0 < hours <= 24


def test_a_segments_episode_gives_its_own_figures_and_clears():
    t, y, error = stream(days=50, rate=0.1)
    key = np.random.default_rng(1).choice([f"r{k}\n" for k in range(50)], t.size)
    (episode,) = watched(
        t, y, error * np.where((key == "r7\n") & during(t, 35, 42), 2, 1), key
    ).episodes
    assert (episode.scope, episode.causes) == ("segments", [("r7\n", 1.0)])
    assert 42 < day_of(episode.cleared_time) < 46 and episode.size > 0.5
    assert str(episode).startswith("Errors are larger in 'r7\\n' from about 2024-02-05")
    assert json.loads(json.dumps(episode.to_dict()))["causes"] == [["r7\n", 1.0]]


def test_a_small_open_episode_does_not_hide_a_gross_failure():
    t, y, error = stream(days=45, rate=0.1)
    key = np.arange(t.size) % 50
    error = np.where(during(t, 44), 1e9, error * np.where((key == 7) & during(t, 35), 2, 1))
    small, gross = watched(t, y, error, key).episodes
    assert (small.scope, gross.scope, gross.mae) == ("segments", "all", pytest.approx(1e9))


def test_a_fault_in_every_segment_is_one_episode():
    t, y, error = stream(days=50, rate=0.1)
    (episode,) = watched(
        t, y, error * np.where(during(t, 35, 40), 2, 1), np.arange(t.size) % 100
    ).episodes
    assert len(episode.causes) == 10 and "spread over many segments" in str(episode)


def test_the_cause_is_the_segment_that_rose_not_the_one_that_was_always_worst():
    t, y, error = stream()
    key = np.resize(["eu", "us", "apac"], t.size)
    error *= np.select([key == "apac", (key == "eu") & during(t, 35)], [4, 3], 1)
    (episode,) = watched(t, y, error, key).episodes
    assert episode.causes == [("eu", pytest.approx(1, abs=0.1))]


def test_a_change_of_traffic_is_called_that():
    t, y, error = stream()
    is_long = np.random.default_rng(1).random(t.size) < np.where(during(t, 35), 0.7, 0.2)
    key = np.where(is_long, "long", "short")
    (episode,) = watched(t, y, error * np.where(is_long, 4, 1), key).episodes
    assert episode.is_traffic and "The traffic changed" in str(episode)
    assert episode.causes[0][0] == "long"


def test_targets_and_errors_that_grow_together_are_called_that_and_wape_ignores_them():
    t, y, error = stream()
    growth = np.where(during(t, 35), 1.5, 1)
    (episode,) = watched(t, y * growth, error * growth).episodes
    assert "the relative error is about unchanged" in str(episode)
    assert not watched(t, y * growth, error * growth, metric="wape").episodes
    (relative,) = watched(t, y / growth, error, metric="wape").episodes
    assert "WAPE" in str(relative) and relative.size == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("form", ["data", "untimed", "hourly", "daily", "total", "drift", "file"])
def test_a_given_reference_arms_it_from_the_first_event(form, tmp_path):
    t, y, error = stream(days=28)
    rows = {"y_true": y, "y_pred": y + error, "t": t}
    (tmp_path / "state").write_bytes(offby.dumps(offby.score(rows, time="t", every="1h")))
    reference = {
        "data": lambda: (y, y + error, t),
        "untimed": lambda: (y, y + error),
        "hourly": lambda: offby.score(rows, time="t", every="1h"),
        "daily": lambda: offby.score(rows, time="t", every="1d"),
        "total": lambda: offby.score(rows).total(),
        "drift": lambda: watched(t, y, error),
        "file": lambda: tmp_path / "state",
    }[form]()
    empty = offby.loads(offby.dumps(offby.Drift(reference, false_alarm_every="1y")))
    assert empty.armed and not empty.learning
    t, y, error = stream(days=21, seed=1)
    for factor, count in [(1, 0), (2.5, 1)]:
        (drift := empty.fresh()).update_many(y, y + factor * error, t=t + 70 * DAY)
        assert drift.episode_count == count
    assert day_of(drift.episodes[0].raised_time) < (73.1 if form in ("untimed", "total") else 71.5)


def test_a_new_version_is_judged_against_its_predecessor_until_it_has_its_own_reference():
    old = watched(*stream(days=30))
    t, y, error = stream(days=70, seed=1)
    t = t + 35 * DAY
    assert watched(t, y, 2 * error, predecessor=old).drifting
    assert "predecessor" in watched(t[:5000], y[:5000], error[:5000], predecessor=old).status
    (episode,) = watched(t, y, error * np.where(during(t, 90), 1, 0.5), predecessor=old).episodes
    assert day_of(episode.onset_time) == pytest.approx(90, abs=0.5)


def test_a_reset_goes_by_prediction_time_so_late_labels_of_the_old_model_are_not_learned():
    t, y, error = stream(days=80)
    error *= np.select([during(t, 35, 40), during(t, 75)], [5, 2], 1)
    early = during(t, 0, 38)
    drift = watched(t[early], y[early], error[early])
    drift.reset(t=START + 40 * DAY)
    assert drift.learning and not drift.drifting
    drift.update_many(y[~early], (y + error)[~early], t=t[~early])
    first, second = drift.episodes
    assert day_of(first.cleared_time) == 40
    assert second.reference_mae == pytest.approx(first.reference_mae, rel=0.03)


def test_on_the_flights_the_stale_model_drifts_all_summer_and_the_fresh_one_does_not():
    flights = pd.read_parquet(files("offby") / "data/flights.parquet")
    old, new = (offby.Drift("28d", on_invalid="skip") for _ in range(2))
    old.update_many(flights.y_true, flights.pred_champion, t=flights.t_pred)
    new.update_many(flights.y_true, flights.pred_challenger, t=flights.t_pred)
    champion, challenger = old.episodes, new.episodes
    june, october = (pd.Timestamp(day).timestamp() for day in ("2013-06-01", "2013-10-01"))
    assert any(e.raised_time < june and e.cleared_time > october for e in champion)
    assert len(champion) <= 2 and len(challenger) <= 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reference": "soon"}, "reference must be a duration"),
        ({"reference": "5m"}, "from 1 hour"),
        ({"reference": "28d", "false_alarm_every": 1000}, "a duration of a day or more"),
        ({"reference": "28d", "metric": "r2"}, "'mae' or 'wape'"),
        ({"false_alarm_every": "1y"}, "need drift on time"),
        ({"metric": "wape"}, "need drift on time"),
        ({"reference": ([1], [2], [3])}, "1 valid samples"),
        ({"reference": offby.Errors(["p95"])}, "track mae"),
        ({"reference": offby.Scores(["a", "b"])}, "select"),
        ({"reference": "28d", "predecessor": offby.Drift("28d")}, "no reference yet"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        offby.Drift(**settings)


def test_a_refused_call_changes_nothing():
    drift = offby.Drift("28d")
    drift.update(1, 2, t=START, key="a")
    before = offby.dumps(drift)
    for call, message in [
        (lambda: drift.update(1, 2), "needs the event time"),
        (lambda: drift.update(1, np.nan, t=START, key="b"), "y_pred is missing"),
        (lambda: drift.update_many([1, 1], [2, 2], t=[START, None], key=["b", "c"]), r"t\[1\]"),
        (lambda: drift.update_many([1, 1], [2, 2], t=[START] * 2, key=["b"]), "key has 1"),
        (lambda: drift.reset(500), "not a count"),
        (lambda: drift.settle(None), "must be a time"),
        (lambda: offby.Drift().update(1, 2, key="a"), "needs drift on time"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    assert offby.dumps(drift) == before
