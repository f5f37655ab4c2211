"""Every reading of a `Scores` equals the same sums over the rows themselves."""

import copy
import datetime as dt
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offby
from tests import oracle

ZONE = "America/New_York"
COLUMNS = {"true": "y", "pred": ["a", "b"], "by": ["store", "item"], "time": "t", "tz": ZONE}


def sales(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(1e6, 10, n)
    t = pd.Timestamp("2024-02-20", tz="UTC") + pd.to_timedelta(
        rng.integers(70 * 86400, size=n), "s"
    )
    frame = pd.DataFrame(
        {"y": y, "a": y + rng.normal(size=n), "b": y + rng.normal(1, 2, n), "t": t}
    )
    frame.loc[rng.random(n) < 0.05, "b"] = np.nan
    return frame.assign(store=rng.integers(4, size=n), item=rng.choice(["tea", "rice", "007"], n))


def by_pandas(frame, by, period=None):
    local = frame.t.dt.tz_convert(ZONE).dt.tz_localize(None)
    keys = [frame[name] for name in by]
    if period:
        keys.append(local.dt.to_period(period).dt.start_time.dt.tz_localize(ZONE).rename("start"))
    parts = []
    for model in ("a", "b"):
        error = (frame[model] - frame.y).groupby(keys)
        figures = {"count": error.count(), "skipped": error.size() - error.count()}
        figures |= {"bias": error.mean(), "std": error.std(ddof=0)}
        parts.append(pd.DataFrame(figures).reset_index().assign(model=model))
    return pd.concat(parts, ignore_index=True)


def assert_equal(scores, expected):
    found = scores.to_frame()[expected.columns]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.from_pandas, pa.table, lambda f: f.to_dict("series")]
)
def test_models_by_segments_by_weeks(form):
    scores = offby.score(form(sales()), every="1w", **COLUMNS)
    assert_equal(scores, by_pandas(sales(), ["store", "item"], "W"))
    assert list(scores.to_frame().columns[:6]) == [
        "model",
        "store",
        "item",
        "start",
        "count",
        "skipped",
    ]
    assert scores.ranked() == ["a", "b"]


def test_weeks_roll_up_into_months_exactly():
    frame = sales()
    weeks = offby.loads(offby.dumps(offby.score(frame, every="1w", **COLUMNS)))
    assert_equal(weeks.rollup(by=[], every="1mo"), by_pandas(frame, [], "M"))
    assert_equal(weeks.rollup(by="item"), by_pandas(frame, ["item"], "W"))
    assert_equal(weeks.rollup(every=None), by_pandas(frame, ["store", "item"]))
    assert_equal(weeks.rollup(every="2w").rollup(by=[], every="1y"), by_pandas(frame, [], "Y"))
    oracle.assert_exact(weeks.total("a"), frame.y, frame.a)


def test_hours_roll_up_into_another_zones_days():
    hours = offby.score(sales(), every="1h", **COLUMNS | {"tz": None, "by": []})
    assert_equal(hours.rollup(every="1d", tz=ZONE), by_pandas(sales(), [], "D"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"every": "1d"}, "do not add up"),
        ({"every": "10d"}, "do not add up"),
        ({"tz": "UTC"}, "do not add up"),
        ({"by": "region"}, "not by 'region'"),
    ],
)
def test_a_rollup_that_cannot_be_exact_is_refused(change, reason):
    with pytest.raises(ValueError, match=reason):
        offby.score(sales(), every="1w", **COLUMNS).rollup(**change)


@pytest.mark.parametrize("day", [str, dt.date.fromisoformat, lambda d: pd.Timestamp(d, tz=ZONE)])
def test_between_takes_the_steps_that_start_in_a_span(day):
    frame = sales()
    part = offby.score(frame, every="1w", **COLUMNS).between(day("2024-02-26"), day("2024-03-12"))
    inside = frame.t.between(
        *pd.to_datetime(["2024-02-26", "2024-03-18"]).tz_localize(ZONE), "left"
    )
    assert_equal(part, by_pandas(frame[inside], ["store", "item"], "W"))


