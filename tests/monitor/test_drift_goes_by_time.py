"""A monitor's drift, with default settings, is that of `Drift("28d")` on its settled steps."""

import json
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import offby
from benchmarks.drift_streams import DAY, START, events
from offby.monitor import Monitor
from tests.monitor import released
from tests.monitor.rig import encode, log_of, pairs, saved, write


def stream(days, rate=0.005, seed=0, faults=()):
    """Each fault is a first day, a last day and a factor."""
    t, y, error = events(np.random.default_rng(seed), rate, days)
    for first, last, factor in faults:
        error[(t >= START + first * DAY) & (t < START + last * DAY)] *= factor
    return t, y, y + error


def lines(t, y, p, **more):
    rows = zip(t.tolist(), y.tolist(), p.tolist(), strict=True)
    return [encode(t=t, y_true=y, y_pred=p, **more) for t, y, p in rows]


def apart(t, y, p, delay):
    """Predictions and labels as `(time, fields)`."""
    rows = list(enumerate(zip(t.tolist(), y.tolist(), p.tolist(), strict=True)))
    guesses = [(t, {"id": i, "t": t, "y_pred": p}) for i, (t, _, p) in rows]
    return guesses, [(t + delay, {"id": i, "t": t + delay, "y_true": y}) for i, (t, y, _) in rows]


def times_of(episodes):
    return [
        (e.onset_time, e.raised_time, e.cleared_time, [k for k, _ in e.causes]) for e in episodes
    ]


@pytest.mark.parametrize("model", ["pred_champion", "pred_challenger"])
def test_watch_and_report_give_the_detectors_episodes_on_the_flights(model, tmp_path, offby_cli):
    flights = pd.read_parquet(files("offby") / "data/flights.parquet")
    drift = offby.Drift("28d", on_invalid="skip")
    drift.update_many(flights.y_true, flights[model], t=flights.t_pred, key=flights.carrier)
    log = tmp_path / "flights.jsonl"
    flights.dropna(subset="y_true").to_json(log, orient="records", lines=True, date_format="iso")
    columns = ["--pred", model, "--time", "t_pred", "--by", "carrier", "--json"]
    _, out, notes = offby_cli("watch", log, "--state", tmp_path / "s", "--until-end", *columns)
    assert times_of(saved(tmp_path / "s").episodes()) == times_of(drift.episodes)
    told = [row for row in map(json.loads, out.splitlines()) if row.get("event") == "cleared"]
    assert [row["causes"][0][0] for row in told] == [e.causes[0][0] for e in drift.episodes]
    assert f"drift for {model}: " in notes
    page = offby.report(log, None, pred=model, time="t_pred", by="carrier")
    assert ("drifted" in page.headline) == bool(told) == (model == "pred_champion")


def test_batches_restarts_and_disorder_change_no_episode():
    t, y, p = stream(45, faults=[(33, 37, 2.5)])
    (drift := offby.Drift("28d")).update_many(y, p, t=t)
    late = np.argsort(t + np.random.default_rng(1).uniform(0, 4 * 3600, t.size))
    for order, pieces in [(np.arange(t.size), 1), (np.arange(t.size), 60), (late, 9)]:
        monitor, heard = Monitor(time="t"), []
        for rows in np.array_split(order, pieces):
            monitor.on_episode = lambda _, episode, heard=heard: heard.append(episode.cleared_at)
            monitor.update_many(y[rows], p[rows], t=t[rows])
            monitor = offby.loads(offby.dumps(monitor))
        assert [at is None for at in heard] == [True, False]
        assert monitor.drift().count > 0.98 * t.size
        assert monitor.episodes()[0].raised_time == pytest.approx(
            drift.episodes[0].raised_time, abs=900
        )


def test_a_gross_failure_is_told_before_its_step_settles():
    t, y, p = stream(6, rate=0.02)
    delays = np.random.default_rng(1).exponential(6 * 3600, t.size)
    guesses, labels = apart(t, y, np.where(t > START + 5.9 * DAY, 1e9, p), 0)
    labels = [
        (at + d, row | {"t": at + d}) for (at, row), d in zip(labels, delays.tolist(), strict=True)
    ]
    heard = []
    monitor = Monitor(time="t", id="id", on_episode=lambda _, episode: heard.append(episode))
    monitor.feed(log_of(guesses, [label for label in labels if label[0] < t[-1]]))
    assert [episode.raised_time > monitor.settled + DAY / 2 for episode in heard] == [True]


