"""A monitor whose steps and waiting events are on disk answers as one that has all in memory."""

import copy
import pickle
import random

import numpy as np
import pytest

import offby
from offby.monitor import Checkpoint, LabelJoin, Monitor
from offby.monitor.store import archive, shelved
from tests.monitor.rig import (
    JOINED,
    START,
    assert_close,
    assert_same,
    encode,
    fed,
    halves,
    log_of,
    trips,
)


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(shelved, "MOST_IN_MEMORY", 20)
    monkeypatch.setattr(archive, "MOST_ROWS", 64)
    monkeypatch.setattr(archive, "BLOCK_ROWS", 16)


def through_disk(path, messages, restarts=3, batch=100, **settings):
    """Commits after each batch, and restarts now and then."""
    most = 0
    for part in np.array_split(np.arange(len(messages)), restarts + 1):
        with Checkpoint(path) as checkpoint:
            monitor = checkpoint.resume(Monitor(**settings))
            for start in range(part[0], part[-1] + 1, batch):
                monitor.feed(messages[start : min(start + batch, part[-1] + 1)])
                checkpoint.save(monitor)
                most = max(most, len(monitor._counting.history.table))
    assert most <= 64
    return monitor


def assert_same_segments(monitor, expected):
    for model in expected.models:
        ours, theirs = monitor.window_segments(model), expected.window_segments(model)
        assert set(ours.keys()) == set(theirs.keys())
        for key, window in theirs.items():
            assert_close(ours[key].snapshot().to_dict(), window.snapshot().to_dict())
        worst = [[key for key, _ in one.worst_segments(model=model)] for one in (monitor, expected)]
        assert worst[0] == worst[1]


@pytest.mark.parametrize(
    "settings",
    [{}, {"timeout": "4m"}, {"metrics": ["rmse", "p95"]}, {"corrections": "1m"}],
    ids=str,
)
def test_every_reading_is_the_same(settings, tmp_path):
    messages, settings = halves(4000), JOINED | settings
    expected, monitor = (
        fed(messages, **settings),
        through_disk(tmp_path / "s", messages, **settings),
    )
    assert (
        monitor.join.pending + monitor.join.expired
        > 100
        > monitor._counting.tables.predictions.size
    )
    portable = offby.loads(offby.dumps(monitor))
    for one in (monitor, offby.load(tmp_path / "s"), portable, pickle.loads(pickle.dumps(monitor))):
        assert_same(one, expected)
        assert_same_segments(one, expected)
        assert one.settled == expected.settled
    more = halves(5000, seed=0)[-1500:]
    for one in (expected, monitor, portable):
        one.feed(more)
        assert_same(one, expected)


def test_steps_grow_old_on_disk_as_in_memory(tmp_path):
    settings = JOINED | {"keep": "20d", "window": "1h,1d"}
    messages = log_of(*trips(6000, every=500.0, lost=0.1))
    monitor = through_disk(tmp_path / "s", messages, **settings)
    assert_same(monitor, fed(messages, **settings))


@pytest.mark.parametrize("shadows", ["fields", "versions"])
def test_an_id_with_several_events_comes_back_whole(shadows, tmp_path):
    rng, timed = random.Random(1), []
    for i in range(1500):
        for model in "ab":
            t, guess = START + i + rng.randrange(200), rng.gauss(0, 1)
            own = {model: guess} if shadows == "fields" else {"y_pred": guess, "version": model}
            timed.append((t, {"id": i, "t": t, "route": i % 3, **own}))
        timed.append((t := START + i + rng.randrange(-50, 900), {"id": i, "t": t, "y_true": 0.5}))
    settings = JOINED | (
        {"models": ["a", "b"]} if shadows == "fields" else {"model_field": "version"}
    )
    messages = log_of(timed)
    assert_same(through_disk(tmp_path / "s", messages, **settings), fed(messages, **settings))


def test_labels_without_times_wait_on_disk_for_the_clock(tmp_path):
    labels = [encode(id=i, y_true=1) for i in range(500)]
    predictions = [encode(id=i, y_pred=i % 7, t=START + i, route="r") for i in range(0, 900, 2)]
    late = [encode(id=-i, y_pred=0, t=START + 9 * 86400 + i, route="r") for i in range(1, 50)]
    messages = labels + predictions + late
    monitor = through_disk(tmp_path / "s", messages, **JOINED)
    assert (monitor.count, monitor.join.unmatched) == (250, 250)
    assert_same(monitor, fed(messages, **JOINED))


def test_halves_on_two_disks_meet_in_a_merge(tmp_path, offby_cli):
    predictions, labels = trips(2000)
    for name, events in [("predictions", predictions), ("labels", labels)]:
        through_disk(tmp_path / name, log_of(events), **JOINED, max_pending=500)
    paths = [tmp_path / "predictions", tmp_path / "labels"]
    assert offby_cli("merge", *paths, "--save", tmp_path / "one.offby")[0] == 0
    merged = offby.loads((tmp_path / "one.offby").read_bytes())
    assert merged.count == 2000
    assert_close(
        merged.total().to_dict(), fed(log_of(predictions, labels), **JOINED).total().to_dict()
    )


