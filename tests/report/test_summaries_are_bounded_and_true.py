import pickle
from datetime import UTC, datetime

import numpy as np
import pytest

from offby.plot import Profile, replay, sample, timeline

DAY = 86_400
START = datetime(2024, 1, 1, tzinfo=UTC).timestamp()


def view_of(error, batch=None, t=None, w=None, **settings):
    profile = Profile(on_invalid="skip", **settings)
    for start in range(0, len(error), batch or len(error)):
        rows = slice(start, start + (batch or len(error)))
        weights, times = (None if column is None else column[rows] for column in (w, t))
        profile.update_many(np.zeros_like(error[rows]), error[rows], weights, t=times)
    return profile._view()


def drifting(n, seed=0):
    error = np.random.default_rng(seed).normal(size=n)
    error[n // 2 : 3 * n // 4] *= 2
    return error, START + 60.0 * np.arange(n)


@pytest.mark.parametrize("seconds", [0.5, 90, DAY, 400 * DAY, 70_000 * DAY])
@pytest.mark.parametrize("batch", [None, 777])
def test_each_step_equals_its_rows_scored_alone(seconds, batch):
    random = np.random.default_rng(1)
    error, w = random.normal(1, 3, 20_000), random.uniform(0, 2, 20_000)
    t = START + np.floor(random.uniform(0, seconds, 20_000) * 1024) / 1024 + 1 / 4096
    line = view_of(error, batch, t, w).timeline
    assert 12 <= len(line.points) <= timeline.MAX_STEPS and line.left_out == 0
    assert line.step == view_of(error, None, np.sort(t), w).timeline.step
    for start, figures in line.points.items():
        rows = (start <= t) & (t < start + line.length)
        assert figures["count"] == rows.sum()
        exact = np.sqrt(np.average(error[rows] ** 2, weights=w[rows]))
        assert figures["rmse"] == pytest.approx(exact, rel=1e-12)


def test_without_times_steps_count_every_row_of_the_file():
    error = np.arange(10_000.0)
    error[:250] = np.nan
    line = view_of(error, 999).timeline
    assert (line.step, line.timed) == ("100", False)
    assert next(iter(line.points)) == 200 and line.points[200]["bias"] == 274.5


def test_the_whole_range_of_times_fits():
    line = view_of(np.ones(1000), t=np.linspace(-9.2e9, 9.2e9, 1000)).timeline
    assert sum(figures["count"] for figures in line.points.values()) == 1000


def test_weeks_start_on_monday():
    line = view_of(np.ones(7200), t=START + 3600 * np.arange(50, 7250.0)).timeline
    assert line.step == "1w"
    assert {datetime.fromtimestamp(start, UTC).weekday() for start in line.points} == {0}


def test_stray_and_missing_times_stay_in_the_total_and_are_counted():
    error, t = drifting(20_000)
    clean = view_of(error, t=t).timeline
    t[5], t[6], t[7] = 0, np.nan, START + 9_000 * DAY
    view = view_of(error, t=t)
    assert view.figures["count"] == 20_000 and view.timeline.left_out == 3
    assert view.timeline.points.keys() == clean.points.keys()


def test_a_small_stream_is_its_own_sample():
    error = np.array([1, np.nan, 3, np.inf, 5, 1e200, 7])
    drawn = view_of(error, w=np.array([1, 1, 3, 1, 0, 1, -1.0])).sample
    assert drawn.error.tolist() == [1, 3] and drawn.share.tolist() == [0.25, 0.75]


def test_rows_outside_a_metrics_domain_are_left_out_of_that_metric_alone():
    view = view_of(np.array([1.0, -5.0]), metrics=["rmsle"])
    assert (view.figures["skipped"], view.figures["rmsle_skipped"]) == (0, 1)
    assert view.sample.error.tolist() == [1, -5]


def test_the_sample_of_a_sorted_weighted_stream_is_fair():
    error = np.linspace(0, 1, 1_000_000)
    w = np.where(error < 0.5, 1.0, 3.0)
    w[0] = 500_000
    drawn = view_of(error, 50_000, w=w).sample
    assert len(drawn.error) == sample.SIZE
    shares, _ = np.histogram(drawn.error, 10, (0, 1), weights=drawn.share)
    exact, _ = np.histogram(error, 10, (0, 1), weights=w / w.sum())
    assert shares == pytest.approx(exact, abs=0.004)
    assert np.array_equal(drawn.error, view_of(error, 333_333, w=w).sample.error)


def test_memory_stops_growing():
    profile, sizes = Profile(), []
    error = np.random.default_rng(2).normal(size=replay.SORTED_ROWS)
    for lot in range(4):
        profile.update_many(error, 2 * error, t=START + (lot * len(error) + np.arange(len(error))))
        sizes.append(len(pickle.dumps(profile)))
    assert max(sizes) < 2 * sample.SIZE * 32 + 500_000


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
def test_drift_is_found_in_time_order_whatever_the_files(order):
    error, t = drifting(40_000)
    (episode,) = view_of(error, t=t).episodes
    assert episode.onset_time == pytest.approx(t[20_000], abs=60 * 100)
    assert t[30_000] < episode.cleared_time < t[32_000]
    rows = (
        np.random.default_rng(3).permutation(len(t))
        if order == "shuffled"
        else slice(None, None, -1)
    )
    assert [str(found) for found in view_of(error[rows], 3000, t[rows]).episodes] == [str(episode)]


def test_too_much_disorder_gives_a_reason_and_no_verdict(monkeypatch):
    monkeypatch.setattr(replay, "SORTED_ROWS", 10_000)
    error, t = drifting(40_000)
    t[100] += 5000 * DAY
    assert len(view_of(error, 5000, t, reference=1000).episodes) == 1
    view = view_of(error[::-1], 5000, t[::-1], reference=1000)
    assert view.episodes is None and "not in time order" in view.drift_note


def test_drawing_midway_changes_nothing():
    error, t = drifting(40_000)
    profile = Profile()
    for rows in (slice(1000), slice(1000, None)):
        profile.update_many(np.zeros_like(t[rows]), error[rows], t=t[rows])
        view = profile._view()
    whole = view_of(error, t=t)
    assert (str(*view.episodes), view.timeline.step) == (str(*whole.episodes), whole.timeline.step)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_pred": [1, np.nan]}, "y_pred"),
        ({"y_pred": [1]}, "y_pred"),
        ({"t": [0, np.nan]}, r"t\[1\]"),
        ({"t": [0]}, "t has 1"),
        ({"t": None}, "every batch"),
        ({"key": ["a"]}, "key"),
    ],
)
def test_a_refused_batch_changes_nothing(change, message):
    profile, batch = Profile(), {"y_true": [1, 2], "y_pred": [2, 4], "t": [0, 9], "key": ["a", "b"]}
    profile.update_many(**batch)
    before = pickle.dumps(profile)
    with pytest.raises(ValueError, match=message):
        profile.update_many(**batch | change)
    assert pickle.dumps(profile) == before


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "Pacific/Apia", "America/Sao_Paulo"])
def test_steps_grow_without_loss_where_the_clock_is_odd(zone):
    """Their clocks moved by half an hour, by a whole day, and at midnight."""
    t = datetime(2011, 10, 1, tzinfo=UTC).timestamp() + 1000.0 * np.arange(20_000)
    lines = [view_of(np.ones(len(t)), batch, t, tz=zone).timeline for batch in (150, None)]
    assert lines[0].counts == lines[1].counts and sum(lines[0].counts) == len(t)
