import json

import pytest

from offby.cli.dry_run import SHOWN
from tests.monitor.rig import START, Watch, encode, pairs, saved, write

NESTED = encode(id=7, data={"predictions": [3.2], "model.version": "v\x1b[2J"}, **{"a.b": "4.10"})


def test_a_dry_run_shows_each_kind_of_event_and_writes_nothing(tmp_path, offby_cli):
    messages = [
        encode(id=1, out={"p": ["30.5"]}, t=START * 1000, route=7.0),
        b"",
        encode(id=1, y_true=34),
        encode(id=2, y_true=1, out={"p": None}, t=START),
        encode(id=3, y_true=1, out={"p": 2}, t=START, route="\x1b[2J"),
        encode(id=4, out={"p": 2}, t="2200-01-01"),
    ]
    path = write(tmp_path / "events.jsonl", messages)
    command = ["watch", path, "--dry-run", "--pred", "out.p", "--id", "id", "--time", "t"]
    outputs = [
        "--state",
        tmp_path / "s",
        "--episodes",
        tmp_path / "e",
        "--dead-letter",
        tmp_path / "d",
    ]
    code, out, _ = offby_cli(*command, "--by", "route", *outputs)
    assert code == 0
    assert [" ".join(line.split()) for line in out.splitlines()[1:5]] == [
        "prediction 2023-11-14T22:13:20Z id=1 out.p=30.5 route=7",
        "label id=1 y_true=34",
        "label 2023-11-14T22:13:20Z id=2 y_true=1",
        "pair 2023-11-14T22:13:20Z id=3 y_true=1 out.p=2 route='\\x1b[2J'",
    ]
    assert out.splitlines()[5].split()[:2] == ["bad", "future:"]
    assert list(tmp_path.iterdir()) == [path]


def test_a_dry_run_shows_only_the_first_events_of_each_source(tmp_path, kafka, offby_cli):
    path, empty = write(tmp_path / "a.jsonl", pairs(500)), write(tmp_path / "b.jsonl", [])
    kafka.send(pairs(3))
    code, out, _ = offby_cli("watch", path, empty, kafka.url, "--dry-run", "--json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert (code, [row["source"] for row in rows]) == (0, [kafka.url] * 3 + [str(path)] * SHOWN)
    first = json.loads(pairs(500)[0])
    assert rows[3]["values"] == {"y_true": first["y_true"], "y_pred": first["y_pred"]}


@pytest.mark.parametrize("mode", [["--until-end"], ["--dry-run"]])
@pytest.mark.parametrize(
    ("message", "advice"),
    [
        (NESTED, 'their fields are id, data.predictions[0], data["model.version"], a.b;'),
        (encode(**{f"\x1b{i}": 1 for i in range(1000)}), "\\x1b49 and more"),
        (b'{"a":' * 900 + b"1" + b"}" * 900, "are " + ".".join("a" * 16) + ";"),
        (b"3,4", "--decoder"),
        (b"\0\0\0\0\7\2\4", "for schema 7: give --schema-registry"),
    ],
    ids=["nested", "wide", "deep", "csv", "avro"],
)
def test_a_run_of_only_bad_messages_says_what_they_hold_and_fails(
    message, advice, mode, tmp_path, offby_cli
):
    path = write(tmp_path / "events.jsonl", [message, b"", message] * 10)
    code, out, log = offby_cli("watch", path, "--state", tmp_path / "s.state", *mode)
    assert (code, advice in out + log, "\x1b" in out + log) == (2, True, False), log
    assert log.count("every message so far") == 1
    assert "error: every message was bad" in log


def test_the_bad_messages_of_a_failed_run_are_still_saved_as_counted(tmp_path, offby_cli):
    path, state = write(tmp_path / "events.jsonl", [NESTED] * 3), tmp_path / "s.state"
    codes = [offby_cli("watch", path, "--state", state, "--until-end")[0] for _ in range(2)]
    assert (codes, saved(state).status()["bad"]) == ([2, 0], 3)


@pytest.mark.parametrize("messages", [[], [b""], [NESTED] * 50 + pairs(1)])
def test_no_message_or_one_good_one_is_no_failure(messages, tmp_path, offby_cli):
    path = write(tmp_path / "events.jsonl", messages)
    assert offby_cli("watch", path, "--state", tmp_path / "s.state", "--until-end")[0] == 0


def test_one_bad_source_beside_a_good_one_is_named_while_the_monitor_runs(tmp_path, kafka):
    kafka.producer.produce("events", NESTED, key=b"7", headers={"ce_id": "7"})
    kafka.send([])
    good = write(tmp_path / "good.jsonl", pairs(5))
    with Watch([good, kafka.url], tmp_path / "s.state") as watch:
        watch.wait_for_log(f"every message so far from {kafka.url} is bad")
        assert "a.b, kafka.key, kafka.headers.ce_id, kafka.timestamp;" in watch.log
        assert watch.stop().count == 5
        assert watch.log.count("every message") == 1


def test_without_rocksdict_it_says_so_and_leaves_nothing(tmp_path, python):
    code = """
import os, sys
from offby.cli import main
os.chdir(sys.argv[1])
sys.modules["rocksdict"], sys.stderr = None, sys.stdout
print(main(["watch", "-", "--episodes", "e", "--dead-letter", "d", *sys.argv[2:]]))
"""
    output = python(code, tmp_path, "--state", "state")
    assert "needs the package rocksdict" in output and output.endswith("\n2\n")
    assert not any(tmp_path.iterdir())
