import gzip
import os
import shutil

import pytest

from tests.monitor.follower import Follower, numbered
from tests.monitor.rig import Watch, pairs, write


class Reader(Follower):
    def __init__(self, folder, restarts):
        super().__init__(restarts=restarts)
        self.folder, self.patterns = folder, ["*.log*"]

    def drain(self):
        self.places = [self.folder / pattern for pattern in self.patterns]
        return sorted(super().drain())

    def append(self, name, *lines):
        with (self.folder / name).open("a") as file:
            file.writelines(f"{line}\n" for line in lines)


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def reader(request, tmp_path):
    reader = Reader(tmp_path, request.param)
    yield reader
    reader.close()


def test_files_are_read_as_they_appear_and_grow(reader):
    reader.patterns.append("a.*")
    assert reader.drain() == []
    reader.append("a.log", "a1")
    reader.append("other.txt", "no")
    assert reader.drain() == ["a1"]
    reader.append("b.log", "b1")
    reader.append("a.log", "a2")
    assert reader.drain() == ["a2", "b1"]


@pytest.mark.parametrize("pattern", ["*.log*", "*.log"])
def test_a_renamed_file_is_finished_and_not_read_again(reader, pattern):
    reader.patterns = [pattern]
    reader.append("a.log", "1")
    assert reader.drain() == ["1"]
    reader.append("a.log", "2")
    (reader.folder / "a.log").rename(reader.folder / "a.log.1")
    reader.append("a.log", "3")
    assert reader.drain() == ["2", "3"]
    reader.append("a.log", "4")
    assert reader.drain() == ["4"]


@pytest.mark.parametrize("pattern", ["*.log*", "*.log"])
def test_copy_and_truncate_counts_each_line_once(reader, pattern):
    reader.patterns = [pattern]
    reader.append("a.log", "1")
    assert reader.drain() == ["1"]
    shutil.copy(reader.folder / "a.log", reader.folder / "a.log.1")
    assert reader.drain() == []
    reader.append("a.log.1", "2")
    (reader.folder / "a.log").write_text("3\n")
    assert reader.drain() == ["2", "3"]
    reader.append("a.log", "4")
    assert reader.drain() == ["4"]


def test_deleted_files_leave_the_state_and_an_unknown_archive_is_named(reader):
    reader.append("a.log", "1")
    reader.append("old.log.zip", "x")
    assert reader.drain() == ["1"]
    (reader.folder / "a.log").unlink()
    reader.append("b.log", "2")
    assert (reader.drain(), len(list(reader.positions)), reader.lost) == (["2"], 1, 0)
    assert "old.log.zip is not read" in reader.notes[0]


def test_a_file_deleted_before_its_end_was_read_is_a_loss(reader):
    reader.append("a.log", *numbered(1000))
    reader.places = [reader.folder / "*.log"]
    reader.streams()[0].read(1)
    (reader.folder / "a.log").unlink()
    reader.append("b.log", "2")
    assert (reader.drain(), reader.drain(), reader.lost) == (["2"], [], 1)


def test_archives_are_read_once_however_many_there_are(reader, monkeypatch):
    monkeypatch.setattr("offby.monitor.sources.matched_file._MOST_OPEN", 2)
    lines = numbered(5000)
    for n in range(5):
        text = "\n".join(lines[1000 * n :][:1000])
        (reader.folder / f"{n}.log.gz").write_bytes(gzip.compress(text.encode()))
    assert (reader.drain(), reader.drain(), reader.lost) == (lines, [], 0)


def test_an_archive_that_is_cut_short_is_a_loss_once_it_has_stopped_growing(reader, monkeypatch):
    monkeypatch.setattr("offby.monitor.sources.matched_file._RETRY_SECONDS", 0)
    lines, growing, cut = numbered(5000), reader.folder / "a.log.gz", reader.folder / "b.log.gz"
    packed = gzip.compress("\n".join(lines).encode())
    growing.write_bytes(packed[:4000])
    some = reader.drain()
    growing.write_bytes(packed)
    assert (some + reader.drain(), reader.lost) == (lines, 0)
    cut.write_bytes(b"no archive")
    os.utime(cut, (1, 1))
    assert (reader.drain(), reader.drain(), reader.lost) == ([], [], 1)


def test_a_folder_that_moves_or_is_away_for_a_while_is_not_read_again(reader, tmp_path):
    old = reader.folder = tmp_path / "old"
    old.mkdir()
    reader.append("a.log", "1")
    assert reader.drain() == ["1"]
    new = old.rename(tmp_path / "new")
    assert reader.drain() == []
    shutil.copytree(new, old)
    assert reader.drain() == []
    reader.close()
    reader.folder = new
    reader.append("a.log", "2")
    assert (reader.drain(), reader.lost) == (["2"], 0)


def test_more_files_than_may_be_open_at_once(tmp_path):
    resource = pytest.importorskip("resource")
    for number, message in enumerate(pairs(300)):
        write(tmp_path / f"{number}.jsonl", [message])

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    options = ["--time", "t", "--checkpoint-every", "20ms"]
    with Watch(tmp_path / "*.jsonl", tmp_path / "s.state", *options, preexec_fn=limit) as watch:
        watch.wait_for_count(300)
        write(tmp_path / "new.jsonl", pairs(5, seed=1))
        watch.wait_for_count(305)
        assert watch.stop().count == 305


@pytest.mark.parametrize(
    ("places", "reason"),
    [
        (["a.jsonl", "./a.jsonl"], "named twice"),
        (["a.jsonl", "*.jsonl"], "named twice"),
        (["a.jsonl", "a.jsonl.*"], "matches the rotations"),
        (["*"], "both the source and the state"),
        (["*.csv"], "no file matches"),
    ],
)
def test_what_would_count_wrongly_is_refused(places, reason, tmp_path, offby_cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.jsonl", pairs(1))
    code, _, log = offby_cli("watch", *places, "--state", "s", "--until-end")
    assert (code, reason in log) == (2, True), log
