"""A model cannot be called best for having left out the hard rows."""

import json

import pytest

import offby

LONG = "id,model,y_true,y_pred\n1,shy,5,7\n2,shy,9,{}\n1,bold,5,6\n2,bold,9,39\n"


@pytest.fixture
def shown(cli, tmp_path):
    def shown(*arguments):
        command = "merge" if arguments[0].suffix == ".state" else "score"
        page = tmp_path / "page.html"
        assert not cli("report", *arguments, "-o", page).code
        return cli(command, *arguments).out, page.read_text()

    return shown


def test_long_format_with_no_ids_is_not_ranked(cli, shown, write, tmp_path):
    data, state = write("a.csv", LONG.format("")), tmp_path / "a.state"
    cli("score", data, "--model-field=model", "--save", state)
    for out, page in (shown(data, "--model-field=model"), shown(state)):
        assert "not ranked" in out
        assert "cannot be ranked" in page
        assert "best first" not in out + page


@pytest.mark.parametrize(("cell", "options", "best"), [("", ["--id=id"], "bold"), ("9", [], "shy")])
def test_shared_or_equal_rows_are_ranked(shown, write, cell, options, best):
    out, page = shown(write("a.csv", LONG.format(cell)), "--model-field=model", *options)
    assert out.rpartition("best first")[2].splitlines()[3].startswith(best)
    assert "cannot be ranked" not in page


def test_as_many_rows_are_not_the_same_rows():
    rows = {"model": ["a", "b"], "y_true": [1, 100], "y_pred": [2, 110]}
    assert not offby.score(rows, model_field="model").comparable()


def test_versions_that_served_other_rows_are_not_ranked(shown, write):
    monitor = offby.Monitor(model_field="v", time="t")
    for k, version in enumerate("aaab"):
        monitor.feed(json.dumps({"v": version, "t": k * 1e5, "y_true": k, "y_pred": 4}))
    out, page = shown(write("a.state", offby.dumps(monitor)))
    assert "best first" not in out + page
    assert "cannot be ranked" in page
