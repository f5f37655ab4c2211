import json
import os
import select
import subprocess
import sys

import pytest

from tests.monitor.rig import START, Watch, encode, pairs, saved
from tests.monitor.servers import wait_for


def test_a_second_run_reads_only_what_is_new(log_file, tmp_path, offby_cli):
    command = ["watch", log_file.url, "--state", tmp_path / "s", "--until-end", "--json"]
    for count in (10, 20):
        log_file.send(pairs(10))
        code, out, _ = offby_cli(*command)
        assert (code, json.loads(out.splitlines()[0])["count"]) == (0, count)
    assert saved(tmp_path / "s").window().count == 20


def test_standard_input_ends_with_its_last_unterminated_line(tmp_path):
    with Watch("-", tmp_path / "s.state", stdin=subprocess.PIPE) as watch:
        watch.process.communicate(b"\n".join(pairs(3)))
        assert watch.finish().count == 3


def test_episodes_are_json_lines_and_the_log_is_plain(log_file, tmp_path, offby_cli):
    log_file.send([*pairs(1500), b"\x1b[2Jwipe", b"again", *pairs(500, 1, START + 1500, scale=4)])
    dead = tmp_path / "dead.jsonl"
    options = ["--until-end", "--time", "t", "--reference", 1000, "--dead-letter", dead]
    _, out, log = offby_cli("watch", log_file.url, "--state", tmp_path / "s", *options)
    episode = json.loads(out.splitlines()[0])
    assert (episode["event"], episode["model"], episode["kind"]) == ("raised", "y_pred", "spread")
    assert "\x1b" not in out + log
    assert log.count("bad message (not_json)") == 1
    letters = [json.loads(line) for line in dead.read_text().splitlines()]
    assert [(letter["reason"], letter["message"]) for letter in letters] == [
        ("not_json", "\x1b[2Jwipe"),
        ("not_json", "again"),
    ]


def test_after_a_retrain_the_open_episode_is_cleared(log_file, tmp_path, offby_cli):
    command = ["watch", log_file.url, "--state", tmp_path / "s", "--until-end", "--reference", 1000]
    log_file.send([*pairs(1500), *pairs(500, 1, scale=4)])
    offby_cli(*command)
    log_file.send(pairs(3000, 2, scale=4))
    _, out, _ = offby_cli(*command, "--reset-drift")
    assert json.loads(out.splitlines()[0])["event"] == "cleared"
    assert not saved(tmp_path / "s").drifting()


def test_a_terminal_gets_a_live_table_in_which_text_stays_text(log_file, tmp_path):
    pty = pytest.importorskip("pty")
    log_file.send([encode(y_true=1, y_pred=3, route="[bold]x\x1b]0;title\x07")])
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "offby", "watch", log_file.url, "--by", "route"]
    process = subprocess.Popen(
        [*command, "--state", tmp_path / "s"],
        stdout=terminal,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "120"},
    )
    shown = bytearray()

    def drawn():
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 2**16))
        return shown.count(rb"[bold]x\x1b]0;title\x07") >= 2

    try:
        wait_for(drawn)
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(terminal)
    assert b"all time" in shown
    assert b"\x1b]0;" not in shown


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["absent.jsonl"], "absent.jsonl: there is no such file"),
        (["."], "Is a directory"),
        (["amqp://127.0.0.1/queue"], "the source must be"),
        (["kafka://127.0.0.1"], "the source must be"),
        (["s"], "both the source and the state"),
        (["events.jsonl", "--dead-letter", "events.jsonl"], "both the source and the dead"),
        (["events.jsonl", "--window", "soon"], "must be a duration"),
        (["events.jsonl", "--partitions", "0"], "only to a kafka"),
        (["events.jsonl", "--partitions", "3-1"], "not a partition"),
        (["events.jsonl", "--pred", "y_true"], "two parts"),
        (["events.jsonl", "--state", "nowhere/s"], "there is no folder"),
        (["events.jsonl", "--checkpoint-every", "0"], "must be from"),
    ],
)
def test_a_mistake_is_one_clear_line(arguments, reason, log_file, tmp_path, offby_cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, _, log = offby_cli("watch", "--state", "s", "--until-end", *arguments)
    assert (code, log.count("\n"), reason in log) == (2, 1, True), log
    assert not (tmp_path / "s").exists()
