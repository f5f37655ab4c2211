"""Forecasts through `score`, `merge`, `check`, `report` and a monitor's history."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import offby
from offby import plot
from offby.monitor import Monitor
from tests.forecasts.panels import COLUMNS, LEVELS, METRICS, assert_exact, panel

OPTIONS = ["--true=y", "--pred=a", "--pred=b", "--baseline=naive", "--season=3", "--series=id"]
OPTIONS += [f"--quantile={level}={{model}}_{level}" for level in LEVELS]
OPTIONS += ["--metric", ",".join(METRICS)]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def backtest(seed=0, noise=10, n_series=20):
    """In Nixtla's layout. The intervals of ets are right, and those of arima half as wide."""
    rng = np.random.default_rng(seed)
    days, ids = pd.date_range("2024-01-01", periods=120), [f"item {k}" for k in range(n_series)]
    actuals = pd.MultiIndex.from_product([ids, days], names=["unique_id", "ds"]).to_frame(False)
    actuals["y"] = rng.normal(100, noise, len(actuals))
    rows = pd.concat(
        actuals[actuals.ds.isin(days[k + 1 : k + 15])].assign(cutoff=days[k])
        for k in range(60, 105, 7)
    ).drop(columns="y")
    for model, spread in (("ets", 10), ("arima", 5)):
        rows[model] = rng.normal(100, 1, len(rows))
        for size in (80, 95):
            reach = spread * ndtri(0.5 + size / 200)
            rows[f"{model}-lo-{size}"] = rows[model] - reach
            rows[f"{model}-hi-{size}"] = rows[model] + reach
    return rows, actuals


def test_a_backtest_and_its_actuals_become_a_report(report, tmp_path):
    rows, actuals = backtest()
    rows.to_csv("backtest.csv", index=False)
    actuals.to_csv("actuals.csv", index=False)
    actuals[actuals.ds < "2024-03-01"].to_csv("history.csv", index=False)
    options = "--labels actuals.csv --id unique_id --id ds --true y --pred ets --pred arima"
    options += " --by unique_id --time ds --metric crps --train history.csv --season 7"
    page = report(tmp_path / "backtest.csv", *options.split())

    both = rows.merge(actuals)
    ends = {0.025: "lo-95", 0.1: "lo-80", 0.9: "hi-80", 0.975: "hi-95"}
    errors = [{q: both.y - both[f"{m}-{end}"] for q, end in ends.items()} for m in ("ets", "arima")]
    ets, arima = (np.mean([e * (q - (e < 0)) for q, e in own.items()]) for own in errors)
    assert page.headline == f"ets has {1 - ets / arima:.0%} lower CRPS than arima."
    held = both.y.between(both["arima-lo-80"], both["arima-hi-80"]).mean()
    assert f"The 80% intervals of arima hold {held:.1%} of the targets" in page.text
    assert "The quantiles of ets show no clear fault." in page.text
    assert {"Calibration", "Model ranking", "Worst segments", "Error over time"} <= {
        *page.texts("h2")
    }
    assert "MASE" in page.texts("th")


def test_shards_are_scored_saved_merged_and_drawn(cli, report, tmp_path):
    rows, train = panel()
    train[train.id != "s1"].to_csv("train.csv", index=False)
    for k in range(2):
        rows[k::2].to_csv(f"{k}.csv", index=False)
        done = cli("score", f"{k}.csv", *OPTIONS, "--train", "train.csv", "--save", f"{k}.state")
        assert "Series with no scale, which MASE and RMSSE leave out: 1 (s1)." in done.out
    merged = cli("merge", "0.state", "1.state", "--json", "--save", "all.state")
    for line in merged.rows:
        assert_exact(line, rows, train[train.id != "s1"], line["model"])
    assert [line["unscaled_series"] for line in merged.rows] == [1, 1] and "(s1)" in merged.err
    page = report(tmp_path / "all.state", "--metric", "mase")
    assert "lower MASE" in page.headline and "1 (s1)" in page.text


