"""Damage, deletion, a full disk, interrupts, and a crash in the middle of an upgrade."""

import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import offby
from offby.monitor import Checkpoint, Monitor
from offby.monitor.store import archive, shelved
from tests.monitor.released import OPTIONS
from tests.monitor.rig import JOINED, START, assert_close, assert_same, fed, halves, write

MESSAGES = halves(3000)
RELEASED = Path(__file__).parents[1] / "fixtures" / "v1" / "watch-labels.offby"


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(shelved, "MOST_IN_MEMORY", 50)
    monkeypatch.setattr(archive, "MOST_ROWS", 100)


def read_on(path, stop=None, batch=500):
    """Returns the monitor, and what it said."""
    monitor, notes = Monitor(**JOINED), []
    monitor.on_note = notes.append
    with Checkpoint(path) as checkpoint:
        checkpoint.resume(monitor)
        messages = MESSAGES[:stop]
        for start in range(monitor.positions.next("log") or 0, len(messages), batch):
            monitor.feed(messages[start : start + batch], source="log", offset=start)
            monitor.catch_up()
            checkpoint.save(monitor)
    return monitor, " ".join(notes)


def assert_whole(monitor):
    expected = fed(MESSAGES, **JOINED)
    assert_close(monitor.status(), expected.status())
    assert_close(monitor.total().to_dict(), expected.total().to_dict())
    assert sum(errors.count for errors in monitor.segments().values()) == expected.count


def newest(folder, pattern):
    return max((folder / "current").glob(pattern))


