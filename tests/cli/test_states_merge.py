"""`offby merge` of the parts equals `offby score` of the whole, and saving destroys nothing."""

import errno
import json
from pathlib import Path

import numpy as np
import pytest

import offby
from offby.monitor.checkpoint import Checkpoint

HEADER = "y_true,y_pred,new,site,t\n"
EAST = "10,12,10,a,0\n20,19,21,b,90000\n,1,1,a,0\n"
WEST = "30,34,30,a,10\n40,40,41,,\n"
SPLIT = ["--pred", "y_pred", "--pred", "new", "--by", "site", "--time", "t", "--every", "1d"]
FIXTURE = Path(__file__).parents[1] / "fixtures/v1/scores.offby"


@pytest.fixture
def saved(cli, write, tmp_path):
    def saved(name, rows, *options):
        path = tmp_path / f"{name}.state"
        assert not cli("score", write(f"{name}.csv", HEADER + rows), *options, "--save", path).code
        return path

    return saved


@pytest.mark.parametrize(
    "options", [[], ["--metric", "p95,mae"], ["--by", "site"], SPLIT[:4], SPLIT]
)
def test_the_merge_of_shards_is_the_score_of_all(cli, saved, tmp_path, options):
    saved("east", EAST, *options), saved("west", WEST, *options)
    whole = cli("score", tmp_path / "*.csv", *options, "--json").rows
    merged = cli("merge", tmp_path / "*.state", "--save", tmp_path / "all", "--json").rows
    for row, expected in zip(merged, whole, strict=True):
        figures = {name: v for name, v in expected.items() if isinstance(v, float)}
        assert row == expected | {name: pytest.approx(v, rel=1e-12) for name, v in figures.items()}
    assert cli("merge", tmp_path / "all").out == cli("score", tmp_path / "*.csv", *options).out


def test_a_plain_score_saves_errors_that_the_library_merges(cli, saved, write):
    errors = offby.Errors()
    errors.update(0, 6)
    east = saved("east", EAST)
    assert type(offby.loads(east.read_bytes())) is offby.Errors
    [row] = cli("merge", write("library", offby.dumps(errors)), east, "--json").rows
    assert (row["count"], row["skipped"], row["mae"]) == (3, 1, 3)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ([], "one model's total"),
        (["--by", "t"], "--by differs"),
        (["--by", "site", "--pred", "new"], "--pred differs"),
        (["--by", "site", "--time", "t", "--every", "1h"], "--every differs"),
        (["--by", "site", "--metric", "mae"], "metrics differ"),
    ],
)
def test_unlike_states_are_refused_with_the_reason(cli, saved, options, reason):
    message = cli("merge", saved("east", EAST, "--by", "site"), saved("west", WEST, *options)).error
    assert reason in message
    assert "west.state" in message


@pytest.mark.parametrize(
    ("make", "where"),
    [
        (lambda: offby.Rolling(5), {}),
        (lambda: offby.Decayed(half_life="1h"), {"t": [0, 0]}),
        (lambda: offby.TimeRolling("1h"), {"t": [0, 1]}),
        (lambda: offby.Grouped(offby.TimeRolling("1h")), {"t": [0, 1], "key": [(1, "a")] * 2}),
        (lambda: offby.Grouped(offby.Rolling(5)), {"key": [7, 7]}),
    ],
)
def test_any_saved_summary_is_shown(cli, write, make, where):
    summary = make()
    summary.update_many([1, 2], [2, 5], **where)
    path = write("a.state", offby.dumps(summary))
    assert [row["mae"] for row in cli("merge", path, "--json").rows] == [2]
    assert "2.00000" in cli("merge", path).out


def test_each_output_is_shown_as_a_model(cli, write):
    outputs = offby.MultiOutput()
    outputs.update([1, 1], [4, 2])
    rows = cli("merge", write("a.state", offby.dumps(outputs)), "--json").rows
    assert [(row["model"], row["mae"]) for row in rows] == [("output 1", 1), ("output 0", 3)]


def test_what_is_not_sound_state_is_explained(cli, saved, write, tmp_path):
    state = saved("east", EAST)
    assert "not saved offby state" in cli("merge", tmp_path / "east.csv").error
    assert "truncated" in cli("merge", write("cut", state.read_bytes()[:-9])).error
    assert "offby merge" in cli("score", state).error


def test_saving_never_replaces_a_file_that_is_not_state(cli, write):
    path = write("a.csv", HEADER + EAST)
    assert "will not save over" in cli("score", path, "--save", path).error
    assert path.read_text() == HEADER + EAST


