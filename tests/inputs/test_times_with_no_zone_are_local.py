"""A time with no zone is on the clock of `tz`, as a date is. An instant stays an instant."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import offby

ZONE, EARLY = "America/New_York", datetime(2024, 2, 1, 0, 30)
INSTANT = EARLY.replace(tzinfo=UTC)  # still January in New York


def table(times):
    return {"y_true": [1] * len(times), "y_pred": [2] * len(times), "t": times}


def months(data, **options):
    scores = offby.score(data, time="t", every="1mo", tz=ZONE, **options)
    return [row["start"].month for row in scores.to_dicts()]


@pytest.mark.parametrize(
    ("text", "pattern", "month"),
    [
        ("2024-02-01 00:30", None, 2),
        ("2024-02-01T00:30:00.250", None, 2),
        ("01 Feb 2024 12:30 AM", "%d %b %Y %I:%M %p", 2),
        ("45323.02", "excel", 2),
        ("2024-02-01T00:30:00Z", None, 1),
        ("2024-02-01 01:30:00+01:00", None, 1),
        ("2024-01-31T19:30:00-05:00", None, 1),
        ("2024-02-01T00:30Z", "%Y-%m-%dT%H:%MZ", 1),
        ("2024-02-01 00:30 +0000", "%Y-%m-%d %H:%M %z", 1),
        ("1706747400", None, 1),
        ("1706747400000", "ms", 1),
    ],
)
def test_text_means_the_same_at_every_door(tmp_path, text, pattern, month):
    frame = pd.DataFrame(table([text]))
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    for data in (table([text]), frame, tmp_path / "a.csv", tmp_path / "a.jsonl"):
        assert months(data, time_format=pattern) == [month]


@pytest.mark.parametrize(("when", "month"), [(EARLY, 2), (INSTANT, 1)])
def test_timestamps_mean_the_same_at_every_door(tmp_path, when, month):
    columns = table([when])
    frames = [pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]
    frames += [
        frames[0].convert_dtypes(dtype_backend="pyarrow"),
        frames[0].astype({"t": "category"}),
    ]
    pq.write_table(frames[2], tmp_path / "a.parquet")
    for data in (columns, *frames, tmp_path / "a.parquet"):
        assert months(data) == [month]


def test_the_timestamps_that_spark_writes_are_instants(tmp_path):
    how = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table(table([INSTANT])), tmp_path / "a.parquet", **how)
    assert months(tmp_path / "a.parquet") == [1]


def test_an_instant_among_times_with_no_zone_is_not_moved(tmp_path):
    columns = table(["2024-03-15 12:00:00", "2024-02-01T00:30:00Z"])
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    for data in (columns, pd.DataFrame(columns), tmp_path / "a.csv"):
        assert sorted(months(data)) == [1, 3]


@pytest.mark.parametrize("every", ["15m", "1h", "1d", "1w"])
@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
def test_changes_of_the_clock_agree_with_pandas(every, start):
    shown = pd.date_range(start, periods=600, freq="7min")
    shown = shown[(shown.hour != 2) | (shown.day != 10)]  # which the clock skips
    instants = shown.tz_localize(ZONE, ambiguous=np.full(len(shown), True))
    found, expected = (
        offby.score(table(t), time="t", every=every, tz=ZONE).to_frame()[["start", "count"]]
        for t in (shown, instants)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_without_a_zone_they_are_in_utc_and_a_span_is_on_the_tables_clock():
    [cell] = offby.score(table([EARLY]), time="t", every="30m").cells()
    assert cell.start == INSTANT.timestamp()
    scores = offby.score(table([EARLY]), time="t", every="30m", tz=ZONE)
    assert len(scores.between(EARLY, "2024-02-01 01:00")) == 1
    assert len(scores.between(None, INSTANT)) == 0
