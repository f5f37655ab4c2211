"""These files never change: every later release must open them, whole."""

import shutil

import pytest

import offby
from offby.monitor import Checkpoint
from tests.format_2 import CUT, FOLDER, KINDS, MESSAGES, MONITOR
from tests.monitor.rig import assert_same, fed


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_opens(name):
    opened, built = offby.load(FOLDER / f"{name}.offby"), KINDS[name]()
    assert type(opened) is type(built)
    assert repr(opened) == repr(built)
    if isinstance(built, offby.Drift):
        assert list(map(str, opened.episodes)) == list(map(str, built.episodes)) != []
    elif not name.startswith("river"):
        pandas = pytest.importorskip("pandas")
        pandas.testing.assert_frame_equal(opened.to_frame(), built.to_frame(), rtol=1e-12)


def test_counted_files_open_as_their_scores():
    assert offby.load(FOLDER / "counted-files.offby").total().mae == 3


@pytest.mark.parametrize("name", ["monitor-folder", "monitor.offby"])
def test_a_monitor_goes_on(name, tmp_path):
    (shutil.copytree if name == "monitor-folder" else shutil.copy)(FOLDER / name, tmp_path / "s")
    with Checkpoint(tmp_path / "s") as checkpoint:
        monitor = checkpoint.resume(offby.Monitor(**MONITOR))
        assert_same(monitor, fed(MESSAGES[:CUT], **MONITOR))
        monitor.feed(MESSAGES[CUT:])
        checkpoint.save(monitor)
    assert_same(offby.load(tmp_path / "s"), fed(MESSAGES, **MONITOR))
