import errno
import gzip
import os
import shutil
import subprocess
import time

import pytest

from offby.monitor.sources.log_file import LogFile
from tests.monitor.follower import Follower, numbered


class Reader(Follower):
    @property
    def path(self):
        return self.places[0]

    @path.setter
    def path(self, path):
        self.move(path)


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def reader(request, log_file):
    reader = Reader(log_file.path, restarts=request.param)
    yield reader
    reader.close()


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_half_written_line_waits_for_its_end(reader):
    append(reader.path, "a\nb")
    assert reader.drain() == ["a"]
    append(reader.path, "c")
    assert reader.drain() == []
    append(reader.path, "d\r\ne\n")
    assert reader.drain() == ["bcd", "e"]


def test_at_the_end_a_last_line_without_a_newline_counts_only_if_it_is_whole(log_file):
    reader = Reader(log_file.path, restarts=True, until_end=True)
    append(reader.path, '{"a": 1}\n{"a": 2')
    assert reader.drain() == ['{"a": 1}']
    assert "unfinished" in reader.notes[0]
    append(reader.path, "3}")
    assert reader.drain() == ['{"a": 23}']
    append(reader.path, "\n{}\n")
    assert reader.drain() == ["{}"]
    reader.close()


def test_a_renamed_file_is_read_until_its_writer_moves_on(reader, log_file):
    append(reader.path, "a\n")
    assert reader.drain() == ["a"]
    log_file.rotate()
    assert reader.drain() == []
    append(reader.path.with_suffix(".jsonl.1"), "b\nc")
    append(reader.path, "d\n")
    assert reader.drain() == ["b", "c", "d"]
    assert reader.notes == []


def test_several_rotations_between_reads_lose_nothing(reader, log_file):
    log_file.send([b"old"])
    log_file.rotate()
    log_file.send([b"a"])
    assert reader.drain() == ["a"]
    for line in [b"b", b"c", None, b"d"]:
        log_file.send([line] if line else [])
        log_file.rotate()
    append(reader.path.with_suffix(".jsonl.bak"), "no part of the series\n")
    log_file.send([b"e"])
    assert reader.drain() == list("bcde")


def test_rotations_of_a_file_that_was_still_empty_lose_nothing(reader, log_file):
    assert reader.drain() == []
    for line in [b"a", b"b"]:
        log_file.send([line])
        log_file.rotate()
    log_file.send([b"c"])
    assert reader.drain() == list("abc")


def test_dated_rotations_are_read_in_order(reader):
    append(reader.path, "a\n")
    assert reader.drain() == ["a"]
    for day, line in [("2024-01-31", "b\n"), ("2024-02-01", "c\n")]:
        append(reader.path, line)
        os.utime(reader.path, (1, 1))
        reader.path.rename(reader.path.with_name(f"events-{day}.jsonl"))
    assert reader.drain() == ["b", "c"]


def test_a_new_file_with_the_same_lines_is_still_new(reader, log_file):
    log_file.send([b"a"])
    assert reader.drain() == ["a"]
    log_file.rotate()
    log_file.send([b"a", b"a"])
    assert reader.drain() == ["a", "a"]


def test_copy_and_truncate_loses_nothing_even_if_the_file_regrows(reader):
    append(reader.path, "a\n")
    assert reader.drain() == ["a"]
    append(reader.path, "b\n")
    shutil.copy(reader.path, reader.path.with_suffix(".jsonl.1"))
    reader.path.write_text("c\nd\ne\n")
    assert reader.drain() == list("bcde")
    assert reader.notes == []


def test_truncation_without_a_copy_is_reported(reader):
    append(reader.path, "first\n")
    assert reader.drain() == ["first"]
    reader.path.write_text("b\n")
    assert reader.drain() == ["b"]
    assert "the old file is gone" in reader.notes[0]
    assert (reader.drain(), reader.positions.lost) == ([], {str(reader.path): 1})


def test_a_file_saved_anew_with_more_lines_is_not_read_twice(reader):
    append(reader.path, "a\n")
    assert reader.drain() == ["a"]
    draft = reader.path.with_name("draft")
    draft.write_text("a\nb\n")
    draft.replace(reader.path)
    assert reader.drain() == ["b"]


