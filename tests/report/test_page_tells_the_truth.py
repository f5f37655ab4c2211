import re

import numpy as np
import pyarrow.parquet as pq
import pytest

from offby.cli import main

pytestmark = pytest.mark.filterwarnings("error")
MODELS = ["--pred", "pred_champion", "--pred", "pred_challenger"]


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def test_the_flights_report_opens_with_the_finding(report, flights, capsys):
    page = report(flights, *MODELS, "--time", "t_pred", "--by", "carrier")
    table = pq.read_table(flights)
    y, old, new = (table[name].to_numpy() for name in ("y_true", *MODELS[1::2]))
    worse, better = (np.sqrt(np.nanmean((p - y) ** 2)) for p in (old, new))
    assert page.headline == (
        f"pred_challenger has {1 - better / worse:.0%} lower RMSE than pred_champion. "
        "pred_champion drifted, then recovered."
    )
    assert page.texts("h1")[0] in capsys.readouterr().out
    assert page.texts("h2")[4:] == [
        "Error over time",
        "Model ranking",
        "Worst segments",
        "Error distribution",
        "Residuals against predictions",
    ]
    assert re.search(r"from about \d+ (Apr|May) to \d+ (Oct|Nov) 2013", page.text)
    assert f"runs {np.nanmean(old - y):.3g} too high" in page.text
    assert f"{np.isnan(old - y).sum():,}" in page.texts("td")


def test_every_sets_the_step_and_metric_the_measure(report, flights):
    page = report(flights, *MODELS, "--time", "t_pred", "--every", "1mo", "--metric", "p99")
    assert "lower p99" in page.headline and "p99 per month from 1 Feb 2013" in page.text


def test_a_healthy_model_gets_no_warning_and_a_page_as_small_at_any_size(report):
    small, large = (
        report({"y_true": 5 * noise(n, 1) + noise(n), "y_pred": 5 * noise(n, 1)})
        for n in (1000, 1_200_000)
    )
    assert re.fullmatch(r"y_pred is off by 0\.79\d+ on average\.", large.headline)
    assert "No drift was found" in large.text and "sample of 100,000 rows" in large.text
    assert 'class="warning"' not in small.html + large.html
    assert len(large.html) < min(1.3 * len(small.html), 200_000)


def test_without_a_time_column_drift_is_placed_by_row(report):
    error = noise(20_000)
    error[12_000:] += 3
    error[:1000] = np.nan
    page = report({"y_true": np.zeros(20_000), "y_pred": error})
    assert page.headline.endswith("It is drifting.")
    onset = re.search(r"from about row ([\d,]+) onwards", page.text)[1]
    assert int(onset.replace(",", "")) == pytest.approx(12_000, abs=50)


def test_biases_that_cancel_are_named(report):
    y_pred = np.linspace(0, 100, 5000)
    page = report({"y_true": 25 + y_pred / 2, "y_pred": y_pred})
    assert (
        "runs 20 too low when it predicts 0 to 20 and 20 too high when it predicts 80" in page.text
    )


def test_a_model_that_skips_the_hard_rows_is_found_out(report):
    hard = np.arange(4000) % 2 == 0
    error = noise(4000) * np.where(hard, 10, 1)
    columns = {"y_true": np.zeros(4000), "shy": np.where(hard, np.nan, 2 * error), "bold": error}
    page = report(columns, "--pred", "shy", "--pred", "bold")
    assert page.headline.startswith("bold has 50% lower RMSE than shy on the rows that all models")
    assert "On the 2,000 rows that all models predicted, bold leads" in page.text


