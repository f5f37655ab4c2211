"""`offby score` gives the figures of exact arithmetic, however the rows are split."""

import math
import os
import random
from collections import defaultdict
from datetime import UTC, datetime
from fractions import Fraction
from importlib import resources

import pyarrow.parquet as pq
import pytest

FLIGHTS = os.environ.get("OFFBY_FLIGHTS") or resources.files("offby") / "data/flights.parquet"
MODELS = ["--pred", "old", "--pred", "new"]


def exact(samples):
    """The figures of (y_true, y_pred, w) triples, in which None is missing."""
    valid = [tuple(map(Fraction, sample)) for sample in samples if None not in sample]
    weight = sum(w for _, _, w in valid)
    figures = {"count": sum(w > 0 for _, _, w in valid), "skipped": len(samples) - len(valid)}
    if not weight:
        return figures | {"rmse": None, "mae": None}
    return figures | {
        "rmse": math.sqrt(sum(w * (p - y) ** 2 for y, p, w in valid) / weight),
        "mae": float(sum(w * abs(p - y) for y, p, w in valid) / weight),
    }


def assert_matches(row, samples):
    expected = exact(samples)
    for name, value in expected.items():
        assert row[name] == (value and pytest.approx(value, rel=1e-12)), name


@pytest.fixture
def log(write):
    draw = random.Random(7)
    records = []
    for _ in range(600):
        y = 1e9 + draw.gauss(0, 10)
        records.append(
            {
                "y_true": None if draw.random() < 0.05 else y,
                "old": y + draw.gauss(3, 5),
                "new": None if draw.random() < 0.05 else y + draw.gauss(0, 1),
                "w": draw.choice([0, 0.5, 1, 3]),
                "site": draw.choice(["a", "b", "007", None]),
                "kind": draw.choice("xy"),
                "t": draw.choice([None, *range(-40 * 86400, 80 * 86400, 500_000)]),
            }
        )
    lines = [records[0], *(["" if v is None else v for v in r.values()] for r in records)]
    return write("log.csv", "".join(",".join(map(str, line)) + "\n" for line in lines)), records


def test_models_are_ranked_best_first(cli, log):
    path, records = log
    rows = cli("score", path, *MODELS, "--weight", "w", "--json").rows
    assert [row["model"] for row in rows] == ["new", "old"]
    for row in rows:
        assert_matches(row, [(r["y_true"], r[row["model"]], r["w"]) for r in records])


@pytest.mark.parametrize(("metric", "best"), [("r2", "near"), ("bias", "far"), ("mae", "near")])
def test_the_first_metric_ranks_in_its_own_direction(cli, write, metric, best):
    path = write("a.csv", "y_true,none,far,near\n1,,6,0\n9,,4,8\n")
    models = ["--pred", "none", "--pred", "far", "--pred", "near"]
    rows = cli("score", path, *models, "--metric", f"{metric},rmse", "--json").rows
    assert (rows[0]["model"], rows[-1]["model"]) == (best, "none")
    assert list(rows[0]) == ["model", "count", "skipped", metric, "rmse"]


def start_of(t, every):
    if t is None:
        return None
    moment = datetime.fromtimestamp(t // 86400 * 86400, UTC)
    if every != "1d":
        moment = moment.replace(day=1, month=moment.month - (moment.month - 1) % int(every[0]))
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


@pytest.mark.parametrize("every", [None, "1d", "1mo", "3mo"])
@pytest.mark.parametrize("by", [["site"], ["site", "kind"], []])
def test_each_group_has_its_own_rows_and_no_row_is_lost(cli, log, by, every):
    path, records = log
    options = [f"--by={name}" for name in by] + ([f"--every={every}", "--time=t"] if every else [])
    groups = defaultdict(list)
    for r in records:
        y = None if every and r["t"] is None else r["y_true"]
        start = start_of(r["t"], every) if every else None
        groups[tuple(r[name] for name in by), start].append((y, r["new"], 1))
    rows = cli("score", path, "--pred", "new", *options, "--json").rows
    assert len(rows) == len(groups)
    for row in rows:
        key = (row["key"],) if len(by) == 1 else tuple(row.get("key", ()))
        assert_matches(row, groups[key, row.get("start")])


def test_periods_come_in_order_and_segments_worst_first(cli, log):
    score = ["score", log[0], "--pred", "old", "--json"]
    *starts, last = [row["start"] for row in cli(*score, "--time", "t", "--every", "1w").rows]
    assert (starts, last) == (sorted(starts), None)
    errors = [row["rmse"] for row in cli(*score, "--by", "site").rows]
    assert errors == sorted(errors, reverse=True)


def test_a_period_starts_on_its_first_millisecond(cli, write):
    path = write(
        "a.csv", "y_true,y_pred,t\n" + "".join(f"1,2,{1705147200000 + i}\n" for i in range(999))
    )
    rows = cli("score", path, "--time", "t", "--every", "1ms", "--json").rows
    assert [row["count"] for row in rows] == [1] * 999


def test_segments_past_the_limit_share_a_group_but_periods_are_refused(cli, log):
    score = ["score", log[0], "--pred", "old", "--max-groups", "2", "--json"]
    outcome = cli(*score, "--by", "site")
    assert [row.get("overflow") for row in outcome.rows] == [None, None, True]
    assert sum(row["count"] + row["skipped"] for row in outcome.rows) == len(log[1])
    assert "limit" in outcome.err
    assert "--max-groups" in cli(*score, "--time", "t", "--every", "1d").error


def test_invalid_samples_are_counted_and_undefined_is_null(cli, write):
    path = write("a.csv", "y_true,y_pred,w\n0,1,1\ninf,1,1\n1,1e200,1\n1,1,-1\n1,1,0\n")
    [row] = cli("score", path, "--weight", "w", "--json").rows
    assert (row["count"], row["skipped"], row["zero_targets"], row["mape"]) == (1, 3, 1, None)
    [row] = cli("score", write("b.csv", "y_true,y_pred\n"), "--json").rows
    assert (row["count"], row["rmse"]) == (0, None)


def test_the_flights(cli):
    flights = pq.read_table(FLIGHTS).to_pydict()
    [row] = cli("score", FLIGHTS, "--pred", "pred_champion", "--json").rows
    pairs = zip(flights["y_true"], flights["pred_champion"], strict=True)
    assert_matches(row, [(y, p, 1) for y, p in pairs])