@pytest.mark.parametrize("seed", range(4))
def test_any_split_into_updates_and_merges_equals_one_pass(seed):
    frame, rng = sales(seed=seed), np.random.default_rng(seed)
    scores = offby.Scores(every="1w", **COLUMNS)
    for start, stop in oracle.pieces(len(frame), rng, 500):
        if rng.random() < 0.5:
            scores.update(frame[start:stop])
        else:
            scores.merge(
                pickle.loads(pickle.dumps(offby.score(frame[start:stop], every="1w", **COLUMNS)))
            )
    assert_equal(scores, by_pandas(frame, ["store", "item"], "W"))


@pytest.mark.parametrize("weights", oracle.WEIGHTS)
@pytest.mark.parametrize("kind", oracle.STREAMS)
def test_each_row_is_exact(kind, weights):
    y, p, w = oracle.stream(kind, weights, 400)
    keys = np.r_[np.zeros(260, int), np.random.default_rng(1).integers(2, size=140)]
    frame = {"y_true": y, "y_pred": p, "w": w, "k": keys}
    scores = offby.score(
        frame, weight=None if w is None else "w", by="k", metrics=oracle.EVERYTHING
    )
    for (key,), _, errors in scores.cells():
        oracle.assert_exact(errors, *(None if c is None else c[keys == key] for c in (y, p, w)))


def test_the_columns_zone_is_the_default():
    t = pd.to_datetime(["2024-01-01", "2024-02-01", "2024-03-01"]).tz_localize("Europe/Berlin")
    frame = pd.DataFrame({"y_true": 1, "y_pred": 2, "t": t})
    assert offby.score(frame, time="t", every="1mo").to_frame().start.tolist() == t.tolist()


def test_a_row_with_no_time_is_skipped():
    frame = {"y_true": [1, 1], "y_pred": [2, 9], "t": [1.7e9, None]}
    scores = offby.score(frame, time="t", every="1d", metrics=["mae", "p95"])
    assert scores.total().to_dict() == {"count": 1, "skipped": 1, "mae": 1, "p95": 1}
    assert scores.to_frame().start.isna().tolist() == [False, True]


def test_a_failed_update_changes_nothing():
    scores = offby.score(sales()[:3], every="1d", max_groups=5, **COLUMNS)
    before = offby.dumps(scores)
    for data, reason in ((sales(), "more than 5 groups"), (sales().drop(columns="b"), "'b'")):
        with pytest.raises(ValueError, match=reason):
            scores.update(data)
    assert offby.dumps(scores) == before


def test_segments_past_the_limit_share_a_row():
    scores = offby.Scores(by=["k", "j"], max_groups=2, metrics="mae")
    for keys in ("abca", "dbe"):
        rows = {
            "y_true": [0] * len(keys),
            "y_pred": [1] * len(keys),
            "k": list(keys),
            "j": [1] * len(keys),
        }
        scores.update(rows)
    expected = {("a", 1): 2, ("b", 1): 2, (offby.OVERFLOW,) * 2: 3}
    for table in (scores, copy.copy(scores)):
        assert {cell.key: cell.errors.count for cell in table.cells()} == expected


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"every": "1d"}, "every"),
        ({"tz": "UTC"}, "tz"),
        ({"by": []}, "by"),
        ({"pred": "a"}, "pred"),
        ({"week_start": "sunday"}, "week_start"),
        ({"metrics": "mae"}, "metrics"),
    ],
)
def test_unlike_tables_do_not_merge(change, reason):
    first, second = (offby.score(sales(20), **COLUMNS | {"every": "1w"} | c) for c in ({}, change))
    with pytest.raises(ValueError, match=f"{reason} differ"):
        first.merge(second)


def test_an_empty_table_reads_as_empty():
    scores = offby.score(sales()[:0], every="1w", **COLUMNS)
    assert (len(scores), len(scores.to_frame()), scores.worst(model="a")) == (0, 0, [])
    assert math.isnan(scores.rollup(every="1mo").between("2024-01-01").total("a").rmse)


