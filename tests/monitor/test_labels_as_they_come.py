import json
import re

import pytest

import offby
from offby.monitor import Monitor
from tests.monitor.rig import START, encode, fed, flags, log_of, saved, write

ETA = {"time": "t", "id": "id"}
HOUR, DAY = 3600, 86400


def order(*labels, **settings):
    """A prediction of 30, then labels given as (seconds later, value)."""
    messages = [encode(id=1, y_pred=30, t=START)]
    messages += [encode(id=1, y_true=value, t=START + later) for later, value in labels]
    return fed(messages, **ETA, **settings)


@pytest.mark.parametrize("nothing", [None, float("nan"), "", "N/A"])
def test_a_null_label_is_no_label(nothing):
    monitor = order((10, nothing), (20, 34))
    assert (monitor.total().mae, monitor.skipped) == (4, 0)
    assert (monitor.join.null_labels, monitor.join.duplicates) == (1, 0)


@pytest.mark.parametrize("sentinel", [-999, "-999", "pending"])
def test_sentinels_are_named_as_in_score(sentinel):
    missing = ["-999.0", "-999", "Pending"]
    assert order((10, sentinel), (20, 34), missing=missing).total().mae == 4
    plain = fed(
        [encode(y_true=sentinel, y_pred=1), encode(y_true=1, y_pred=sentinel)], missing=missing
    )
    plain.update(-999, 1)
    plain.update_many([1], [-999])
    assert (plain.count, plain.skipped) == (0, 4)


def test_without_corrections_a_label_that_differs_is_a_conflict():
    monitor = order((10, 340), (20, 34), (30, 340))
    assert (monitor.total().mae, monitor.join.conflicts, monitor.join.duplicates) == (310, 1, 1)


def test_with_corrections_the_last_label_within_that_time_wins():
    labels = [(10, 340), (HOUR, 35), (2 * HOUR, 34)]
    at_once = order(*labels, corrections="1d")
    assert (at_once.total().mae, at_once.count, at_once.join.corrected) == (4, 1, 2)
    assert at_once.history().to_dicts()[0]["mae"] == 4
    assert at_once.settled is None
    later = offby.loads(offby.dumps(at_once))
    later.feed([encode(id=1, y_true=value, t=START + 2 * DAY) for value in (3, 34)])
    assert (later.total().mae, later.count, later.join.conflicts) == (4, 1, 1)
    assert later.drift().count == 1


def test_a_label_may_be_corrected_before_its_prediction_comes():
    labels = [encode(id=1, y_true=value, t=START + i) for i, value in enumerate([340, 34])]
    monitor = fed([*labels, encode(id=1, y_pred=30, t=START + 5)], **ETA, corrections="1h")
    assert monitor.total().mae == 4


def test_labels_may_name_their_fields_differently(tmp_path, offby_cli):
    predictions = [encode(order=i, y_pred=30, made=START + i) for i in range(3)]
    labels = [encode(ref=float(i), y_true=34, seen=1000 * (START + 8 * DAY * i)) for i in range(2)]
    options = {"id": "order", "label_id": "ref", "time": "made", "label_time": "seen"}
    paths = write(tmp_path / "p", predictions), write(tmp_path / "l", labels)
    offby_cli("watch", *paths, "--state", tmp_path / "s", "--until-end", *flags(options))
    monitor = saved(tmp_path / "s")
    assert (monitor.count, monitor.total().mae, monitor.status()["bad"]) == (1, 4, 0)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--label-id", "ref"], "--id"),
        (["--corrections", "1d"], "--id"),
        (["--label-time", "seen", "--id", "id"], "--time"),
    ],
)
def test_an_option_that_needs_another_names_it(options, advice, log_file, tmp_path, offby_cli):
    command = ["watch", log_file.url, "--state", tmp_path / "s", "--until-end", *options]
    code, _, log = offby_cli(*command)
    assert (code, log.strip().endswith(f"needs {advice}")) == (2, True)
    assert offby_cli(*command, advice, "x")[0] == 0


def test_the_log_names_the_timeout_that_would_have_kept_them(tmp_path, offby_cli):
    times = [START + 120 * i for i in range(40_000)]
    predictions = [(t, {"id": t, "y_pred": 1, "t": t}) for t in times]
    delays = {t: 10 * DAY if t % 3 else HOUR for t in times}
    labels = [(t + delay, {"id": t, "y_true": 2, "t": t + delay}) for t, delay in delays.items()]
    messages = log_of(predictions, labels)
    events = write(tmp_path / "e", messages[:30_000])
    command = ["watch", events, "--until-end", *flags(ETA), "--state"]
    _, _, log = offby_cli(*command, tmp_path / "s")
    [advice] = re.findall(r"expired after 7d: (--timeout \w+) would have kept them", log)
    assert advice == "--timeout 13d"

    write(events, messages)
    lost = saved(tmp_path / "s").join.expired
    assert offby_cli(*command, tmp_path / "s", *advice.split())[0] == 0
    assert saved(tmp_path / "s").count >= 40_000 - lost
    _, _, log = offby_cli(*command, tmp_path / "new", *advice.split())
    assert (saved(tmp_path / "new").count, "expired after" in log) == (40_000, False)


def test_labels_that_never_come_bring_no_such_advice(caplog):
    times = [START + 600 * i for i in range(5000)]
    predictions = [(t, {"id": t, "y_pred": 1, "t": t}) for t in times]
    labels = [(t + 9, {"id": t + i % 2, "y_true": 2, "t": t + 9}) for i, t in enumerate(times)]
    assert fed(log_of(predictions, labels), **ETA).join.expired > 1000
    assert not caplog.text


def test_a_monitors_join_only_shows_its_counts():
    monitor = order((10, 34))
    with pytest.raises(TypeError, match="call its feed"):
        monitor.join.add_label(2, 1)
    assert json.dumps(monitor.join.to_dict())
    assert monitor.join.locked() is monitor.drift().locked() is monitor.locked()
    assert Monitor(["a", "b"]).comparison.count == 0


def test_a_run_in_which_every_label_is_too_late_fails(tmp_path, offby_cli):
    predictions = [{"id": i, "t": START + 60 * i, "y_pred": 1} for i in range(100)]
    labels = [{"id": i, "t": START + 10 * 86400 + 60 * i, "y_true": 3} for i in range(100)]
    source = write(tmp_path / "log", [encode(**fields) for fields in predictions + labels])
    command = ["watch", source, "--until-end", "--id", "id", "--time", "t", "--state"]
    code, _, log = offby_cli(*command, tmp_path / "first")
    assert (code, "a longer --timeout" in log) == (2, True)
    assert offby_cli(*command, tmp_path / "second", "--timeout", "14d")[0] == 0
    assert offby.load(tmp_path / "second").count == 100


def test_a_correction_that_is_not_applied_is_said(tmp_path, offby_cli):
    events = [{"y_pred": 30}, {"y_true": 340}, {"y_true": 34}]
    source = write(tmp_path / "log", [encode(id=1, **fields) for fields in events])
    log = offby_cli("watch", source, "--until-end", "--id", "id", "--state", tmp_path / "s")[2]
    assert log.count("give --corrections") == 1
