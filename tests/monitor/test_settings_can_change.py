import json
import math
import random

import numpy as np
import pytest

import offby
from offby.metrics.catalogue import RECORDS
from offby.monitor import Checkpoint, Monitor
from offby.monitor.store import archive, shelved
from tests.monitor.rig import JOINED, START, assert_close, fed, halves, log_of, pairs, write

TIMED = {"time": "t", "by": "route"}
EVERY_METRIC = [name for name, record in RECORDS.items() if not record.parameter]
EVERY_METRIC += ["p90", "pinball:0.9", "huber:1", "tweedie:1.5", "d2:1", "d2:2"]


@pytest.fixture(params=["in memory", "on disk"])
def run(request, tmp_path, monkeypatch):
    """One life of a monitor, which keeps what it says in `notes`."""
    if request.param == "on disk":
        monkeypatch.setattr(shelved, "MOST_IN_MEMORY", 20)
        monkeypatch.setattr(archive, "MOST_ROWS", 16)

    def life(messages, renamed=False, **settings):
        monitor = Monitor(**settings)
        monitor.notes = []
        monitor.on_note = monitor.notes.append
        with Checkpoint(tmp_path / "s") as checkpoint:
            checkpoint.resume(monitor, renamed=renamed)
            monitor.feed(messages)
            checkpoint.save(monitor)
        assert offby.loads(offby.dumps(monitor)).count == monitor.count
        return monitor

    return life


@pytest.mark.parametrize(
    "change",
    [
        {"window": "10m"},
        {"window": "1d,1h"},
        {"window": "7d"},
        {"step": "30s"},
        {"keep": "2d"},
        {"timeout": "1h"},
        {"max_pending": 100},
        {"max_keys": 5},
        {"corrections": "10s"},
        {"missing": -999},
        {"label_time": "done"},
        {"drift": False},
        {"drift": {"tolerance": 0.5, "false_alarm_every": "30d", "metric": "wape"}},
        {"drift": {"reference": "7d"}},
        {"drift": {"reference": 500}},
    ],
    ids=str,
)
def test_it_goes_on_and_back_with_nothing_lost(change, run):
    messages = halves(3000)
    run(messages[:2000], **JOINED)
    changed = run(messages[2000:4000], **JOINED | change)
    if "window" in change:
        assert changed.windows[0] == change["window"].split(",")[0]
    monitor, expected = run(messages[4000:], **JOINED), fed(messages, **JOINED)
    assert_close(monitor.status(), expected.status())
    assert_close(monitor.total().to_dict(), expected.total().to_dict())
    for key, errors in expected.segments().items():
        assert_close(monitor.segments()[key].to_dict(), errors.to_dict())


@pytest.mark.parametrize("window", ["10m", "1d", "7d"])
def test_a_new_window_is_filled_from_the_history(window, run):
    messages = pairs(9000)
    run(messages[:8000], **TIMED)
    ours, theirs = (
        run(messages[8000:], **TIMED, window=window),
        fed(messages, **TIMED, window=window),
    )
    assert_close(ours.window().snapshot().to_dict(), theirs.window().snapshot().to_dict())
    assert ours.window_segments()["r1"].count == theirs.window_segments()["r1"].count > 0


def three_models(first, n):
    rng, timed = random.Random(first), []
    for i in range(first, first + n):
        guesses = {name: size * rng.choice([-1, 1]) for size, name in enumerate("abc", 1)}
        timed.append((START + i, {"id": i, "t": START + i, "route": i % 4, **guesses}))
        timed.append((START + i + 300, {"id": i, "t": START + i + 300, "y_true": 0}))
    return log_of(timed)


def test_models_come_and_go_with_their_history_and_waiting_predictions(run):
    messages = three_models(0, 3000)
    waiting = run(messages[:2000], models=["a", "b"], **JOINED).join.pending
    monitor = run(messages[2000:4000], models=["c", "b"], **JOINED)
    totals = {name: monitor.total(name) for name in "abc"}
    assert monitor.models == ("c", "b")
    assert [total.mae for total in totals.values()] == [1, 2, 3]
    assert totals["b"].count == totals["a"].count + waiting + totals["c"].count
    assert totals["c"].skipped == 0
    assert monitor.comparison.models == ("c", "b")
    assert 0 < monitor.comparison.count <= totals["c"].count
    assert monitor.history().models == ("c", "b", "a")
    assert list(monitor.added) == [("model", "c")]
    assert "the model c is new, and counts from now" in monitor.notes
    monitor = run(messages[4000:], models="a", **JOINED)
    assert monitor.total("a").mae == 1
    assert monitor.total("a").count > totals["a"].count
    assert sum(errors.count for errors in monitor.segments("c").values()) == totals["c"].count


