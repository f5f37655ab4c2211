"""What a newcomer tries first either works, or names the command that does."""

import pytest

import offby

EVENT = '{"y_true": 34, "y_pred": 37}\n'


@pytest.fixture(autouse=True)
def events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "events.jsonl").write_text(EVENT)


def test_watching_a_table_names_the_commands_that_read_one(tmp_path, offby_cli):
    (tmp_path / "calls.csv").write_text("y_true,y_pred\n34,37\n")
    code, _, log = offby_cli("watch", "calls.csv", "--dry-run")
    assert (code, "offby score and offby report read tables" in log) == (2, True)
    assert "read tables" not in offby_cli("watch", "events.jsonl", "--dry-run")[2]


def test_scoring_a_monitors_state_names_the_command_that_shows_it(offby_cli):
    assert offby_cli("watch", "events.jsonl", "--state", "eta.state", "--until-end")[0] == 0
    code, _, log = offby_cli("score", "eta.state")
    assert (code, "offby merge shows its scores" in log) == (2, True)


def test_a_tolerance_may_be_a_percentage_as_in_a_check(offby_cli):
    offby_cli("watch", "events.jsonl", "--state", "eta.state", "--until-end", "--tolerance", "25%")
    assert offby.load("eta.state").drift().tolerance == 0.25
