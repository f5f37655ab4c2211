import json
import pickle
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import offby
from benchmarks import monitor_flights
from offby.monitor import Monitor
from tests.monitor.rig import flags, saved, write

HOUR, DAY = 3600, 86400
NEW_YEAR = 1_704_067_200


@pytest.fixture(scope="module")
def year():
    """A pair every 10 minutes of 2024, and a monitor that has seen them."""
    rng, t = np.random.default_rng(0), NEW_YEAR + 600 * np.arange(366 * 144)
    rows = pd.DataFrame({"y_true": 0.0, "y_pred": rng.normal(size=len(t)), "t": t})
    rows["region"] = rng.choice(["eu", "us"], len(t))
    monitor = Monitor(time="t", by="region")
    monitor.update_many(rows.y_true, rows.y_pred, key=rows.region, t=rows.t)
    return rows, monitor


def assert_as_scored(history, rows, **options):
    ours = history.to_frame()
    theirs = offby.score(rows, by="region", time="t", **options).to_frame()
    assert (ours.predictions == ours["count"]).all()
    pd.testing.assert_frame_equal(ours[theirs.columns], theirs, rtol=1e-9)


@pytest.mark.parametrize("every", ["1d", "1w", "1mo"])
def test_a_year_by_day_week_and_month_is_what_score_gives(year, every):
    rows, monitor = year
    assert_as_scored(monitor.history(every), rows, every=every)
    assert monitor._counting.history.table.__len__() < 2 * (366 + 14 * 24) + 5000


def test_recent_days_are_kept_by_the_hour_and_so_in_any_zone(year):
    rows, monitor = year
    tuesday = rows[rows.t.between(1735016400, 1735016400 + DAY - 1)]
    span = {"start": "2024-12-24", "end": "2024-12-25", "tz": "America/New_York"}
    assert_as_scored(monitor.history("1h", **span), tuesday, every="1h", tz=span["tz"])
    assert_as_scored(monitor.history("1d", **span), tuesday, every="1d", tz=span["tz"])
    assert monitor.scores(**span).total().count == 144


def test_a_long_step_is_never_passed_off_as_a_short_one(year, tmp_path, offby_cli):
    rows, monitor = year
    hours = monitor.history("1h")
    assert_as_scored(hours, rows[rows.t >= NEW_YEAR + 351 * DAY], every="1h")
    (tmp_path / "s").write_bytes(offby.dumps(monitor))
    assert (
        "steps of 1d in UTC, which are left out"
        in offby_cli("history", tmp_path / "s", "--every", "1h")[2]
    )
    for wrong in (["--every", "1h", "--from", "2024-05-07"], ["--from", "2024-05-07T14:00"]):
        code, _, log = offby_cli("history", tmp_path / "s", *wrong)
        assert (code, "steps of 1d in UTC: ask for times and periods" in log) == (2, True)
    assert offby_cli("history", tmp_path / "s", "--every", "1d", "--from", "2024-05-07")[0] == 0


def test_what_is_older_than_keep_stays_in_the_totals(year):
    rows, whole = year
    monitor = Monitor(time="t", by="region", keep="30d")
    monitor.update_many(rows.y_true, rows.y_pred, key=rows.region, t=rows.t)
    assert_as_scored(monitor.history(), rows[rows.t >= NEW_YEAR + 335 * DAY], every="1d")
    assert monitor.segments()["eu"].rmse == pytest.approx(whole.segments()["eu"].rmse, rel=1e-12)
    assert len(offby.dumps(monitor)) < 2_000_000


def test_a_pair_is_filed_under_its_prediction_however_late_it_comes(year):
    monitor = offby.loads(offby.dumps(year[1]))
    monitor.update(0, 1, key="apac", t="2024-03-05T10:00")
    [row] = [row for row in monitor.history().to_dicts() if row["key"] == ("apac",)]
    assert (row["start"].isoformat()[:10], row["count"], row["settled"]) == ("2024-03-05", 1, True)


def test_quantiles_and_users_own_metrics_are_kept_too(year):
    late = offby.Metric("late_share", lambda y_true, y_pred: y_pred > y_true + 1)
    rows, metrics = year[0][:9000], ["rmse", "p90", late]
    monitor = Monitor(time="t", by="region", metrics=metrics)
    monitor.update_many(rows.y_true, rows.y_pred, key=rows.region, t=rows.t)
    assert_as_scored(monitor.history("1mo"), rows, every="1mo", metrics=metrics)
    without = offby.loads(offby.dumps(monitor))
    with pytest.raises(ValueError, match="load it with metrics="):
        without.update(0, 1, key="eu")
    assert without.total().get("late_share") == monitor.total().get("late_share")