def test_a_column_named_like_a_figure_is_kept():
    frame = {"y_true": [1], "y_pred": [2], "model": ["v2"], "count": [5]}
    [row] = offby.score(frame, by=["model", "count"], metrics="mae").to_frame("arrow").to_pylist()
    assert row == {
        "model": "y_pred",
        "model_key": "v2",
        "count_key": 5,
        "count": 1,
        "skipped": 0,
        "mae": 1,
    }


def test_an_undefined_metric_does_not_hide_the_worst_segment():
    rows = {"y_true": [10, 0, 0, 10], "y_pred": [12, 500, 0, 11], "k": ["a", "dead", "idle", "b"]}
    groups = offby.Grouped(offby.Errors())
    groups.update_many(rows["y_true"], rows["y_pred"], key=rows["k"])
    for table in (groups, offby.score(rows, by="k")):
        for metric in ("wape", "mape", "nrmse"):
            assert [key for key, _ in table.worst(5, metric)] == ["dead", "a", "b", "idle"]


def test_a_segment_stays_live_while_the_table_grows():
    groups = offby.Grouped(offby.Errors(["mae", "p95"], on_invalid="skip"))
    groups.update_many(np.zeros(200), np.ones(200), key=np.arange(200) % 2)
    first = groups[0]
    groups.update_many(np.zeros(3000), np.full(3000, np.nan), key=np.arange(3000))
    groups.update(0, 102, key=0)
    first.update(0, None)
    assert (first.count, first.skipped, first.mae, groups.skipped) == (101, 2, 2, 3001)
    assert groups.to_dict()[0] == first.to_dict()
    first.reset()
    assert (groups.count, groups.skipped) == (100, 2999)


TIMED = {"t": [0, 1]}
FILLED = {
    "errors": (offby.Errors, {}),
    "rolling": (lambda: offby.Rolling(5, ["p95", "mae"]), {}),
    "time": (lambda: offby.TimeRolling("1m"), TIMED),
    "decay": (lambda: offby.Decayed("1m"), TIMED),
    "grouped": (lambda: offby.Grouped(offby.Errors()), {"key": ["a", "a"]}),
    "grouped windows": (
        lambda: offby.Grouped(offby.TimeRolling("1m")),
        TIMED | {"key": ["a", "a"]},
    ),
    "intervals": (offby.Intervals, {}),
}


@pytest.mark.parametrize("kind", FILLED)
def test_reset_forgets_all_and_every_kind_has_a_frame(kind):
    make, where = FILLED[kind]
    summary = make()
    summary.update_many([1, 2], [9, 9], **where | ({"t": [900, 901]} if "t" in where else {}))
    summary.reset()
    assert offby.dumps(summary) == offby.dumps(make())
    summary.update_many([1, 2], [2, 5], **where)
    for library in ("pandas", "polars", "arrow"):
        [row] = pa.table(summary.to_frame(library)).to_pylist()
        assert (row["count"], row["mae"]) == (2, pytest.approx(2, 0.01))


def test_several_outputs_and_models_have_a_row_each():
    outputs, comparison = offby.MultiOutput(), offby.Comparison(["old", "new"])
    outputs.update([0, 0], [1, 3])
    comparison.update(0, [3, 1])
    assert outputs.to_frame()[["output", "mae"]].values.tolist() == [[0, 1], [1, 3]]
    assert comparison.to_frame()[["model", "mae"]].values.tolist() == [["new", 1], ["old", 3]]
    for summary in (outputs, comparison):
        summary.reset()
        assert offby.dumps(summary) == offby.dumps(summary.fresh())


def test_weekly_steps_of_a_window_start_on_monday():
    for settings, day in (({}, "Mon"), ({"week_start": "sunday"}, "Sun")):
        window = offby.TimeRolling("4w", "1w", **settings)
        window.update_many(np.zeros(999), np.ones(999), t=1.7e9 + np.arange(999) % 20 * 86400)
        history = offby.loads(offby.dumps(window)).history()
        assert {f"{row['start']:%a}" for row in history} == {day}
        starts = np.array([row["start"].timestamp() for row in history])
        days = 1.7e9 + np.arange(999) % 20 * 86400
        assert [row["count"] for row in history] == np.bincount(
            starts.searchsorted(days, "right") - 1, minlength=4
        ).tolist()
