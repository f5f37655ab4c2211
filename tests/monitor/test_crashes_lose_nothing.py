import json
import signal
import subprocess
import sys

import pytest

import offby
from offby.monitor import Checkpoint, Monitor
from offby.storage import in_use
from tests.monitor.rig import (
    START,
    Together,
    Watch,
    assert_same,
    crash_drill,
    fed,
    flags,
    outage_drill,
    pairs,
    saved,
)

TIMED = {"time": "t", "by": "route"}


@pytest.mark.parametrize("source", ["log_file", "redis", "kafka"])
def test_kill_9_at_random_moments(source, request, tmp_path):
    crash_drill(request.getfixturevalue(source), tmp_path, rounds=3)


def test_kill_9_with_two_sources(kafka, redis, tmp_path):
    crash_drill(Together(kafka, redis), tmp_path, rounds=3)


@pytest.mark.parametrize("broker", ["redis", "kafka"])
def test_a_broker_outage(broker, request, tmp_path):
    assert "is back" in outage_drill(request.getfixturevalue(broker), tmp_path, 0.7)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_checkpoints(number, tmp_path):
    messages = [*pairs(100), b"last"]
    options = [*flags(TIMED), "--checkpoint-every", "1h"]
    with Watch("-", tmp_path / "s.state", *options, stdin=subprocess.PIPE) as watch:
        watch.process.stdin.write(b"\n".join(messages) + b"\n")
        watch.process.stdin.flush()
        watch.wait_for_log("not_json")
        assert saved(watch.state).count == 0
        assert_same(watch.stop(number), fed(messages, **TIMED))
        watch.process.stdin.close()


@pytest.mark.parametrize("broker", ["redis", "kafka"])
def test_a_signal_during_an_outage_checkpoints(broker, request, tmp_path):
    server = request.getfixturevalue(broker)
    server.send([*pairs(12), b"seen"])  # some before it in its partition
    with Watch(server.url, tmp_path / "s.state", "--checkpoint-every", "1h") as watch:
        watch.wait_for_log("not_json")
        server.fail()
        watch.wait_for_log("will be tried again")
        assert watch.stop().bad["not_json"] == 1


def test_a_closed_output_checkpoints(log_file, tmp_path):
    log_file.send([*pairs(1500), *pairs(500, scale=4)])
    command = [sys.executable, "-m", "offby", "watch", log_file.url, "--reference", "1000"]
    with subprocess.Popen([*command, "--state", tmp_path / "s"], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert saved(tmp_path / "s").count == 2000


def test_a_replay_repeats_no_episode_and_no_dead_letter(log_file, tmp_path):
    episodes, dead = tmp_path / "episodes.jsonl", tmp_path / "dead.jsonl"
    options = ["--time", "t", "--reference", 1000, "--episodes", episodes, "--dead-letter", dead]
    log_file.send([b"same", *pairs(1500), *pairs(500, 1, START + 1500, scale=4), b"same"])
    with Watch(log_file.url, tmp_path / "s.state", *options, "--checkpoint-every", "1h") as watch:
        watch.wait_for_log("drift raised")
    log_file.send([b"same", *pairs(5000, 2, START + 2000)])
    with Watch(log_file.url, tmp_path / "s.state", *options, "--until-end") as watch:
        assert watch.finish().count == 7000
    assert [json.loads(line)["event"] for line in episodes.read_text().splitlines()] == [
        "raised",
        "cleared",
    ]
    assert len(dead.read_text().splitlines()) == 3


def test_a_full_disk_keeps_the_last_good_file_and_counting_goes_on(log_file, tmp_path):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("this system cannot limit the size of another process's files")
    messages, unlimited = pairs(4000), resource.RLIM_INFINITY
    log_file.send(messages[:10])
    options = [*flags(TIMED), "--checkpoint-every", "10ms"]
    with Watch(log_file.url, tmp_path / "s.state", *options) as watch:
        watch.wait_for_count(10)
        resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, (2000, unlimited))
        log_file.send(messages[10:])
        watch.wait_for_log("the last good checkpoint is kept")
        assert saved(watch.state).count == 10
        resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        watch.wait_for_count(4000)
        assert_same(watch.stop(), fed(messages, **TIMED))
    assert not list(tmp_path.glob("*.draft"))


def test_a_second_user_of_the_file_is_refused_even_through_a_link(log_file, tmp_path, offby_cli):
    state, link = tmp_path / "s.state", tmp_path / "link.state"
    link.symlink_to(state)
    with Checkpoint(state):
        assert in_use(link)
        code, _, log = offby_cli("watch", log_file.url, "--state", link, "--until-end")
        assert (code, "in use by another process" in log) == (2, True)
    assert not in_use(link)


@pytest.mark.parametrize(
    "content", [b"", b"my notes", offby.dumps(offby.Errors()), offby.dumps(Monitor())[:-9]], ids=len
)
def test_a_file_that_is_not_a_sound_checkpoint_is_never_overwritten(
    content, log_file, tmp_path, offby_cli
):
    state = tmp_path / "s.state"
    state.write_bytes(content)
    assert offby_cli("watch", log_file.url, "--state", state, "--until-end")[0] == 2
    assert state.read_bytes() == content