def test_two_files_of_flights_give_the_true_daily_errors(tmp_path, offby_cli):
    halves = monitor_flights.events(monitor_flights.load())
    paths = [write(tmp_path / f"{i}", [one for _, one in half]) for i, half in enumerate(halves)]
    options = flags({"time": "t", "id": "id", "by": "by"})
    offby_cli("watch", *paths, "--state", tmp_path / "s", "--until-end", *options)
    flights = pd.read_parquet(files("offby") / "data/flights.parquet")
    flights["squared"] = (flights.pred_champion - flights.y_true) ** 2
    day = flights.t_pred.dt.strftime("%Y-%m-%dT00:00:00Z")
    truth = flights.groupby(day).squared.agg(["size", "count", "mean"])

    rows = [
        json.loads(line) for line in offby_cli("history", tmp_path / "s", "--json")[1].splitlines()
    ]
    assert [(r["start"], r["predictions"], r["count"]) for r in rows] == list(
        zip(truth.index, truth["size"], truth["count"], strict=True)
    )
    assert [row["rmse"] for row in rows] == pytest.approx(list(truth["mean"] ** 0.5), rel=1e-12)
    assert (all(row["settled"] for row in rows[:-2]), rows[-1]["settled"]) == (True, False)

    span = ["--from", "2013-07-09", "--to", "2013-07-10", "--segments"]
    table = offby_cli("history", tmp_path / "s", *span)[1]
    united = flights[(day == "2013-07-09T00:00:00Z") & (flights.carrier == "UA")]
    [line] = [line for line in table.splitlines() if line.startswith("UA ")]
    assert line.split()[1:4] == ["2013-07-09", str(len(united)), str(united.squared.count())]
    assert saved(tmp_path / "s").episodes()


def test_check_and_report_read_any_span(year, tmp_path, offby_cli):
    monitor, state = offby.loads(offby.dumps(year[1])), tmp_path / "s"
    monitor.update_many([0] * 200, [9] * 200, key=["eu"] * 200, t=[NEW_YEAR + 127 * DAY] * 200)
    state.write_bytes(offby.dumps(monitor))
    april = ["--reference", state, "--reference-from", "2024-04-01", "--reference-to", "2024-05-01"]
    assert offby_cli("check", state, "--from", "2024-05-07", "--to", "2024-05-08", *april)[0] == 1
    assert offby_cli("check", state, "--from", "2024-06-01", "--to", "2024-07-01", *april)[0] == 0
    assert not offby.check(monitor, year[1], start="2024-05-07", end="2024-05-08").ok

    page = offby.report(monitor, None, start="2024-05-07", end="2024-05-08")
    assert "344" in page.html
    assert "2024-05-07" in page.html
    assert offby_cli("report", state, "--from", "2024-05-01", "-o", tmp_path / "p.html")[0] == 0
    assert "2024-05-01" in (tmp_path / "p.html").read_text()
    data = write(tmp_path / "e.jsonl", [b'{"y_true": 1, "y_pred": 2}'])
    for command in (["report", data, "-o", "-"], ["check", data, "--reference", state]):
        code, _, log = offby_cli(*command, "--from", "2024-05-01")
        assert (code, "only a monitor" in log) == (2, True)


def test_a_history_and_a_window_can_be_saved(year):
    history, window = year[1].history("1w"), year[1].window()
    for twin in (offby.loads(offby.dumps(history)), pickle.loads(pickle.dumps(history))):
        pd.testing.assert_frame_equal(twin.to_frame(), history.to_frame())
    twin = pickle.loads(pickle.dumps(window))
    assert (twin.rmse, twin.end) == (window.rmse, year[1].settled)


def test_the_history_does_not_grow_with_the_rate_of_events():
    def size(per_hour):
        monitor, n = Monitor(time="t", by="k", drift=False), 48 * per_hour
        t = NEW_YEAR + np.arange(n) * HOUR / per_hour
        monitor.update_many(np.zeros(n), np.ones(n), key=np.arange(n) % 10, t=t)
        return len(offby.dumps(monitor))

    assert size(12_000) < 1.01 * size(600)


def test_a_year_of_100_segments_is_a_table_of_under_30_megabytes():
    monitor, keys = Monitor(time="t", by="k", drift=False), np.arange(2400) % 100
    for day in range(365):
        t = NEW_YEAR + day * DAY + np.arange(2400) * 36
        monitor.update_many(np.zeros(2400), np.ones(2400), key=keys, t=t)
    assert len(monitor.history()) == 36_500
    assert len(offby.dumps(monitor)) < 30e6


def test_history_says_what_it_needs(tmp_path, offby_cli):
    (tmp_path / "errors").write_bytes(offby.dumps(offby.Errors()))
    (tmp_path / "plain").write_bytes(offby.dumps(Monitor()))
    assert "offby merge shows" in offby_cli("history", tmp_path / "errors")[2]
    assert offby_cli("merge", tmp_path / "errors")[0] == 0
    assert "ran without --by" in offby_cli("history", tmp_path / "plain", "--segments")[2]
    assert (
        "must be after"
        in offby_cli("history", tmp_path / "plain", "--from", "2024-02-01", "--to", "2024-01-01")[2]
    )