def test_each_step_of_a_report_has_its_mean_over_series():
    rows, train = panel()
    named = COLUMNS | {"pred": "a", "metrics": ["mase"], "time": "ds", "every": "1w"}
    scores = offby.score(rows, **named, train=train, by="shop")
    drawn = plot.over_time(scores).axes[0].lines[0].get_ydata()
    assert {*np.round(drawn, 9)} == {*scores.rollup(by=[]).to_frame().mase.round(9)}
    assert f"{scores.total().mase:.4g}" in offby.report(rows, None, **named, train=train).headline


@pytest.mark.parametrize("metric", ["crps", "mase", "rmsse", "coverage:0.8", "winkler:0.8"])
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_check_fails_only_when_forecasts_got_worse(metric, is_saved):
    before, same, worse = (pd.merge(*backtest(k, 20 if k == 2 else 10, 5)) for k in range(3))
    named = {"true": "y", "pred": "ets", "by": "unique_id", "metrics": [metric]}
    named |= {"train": backtest(9)[1]} if metric in ("mase", "rmsse") else {}
    right = offby.score(worse, **named).total().get(metric)
    if is_saved:
        before, named = offby.loads(offby.dumps(offby.score(before, **named))), {}
    assert offby.check(same, before, **named).ok
    verdict = offby.check(worse, before, **named)
    assert not verdict.ok
    assert verdict.to_dicts()[0]["current"] == pytest.approx(right, rel=1e-12)


def test_with_one_scale_mase_is_judged_as_mae_is_and_a_series_is_named_as_the_cause():
    before, now = (pd.merge(*backtest(k)).sample(frac=1, random_state=0) for k in range(2))
    now.loc[now.unique_id == "item 3", "ets"] += 80
    train = backtest()[1].assign(y=lambda rows: rows.ds.dt.day_of_year * 2)
    named = {"true": "y", "pred": "ets", "train": train, "series": "unique_id"}
    verdict = offby.check(now, before, metrics=["mase", "mae"], explain=True, **named)
    mase, mae = verdict.to_dicts()[:2]
    assert (mase["low"], mase["high"]) == pytest.approx((mae["low"], mae["high"]))
    assert (mase["verdict"], verdict.causes[0].label) == ("worse", "unique_id = item 3")


def test_the_crps_of_other_quantiles_is_not_compared():
    rows = pd.merge(*backtest(n_series=2))
    with pytest.raises(ValueError, match="quantiles differ"):
        offby.check(rows, rows.drop(columns="ets-lo-95"), metrics="crps", true="y", pred="ets")


def test_a_check_against_a_baseline_excuses_a_harder_week(cli):
    rng = np.random.default_rng(0)
    for name, own, naive in (("before", 1, 2), ("harder", 3, 6), ("worse", 2, 2)):
        rows = {
            "y_true": 0,
            "y_pred": rng.normal(0, own, 2000),
            "naive": rng.normal(0, naive, 2000),
        }
        pd.DataFrame(rows).to_csv(f"{name}.csv")
    options = "--reference", "before.csv", "--baseline", "naive"
    for more in ([], ["--metric", "skill"]):
        assert [cli("check", f"{n}.csv", *options, *more).code for n in ("harder", "worse")] == [
            0,
            1,
        ]


def normal_rows(shift):
    y = np.random.default_rng(0).normal(100, 10, 5000)
    return {"y_true": y, "y_pred": np.full(len(y), 100 + 10 * ndtri(0.9) + shift)}


def test_advice_on_a_quantile_fits_its_loss():
    page = offby.report(normal_rows(0), None, metrics=["pinball:0.9"])
    assert "no clear bias from the 90% quantile" in page.html
    assert "too high" not in page.headline and "Correcting" not in page.html
    page = offby.report(normal_rows(-6), None, metrics=["pinball:0.9"])
    assert page.headline.endswith("It runs too low.") and "calls for 90%" in page.html


@pytest.mark.parametrize(
    ("metric", "is_advised"), [("rmse", True), ("mae", False), ("mape", False)]
)
def test_the_median_of_skewed_targets_is_at_fault_only_for_a_metric_of_the_mean(metric, is_advised):
    y = np.random.default_rng(0).exponential(10, 5000)
    page = offby.report({"y_true": y, "y_pred": 0 * y + np.median(y)}, None, metrics=[metric])
    assert ("Correcting" in page.html) == is_advised == ("too low" in page.headline)


