"""A file that is named twice, by any spelling, is read once."""

import pytest

ROWS = "y_true,y_pred\n1,2\n1,4\n"


@pytest.mark.parametrize("again", ["a.csv", "./a.csv", "../logs/a.csv", "*.csv", ".", "../link"])
def test_data(cli, write, monkeypatch, tmp_path, again):
    (tmp_path / "link").symlink_to(write("logs/a.csv", ROWS))
    write("logs/copy.csv", ROWS)
    monkeypatch.chdir(tmp_path / "logs")
    assert cli("score", "a.csv", "copy.csv", again, "--json").rows[0]["count"] == 4


def test_state(cli, write, tmp_path):
    cli("score", write("a.csv", ROWS), "--save", state := tmp_path / "a.state")
    assert cli("merge", state, state, tmp_path / "*.state", "--json").rows[0]["count"] == 2