def test_a_new_metric_counts_from_now_and_is_never_diluted(run):
    before, after = pairs(2000, scale=10), pairs(5000, 1, START + 2000)
    run(before, metrics=["mae"], **TIMED)
    chosen = ["mae", "p95", "rmsle", "max_error", "pinball:0.9", "r2"]
    monitor = run([], metrics=chosen, **TIMED)
    assert all(math.isnan(monitor.total().get(name)) for name in chosen[1:])
    monitor = run(after, metrics=chosen, **TIMED)
    whole, new = (fed(messages, metrics=chosen, **TIMED) for messages in (before + after, after))
    for ours, all_time, since in [
        (monitor.total(), whole.total(), new.total()),
        (monitor.segments()["r1"], whole.segments()["r1"], new.segments()["r1"]),
    ]:
        assert ours.mae == pytest.approx(all_time.mae, rel=1e-12)
        for name in ("p95", "rmsle", "max_error"):
            assert ours.get(name) == pytest.approx(since.get(name), rel=1e-12)
        assert np.isnan([ours.get("pinball:0.9"), ours.r2]).all()
    assert_close(monitor.window().snapshot().to_dict(), whole.window().snapshot().to_dict())
    assert monitor.added["metric", "p95"] == START + 1999
    assert run([], metrics=["mae"], **TIMED).total().mae == monitor.total().mae


@pytest.mark.parametrize("old", ["mae", "poisson", "bias"])
def test_any_added_metric_is_exact_for_all_time_or_from_now_or_else_undefined(old, run):
    before, after = pairs(300, scale=10), pairs(300, 1, START + 300)
    run(before, metrics=[old], **TIMED)
    monitor = run(after, metrics=EVERY_METRIC, **TIMED)
    whole, new = (fed(part, metrics=EVERY_METRIC).total() for part in (before + after, after))
    for name in EVERY_METRIC:
        right = new if ("metric", name) in monitor.added else whole
        value = monitor.total().get(name)
        assert value == pytest.approx(right.get(name)) or (right is new and math.isnan(value)), name


@pytest.mark.parametrize("forgotten", ["metrics", "keep", "drift"])
def test_an_option_that_was_forgotten_destroys_nothing(forgotten, run):
    settings = TIMED | {"metrics": ["mae", "p95"], "keep": "1000d", "drift": {"reference": 500}}
    before = run(pairs(1000), **settings)
    assert not run([], **settings).notes
    del settings[forgotten]
    [note] = [note for note in run([], **settings).notes if "give up" in note]
    run(pairs(1000, 1, START + 1000), **settings)
    copy = offby.load(note.partition(": ")[2].removesuffix(" has it all still"))
    assert copy.segments()["r1"].p95 == before.segments()["r1"].p95
    assert (copy.count, copy.drift().armed) == (1000, True)


def test_episodes_outlast_every_change_of_drift(run):
    drift = {"reference": 1000}
    monitor = run([*pairs(1500), *pairs(500, 1, START + 1500, scale=4)], drift=drift, **TIMED)
    [raised] = monitor.episodes()
    assert run([], drift=False, **TIMED).episodes() == []
    for later in (True, drift | {"tolerance": 0.2}):
        [kept] = run([], drift=later, **TIMED).episodes()
        assert (kept.raised_at, kept.cleared_at is None) == (raised.raised_at, False)


def test_a_new_tolerance_keeps_the_reference(run):
    rng = np.random.default_rng(0)
    rows = [{"y_true": 0, "y_pred": rng.normal(), "t": START + 60 * i} for i in range(5000)]
    assert run(rows, time="t").drift().armed
    monitor = run([], time="t", drift={"tolerance": 0.3})
    assert (monitor.drift().armed, monitor.drift().tolerance) == (True, 0.3)


@pytest.mark.parametrize("change", [{"true": "actual"}, {"by": "region"}, {"time": "at"}], ids=str)
def test_another_field_is_refused_unless_it_was_renamed(change, run):
    run(pairs(100), **TIMED)
    with pytest.raises(ValueError, match=r"changes its meaning.*renamed=True"):
        run([], **TIMED | change)
    row = {"y_true": 1, "actual": 1, "y_pred": 2, "t": START, "at": START, "region": "r1"}
    assert run([row], renamed=True, **TIMED | change).count == 101
    assert run([], **TIMED | change).count == 101


@pytest.mark.parametrize("change", [{"weight": "w"}, {"by": None}, {"id": "id"}], ids=str)
def test_a_part_added_or_removed_is_refused_and_the_state_stays(change, run):
    run(pairs(100), **TIMED)
    with pytest.raises(ValueError, match="`offby history` still reads it"):
        run([], renamed=True, **TIMED | change)
    assert run([], **TIMED).count == 100


def test_a_misspelled_field_costs_nothing_once_it_is_put_right(tmp_path, offby_cli):
    source = write(tmp_path / "log.jsonl", pairs(100))
    command = ["watch", source, "--state", tmp_path / "s", "--until-end", "--json"]
    assert offby_cli(*command, "--true", "actual")[0] == 2
    code, output, _ = offby_cli(*command)
    assert (code, json.loads(output.splitlines()[0])["count"]) == (0, 100)
    code, _, log = offby_cli(*command, "--true", "actual")
    assert (code, "add --renamed" in log) == (2, True)
    assert offby_cli(*command, "--true", "actual", "--renamed", "--metric", "mae,p95")[0] == 0
