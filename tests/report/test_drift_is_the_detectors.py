"""The report's drift is that of `Drift("28d")`, from files, frames and Dask alike."""

from datetime import UTC

import numpy as np
import pandas as pd
import pytest

import offby
from benchmarks.drift_streams import DAY, START, events
from offby.page.findings import span
from offby.plot import Profile, replay
from tests.report.conftest import Page


@pytest.fixture(scope="module")
def rows():
    """From day 35 `eu` triples its error; `apac` was always the worst."""
    t, y, error = events(np.random.default_rng(0), 0.005, 45)
    region = np.resize(["eu", "us", "apac"], t.size)
    error *= np.select([region == "apac", (region == "eu") & (t > START + 35 * DAY)], [4, 3], 1)
    return pd.DataFrame({"y_true": y, "y_pred": y + error, "t": t, "region": region})


def text_of(data, **settings):
    return Page(offby.report(data, None, **{"time": "t", **settings}).html).text


def test_the_report_names_the_segment_that_rose_in_any_order_and_on_dask(rows):
    drift = offby.Drift("28d")
    drift.update_many(rows.y_true, rows.y_pred, t=rows.t, key=rows.region)
    (episode,) = drift.episodes
    dd = pytest.importorskip("dask.dataframe")
    for data in (rows.sample(frac=1, random_state=0), dd.from_pandas(rows, 5)):
        text = text_of(data, by="region")
        assert f"drifted from about {span(episode, UTC)}" in text
        assert episode.cause in text and "of the rise is in 'eu'" in text


def test_the_report_says_what_a_young_reference_can_see(rows):
    assert "learning, day 3 of 28; a doubling would not show" in text_of(rows[:1000])


@pytest.mark.parametrize("form", ["data", "data without times", "state"])
def test_a_reference_may_be_a_file(report, rows, tmp_path, form):
    before, after = rows[rows.t < START + 28 * DAY], rows[rows.t > START + 36 * DAY]
    after.to_parquet(tmp_path / "after.parquet")
    path = tmp_path / ("before.state" if form == "state" else "before.csv")
    if form == "state":
        path.write_bytes(offby.dumps(offby.score(before, by="region", time="t", every="1h")))
    else:
        before.drop(columns=["t"] * (form != "data")).to_csv(path, index=False)
    page = report(tmp_path / "after.parquet", "--time", "t", "--by", "region", "--reference", path)
    assert "It is drifting" in page.text and "'eu'" in page.text


def test_settings_that_need_times_say_so(rows):
    with pytest.raises(ValueError, match="need time; without times, give a number of rows"):
        text_of(rows, time=None, reference="28d")
    with pytest.raises(ValueError, match="is no file, no duration such as 28d, and no count"):
        text_of(rows, reference="last month")


def test_too_many_segments_leave_the_whole_judged_and_a_note(rows, monkeypatch):
    monkeypatch.setattr(replay, "MOST_SEGMENT_ROWS", 100)
    profile = Profile()
    profile.update_many(rows.y_true, rows.y_pred, key=rows.region, t=rows.t)
    view = profile._view()
    assert [e.causes for e in view.episodes] == [[]] and "too many" in view.drift_note
