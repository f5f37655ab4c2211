"""The command line, a path and each kind of frame give the figures that pandas does."""

import os
from importlib import resources

import numpy as np
import pandas as pd
import polars as pl
import pytest

import offby

FLIGHTS = os.environ.get("OFFBY_FLIGHTS") or str(resources.files("offby") / "data/flights.parquet")
ZONE = "America/New_York"
WEEKLY = {"pred": "pred_champion", "by": "carrier", "time": "t_pred", "every": "1w", "tz": ZONE}


@pytest.fixture(scope="module")
def by_pandas():
    flights = pd.read_parquet(FLIGHTS)
    error = flights.pred_champion - flights.y_true
    monday = flights.t_pred.dt.tz_convert(ZONE).dt.tz_localize(None).dt.to_period("W").dt.start_time
    groups = error.groupby([flights.carrier, monday.dt.tz_localize(ZONE).rename("start")])
    figures = groups.agg(
        count="count",
        skipped=lambda errors: errors.isna().sum(),
        rmse=lambda errors: np.sqrt((errors**2).mean()),
        mae=lambda errors: errors.abs().mean(),
        bias="mean",
    )
    return figures.reset_index()


def assert_same(found, expected):
    assert list(found.carrier) == list(expected.carrier)
    assert [t.isoformat() for t in found.start] == [t.isoformat() for t in expected.start]
    for name in expected.columns[2:]:
        np.testing.assert_allclose(found[name].astype(float), expected[name], 1e-12, 1e-12)


def dask_frame(path):
    return pytest.importorskip("dask.dataframe").read_parquet(path).repartition(npartitions=5)


@pytest.mark.parametrize("read", [str, pd.read_parquet, pl.read_parquet, dask_frame])
def test_the_flights_by_carrier_and_new_york_week(by_pandas, read):
    assert_same(offby.score(read(FLIGHTS), **WEEKLY).to_frame(), by_pandas)


def test_the_same_from_the_command_line(by_pandas, cli):
    rows = cli("score", FLIGHTS, *(f"--{k}={v}" for k, v in WEEKLY.items()), "--json").rows
    found = pd.DataFrame(rows).rename(columns={"key": "carrier"})
    assert_same(found.assign(start=[pd.Timestamp(t) for t in found.start]), by_pandas)


@pytest.mark.parametrize(("name", "zone"), [("a.parquet", []), ("a.csv", ["--tz=Europe/Berlin"])])
def test_berlin_midnights_are_in_their_own_months(cli, tmp_path, name, zone):
    t = pd.date_range("2024-01-01", periods=4, freq="MS", tz="Europe/Berlin")
    frame, path = pd.DataFrame({"y_true": 0, "y_pred": [1, 2, 3, 4], "t": t}), tmp_path / name
    frame.to_csv(path, index=False) if zone else frame.to_parquet(path)
    score = ["score", path, "--time=t", "--every=1mo", *zone]
    assert [(row["start"], row["mae"]) for row in cli(*score, "--json").rows] == [
        ("2024-01-01T00:00:00+01:00", 1),
        ("2024-02-01T00:00:00+01:00", 2),
        ("2024-03-01T00:00:00+01:00", 3),
        ("2024-04-01T00:00:00+02:00", 4),
    ]
    header, _, first, *_ = cli(*score).out.splitlines()
    assert header.startswith("start (Europe/Berlin)") and first.startswith("2024-01-01  ")


def test_the_hour_that_comes_twice_is_two_periods_in_order(cli, write):
    path = write("a.csv", "y_true,y_pred,t\n0,2,2024-10-27T01:30Z\n0,1,2024-10-27T00:30Z\n")
    lines = cli("score", path, "--time=t", "--every=1h", "--tz=Europe/Berlin").out.splitlines()
    starts = [line[:25] for line in lines[2:4]]
    assert starts == ["2024-10-27 02:00:00+02:00", "2024-10-27 02:00:00+01:00"]


def test_weeks_start_on_monday_unless_told(cli, write):
    path = write(
        "a.csv", "y_true,y_pred,t\n" + "".join(f"1,2,2024-01-{d:02}\n" for d in range(1, 15))
    )
    score = ["score", path, "--time=t", "--every=1w", "--json"]
    weeks = [(row["start"], row["count"]) for row in cli(*score).rows]
    assert weeks == [("2024-01-01T00:00:00Z", 7), ("2024-01-08T00:00:00Z", 7)]
    assert [row["count"] for row in cli(*score, "--week-start=thursday").rows] == [3, 7, 4]


def test_a_row_outside_one_metrics_domain_still_counts_in_the_others(cli, write):
    path = write("a.csv", "y_true,wild,tame\n10,11,12\n10,11,12\n10,-50,12\n")
    score = ["score", path, "--pred=wild", "--pred=tame", "--metric=rmse,rmsle"]
    tame, wild = cli(*score, "--json").rows
    assert (tame["model"], wild["count"], wild["rmsle_skipped"]) == ("tame", 3, 1)
    assert wild["rmse"] == pytest.approx((3602 / 3) ** 0.5, rel=1e-12)
    assert "rmsle  rmsle_skipped" in cli(*score).out


def test_a_segment_whose_metric_is_undefined_comes_first(cli, write):
    path = write("a.csv", "y_true,y_pred,series\n10,12,a\n0,500,b\n10,11,c\n")
    rows = cli("score", path, "--by=series", "--metric=wape,mae", "--json").rows
    assert [(row["key"], row["wape"]) for row in rows] == [("b", None), ("a", 0.2), ("c", 0.1)]


def test_keys_print_as_themselves_and_numbers_sort_by_size(cli, tmp_path):
    day = pd.Timestamp("2024-01-31")
    frame = pd.DataFrame({"y_true": 0, "y_pred": 1, "t": day, "day": day.date(), "n": [10, 9]})
    frame.to_parquet(path := tmp_path / "a.parquet")
    score = ["score", path, "--by=day", "--by=n", "--time=t", "--every=1y"]
    keys = [row["key"] for row in cli(*score, "--json").rows]
    assert keys == [["2024-01-31", 9], ["2024-01-31", 10]]
    assert cli(*score).out.splitlines()[2].startswith("2024-01-31 / 9 ")
