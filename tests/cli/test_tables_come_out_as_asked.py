import csv
import io

import pytest

import offby

HORIZONS = "h,y_true,y_pred\n{0}10,0,5\n{0}2,0,9\n,0,7\n{0}1,0,1\n"
# `shy` leaves out the hard row, and is the worse of the two on the others.
SHY = "t,y_true,shy,bold\n2024-01-01,0,2,1\n2024-01-02,0,2,1\n2024-01-02,0,,30\n"
MODELS = ["--pred=shy", "--pred=bold"]


def table(outcome):
    assert outcome.code == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out)))


@pytest.mark.parametrize("prefix", ["", "h"])
def test_horizons_come_in_order(cli, write, tmp_path, prefix):
    path, state = write("a.csv", HORIZONS.format(prefix)), tmp_path / "s"
    expected = [f"{prefix}{h}" for h in (1, 2, 10)] + [""]
    for command in (
        ["score", path, "--by=h", "--save", state],
        ["merge", state],
        ["check", path, "--reference", path, "--by=h", "--metric=mae"],
    ):
        rows = table(cli(*command, "--sort=key", "--csv"))
        found = [row["h"] for row in rows if row.get("is_total") != "True"]
        assert found == expected


def test_csv_has_the_figures_of_json_and_a_column_for_each_key(cli, write):
    path = write("a.csv", "count,site,y_true,y_pred\n1,a,0,-0.1\n2,b,3,3.3\n")
    command = ["score", path, "--by=count", "--by=site"]
    for line, row in zip(table(cli(*command, "--csv")), cli(*command, "--json").rows, strict=True):
        assert [int(line.pop("count_key")), line.pop("site")] == row.pop("key")
        assert {name: float(cell) if cell else None for name, cell in line.items()} == row


def test_users_text_is_no_formula(cli, write):
    keys = ["=1+1", "+a", "-a", "@a", "\t=a", "a;=b", "a\n=b"]
    path = write("a.csv", "=k,y_true,y_pred\n" + "".join(f'"{key}",1,2\n' for key in keys))
    found = {row["'=k"] for row in table(cli("score", path, "--by==k", "--csv"))}
    assert found == {"'=1+1", "'+a", "'-a", "'@a", "\\t=a", "a;'=b", "a\\n=b"}


@pytest.mark.parametrize("header", ["actual,predicted", "Y,yhat", "Target,Prediction"])
def test_a_usual_pair_is_used_and_named(cli, write, header):
    outcome = cli("score", write("a.csv", f"Run 4\n{header}\n1,3\n"), "--json")
    assert outcome.rows[0]["mae"] == 2
    assert "--true {} --pred {}".format(*header.split(",")) in outcome.err


@pytest.mark.parametrize(
    "header", ["y,yhat,actual,predicted", "y,yhat,y_pred,x", "y,predicted,a,b"]
)
def test_any_other_header_is_not_guessed(cli, write, header):
    assert "no column 'y_true'" in cli("score", write("a.csv", f"{header}\n1,2,3,4\n")).error


def test_models_are_ranked_on_the_rows_that_all_share(cli, write, tmp_path):
    header, *lines = SHY.splitlines(keepends=True)
    steps, states = ["--time=t", "--every=1d"], [tmp_path / f"{i}.state" for i in range(3)]
    for line, state in zip(lines, states, strict=True):
        cli("score", write("part.csv", header + line), *MODELS, *steps, "--save", state)
    path = write("a.csv", SHY)
    for source in (["score", path, *MODELS], ["merge", *states], ["merge", *states[::-1]]):
        assert cli(*source, "--json").rows[0]["model"] == "bold"
        assert "on the rows that all models predicted" in cli(*source).out
    merged = offby.merge_files(states)
    for scores in (merged, merged.rollup(every="1mo"), merged.between("2024-01-02")):
        assert (scores.ranked(), scores.shared("bold").rmse) == (["bold", "shy"], 1)
    assert merged.total("bold").count == 3
    assert offby.report(merged, None, metrics="mae").headline.startswith("bold has 50% lower MAE")


def test_a_model_with_no_valid_row_comes_last():
    scores = offby.score({"y_true": [1], "none": [None], "some": [5]}, pred=["none", "some"])
    assert scores.ranked() == ["some", "none"]


def test_a_metrics_domain_takes_no_row_from_another_metric(cli, write):
    path = write("a.csv", "y_true,a,b\n10,11,12\n10,11,12\n10,-50,12\n")
    rows = cli("score", path, "--pred=a", "--pred=b", "--metric=rmse,rmsle", "--json").rows
    assert [(row["model"], round(row["rmse"], 2)) for row in rows] == [("b", 2), ("a", 34.65)]
    page = offby.report(path, None, pred=["a", "b"], metrics=["rmse", "rmsle"])
    assert page.headline.startswith("b has")


def test_a_segment_whose_metric_is_undefined_is_the_worst(cli, write, tmp_path):
    path, state = write("a.csv", "s,y_true,y_pred\na,10,15\nzero,0,500\n"), tmp_path / "s"
    command = ["score", path, "--by=s", "--metric=wape"]
    assert cli(*command, "--save", state, "--json").rows[0]["key"] == "zero"
    assert cli("merge", state, "--json").rows[0]["key"] == "zero"
    assert offby.load(state).worst(5, "wape")[0][0] == "zero"
    assert "worst on zero" in offby.report(path, None, by="s", metrics="wape").html
