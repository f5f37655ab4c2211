"""`offby.report` and the charts take what `offby.score` takes and makes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import dates

import offby
from offby import plot
from tests.report.conftest import Page

pytestmark = pytest.mark.filterwarnings("error")
COLUMNS = {"pred": ["pred_champion", "pred_challenger"], "by": "carrier", "time": "t_pred"}


def page_of(data, **settings):
    return Page(offby.report(data, None, **settings).html)


def hours(zone, n=24 * 21):
    """Three weeks from a Monday's midnight, across the start of summer time."""
    t = pd.date_range("2024-03-18", periods=n, freq="h", tz=zone)
    return pd.DataFrame({"y_true": 0.0, "y_pred": t.isocalendar().week.to_numpy(float), "t": t})


def test_a_frame_gives_the_page_of_the_command_line(report, flights, tmp_path):
    options = "--pred pred_champion --pred pred_challenger --by carrier --time t_pred"
    expected = report(flights, *options.split(), "--tz", "America/New_York")
    path = tmp_path / "frame.html"
    page = offby.report(pl.read_parquet(flights), path, **COLUMNS, tz="America/New_York")
    assert path.read_text("utf-8") == page.html == expected.html.replace(" · flights.parquet", "")
    assert page.headline == expected.texts("h1")[0] and "<h1>" not in page._repr_html_()


def test_steps_captions_and_the_axis_follow_the_columns_zone():
    frame = hours("Europe/Berlin", 24 * 21 - 1)
    assert (
        "per week from 18 Mar 2024, in Europe/Berlin." in page_of(frame, time="t", every="1w").text
    )
    assert (
        "from 17 Mar 2024, in UTC-05:00" in page_of(frame, time="t", every="1d", tz="-05:00").text
    )
    profile = plot.Profile(every="1w")
    profile.update_many(frame.y_true, frame.y_pred, t=frame.t)
    for source in (profile, offby.score(frame, time="t", every="1w")):
        axes = plot.over_time(source).axes[-1]
        assert axes.lines[0].get_ydata().tolist() == [12, 13, 14]
        assert {dates.num2date(x, frame.t.dt.tz).hour for x in axes.get_xticks()} == {0}


def test_steps_that_grow_keep_to_local_days():
    frame, profile = hours("Europe/Berlin", 24 * 150), plot.Profile()
    for start in range(0, len(frame), 100):
        rows = frame[start : start + 100]
        profile.update_many(rows.y_true, rows.y_pred, t=rows.t)
    line = profile._view().timeline
    weeks = frame.groupby("y_pred").t.agg(["min", "size"])
    assert (line.step, line.counts) == ("1w", weeks["size"].tolist())
    assert list(line.points) == [t.timestamp() for t in weeks["min"]]


def test_a_date_stays_its_own_day_in_any_zone():
    rows = {"y_true": [0, 0], "y_pred": [1, 2], "day": ["2024-01-01", "2024-01-02"]}
    assert "from 1 Jan 2024, in America/Lima" in page_of(rows, time="day", tz="America/Lima").text


def test_an_episode_is_dated_in_the_zone():
    error = np.random.default_rng(0).normal(size=4000) * np.repeat([1, 10], 2000)
    t = pd.Timestamp("2024-01-01 20:00:30Z").timestamp() + (np.arange(4000) - 2000) / 10
    drift = offby.Drift(1000)
    drift.update_many(0 * error, error, t=t)
    rows = {"y_true": 0 * error, "y_pred": error, "t": t}
    for page in (page_of(rows, time="t", tz="Asia/Tokyo"), page_of(drift, tz="Asia/Tokyo")):
        assert "from about 2 Jan 2024 05:00 onwards" in page.text


def test_a_users_metric_brings_its_title_unit_and_direction():
    near = offby.Metric(
        "near", lambda y, p: abs(p - y) < 2, unit="fraction", better="higher", title="<b>$\\hit{$"
    )
    rows = {"y_true": [0] * 4, "a": [1, 3, 3, 3], "b": [1, 1, 1, 9], "shop": [*"xxyy"]}
    columns = {"pred": ["a", "b"], "by": "shop", "metrics": near}
    for page in (page_of(rows, **columns), page_of(offby.score(rows, **columns))):
        assert page.headline == "b has <b>$\\hit{$ 75% against 25% for a."
        assert "b is worst on y, with <b>$\\hit{$ 50% against 75% overall." in page.text
        assert "<b>$\\hit{$" in page.texts("text")


def test_an_undefined_metric_hides_no_segment():
    rows = {"y_true": [10, 0, 10], "y_pred": [12, 500, 11], "series": [*"abc"]}
    assert (
        "worst on b, with WAPE undefined and MAE 500"
        in page_of(rows, by="series", metrics="wape").text
    )
    axes = plot.worst_segments(offby.score(rows, by="series"), "wape").axes[0]
    assert [text.get_text() for text in axes.texts] == ["b", "undefined", "a", "20%", "c", "10%"]


def test_rows_that_a_metric_left_out_are_counted():
    text = page_of({"y_true": [10, 10, 0], "y_pred": [-50, -9, 1]}, metrics=["rmse", "rmsle"]).text
    assert "rows that RMSLE leaves out, as it needs values above -1: 2" in text
    assert "rows that MAPE leaves out, as it needs a target other than 0: 1" in text


def test_scores_are_drawn_and_can_be_rolled_up(flights):
    scores = offby.score(flights, **COLUMNS, every="1d")
    bars = plot.ranking(scores, "mae").axes[0].containers[0].datavalues
    assert bars.tolist() == [scores.shared(model).mae for model in scores.ranked("mae")]
    assert "RMSE per month from 1 Feb 2013" in page_of(scores, every="1mo").text
    with pytest.raises(ValueError, match="do not add up"):
        page_of(scores, tz="Asia/Tokyo")
    with pytest.raises(ValueError, match="weight is for data"):
        page_of(scores, weight="w")


def test_a_dict_of_summaries_or_profiles_is_a_set_of_models():
    models = {"old": offby.Errors(), "new": plot.Profile()}
    for model, y_pred in zip(models.values(), ([4], [1]), strict=True):
        model.update_many([0], y_pred)
    assert page_of(models).headline == "new has 75% lower RMSE than old."


def test_the_segments_past_the_limit_are_never_the_worst():
    rows = {"y_true": [0] * 3, "y_pred": [1, 2, 9], "a": [1, 2, 3], "b": [1, 1, 1]}
    text = page_of(offby.score(rows, by=["a", "b"], max_groups=2)).text
    assert "worst on 2 / 1" in text and "Of 2 segments by a / b. There were more" in text
