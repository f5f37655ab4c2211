"""A window shows the steps that have their labels, not whichever labels came first."""

import json
import math
import random
import time

import numpy as np
import pytest

import offby
from benchmarks import monitor_flights
from offby.monitor import Monitor
from tests.monitor.rig import START, encode, fed, in_order, log_of, trips, write

ETA = {"time": "t", "id": "id"}
HOUR, DAY = 3600, 86400


def rmse_between(predictions, labels, start, end):
    truth = {fields["id"]: fields["y_true"] for _, fields in labels}
    errors = [
        fields["y_pred"] - truth[fields["id"]]
        for t, fields in predictions
        if start <= t < end and fields["id"] in truth
    ]
    return math.sqrt(np.mean(np.square(errors)))


def test_the_flights_windows_are_true_and_not_far_behind():
    flights = monitor_flights.load()
    summer = (flights["t_pred"] >= 1372636800) & (flights["t_pred"] < 1372636800 + 30 * DAY)
    readings = monitor_flights.hourly_readings({name: c[summer] for name, c in flights.items()})
    assert len(readings) > 500
    assert monitor_flights.share_true(readings) >= 0.95
    assert np.quantile([one.behind for one in readings], 0.99) <= 12


@pytest.mark.parametrize("lost", [0.0, 0.3])
def test_every_reading_is_true_from_the_first_even_if_some_labels_never_come(lost):
    predictions, labels = trips(20_000, lost=lost)
    events, monitor, ends = in_order(predictions, labels), Monitor(**ETA), []
    events = [event for event in events if event[0] < predictions[-1][0]]
    for start in range(0, len(events), 500):
        monitor.feed(log_of(events[start : start + 500]))
        if (window := monitor.window()).count >= 100:
            truth = rmse_between(predictions, labels, window.start, window.end)
            assert window.rmse == pytest.approx(truth, rel=0.05)
            assert (window.end, window.end - window.start) == (monitor.settled, HOUR)
            ends.append(window.end)
    assert len(ends) > 20
    assert ends == sorted(ends)
    assert events[-1][0] - monitor.settled < 1.5 * HOUR
    assert window.coverage == pytest.approx(1 - lost, abs=0.03)
    newer = monitor.provisional()
    assert newer.start == monitor.settled
    assert newer.predictions == sum(newer.start <= t <= events[-1][0] for t, _ in predictions)
    assert newer.coverage < 0.7 * window.coverage


def test_nothing_is_settled_while_only_the_quick_labels_can_have_come():
    events = [event for event in in_order(*trips(2000)) if event[0] < START + 900]
    monitor = fed(log_of(events), **ETA)
    assert monitor.count > 50
    assert (monitor.settled, monitor.window().count, monitor.window().end) == (None, 0, None)
    assert monitor.provisional().errors.count == monitor.count


def test_a_step_is_settled_at_once_when_all_its_labels_have_come():
    monitor = fed(log_of(*trips(50)), **ETA)
    assert (monitor.window().count, monitor.window().coverage, monitor.drift().count) == (50, 1, 50)


@pytest.mark.parametrize("seed", range(3))
def test_a_steady_eta_model_raises_no_episode(seed):
    monitor = fed(log_of(*trips(110_000, seed, every=0.1)), **ETA)
    assert monitor.drift().count > 50_000
    assert monitor.episodes() == []


def test_drift_hears_of_pairs_in_the_order_of_their_predictions():
    heard = []
    halves = trips(30_000, scale=lambda i: 3 if i >= 15_000 else 1)
    settings = {"drift": {"reference": 5000}, "on_episode": lambda _, one: heard.append(one)}
    monitor = fed(log_of(*halves), **ETA, **settings)
    [episode] = monitor.episodes()
    assert abs(episode.onset_time - (START + 15_000)) < 60
    assert [one.raised_at for one in heard] == [episode.raised_at]


def test_the_lag_shrinks_again_once_labels_have_become_quick():
    def day(number, delay):
        times = [START + number * DAY + 600 * i for i in range(144)]
        guesses = [(t, {"id": t, "y_pred": 1, "t": t}) for t in times]
        return guesses + [(t + delay, {"id": t, "y_true": 2, "t": t + delay}) for t in times[1:]]

    days = [day(number, 5 * HOUR if number < 3 else 60) for number in range(40)]
    monitor = fed(log_of(*days), **ETA)
    assert START + 40 * DAY - monitor.settled < HOUR


def test_without_labels_for_30_days_the_window_is_stale(tmp_path, offby_cli):
    from tests.monitor.test_prometheus_adds_up import registry_of

    now = time.time()
    predictions, labels = trips(35 * 144, every=600, start=now - 35 * DAY)
    labels = [label for label in labels if label[0] < now]
    healthy = fed(log_of(predictions, labels), **ETA, window="1d")
    assert not healthy.window().stale
    assert registry_of(healthy).get_sample_value("offby_window_stale", {"model": "y_pred"}) == 0

    labels = [label for label in labels if label[0] < now - 30 * DAY]
    stopped = [event for event in predictions if event[0] < now - 30 * DAY]
    for guesses in (predictions, stopped):
        one_log, two_sources = fed(log_of(guesses, labels), **ETA), Monitor(**ETA)
        two_sources.feed(log_of(labels), source="labels")
        two_sources.feed(log_of(guesses), source="predictions")
        for monitor in (one_log, two_sources):
            value = registry_of(monitor).get_sample_value
            assert monitor.window().stale
            assert value("offby_window_stale", {"model": "y_pred"}) == 1
    command = ["--state", tmp_path / "s", "--until-end", "--time", "t", "--id", "id"]
    _, out, _ = offby_cli("watch", write(tmp_path / "e", log_of(predictions, labels)), *command)
    assert "STALE" in out


def test_a_silent_source_of_labels_settles_nothing():
    predictions, labels = trips(30_000)
    cut, monitor = START + 20_000, Monitor(**ETA)
    monitor._counting.clock.expect(["predictions", "labels"])
    monitor.feed(log_of([label for label in labels if label[0] < cut]), source="labels")
    monitor._counting.clock.set_idle("labels", True)
    monitor.feed(log_of(predictions), source="predictions")
    assert cut - 1.5 * HOUR < monitor.settled < cut - HOUR


def test_several_windows_are_readings_of_one_table(tmp_path, offby_cli):
    rng = random.Random(0)
    rows = [(START + 97 * i, rng.gauss(0, 1 + i / 3000)) for i in range(9000)]
    events = write(tmp_path / "e", [encode(y_true=0, y_pred=p, t=t) for t, p in rows])
    command = ["watch", events, "--state", tmp_path / "s", "--until-end", "--time", "t", "--json"]
    _, out, _ = offby_cli(*command, "--window", "1h", "--window", "1d,7d")
    shown = [row for row in map(json.loads, out.splitlines()) if "window" in row]
    assert [row["window"] for row in shown] == ["1h", "1d", "7d"]
    monitor = offby.load(tmp_path / "s")
    for period, length, row in zip(
        ["1h", "1d", "7d", "3h"], [1, 24, 168, 3], [*shown, None], strict=True
    ):
        window = monitor.window(period=period)
        inside = [p for t, p in rows if window.start <= t < window.end]
        assert window.end == monitor.settled
        assert 0.9 * length * HOUR < window.end - window.start <= length * HOUR
        assert (window.count, window.mae) == (len(inside), pytest.approx(np.mean(np.abs(inside))))
        assert row is None or (row["count"], row["from"][:4]) == (window.count, "2023")
    with pytest.raises(ValueError, match="no whole number of the steps kept"):
        monitor.window(period="67m")
