from pathlib import Path

import numpy as np
import pytest

import offby
import offby.river
from offby.cli import main

pytestmark = pytest.mark.filterwarnings("error")
N = 12_000
ERROR = np.random.default_rng(0).normal(size=N) * np.where(np.arange(N) < 9000, 1, 3)
T = 1.7e9 + np.arange(N)
KEY = ["a", "b", "c"] * (N // 3)
FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("v*/*"))


def filled(accumulator, **more):
    accumulator.update_many(np.zeros(N), ERROR, **more)
    return accumulator


def sections(page):
    return [
        text for text in page.texts("h2") if text not in ("Accuracy", "Drift", "Bias", "Segments")
    ]


@pytest.mark.parametrize(
    ("accumulator", "more", "rows", "expected"),
    [
        (offby.Errors(), {}, N, []),
        (offby.Rolling(100), {}, 100, []),
        (offby.Intervals(), {}, N, []),
        (offby.TimeRolling("1d"), {"t": T}, N, ["Error over time"]),
        (offby.Grouped(offby.Errors(["mae"])), {"key": KEY}, N, ["Worst segments"]),
        (offby.Grouped(offby.Intervals()), {"key": KEY}, N, ["Worst segments"]),
        (
            offby.Grouped(offby.TimeRolling("1d")),
            {"key": KEY, "t": T},
            N,
            ["Error over time", "Worst segments"],
        ),
    ],
)
def test_a_state_shows_what_it_holds(report, accumulator, more, rows, expected):
    assert report(accumulator.fresh()).headline == "There are no valid rows to judge."
    page = report(filled(accumulator.fresh(), **more))
    assert page.headline == f"y_pred is off by {np.abs(ERROR[-rows:]).mean():.4g} on average."
    assert sections(page) == expected


def test_a_window_is_named_as_one(report):
    assert "the window Rolling(100)" in report(filled(offby.Rolling(100))).text


def test_drift_detectors_show_their_episodes(report):
    assert report(offby.Drift()).headline == "There are no valid rows to judge."
    page = report(filled(offby.Drift(), t=T))
    assert (page.headline, sections(page)) == ("The model is drifting.", ["Drift episodes"])
    page = report(filled(offby.Grouped(offby.Drift(1000)), key=KEY))
    assert page.headline == "Drift was found in 3 of 3 segments."


def test_a_river_metric_shows_its_value(report):
    (metric := offby.river.RMSE()).update(1, 3.5)
    page = report(metric)
    assert page.headline == "This state holds the river metric RMSE." and "2.5" in page.texts("td")


def test_a_comparison_names_its_winner(report):
    comparison = offby.Comparison(["old", "new"])
    comparison.update_many(np.zeros(9000), [ERROR[:9000], ERROR[:9000] / 2])
    page = report(comparison)
    assert page.headline == "new has 50% lower MAE than old."
    assert "new leads by more than chance" in page.text


def test_saved_scores_are_merged(report, flights, tmp_path):
    columns = "--pred pred_champion --pred pred_challenger --by carrier --time t_pred --every 1mo"
    states = [tmp_path / "a.state", tmp_path / "b.state"]
    for path in states:
        assert main(["score", str(flights), *columns.split(), "--save", str(path)]) == 0
    page = report(*states)
    assert page.headline == "pred_challenger has 36% lower RMSE than pred_champion."
    assert sections(page) == ["Error over time", "Model ranking", "Worst segments"]
    assert f"{2 * 19_676:,}" in page.texts("td")
    assert report(states[0], "--pred", "pred_champion").headline.endswith("It runs too high.")


def test_a_monitor_shows_its_window_its_drift_and_its_bad_messages(report, tmp_path):
    events, state = tmp_path / "events.jsonl", tmp_path / "monitor.state"
    lines = (f'{{"y_true": 0, "y_pred": {e}, "t": {t}}}\n' for e, t in zip(ERROR, T, strict=True))
    events.write_text("".join(lines) + "oops\n")
    options = ["--time", "t", "--reference", "5000", "--until-end"]  # it spans only hours
    assert main(["watch", str(events), "--state", str(state), *options]) == 0
    page, window = report(state), filled(offby.TimeRolling("1h"), t=T)
    assert page.headline.endswith("It is drifting.")
    assert f"{window.rmse:.4g} in the latest window" in page.text
    assert sections(page) == ["Error over time", "Events"]


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
def test_every_released_state_makes_a_page(report, path):
    page = report(path)
    assert page.headline.endswith(".") and path.name in page.text
