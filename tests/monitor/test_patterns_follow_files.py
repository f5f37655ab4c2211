import shutil
from contextlib import ExitStack

import pytest

from offby.monitor import Monitor
from offby.monitor.positions import Positions
from offby.monitor.sources import open_sources
from tests.monitor.rig import Watch, pairs, write


class Reader:
    """Reads all that matches, with one source throughout or with a restart before each drain."""

    def __init__(self, folder, restarts):
        self.folder, self.restarts, self.patterns = folder, restarts, ["*.log*"]
        self.positions, self.notes, self.source, self.stack = Positions(), [], None, ExitStack()

    def drain(self):
        if self.source is None or self.restarts:
            self.stack.close()
            self.positions = Positions(self.positions.to_list())
            places = [str(self.folder / pattern) for pattern in self.patterns]
            opening = open_sources(places, Monitor().fields, self.positions, self.notes.append)
            [self.source] = self.stack.enter_context(opening)
        lines = []
        for stream in self.source.streams():
            while (batch := stream.read()) or not stream.caught_up:
                lines += batch
        return sorted(line.strip().decode() for line in lines)

    def append(self, name, *lines):
        with (self.folder / name).open("a") as file:
            file.writelines(f"{line}\n" for line in lines)


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def reader(request, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "offby.monitor.sources.pattern.PatternSource._scan_at",
        property(lambda _: 0, lambda *_: None),
        raising=False,
    )
    return Reader(tmp_path, request.param)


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


def test_deleted_files_leave_the_state_and_compressed_ones_are_named(reader):
    reader.append("a.log", "1")
    reader.append("old.log.gz", "x")
    assert reader.drain() == ["1"]
    (reader.folder / "a.log").unlink()
    reader.append("b.log", "2")
    assert reader.drain() == ["2"]
    assert len(list(reader.positions)) == 1
    assert "old.log.gz is compressed" in reader.notes[0]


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
        (["*"], "both the source and the state"),
        (["*.csv"], "no file matches"),
    ],
)
def test_what_would_count_wrongly_is_refused(places, reason, tmp_path, offby_cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.jsonl", pairs(1))
    code, _, log = offby_cli("watch", *places, "--state", "s", "--until-end")
    assert (code, reason in log) == (2, True), log