def test_saving_never_replaces_the_state_of_a_running_monitor(cli, saved):
    state = saved("east", EAST)
    with Checkpoint(state):
        assert "running monitor" in cli("merge", state, "--save", state).error


def test_merged_monitors_give_the_all_time_total_first(cli, write):
    paths = []
    for day, site in enumerate("ab"):
        monitor = offby.Monitor(by="site", time="t", window="1h")
        monitor.feed(json.dumps({"y_true": 0, "y_pred": 1 + 2 * day, "site": site, "t": day * 1e5}))
        monitor.feed("not JSON")
        paths.append(write(site, offby.dumps(monitor)))
    total, *segments, window = cli("merge", *paths, "--json").rows
    assert (total["count"], total["mae"], total["bad"]) == (2, 2, 2)
    assert [(row["key"], row["mae"]) for row in segments] == [("b", 3), ("a", 1)]
    assert (window["window"], window["count"], window["mae"]) == ("1h", 1, 3)


def test_a_failed_run_keeps_the_last_state(cli, saved, write, monkeypatch, tmp_path):
    state = saved("east", EAST)
    before = state.read_bytes()
    assert (
        "oops" in cli("score", write("bad.csv", f"{HEADER}oops,1,1,a,0\n"), "--save", state).error
    )

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert "No space" in cli("merge", state, state, "--save", state).error
    assert state.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "east.csv", "east.state"]


@pytest.mark.parametrize("cell", [[0], [1, 0], [-1, 0], [0, 2**61], [0, 0, 0]])
def test_scores_with_impossible_cells_do_not_load(cell, monkeypatch):
    rows = {"y_true": [1], "y_pred": [2], "site": ["a"], "t": [0]}
    scores = offby.score(rows, by="site", time="t", every="1d")
    forged = scores._content() | {"cells": np.array(cell)}
    monkeypatch.setattr(scores, "_content", lambda: forged)
    with pytest.raises(ValueError, match="corrupt"):
        offby.loads(offby.dumps(scores))


def test_scores_saved_in_format_1_still_open():
    scores = offby.load(FIXTURE)
    assert (scores.ranked(), scores.by, scores.every) == (["new", "y_pred"], ("site",), "1d")
    assert (scores.total("y_pred").count, scores.total("y_pred").skipped) == (3, 2)
    assert dict(scores.worst(metric="mae", model="y_pred"))["a"] == 3
    days = scores.rollup(by=[]).cells("new")
    assert {start: errors.mae for _, start, errors in days if errors.count} == {0: 0, 86400: 1}


@pytest.mark.parametrize("path", sorted(FIXTURE.parent.iterdir()), ids=lambda path: path.stem)
def test_every_kind_of_state_is_shown_and_merged_or_refused(cli, write, path):
    assert cli("merge", path).out.strip()
    rows = cli("merge", path, "--json").rows
    assert not any(isinstance(value, dict) for row in rows for value in row.values())
    twice = cli("merge", path, write("copy", path.read_bytes()), "--json")
    assert len(twice.rows) == len(rows) if twice.code == 0 else "merge" in twice.error


def test_windows_show_their_late_rows(cli, write):
    window, columns = offby.TimeRolling("1h"), {"y_true": [0] * 3, "y_pred": [1, 2, 3]}
    segments, t = offby.Grouped(window), [9000, 9000, 0]
    window.update_many(**columns, t=t)
    segments.update_many(**columns, t=t, key=["a", "b", "a"])
    [row] = cli("merge", write("a.state", offby.dumps(window)), "--json").rows
    assert (list(row), row["count"], row["late"]) == (list(window.to_dict()), 2, 1)
    path = write("b.state", offby.dumps(segments))
    assert {row["key"]: row["late"] for row in cli("merge", path, "--json").rows} == {
        "a": 1,
        "b": 0,
    }
    header, _, total = cli("merge", path).out.splitlines()[-3:]
    assert dict(zip(header.split(), total.split(), strict=True))["late"] == "1"


def test_a_users_metric_is_shown_in_its_unit_and_the_library_merges_its_files(cli, write):
    over = offby.Metric("over", lambda y_true, y_pred: y_pred > y_true, unit="fraction")
    rows = {"y_true": [1, 1], "y_pred": [0, 2]}
    paths = [write(name, offby.dumps(offby.score(rows, metrics=over))) for name in "ab"]
    assert "50%" in cli("merge", *paths).out
    merged = offby.merge_files(paths, metrics=[over])
    merged.update({"y_true": [1], "y_pred": [5]})
    assert merged.total().get("over") == 0.6