def overwritten(path):
    """As a new file: the earlier commit has links to some."""
    data = bytearray(path.read_bytes())
    data[len(data) // 10 :] = bytes(len(data) - len(data) // 10)
    path.unlink()
    path.write_bytes(data)


DAMAGE = {
    "no database": lambda folder: shutil.rmtree(folder / "current"),
    "no CURRENT": lambda folder: (folder / "current/CURRENT").unlink(),
    "an empty manifest": lambda folder: newest(folder, "MANIFEST*").write_bytes(b""),
    "half a manifest": lambda folder: overwritten(newest(folder, "MANIFEST*")),
    "a table is missing": lambda folder: newest(folder, "*.sst").unlink(),
    "a table is zeroed": lambda folder: overwritten(newest(folder, "*.sst")),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_state_goes_back_to_an_earlier_commit_and_says_so(name, tmp_path):
    read_on(tmp_path / "s", 4000)
    DAMAGE[name](tmp_path / "s")
    assert 0 < offby.load(tmp_path / "s").positions.next("log") < 4000
    monitor, notes = read_on(tmp_path / "s")
    assert "is damaged" in notes
    assert_whole(monitor)
    assert "damaged" not in read_on(tmp_path / "s")[1]


def test_a_torn_log_loses_only_the_commits_in_it(tmp_path):
    with Checkpoint(tmp_path / "s") as checkpoint:
        monitor = checkpoint.resume(Monitor(**JOINED))
        for start in range(0, 3000, 500):
            monitor.feed(MESSAGES[start : start + 500], source="log", offset=start)
            checkpoint.save(monitor)
        shutil.copytree(tmp_path / "s", tmp_path / "crashed")
    log = newest(tmp_path / "crashed", "*.log")
    os.truncate(log, log.stat().st_size // 2)
    monitor, notes = read_on(tmp_path / "crashed")
    assert "its newest commits are missing" in notes
    assert_whole(monitor)


def test_with_no_sound_commit_it_is_refused_and_left_as_it_is(tmp_path, offby_cli):
    read_on(tmp_path / "s", 1000)
    for path in (tmp_path / "s").glob("*/MANIFEST*"):
        path.write_bytes(b"")
    before = sorted((tmp_path / "s").rglob("*"))
    with pytest.raises(ValueError, match="has no sound earlier commit"):
        read_on(tmp_path / "s")
    assert offby_cli("history", tmp_path / "s")[0] == 2
    assert sorted((tmp_path / "s").rglob("*")) == before


@pytest.mark.parametrize("make", [Path.mkdir, Path.touch])
def test_an_empty_state_is_not_a_new_one(make, tmp_path):
    make(tmp_path / "s")
    with pytest.raises(ValueError, match="may be a state that was lost"):
        read_on(tmp_path / "s")


def test_a_deleted_state_is_reported_and_written_again(tmp_path):
    (tmp_path / "volume").mkdir()
    monitor, notes = Monitor(**JOINED), []
    monitor.on_note = notes.append
    with Checkpoint(tmp_path / "volume/s") as checkpoint:
        checkpoint.resume(monitor)
        for start in range(0, len(MESSAGES), 1000):
            monitor.feed(MESSAGES[start : start + 1000])
            if start == 2000:
                shutil.rmtree(tmp_path / "volume/s")
            if start == 4000:
                shutil.rmtree(tmp_path / "volume")
                with pytest.raises(OSError, match="its folder is gone"):
                    checkpoint.save(monitor)
                (tmp_path / "volume").mkdir()
            checkpoint.save(monitor)
    assert sum("was deleted" in note for note in notes) == 2
    assert_same(offby.load(tmp_path / "volume/s"), fed(MESSAGES, **JOINED))


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 8 MB, or None where none may be mounted."""
    (disk := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=8m", "none", disk]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_really_full_disk_loses_nothing(small_disk):
    with Checkpoint(small_disk / "s") as checkpoint:
        monitor = checkpoint.resume(Monitor(**JOINED))
        monitor.feed(MESSAGES[:2000])
        checkpoint.save(monitor)
        with contextlib.suppress(OSError), (small_disk / "filler").open("wb", 0) as filler:
            while filler.write(bytes(4096)):
                pass
        kept = monitor.count
        for start in range(2000, 5000, 1000):
            monitor.feed(MESSAGES[start : start + 1000])
            try:
                checkpoint.save(monitor)
                kept = monitor.count  # into room that the database had set aside
            except OSError as error:
                assert error.strerror == "No space left on device"
            assert offby.load(small_disk / "s").count == kept
        assert kept < monitor.count
        (small_disk / "filler").unlink()
        monitor.feed(MESSAGES[5000:])
        checkpoint.save(monitor)
    assert_same(offby.load(small_disk / "s"), fed(MESSAGES, **JOINED))


CRASH = """
import os, sys
from offby.cli import main

left = int(sys.argv[1])
def crash(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.mkdir") and "old" in str(arguments[0]):
        if not (left := left - 1):
            os._exit(0)
sys.addaudithook(crash)
main(sys.argv[2:])
print("whole")
"""


def test_a_crash_at_any_step_of_an_upgrade_loses_nothing(tmp_path, python, offby_cli):
    before, source = offby.load(RELEASED), write(tmp_path / "log.jsonl", [])
    for step in itertools.count(1):
        (tmp_path / str(step)).mkdir()
        state = Path(shutil.copy(RELEASED, tmp_path / str(step) / "old"))
        command = ["watch", str(source), "--state", str(state), "--until-end"]
        command += OPTIONS["labels"].split()
        is_whole = python(CRASH, str(step), *command).endswith("whole\n")
        assert offby_cli(*command)[0] == 0
        assert (state / "before-upgrade.offby").read_bytes() == RELEASED.read_bytes()
        assert_close(offby.load(state).status(), before.status())
        assert offby.load(state).positions.to_list()[:1] == before.positions.to_list()[:1]
        if is_whole:
            break
    assert step > 4


@contextlib.contextmanager
def interrupt_after(seconds):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("call", ["feed", "update_many", "merge"])
def test_an_interrupt_leaves_all_or_nothing(call):
    rng, first = random.Random(0), fed(MESSAGES[:2000], **JOINED)
    other, t = fed(MESSAGES[2000:], **JOINED), START + np.arange(4000)
    change = {
        "feed": lambda monitor: monitor.feed(MESSAGES[2000:], source="log", offset=0),
        "update_many": lambda monitor: monitor.update_many(t, t + 1, key=t % 9, t=t),
        "merge": lambda monitor: monitor.merge(other),
    }[call]

    def summary(monitor):
        return monitor.count, monitor.drift().count, monitor.status(), monitor.positions.to_list()

    change(after := offby.loads(offby.dumps(first)))
    for _ in range(25):
        monitor = offby.loads(offby.dumps(first))
        with interrupt_after(10 ** rng.uniform(-4.5, -2)):
            change(monitor)
        assert summary(offby.loads(offby.dumps(monitor))) in (summary(first), summary(after))


def test_a_monitor_that_failed_half_way_never_replaces_a_good_commit(tmp_path):
    with Checkpoint(tmp_path / "s") as checkpoint:
        monitor = checkpoint.resume(Monitor(**JOINED))
        monitor.feed(MESSAGES[:2000], source="log", offset=0)
        checkpoint.save(monitor)
        monitor.feed(MESSAGES[2000:3000], source="log", offset=2000)
        checkpoint.save(monitor)

        def unreadable(key):
            raise Exception("Corruption: block checksum mismatch")

        monitor._counting.shelved.shelf.database.events = unreadable
        with pytest.raises(OSError, match="checksum"):
            monitor.feed(MESSAGES[3000:], source="log", offset=3000)
        with pytest.raises(ValueError, match="in the middle of a change"):
            checkpoint.save(monitor)
    monitor, notes = read_on(tmp_path / "s")
    assert "checksum mismatch" in notes
    assert_whole(monitor)