def test_an_endless_line_is_not_held_in_memory(reader):
    append(reader.path, "x" * 9_000_000 + "\na\n")
    long, short = reader.drain()
    assert (2**20 < len(long) <= 2**21 + 1, short) == (True, "a")


def test_a_file_that_is_not_there_yet_is_waited_for(reader):
    reader.path.unlink()
    assert reader.drain() == []
    append(reader.path, "a\n")
    assert reader.drain() == ["a"]


def test_a_moved_file_resumes_and_another_is_read_from_its_start(log_file, tmp_path):
    reader = Reader(log_file.path, restarts=True)
    append(reader.path, "a\n")
    reader.drain()
    moved = reader.path = reader.path.rename(tmp_path / "moved.jsonl")
    append(moved, "b\n")
    assert reader.drain() == ["b"]
    reader.path = tmp_path / "other.jsonl"
    append(reader.path, "c\n")
    assert reader.drain() == ["c"]
    assert "no longer reading" in reader.notes[0]
    append(moved, "d\n")
    reader.move(moved, reader.path)
    assert (reader.drain(), reader.lost) == (["d"], 0)
    reader.close()


@pytest.fixture
def logrotate(program, tmp_path):
    program("logrotate")

    def rotate(path, *directives):
        time.sleep(0.02)  # file times move in ticks
        config = tmp_path / "rules.conf"
        config.write_text("\n".join([f'"{path}" {{', "create", "rotate 9", *directives, "}\n"]))
        config.chmod(0o600)
        subprocess.run(["logrotate", "-f", "-s", tmp_path / "status", config], check=True)

    return rotate


@pytest.mark.parametrize("as_pattern", ["", "events.js?nl", "events.*"])
@pytest.mark.parametrize(
    "directives",
    [
        ["compress", "delaycompress"],
        ["compress"],
        ["compress", "copytruncate"],
        ["compress", "extension .jsonl"],
        ["compress", "compresscmd xz", "compressext .xz"],
        ["compress", "compresscmd zstd", "compressext .zst"],
    ],
    ids=" ".join,
)
def test_logrotate_loses_nothing(reader, log_file, logrotate, program, directives, as_pattern):
    if "compresscmd" in directives[-2:][0]:
        program(directives[1].split()[1])
    if as_pattern:
        reader.move(log_file.path.with_name(as_pattern))
    lines = numbered(7000)
    for start, rotations in [(0, 0), (1000, 2), (4000, 2)]:
        for n in range(rotations + 1):
            if n:
                logrotate(log_file.path, *directives)
            log_file.send(line.encode() for line in lines[start + 1000 * n :][:1000])
        assert sorted(reader.drain()) == lines[start : start + 1000 * (rotations + 1)]
    assert (reader.drain(), reader.lost, reader.notes) == ([], 0, [])


@pytest.mark.parametrize("directives", [["compress"], ["copytruncate"]], ids=" ".join)
def test_logrotate_of_a_file_last_seen_empty_loses_nothing(reader, log_file, logrotate, directives):
    log_file.send([b"old"])
    logrotate(log_file.path, *directives)
    assert reader.drain() == []
    time.sleep(0.02)
    for line in [b"a", b"b"]:
        log_file.send([line])
        logrotate(log_file.path, *directives)
    log_file.send([b"c"])
    assert (reader.drain(), reader.lost) == (list("abc"), 0)


@pytest.mark.parametrize("name", ["events.jsonl", "*.jsonl"])
def test_what_outlives_a_deleted_rotation_is_read_and_the_loss_is_counted_once(
    reader, log_file, logrotate, name
):
    reader.move(log_file.path.with_name(name))
    log_file.send([b"a"])
    assert reader.drain() == ["a"]
    for line in [b"b", b"c", b"d"]:
        logrotate(log_file.path, "compress", "rotate 1")
        log_file.send([line])
    assert sorted(reader.drain()) == ["c", "d"]
    assert (reader.drain(), reader.lost) == ([], 1)
    assert "the true number cannot be known" in reader.notes[0]


