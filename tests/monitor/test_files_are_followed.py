import os
import shutil
from contextlib import ExitStack

import pytest

from offby.monitor import Monitor
from offby.monitor.positions import Positions
from offby.monitor.sources import open_sources


class Reader:
    """Reads a file to its end, with one source throughout or with a restart before each read."""

    def __init__(self, path, restarts):
        self.path, self.restarts = path, restarts
        self.positions, self.notes, self.source = Positions(), [], None
        self.stack = ExitStack()

    def drain(self, until_end=False):
        lines = []
        while True:
            if self.source is None or self.restarts:
                self.close()
                self.positions = Positions(self.positions.to_list())
                places, fields = [str(self.path)], Monitor().fields
                [self.source] = self.stack.enter_context(
                    open_sources(
                        places, fields, self.positions, self.notes.append, until_end=until_end
                    )
                )
            while not (batch := self.source.read()) and not self.source.caught_up:
                pass
            if not batch:
                return [line.strip().decode() for line in lines if line.strip()]
            lines += batch

    def close(self):
        self.stack.close()


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def reader(request, log_file):
    reader = Reader(log_file.path, request.param)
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
    reader = Reader(log_file.path, restarts=True)
    append(reader.path, '{"a": 1}\n{"a": 2')
    assert reader.drain(until_end=True) == ['{"a": 1}']
    assert "unfinished" in reader.notes[0]
    append(reader.path, "3}")
    assert reader.drain(until_end=True) == ['{"a": 23}']
    append(reader.path, "\n{}\n")
    assert reader.drain(until_end=True) == ["{}"]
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


def test_a_moved_file_resumes_and_another_file_is_refused(log_file, tmp_path):
    reader = Reader(log_file.path, restarts=True)
    append(reader.path, "a\n")
    reader.drain()
    reader.path = reader.path.rename(tmp_path / "moved.jsonl")
    append(reader.path, "b\n")
    assert reader.drain() == ["b"]
    reader.path = tmp_path / "other.jsonl"
    append(reader.path, "c\n")
    with pytest.raises(ValueError, match=r"was read from file:.*moved\.jsonl"):
        reader.drain()