def test_right_quantiles_of_counts_are_not_at_fault():
    y = np.random.default_rng(0).poisson(0.5, 5000)
    rows = {"y_true": y, "low": 0 * y, "high": 0 * y + 1}
    page = offby.report(rows, None, quantiles={0.1: "low", 0.9: "high"})
    assert "show no clear fault" in page.html


@pytest.mark.parametrize("metric", ["poisson", "gamma", "tweedie:1.5", "d2:1.5"])
def test_deviances_reach_the_commands(metric, cli, report, save):
    y, rng = np.linspace(1, 9, 600), np.random.default_rng(0)
    rows = {"y_true": y, "a": y * rng.gamma(4, 1 / 4, 600), "b": y * rng.gamma(50, 1 / 50, 600)}
    (right := offby.Errors([metric])).update_many(y, rows["b"])
    options = "--pred", "a", "--pred", "b", "--metric", metric
    best = cli("score", save(rows), *options, "--json").rows[0]
    assert (best["model"], best[metric]) == ("b", pytest.approx(right.get(metric), rel=1e-12))
    page = report(rows, *options)
    assert page.headline.startswith("b has") and f"{right.get(metric):.4g}" in page.text


@pytest.fixture
def monitored():
    rows, _ = panel(days=60)
    rows = rows.sort_values("ds").assign(t=lambda r: r.ds.map(pd.Timestamp.timestamp))
    monitor = Monitor(models=["a", "naive"], true="y", time="t", by=["shop"], drift=False)
    events = rows[["y", "a", "naive", "t", "shop"]].to_dict("records")
    monitor.feed([json.dumps(event).encode() for event in events])
    return monitor, rows


def test_a_monitors_history_is_read_against_one_of_its_models(monitored, cli, save, report):
    monitor, rows = monitored
    named = {"baseline": "naive", "time": "ds", "every": "1w"}
    right = offby.score(rows, "y", "a", **named)
    lines = cli("history", save(monitor), "--every", "1w", "--baseline", "naive", "--json").rows
    for name in ("relative_mae", "skill"):
        found = [line[name] for line in lines if line["model"] == "a"]
        assert found == pytest.approx(right.to_frame()[name].tolist(), rel=1e-11)
        whole = monitor.scores().against("naive").total("a")
        assert whole.get(name) == pytest.approx(right.total().get(name), rel=1e-11)
    assert (
        "relative MAE"
        in report(monitor, "--baseline", "naive", "--metric", "relative_mae").headline
    )


def test_sums_of_other_samples_are_not_set_against_each_other():
    parts = {"a": offby.Errors(), "naive": offby.Errors()}
    parts["a"].update_many([1, 2], [2, 2])
    parts["naive"].update_many([1, 50], [2, 2])
    with pytest.raises(ValueError, match="not scored on the same samples"):
        offby.Scores.of(parts).against("naive")
    rows = {"y_true": [0, 0, 0], "a": [1, None, 7], "naive": [4, 9, None]}
    assert offby.score(rows, pred=["a", "naive"]).against("naive").total("a").relative_mae == 0.25


@pytest.mark.parametrize("metric", METRICS)
def test_what_is_fed_pairs_says_why_it_cannot_track_these(metric):
    for make in (offby.Errors, lambda m: offby.Rolling(9, m), lambda m: Monitor(metrics=m)):
        with pytest.raises(ValueError, match="is given only a target and a prediction"):
            make([metric])
    rows, train = panel()
    total = offby.score(rows, **COLUMNS | {"metrics": [metric]}, train=train).total("a")
    for feed in (lambda: total.update(1, 2), lambda: total.update_many([1], [2])):
        with pytest.raises(ValueError, match="is given only a target and a prediction"):
            feed()


def test_a_monitors_report_says_that_it_is_of_all_time(monitored, report):
    page = report(monitored[0])
    assert "a monitor's all-time errors" in page.text and "a Monitor" not in page.text
    assert "have all-time figures" in page.text
