"""One wrong time harms one event, through every door of the monitor."""

import json
import time

import pytest

import offby
from offby.monitor import Monitor
from tests.monitor.rig import START, assert_close, encode, fed, in_order, log_of, pairs

DAY = 86400


def by_messages(monitor, times):
    monitor.feed([encode(y_true=1, y_pred=2, t=t) for t in times])


def by_pairs(monitor, times):
    for t in times:
        monitor.update(1, 2, t=t)


def by_columns(monitor, times):
    monitor.update_many([1] * len(times), [2] * len(times), t=times)


DOORS = pytest.mark.parametrize("door", [by_messages, by_pairs, by_columns])


@DOORS
@pytest.mark.parametrize("place", [0, 1, 10_000, 20_000])
def test_one_event_a_day_ahead_leaves_the_window_going(door, place):
    times = [START + i for i in range(20_000)]
    monitor, clean = Monitor(time="t"), Monitor(time="t")
    door(clean, times)
    door(monitor, [*times[:place], START + DAY + place, *times[place:]])
    assert (monitor.count, monitor.settled) == (20_001, clean.settled)
    assert_close(monitor.window().to_dict(), clean.window().to_dict())
    assert monitor.drift().count == monitor.count


@DOORS
@pytest.mark.parametrize("place", [0, 50, 99])
def test_an_earlier_time_of_zero_does_not_vouch_for_a_leap(door, place):
    times = [START + i for i in range(100)]
    monitor = Monitor(time="t")
    door(monitor, [*times[:place], 0, *times[place:], START + 400 * DAY])
    monitor = offby.loads(offby.dumps(monitor))
    door(monitor, [START + 100])
    assert (monitor.bad["future"], monitor.count, monitor.window().count) == (1, 102, 101)


@DOORS
def test_a_real_leap_loses_nothing(door):
    monitor = Monitor(time="t")
    door(monitor, [START + i + 400 * DAY * (i >= 50) for i in range(60)])
    assert (monitor.count, monitor.window().count, monitor.status()["bad"]) == (60, 10, 0)


@pytest.mark.parametrize("id", ["nobody", 9000])
def test_one_label_20_days_ahead_costs_no_pair(id):
    times = {number: START + 60 * number for number in range(20_000)}
    predictions = [(t, {"id": i, "y_pred": 1, "t": t}) for i, t in times.items()]
    labels = [(t + 2 * DAY, {"id": i, "y_true": 2, "t": t + 2 * DAY}) for i, t in times.items()]
    at = times[9000] + 2 * DAY
    stray = [(at, {"id": id, "y_true": 2, "t": at + 20 * DAY})]
    events = in_order(predictions, [label for label in labels if label[1]["id"] != id], stray)
    monitor = fed(log_of(events), time="t", id="id")
    assert (monitor.count, monitor.join.expired, monitor.status()["bad"]) == (20_000, 0, 0)


def test_a_sparse_stream_is_not_taken_for_strays():
    monitor = Monitor(time="t", window="7d")
    for day in range(60):
        monitor.update(1, 2, t=START + day * DAY)
        assert monitor.window().count == min(day + 1, 7)


@pytest.mark.parametrize("days", [1, 1000])
@pytest.mark.parametrize("id", [None, "id"])
def test_the_window_recovers_when_the_machines_clock_was_ahead_for_a_moment(id, days, monkeypatch):
    numbers, real = iter(range(10**6)), time.time

    def feed(n):
        monitor.feed(json.loads(message) | {"id": next(numbers)} for message in pairs(n))
        monitor.advance()

    monitor = Monitor(id=id)
    monitor.feed([encode(id="slow", y_pred=1)] if id else [])
    feed(100)
    monkeypatch.setattr(time, "time", lambda: real() + days * DAY)
    feed(10)
    monkeypatch.setattr(time, "time", real)
    feed(100)
    monitor.feed([encode(id="slow", y_true=1)] if id else [])
    assert (monitor.window().count, monitor.count) == (200 + bool(id), 210 + bool(id))