@pytest.mark.parametrize(
    ("y_true", "y_pred", "headline"),
    [
        ([], [], "There are no valid rows to judge."),
        ([np.nan], [1], "There are no valid rows to judge."),
        ([3], [5], "y_pred is off by 2 on average."),
        ([0] * 2000, [0] * 2000, "y_pred is off by 0 on average."),
        ([1e150, -1e150], [-1e150, 1e150], "y_pred is off by 2e+150 on average."),
        ([0, 0], [1e-200, -3e-200], "y_pred is off by 2e-200 on average."),
        ([1e15, 1e15], [1e15 + 1, 1e15 - 1], "y_pred is off by 1 on average."),
    ],
)
def test_odd_data_still_makes_a_page(report, y_true, y_pred, headline):
    columns = {"y_true": y_true, "y_pred": y_pred, "t": np.full(len(y_true), 1.7e9)}
    page = report({name: np.array(c, float) for name, c in columns.items()}, "--time", "t")
    assert page.headline == headline
    assert not re.search(r"\b(nan|inf|None)\b", page.text)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--pred absent --pred y_pred --by k", "Only y_pred has a defined RMSE"),
        ("--pred twin --pred y_pred", "twin and y_pred are level"),
        ("--true tiny --pred huge --metric mape --by k", "The MAPE of huge is inf%"),
        ("--true zero --pred y_pred --pred twin --metric r2", "cannot be ranked"),
        ("--true zero --pred subnormal", "subnormal is off by"),
        ("--time absent", "no valid row has a time"),
    ],
)
def test_undefined_figures_are_said_to_be(report, options, words):
    y = noise(40)
    columns = {"y_true": noise(40, 1), "y_pred": y, "twin": y, "k": ["a", "b"] * 20}
    scales = {"absent": np.nan, "zero": 0, "tiny": 1e-300, "huge": 1e140, "subnormal": 1e-320}
    columns |= {name: y * scale for name, scale in scales.items()}
    assert words in report(columns, *options.split()).text


def test_users_text_stays_text_and_nothing_is_fetched(report, save):
    names = ["<script>alert(1)</script>", '"><g id="x"> $\\a{$ &amp;', "東京\x1b[31m\n"]
    columns = {"y_true": [0.0] * 3, names[0]: [1.0, 2, 3], names[1]: [2.0, 3, 4], "<i>": names}
    page = report(save(columns, "<u>"), "--pred", names[0], "--pred", names[1], "--by", "<i>")
    shown = {*names[:2], r"東京\x1b[31m\n"}
    assert shown <= set(page.texts("td")) and shown <= set(page.texts("text"))
    assert "<u>.parquet" in page.text and "by <i>" in page.text and "\x1b" not in page.html
    assert not {"script", "i", "u"} & {tag for tag, _ in page.elements}
    links = [
        v for _, found in page.elements for k, v in found.items() if k.endswith(("href", "src"))
    ]
    assert links and all(link.startswith(("#", "data:")) for link in links)
    assert "http" not in re.sub(r'http-equiv|"data:[^"]*"', "", page.html)


def test_the_same_input_gives_the_same_bytes_on_standard_output(report, save, capsys):
    path = save({"y_true": noise(100), "y_pred": noise(100, 1)})
    page = report(path)
    capsys.readouterr()
    assert main(["report", str(path), "-o", "-"]) == 0
    assert capsys.readouterr().out == page.html


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data.csv -o data.csv", "will not write over data.csv"),
        ("data.csv -o saved.state", "will not write over saved.state"),
        ("data.csv -o .", "will not write over"),
        ("data.csv -o nowhere/page.html", "there is no folder"),
        ("data.csv saved.state", "cannot be mixed"),
        ("data.csv --every 1d", "--every needs --time"),
        ("data.csv --pred wrong", "y_pred"),
        ("data.csv --metric wrong", "unknown metric"),
        ("data.csv --reference 3", "reference must be"),
        ("data.csv" + "".join(f" --pred m{i}" for i in range(33)), "at most 32 models"),
        ("saved.state --by route", "--by is for data files"),
        ("saved.state --pred wrong", "it has y_pred"),
        ("saved.state --metric p95", "not tracked"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("y_true,y_pred\n1,2\n")
    assert main(["score", "data.csv", "--save", "saved.state"]) == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["report", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