def test_retired_segments_fold_into_one_and_the_disk_stays_flat(tmp_path):
    sizes = []
    with Checkpoint(tmp_path / "s") as checkpoint:
        monitor = checkpoint.resume(Monitor(by="k", time="t", max_keys=50, keep="2d", drift=False))
        for hour in range(24 * 12):
            keys = 20 * hour + np.arange(40) % 20
            monitor.update_many(np.zeros(40), np.ones(40), key=keys, t=[START + 3600 * hour] * 40)
            checkpoint.save(monitor)
            sizes.append(monitor._counting.shelved.archive.entries[:, archive.BYTES].sum())
        segments = monitor.segments()
    assert sum(errors.count for errors in segments.values()) == monitor.count == 40 * 24 * 12
    assert len(segments) <= 51
    assert max(sizes[-24 * 3 :]) < 1.2 * max(sizes[24 * 3 : 24 * 6])


def test_a_reader_keeps_its_moment_while_the_monitor_goes_on(tmp_path):
    messages = halves(3000)
    with Checkpoint(tmp_path / "s") as checkpoint:
        monitor = checkpoint.resume(Monitor(**JOINED))
        monitor.feed(messages[:2000])
        checkpoint.save(monitor)
        reader, frozen = offby.load(tmp_path / "s"), monitor._read().frozen()
        worst = monitor.worst_segments()
        for start in range(2000, len(messages), 200):
            monitor.feed(messages[start : start + 200])
            checkpoint.save(monitor)
        monitor._counting.shelved.shelf.database._spaces["blocks"].compact_range(None, None)
        assert str(frozen.worst(0, 3600 * 10**6, 5, None)) == str(worst)
        del frozen
    assert_same(reader, fed(messages[:2000], **JOINED))


def test_a_monitor_moves_to_another_folder_whole(tmp_path):
    messages = halves(2000)
    monitor = through_disk(tmp_path / "old", messages[:3000], **JOINED)
    for name in ("new", "new", "old"):
        with Checkpoint(tmp_path / name) as checkpoint:
            checkpoint.save(monitor)
    for one in (
        monitor,
        copy.copy(monitor),
        *map(offby.load, [tmp_path / "new", tmp_path / "old"]),
    ):
        one.feed(messages[3000:])
        assert_same(one, fed(messages, **JOINED))


def test_a_quiet_commit_writes_little(tmp_path, monkeypatch):
    monkeypatch.undo()
    rng, n = np.random.default_rng(0), 10_000
    names = np.array([f"store-{i}" for i in range(n)])
    with Checkpoint(tmp_path / "s") as checkpoint:
        monitor = checkpoint.resume(Monitor(by="k", time="t"))
        monitor.update_many(*rng.normal(size=(2, n)), key=names, t=START + np.arange(n) / 1000)
        checkpoint.save(monitor)
        logged = []
        for commit in range(21):
            t = START + 10 + 5 * commit + np.arange(5)
            monitor.update_many(*rng.normal(size=(2, 5)), key=rng.choice(names, 5), t=t)
            checkpoint.save(monitor)
            logged.append(sum(log.stat().st_size for log in (tmp_path / "s/current").glob("*.log")))
    assert 0 < np.mean(np.diff(logged)) < 100_000


def late_labels(n, wait):
    for i in range(n + wait):
        if i < n:
            yield {"id": i, "y_pred": float(i % 2), "t": START + i}
        for late, parity in ((i - wait // 10, 0), (i - wait, 1)):  # exact ones are quick
            if 0 <= late < n and late % 2 == parity:
                yield {"id": late, "y_true": 0.0, "t": START + i}


def test_nothing_is_evicted_with_a_checkpoint(tmp_path):
    messages = [encode(**fields) for fields in late_labels(5000, 2000)]
    monitor = through_disk(tmp_path / "s", messages, id="id", time="t", max_pending=100)
    assert (monitor.count, monitor.join.evicted, monitor.total().mae) == (5000, 0, 0.5)


def test_without_one_a_fair_sample_goes_on_matching_and_it_is_said():
    monitor, notes = Monitor(id="id", time="t", max_pending=1000, window="1d"), []
    monitor.on_note = notes.append
    monitor.feed(late_labels(60_000, 6000))
    assert 0.2 < monitor.count / 60_000 < 0.35
    assert monitor.scores(START + 11_800).total().mae == pytest.approx(0.5, abs=0.02)
    assert monitor.count + monitor.join.evicted + monitor.join.pending == 60_000
    assert [note for note in notes if "fair sample" in note]


def test_the_sample_grows_back_once_there_is_room():
    join = LabelJoin(timeout="10s", max_pending=100)
    for i in range(2000):
        join.add_prediction(i, 1.0, t=START)
    assert (join.pending, join.evicted) == (pytest.approx(90, abs=10), 2000 - join.pending)
    paired = [
        join.add_prediction(-i, 1.0, t=START + i) or join.add_label(-i, 2.0, t=START + i)
        for i in range(1, 6000)
    ]
    assert None not in paired[-1000:]
