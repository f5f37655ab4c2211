"""A forecast's metrics equal their definitions in every reading, however the rows came."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest

import offby
from offby.metrics import catalogue
from tests.forecasts.panels import COLUMNS, LEVELS, METRICS, SEASON, assert_exact, panel, spoilt

WEEKS = {"by": "shop", "time": "ds", "every": "1w"}


def assert_totals(scores, rows, train, weighted=False):
    for model in "ab":
        assert_exact(scores.total(model).to_dict(), rows, train, model, weighted)


def test_the_oracle_has_every_metric():
    assert {name.partition(":")[0] for name in METRICS} == set(catalogue.FORECASTS)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e12), (1e-100, 0), (1e100, 0)])
def test_totals_at_any_scale(scale, offset, weight):
    rows, train = panel(scale=scale, offset=offset)
    for data in (rows, spoilt(rows).sample(frac=1, random_state=0)):
        shuffled = train.sample(frac=1, random_state=1)
        scores = offby.score(data, **COLUMNS, weight=weight, train=shuffled, time="ds")
        assert_totals(scores, data, train, bool(weight))
        assert scores.total("a").to_dict()["crossed"] > 0


@pytest.mark.parametrize("by", [["id"], ["shop"], ["shop", "id"], []])
def test_each_segment_step_rollup_and_span(by):
    rows, train = panel()
    rows = spoilt(rows)
    scores = offby.score(rows, **COLUMNS, train=train, weight="w", by=by, time="ds", every="1w")
    for table, period in ((scores, "W"), (scores.rollup(by=by[:1], every="1mo"), "M")):
        starts = rows.ds.dt.to_period(period).dt.start_time.dt.tz_localize("UTC")
        for line in table.select("a").to_frame().to_dict("records"):
            own = rows[
                (starts == line["start"])
                & rows[[*table.by]].eq([*map(line.get, table.by)]).all(axis=1)
            ]
            assert_exact(line, own, train, "a", True)
    assert_totals(scores.rollup(by=[], every=None), rows, train, True)
    assert_totals(scores.between("2024-04-01"), rows[rows.ds >= "2024-04-01"], train, True)


def test_merges_updates_and_saved_state_equal_one_pass():
    rows, train = panel()
    rows = spoilt(rows).sample(frac=1, random_state=0)
    first, second = (
        offby.score(p, **COLUMNS, **WEEKS, train=train) for p in (rows[:50], rows[50:90])
    )
    first = offby.loads(offby.dumps(first))
    first.merge(pickle.loads(pickle.dumps(second)))
    first.update(rows[90:])
    assert_totals(first, rows, train)
    assert_exact(offby.loads(offby.dumps(first.total("a"))).to_dict(), rows, train, "a")


def test_a_merge_that_would_differ_from_one_pass_is_refused():
    rows, train = panel()
    scores = offby.score(rows, **COLUMNS, train=train)
    with pytest.raises(ValueError, match="scales differ"):
        scores.merge(offby.score(rows, **COLUMNS | {"season": 1}, train=train))
    with pytest.raises(ValueError, match="merge the Scores"):
        scores.total("a").merge(scores.total("a"))
    with pytest.raises(ValueError, match="merge the Scores"):
        offby.Scores.of(scores.total("a")).merge(offby.Scores.of(scores.total("a")))
    few, more = (
        offby.score(rows, "y", "a", quantiles={q: f"a_{q}" for q in some}, metrics=["crps"])
        for some in (LEVELS[:2], LEVELS)
    )
    with pytest.raises(ValueError, match="quantiles differ"):
        few.merge(more)


def test_long_format_with_labels_in_files(tmp_path):
    rows, train = panel()
    rows = spoilt(rows)
    long = pd.concat(
        rows[["id", "ds", "shop", "naive"]].assign(
            model=m, p=rows[m], **{f"q{level}": rows[f"{m}_{level}"] for level in LEVELS}
        )
        for m in "ab"
    )
    long.sample(frac=1, random_state=0).to_parquet(tmp_path / "long.parquet")
    rows[["id", "ds", "y"]].to_csv(tmp_path / "labels.csv", index=False)
    train.to_csv(tmp_path / "train.csv", index=False)
    named = COLUMNS | {"pred": "p", "quantiles": {level: f"q{level}" for level in LEVELS}}
    named |= {"labels": tmp_path / "labels.csv", "id": ["id", "ds"], "model_field": "model"}
    scores = offby.score(tmp_path / "long.parquet", **named, **WEEKS, train=tmp_path / "train.csv")
    assert_totals(scores, rows, train)
    shared = rows[np.isfinite(rows.a) & np.isfinite(rows["b_0.9"])]
    assert_exact(scores.shared("a").to_dict(), shared, train, "a")


def test_a_dask_frame():
    dask, frames = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    rows, train = panel()
    with dask.config.set(scheduler="sync"):
        scores = offby.score(frames.from_pandas(spoilt(rows), 5), **COLUMNS, **WEEKS, train=train)
    assert_totals(scores, spoilt(rows), train)


def test_series_with_no_scale_are_counted_and_named():
    rows, train = panel()
    train.loc[train.id == "s0", "y"] = 5.0
    train = train[(train.id != "s1") & ((train.id != "s2") | (train.ds < "2024-01-04"))]
    scores = offby.score(rows, **COLUMNS, train=train, by="id")
    assert_totals(scores, rows, train)
    assert scores.unscaled == scores.rollup(by=[]).unscaled == ["s0", "s1", "s2"]
    assert scores.total("a").to_dict()["mase_skipped"] == 3 * 24
    assert [math.isnan(v) for _, v in scores.worst(4, "mase", model="a")] == [True] * 3 + [False]


def test_a_long_batch_keeps_its_digits():
    rng, n = np.random.default_rng(0), 150_000 if offby.COMPILED else 3000
    y, low, high = rng.normal(size=(3, n))
    low[n // 2] = np.nan
    rows = {"y_true": y, "low": low, "high": high}
    total = offby.score(rows, quantiles={0.25: "low", 0.75: "high"}).total()
    losses = sum((y - q) * (level - (y < q)) for level, q in ((0.25, low), (0.75, high)))
    assert total.crps == pytest.approx(math.fsum(np.nan_to_num(losses)) / (n - 1), rel=1e-13)
    assert (total.skipped, total.to_dict()["crossed"]) == (1, (low > high).sum())


@pytest.mark.parametrize("k", [0, 15, 16, 31, 38])
def test_any_of_many_quantiles_can_cross_or_be_missing(k):
    levels, y = np.arange(1, 41) / 41, np.random.default_rng(0).normal(size=1100)
    quantiles = np.tile(levels[:, None], len(y))
    quantiles[k, 1050], quantiles[k, 7] = 5, np.nan
    rows = {"y_true": y} | {str(q): column for q, column in zip(levels, quantiles, strict=True)}
    total = offby.score(rows, quantiles={q: str(q) for q in levels}, metrics=["crps"]).total()
    right = 2 * np.nanmean(((y - quantiles) * (levels[:, None] - (y < quantiles))).mean(axis=0))
    assert total.crps == pytest.approx(right, rel=1e-11)  # levels are rounded to 12 places
    assert (total.skipped, total.to_dict()["crossed"]) == (1, 1)


@pytest.mark.parametrize("season", [1, 7, 1500])
def test_a_long_history_with_gaps_and_two_columns_of_keys(season):
    rng = np.random.default_rng(0)
    train = pd.DataFrame({"shop": rng.integers(5, 7, 5000), "item": "x"})
    train["y_true"] = np.where(rng.random(5000) < 0.01, np.nan, rng.normal(size=5000))
    rows = {"shop": ["6", "5"], "item": ["x", "x"], "y_true": [0, 0], "y_pred": [1, 1]}
    found = offby.score(rows, by=["shop", "item"], train=train, season=season).to_frame()
    moves = train.groupby("shop").y_true.diff(season).abs()
    for name, power in (("mase", 1), ("rmsse", 2)):
        right = (moves**power).groupby(train.shop).mean() ** (-1 / power)
        np.testing.assert_allclose(found[name], right, rtol=1e-12)


def test_utilsforecast_agrees():
    losses = pytest.importorskip("utilsforecast.losses")
    rows, train = (frame.rename(columns={"id": "unique_id"}) for frame in panel())
    rows = rows.assign(**{"a-lo-80": rows["a_0.1"], "a-hi-80": rows["a_0.9"]})
    named = COLUMNS | {"series": None, "by": "unique_id"}
    ours = offby.score(rows, **named, train=train).select("a").to_frame()
    crps = losses.mqloss(rows, {"a": [f"a_{level}" for level in LEVELS]}, np.array(LEVELS))
    for name, theirs in {
        "mase": losses.mase(rows, ["a"], SEASON, train),
        "rmsse": losses.rmsse(rows, ["a"], SEASON, train),
        "relative_mae": losses.rmae(rows, ["a"], "naive"),
        "coverage:0.8": losses.coverage(rows, ["a"], 80),
        "calibration:0.1": losses.calibration(rows, {"a": "a_0.1"}),
        "crps": crps.assign(a=2 * crps.a),
    }.items():
        np.testing.assert_allclose(ours[name], theirs.sort_values("unique_id").a, rtol=1e-12)


def test_scoringrules_agrees_on_crossed_quantiles():
    rules = pytest.importorskip("scoringrules")
    rows, train = panel(n_series=20)
    ours = offby.score(rows, **COLUMNS, train=train).total("a")
    y, quantiles = rows.y.to_numpy(), rows[[f"a_{level}" for level in LEVELS]].to_numpy()
    assert (quantiles[:, 0] > quantiles[:, 2]).any()
    crps = rules.crps_quantile(y, quantiles, np.array(LEVELS))
    winkler = rules.interval_score(y, quantiles[:, 0], quantiles[:, 2], 0.2)
    assert [ours.crps, ours.get("winkler:0.8")] == pytest.approx(
        [crps.mean(), winkler.mean()], 1e-12
    )


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ({"metrics": ["skill"]}, "needs a baseline"),
        ({"metrics": ["mase"]}, "needs the training data"),
        ({"metrics": ["crps"]}, "needs quantiles"),
        ({"metrics": ["coverage:0.9"], "quantiles": {0.1: "a_0.1"}}, "needs the 0.05 quantile"),
        ({"metrics": ["coverage:80"]}, "above 0 and below 1"),
        ({"quantiles": {90: "a_0.9"}}, "such as 0.9"),
        ({"quantiles": {0.9: "q90"}}, "no column 'q90' for a quantile"),
        ({"quantiles": {0.9: "a_0.9"}, "pred": ["a", "b"]}, "{model}_q10"),
        ({"baseline": "last"}, "no column 'last' for the baseline"),
        ({"season": 7}, "season needs train"),
        ({"train": panel()[1]}, "may hold several series"),
        ({"train": panel()[1], "time": "ds"}, "two rows at one time"),
        ({"train": panel()[1][:0], "by": "id"}, "in the training data, there are no rows"),
        ({"train": panel()[1], "by": "id", "season": 0}, "season"),
    ],
)
def test_what_is_lacking_is_named(named, cause):
    with pytest.raises(ValueError, match=cause):
        offby.score(panel()[0], **{"true": "y", "pred": "a"} | named)