def test_shards_merge_into_the_episodes_of_one_monitor():
    t, y, p = stream(50, rate=0.05, faults=[(44, 45, 4)])
    key = np.random.default_rng(1).integers(30, size=t.size)
    p = np.where((key == 7) & (t > START + 33 * DAY) & (t < START + 37 * DAY), 2 * p - y, p)

    def fed(rows):
        monitor = Monitor(time="t", by="k")
        monitor.update_many(y[rows], p[rows], t=t[rows], key=key[rows])
        return monitor

    (small, large), merged = (
        fed(key >= 0).episodes(),
        offby.merge(fed(key % 2 == k) for k in (0, 1)),
    )
    one, other = offby.loads(offby.dumps(merged)).episodes()
    assert (other.raised_time, other.cleared_time) == (large.raised_time, large.cleared_time)
    assert one.causes == small.causes == [(7, 1.0)]
    assert 0 <= one.raised_time - small.raised_time <= DAY


def test_a_new_version_is_judged_against_the_one_before():
    t, y, p = stream(34, faults=[(30, 34, 2.5)])
    monitor = Monitor(time="t", model_field="v")
    monitor.update_many(y, p, t=t, model=np.where(t < START + 30 * DAY, "old", "new"))
    monitor = offby.loads(offby.dumps(monitor))
    assert (monitor.episodes("old"), monitor.drifting("new")) == ([], True)


@pytest.mark.parametrize("drift", [True, {"reference": 2000}])
def test_a_reset_at_a_deploy_learns_the_new_model_though_labels_are_two_days_late(drift):
    t, y, p = stream(70, faults=[(30, 35, 5), (66, 70, 2.5)])
    deploy, halves = START + 35 * DAY, apart(t, y, p, 2 * DAY)
    monitor = Monitor(time="t", id="id", drift=drift)
    monitor.feed(log_of(*([e for e in half if e[0] < deploy] for half in halves)))
    assert monitor.drifting()
    monitor.reset_drift()
    monitor = offby.loads(offby.dumps(monitor))
    assert not monitor.drifting()
    monitor.feed(log_of(*([e for e in half if e[0] >= deploy] for half in halves)))
    last = monitor.episodes()[-1]
    assert last.onset_time > START + 60 * DAY
    assert last.reference_mae == pytest.approx(np.abs(p - y)[:10_000].mean(), rel=0.15)


def test_reset_drift_left_in_place_acts_once(log_file, tmp_path, offby_cli):
    command = ["watch", log_file.url, "--state", tmp_path / "s", "--until-end", "--time", "t"]
    log_file.send(lines(*stream(5, faults=[(4, 5, 20)])))
    offby_cli(*command, "--reset-drift")
    assert "left as it is" in offby_cli(*command, "--reset-drift")[2]
    assert saved(tmp_path / "s").drifting()
    offby_cli(*command)
    assert json.loads(offby_cli(*command, "--reset-drift")[1].splitlines()[0])["event"] == "cleared"
    assert not saved(tmp_path / "s").drifting()


@pytest.mark.parametrize("form", ["data", "state"])
def test_a_file_arms_it_from_the_first_event(form, log_file, tmp_path, offby_cli):
    before = tmp_path / "before.jsonl"
    before.write_bytes(b"\n".join(lines(*stream(29))) + b"\n")
    options = ["--until-end", "--time", "t", "--drift-metric", "wape", "--false-alarm-every", "2y"]
    if form == "state":
        offby_cli("watch", before, "--state", before := tmp_path / "old", *options)
    t, y, p = stream(2, seed=1, faults=[(0, 2, 3)])
    log_file.send(lines(t + 35 * DAY, y, p))
    for _ in range(2):
        command = ["watch", log_file.url, "--state", tmp_path / "s", "--reference", before]
        assert offby_cli(*command, *options)[0] == 0
        assert [e.metric for e in saved(tmp_path / "s").episodes()] == ["wape"]


def test_a_backlog_without_times_says_so_and_its_advice_works(log_file, tmp_path, offby_cli):
    log_file.send([*pairs(6000), *pairs(500, 1, scale=4)])
    command = ["watch", log_file.url, "--until-end", "--state"]
    assert offby_cli(*command, tmp_path / "a")[2].count("--reference N") == 1
    assert "--reference N" not in offby_cli(*command, tmp_path / "b", "--reference", 5000)[2]
    assert saved(tmp_path / "b").drifting()


def test_a_released_state_goes_over_to_time_and_keeps_its_episodes(tmp_path, offby_cli):
    shutil.copy(
        Path(__file__).parents[1] / "fixtures/v1/watch-labels.offby", state := tmp_path / "s"
    )
    old, options = saved(state), released.OPTIONS["labels"].split()
    del options[options.index("--reference") : options.index("--reference") + 2]
    source = write(tmp_path / "events.jsonl", released.events("labels"))
    assert offby_cli("watch", source, "--state", state, "--until-end", *options)[0] == 0
    new = saved(state)
    for model in old.models:
        assert new.drift(model).is_timed and not new.drifting(model)
        assert [e.raised_at for e in new.episodes(model)] == [
            e.raised_at for e in old.episodes(model)
        ]
    assert any(old.episodes(model) for model in old.models)
