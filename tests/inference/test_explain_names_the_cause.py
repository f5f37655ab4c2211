"""`explain` names the slices that account for a rise, and only those."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offby
from offby.cli import main


def trips(seed, fault=None, n=8000):
    """`apac` is always the worst region. `fault` gives each row's factor."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": rng.permutation(n),
            "serial": seed * n + np.arange(n),
            "token": [f"{k:x}" for k in rng.integers(2**60, size=n)],
            "region": rng.choice(["eu", "us", "apac", "latam", "<b>\x1b"], n),
            "device": rng.choice(["tv", "web", "ios", "car"], n),
            "store": rng.integers(60, size=n),
            "latitude": rng.uniform(47, 48, n),
            "y_true": rng.normal(50, 10, n),
        }
    )
    error = rng.normal(size=n) * np.where(frame.region == "apac", 4, 1)
    return frame.assign(y_pred=frame.y_true + error * (1 if fault is None else fault(frame)))


def tripled(condition):
    return lambda frame: np.where(frame.eval(condition), 3, 1)


def labels(now, before=None, **how):
    verdict = offby.check(now, trips(0) if before is None else before, explain=True, **how)
    return [cause.label for cause in verdict.causes]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("region == 'eu'", {"region = eu"}),
        ("region in ['eu', 'us']", {"region = eu", "region = us"}),
        ("region == 'apac' and device == 'tv'", {"region = apac", "device = tv"}),
        ("store < 12", {"store < 12"}),
    ],
)
def test_it_names_what_rose_and_not_what_was_always_worst(condition, expected):
    assert set(labels(trips(1, tripled(condition)))) == expected


def test_numbers_are_binned_and_the_share_is_exact():
    before, now = trips(0), trips(1, tripled("47.6 <= latitude < 47.8"))
    [cause] = offby.check(now, before, explain=True).causes
    assert (cause.column, cause.low, cause.high) == pytest.approx(
        ("latitude", 47.6, 47.8), abs=0.03
    )
    losses = [(f.y_pred - f.y_true).abs() for f in (before, now)]
    above = [
        ((loss - losses[0].mean()) * f.latitude.between(cause.low, cause.high, "left")).mean()
        for loss, f in zip(losses, (before, now), strict=True)
    ]
    share = (above[1] - above[0]) / (losses[1].mean() - losses[0].mean())
    assert cause.share == pytest.approx(min(share, 1))


def test_a_change_of_traffic_shows_in_the_share_of_rows():
    now = trips(1)
    now = pd.concat([now, trips(2).query("region == 'apac'")]).sample(frac=1, random_state=0)
    [cause] = offby.check(now, trips(0), explain=True).causes
    assert cause.value == "apac" and cause.current_rows > 1.5 * cause.reference_rows
    assert cause.current == pytest.approx(cause.reference, rel=0.1)


@pytest.mark.parametrize("factor", [0.5, 1, 2])
def test_nothing_is_named_when_no_slice_stands_out(factor):
    assert [labels(trips(seed, lambda _: factor)) for seed in range(1, 5)] == [[]] * 4


def test_chance_names_nothing_in_small_tables():
    assert not any(labels(trips(seed, n=200), trips(seed + 50, n=200)) for seed in range(15))


def test_numbers_with_decimal_commas_are_binned(tmp_path):
    paths = tmp_path / "new.csv", tmp_path / "old.csv"
    for path, frame in zip(paths, (trips(1, tripled("latitude > 47.8")), trips(0)), strict=True):
        frame.to_csv(path, sep=";", decimal=",")
    assert labels(*paths)[0].startswith("latitude >= 47.")


@pytest.mark.parametrize("kind", ["csv", "json", "parquet", "polars", "stream", "dict", "saved"])
def test_every_door_gives_the_same_cause(kind, tmp_path):
    def through(frame, name):
        path = tmp_path / f"{name}.{kind}"
        if kind == "json":
            frame.to_json(path, orient="records", lines=True)
        elif kind in ("csv", "parquet"):
            getattr(frame, f"to_{kind}")(path, index=False)
        return {
            "polars": lambda: pl.from_pandas(frame).with_columns(nested=pl.concat_list("store")),
            "stream": lambda: pa.Table.from_pandas(frame).to_reader(1000),
            "dict": lambda: frame.to_dict("list") | {"note": "not a column"},
            "saved": lambda: offby.score(frame, by=["device", "store"]),
        }.get(kind, lambda: path)()

    now = through(trips(1, tripled("store < 12")), "new")
    assert labels(now, through(trips(0), "old")) == ["store < 12"]


def test_the_command_lists_causes_as_text_and_as_json(tmp_path, capsys):
    trips(0).to_csv(old := str(tmp_path / "old.csv"))
    trips(1, lambda f: np.where(f.region.str.contains("<"), 4, 1)).to_csv(new := old + ".csv")
    assert main(["check", new, "--reference", old, "--explain"]) == 1
    assert r"region = <b>\x1b  mae" in capsys.readouterr().out
    main(["check", new, "--reference", old, "--explain", "--json"])
    cause = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert cause["value"] == "<b>\x1b" and cause["share"] > 0.9


@pytest.mark.parametrize("time", [None, "t"])
def test_a_report_explains_the_rise_over_its_reference(time):
    def page(fault):
        frame = pd.concat([trips(0), trips(1, fault)]).assign(t=1.7e9 + 600 * np.arange(16_000))
        return offby.report(frame, None, time=time, explain=True).html

    assert "<td>region = &lt;b&gt;" in page(lambda f: np.where(f.region.str.contains("<"), 4, 1))
    assert "No slice of the other columns" in page(None)


def test_a_report_explains_saved_steps():
    frame = pd.concat([trips(0), trips(1, tripled("region == 'eu'"))])
    frame["t"] = 1.7e9 + 600 * np.arange(16_000)
    scores = offby.score(frame, by="region", time="t", every="1d")
    assert "<td>region = eu</td>" in offby.report(scores, None, explain=True).html


def test_what_cannot_be_searched_is_refused():
    with pytest.raises(ValueError, match="no column to search"):
        offby.check(trips(1), offby.score(trips(0)), explain=True)
    with pytest.raises(ValueError, match="needs the rows"):
        offby.report(offby.score(trips(0)), None, explain=True)
    for once in ("-", pa.Table.from_pandas(trips(0)).to_reader()):
        with pytest.raises(ValueError, match="reads the rows twice"):
            offby.report(once, None, explain=True)