def test_a_damaged_archive_gives_what_it_can_and_is_counted(reader, log_file):
    log_file.send([b"a"])
    assert reader.drain() == ["a"]
    lines = numbered(5000)
    log_file.rotate()
    time.sleep(0.02)
    packed = gzip.compress("\n".join(lines).encode())
    reader.path.with_suffix(".jsonl.0.gz").write_bytes(packed[: len(packed) // 2])
    log_file.send([b"z"])
    *saved, _, last = reader.drain()
    assert (saved, last, len(saved) > 2000) == (lines[: len(saved)], "z", True)
    assert (reader.drain(), reader.lost) == ([], 1)


def test_a_large_archive_is_resumed_in_short_steps(log_file, monkeypatch):
    monkeypatch.setattr("offby.monitor.sources.log_file._MOST_SKIPPED", 5000)
    reader, lines = Reader(log_file.path, restarts=True), numbered(30_000)
    append(reader.path, "".join(f"{line}\n" for line in lines[:20_000]))
    reader.drain()
    reader.path.with_suffix(".jsonl.1.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    reader.path.write_text("z\n")
    reader.restart()
    assert (reader.streams()[0].read(), reader.streams()[0].caught_up) == ([], False)
    assert reader.drain() == [*lines[20_000:], "z"]
    reader.close()


@pytest.mark.parametrize("name", ["current.log", "*.log"])
def test_a_log_behind_a_link_is_followed_beside_its_target(reader, log_file, tmp_path, name):
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "current.log").symlink_to(log_file.path)
    reader.move(tmp_path / "links" / name)
    log_file.send([b"a"])
    assert reader.drain() == ["a"]
    for line in [b"b", b"c"]:
        log_file.send([line])
        log_file.rotate()
    log_file.send([b"d"])
    assert (sorted(reader.drain()), reader.lost) == (list("bcd"), 0)


def test_a_link_that_is_pointed_at_each_days_file_misses_no_day(reader, tmp_path):
    def begin(day):
        append(tmp_path / f"day-2026-01-{day:02}.log", f"{day}\n")
        reader.path.unlink()
        reader.path.symlink_to(f"day-2026-01-{day:02}.log")

    begin(1)
    begin(2)
    assert reader.drain() == ["2"]
    append(reader.path, "late\n")
    for day in (3, 4, 5):
        begin(day)
    assert reader.drain() == ["late", "3", "4", "5"]
    begin(6)
    assert (reader.drain(), reader.lost) == (["6"], 0)


def test_a_file_that_is_away_for_a_while_is_not_read_again(reader, tmp_path):
    append(reader.path, "a\n")
    assert reader.drain() == ["a"]
    away = reader.path.rename(tmp_path / "away")
    assert reader.drain() == []
    append(away.rename(reader.path), "b\n")
    assert (reader.drain(), reader.lost) == (["b"], 0)


def test_a_name_and_a_pattern_may_take_each_others_place(log_file):
    reader, pattern = Reader(log_file.path), log_file.path.with_name("events.*")
    for number, place in enumerate([log_file.path, pattern, log_file.path, pattern]):
        reader.move(place)
        for line in [f"{number}a", f"{number}b"]:
            log_file.rotate()
            log_file.send([line.encode()])
            assert reader.drain() == [line]
    assert reader.lost == 0
    reader.close()


def test_lag_is_in_bytes_and_a_stale_handle_is_an_outage(log_file, monkeypatch):
    def stale(*_):
        raise OSError(errno.ESTALE, "Stale file handle")

    append(log_file.path, ("x" * 99 + "\n") * 5)
    reader = Reader(log_file.path)
    [stream] = reader.streams()
    assert (stream.lag(), len(stream.read(2)), stream.lag()) == (500, 2, 300)
    with monkeypatch.context() as patch:
        patch.setattr(LogFile, "read_at", stale)
        assert (stream.read(), stream.is_down) == ([], True)
    assert (len(reader.drain()), stream.is_down, stream.lag()) == (3, False, 0)
    reader.close()
