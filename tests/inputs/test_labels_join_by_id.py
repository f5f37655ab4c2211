"""A join gives the scores of the table that was never split."""

import io
import json
import sys
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offby
from offby.cli import main
from offby.inputs.files import database
from offby.inputs.joins import matching
from offby.inputs.keys import identity

IDS = ["series", "ds"]


@pytest.fixture(params=["memory", "query"], autouse=True)
def way(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if request.param == "query":
        monkeypatch.setattr(matching, "MOST_HELD_ROWS", 0)


def panel(n_series=30, days=40):
    rng, n = np.random.default_rng(0), n_series * days
    y = rng.integers(10, 90, n).astype(float)
    return pd.DataFrame(
        {
            "series": np.repeat(np.arange(n_series), days),
            "ds": np.tile(pd.date_range("2024-01-01", periods=days), n_series),
            "region": np.repeat(np.array(["eu", "us", "jp"])[np.arange(n_series) % 3], days),
            "w": rng.integers(1, 4, n),
            "y_true": y,
            "a": y + rng.integers(-3, 4, n),
            "b": y + rng.integers(-9, 10, n),
        }
    )


def halves(whole, *lent):
    labels = whole[[*IDS, "y_true", *lent]].sample(frac=1, random_state=1)
    return whole.drop(columns=["y_true", *lent]), labels


def long_format(whole):
    return whole.melt([*IDS, "region", "y_true"], ["a", "b"], "model", "y_pred")


def assert_same(ours, theirs):
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), rtol=1e-12)


@pytest.mark.parametrize("lent", [(), ("region", "w")])
@pytest.mark.parametrize("form", ["csv", "jsonl", "pandas", "polars", "stream"])
def test_ids_match_whatever_their_types(form, lent):
    predictions, labels = halves(whole := panel(), *lent)
    predictions.to_parquet("p.parquet")
    labels["series"] = labels["series"].astype(float)
    labels.to_csv("l.csv", index=False)
    labels.to_json("l.jsonl", orient="records", lines=True, date_format="iso")
    given = {
        "pandas": labels.assign(ds=labels.ds.dt.date),
        "polars": pl.from_pandas(labels.astype({"series": str})),
        "stream": pa.table(labels).to_reader(100),
    }.get(form, f"l.{form}")
    columns = {"pred": ["a", "b"], "by": "region", "weight": "w", "time": "ds", "every": "1w"}
    joined = offby.score("p.parquet", labels=given, id=IDS, **columns)
    assert_same(joined, offby.score(whole, **columns))
    assert joined.unmatched == (0, 0)


@pytest.mark.parametrize(
    ("ours", "theirs", "is_one"),
    [
        (7, "7.0", True),
        (7, "007", False),
        (True, "TRUE", True),
        (2**53 + 1, str(2**53), False),
        (date(2024, 1, 2), "2024-01-02T01:00:00+01:00", True),
        (datetime(2024, 1, 2, 3), "2024-01-02", False),
        (timedelta(minutes=1), "60", True),
        (None, None, False),
    ],
)
def test_an_id_is_a_key(ours, theirs, is_one):
    predictions = {"id": ["x", ours], "y_pred": [1, 1]}
    labels = {"id": ["x", theirs], "y_true": [1, 5]}
    scores = offby.score(predictions, labels=labels, id="id")
    assert (scores.total().count, *scores.unmatched) == (1 + is_one, 1 - is_one, 1 - is_one)


@pytest.mark.parametrize(
    "text",
    ["7.00", "-7.0", "700", "0.0", "1.50", "TRUE", "False", "tree", "", None, "é", " x ", "x\xa0",
     "2024-01-02 00:00:00", "2024-01-02T01:00+01:00", "2024-01-02 03:04:05", "x" * 70],
)  # fmt: skip
def test_a_column_of_text_ids_matches_as_each_key_would(text):
    key = None if not text else identity(text)
    labels = pa.table({"id": ["cut", "a", text], "y_true": [0, 1, 5]})[1:]
    scores = offby.score({"id": ["a", key], "y_pred": [1, 1]}, labels=labels, id="id")
    assert scores.total().count == 1 + bool(text)
    labels.to_pandas().to_csv("l.csv", index=False)
    stripped = {"id": ["a", key.strip() if type(key) is str else key], "y_pred": [1, 1]}
    assert offby.score(stripped, labels="l.csv", id="id").total().count == 1 + bool(text)


def test_unique_ids_of_any_length_find_their_own_labels():
    rng, n = np.random.default_rng(0), 5000
    ids = [f"{'r' * (i % 23)}{i}" for i in range(n)]
    labels = pa.table({"id": ids, "y_true": np.arange(n)}).take(rng.permutation(n)[:-9])
    predictions = pl.DataFrame({"id": ids, "y_pred": np.arange(n)})
    scores = offby.score(predictions, labels=labels.to_reader(100), id="id")
    assert (scores.total().max_error, scores.total().count, scores.unmatched) == (0, n - 9, (9, 0))


def test_a_time_comes_from_the_labels_if_only_they_have_it():
    labels = {"id": [1], "y_true": [1], "t": [date(2024, 3, 1)]}
    columns = {"id": "id", "time": "t", "every": "1mo", "tz": "America/Lima", "metrics": "mae"}
    rows = offby.score({"id": [1, 2], "y_pred": [3, 3]}, labels=labels, **columns).to_dicts()
    found = {row["start"] and row["start"].date(): (row["count"], row["skipped"]) for row in rows}
    assert found == {date(2024, 3, 1): (1, 0), None: (0, 1)}


def test_unmatched_rows_are_counted_at_every_door(capsys, monkeypatch):
    predictions, labels = halves(panel())
    predictions[5:].to_csv("p.csv", index=False)
    labels.sort_index()[:-7].to_csv("l.csv", index=False)
    join = ["--pred=a", "--labels=l.csv", "--id=series", "--id=ds"]
    sentence = "Predictions with no label: 7. Labels with no prediction: 5."
    for command in (
        ["score", "p.csv", *join, "--by=region", "--save=s.state"],
        ["merge", "s.state"],
        ["check", "p.csv", "--reference=p.csv", *join],
        ["report", "p.csv", "-o-", "--explain", *join],
    ):
        assert main(command) == 0
        assert sentence in capsys.readouterr().out
    piped = io.TextIOWrapper(io.BytesIO(predictions[5:].to_csv(index=False).encode()))
    monkeypatch.setattr(sys, "stdin", piped)
    assert main(["score", "-", *join, "--weight=w", "--json"]) == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["skipped"], row["unmatched_predictions"], row["unmatched_labels"]) == (7, 7, 5)


def test_a_repeated_label_is_refused_only_if_it_would_multiply_rows():
    labels = {"id": [1, 2, "2.0"], "y_true": [1, 2, 3]}
    with pytest.raises(ValueError, match="2 labels have id=2, so"):
        offby.score({"id": [1, 2], "y_pred": [1, 1]}, labels=labels, id="id")
    scores = offby.score({"id": [1, 1], "y_pred": [2, 4]}, labels=labels, id="id")
    assert (scores.total().mae, scores.unmatched) == (2, (0, 2))
    scores.update({"id": [1, 9], "y_pred": [6, 6]}, labels=labels, id="id")
    assert (scores.total().mae, scores.unmatched) == (3, (1, 2))


def test_shards_that_share_their_labels_merge_to_the_counts_of_one_pass():
    predictions, labels = halves(panel())
    labels.to_csv("l.csv", index=False)
    join = {"pred": "a", "id": IDS, "labels": "l.csv"}
    shards = [offby.score(predictions[rows], **join) for rows in (slice(500), slice(400, -7))]
    merged = offby.merge(offby.loads(offby.dumps(shard)) for shard in shards)
    assert merged.unmatched == offby.score(predictions[:-7], **join).unmatched == (0, 7)
    merged.update(predictions[:10], labels=labels.sort_index()[:13], id=IDS)
    assert merged.unmatched == (0, 10)


def test_ids_that_never_match_are_shown_and_the_advice_works():
    predictions = {"ds": [date(2024, 2, 1)], "y_pred": [3]}
    labels = {"ds": ["01/02/2024"], "y_true": [1]}
    with pytest.raises(ValueError, match=r"ds=2024-02-01.*ds=01/02/2024.*time_format"):
        offby.score(predictions, labels=labels, id="ds")
    assert offby.score(predictions, labels=labels, id="ds", time_format="%d/%m/%Y").total().mae == 2


def test_a_check_of_a_join_is_that_of_the_whole_rows_in_order(monkeypatch):
    monkeypatch.setattr(database, "BATCH_ROWS", 500)
    predictions, labels = halves(whole := panel())
    before = whole.assign(b=whole.a)
    joined = offby.check(predictions, before, pred="b", by="region", labels=labels, id=IDS)
    assert not joined.ok
    assert_same(joined, offby.check(whole, before, pred="b", by="region"))


def test_long_format_equals_wide():
    rows = long_format(whole := panel())
    wide = offby.score(whole, pred=["a", "b"], by="region")
    assert_same(offby.score(rows, model_field="model", by="region"), wide)
    apart = {"labels": halves(whole)[1], "id": IDS, "model_field": "model", "by": "region"}
    assert_same(offby.score(rows.drop(columns="y_true"), **apart), wide)
    worse = rows.assign(y_pred=rows.y_pred + 20 * ((rows.model == "b") & (rows.region == "eu")))
    verdict = offby.check(worse, rows, model_field="model", explain=True)
    assert {row["model"] for row in verdict.to_dicts() if row["verdict"] == "worse"} == {"b"}
    assert "eu" in verdict.causes[0].label
    page = offby.report(rows, None, model_field="model", explain=True)
    assert page.headline == offby.report(whole, None, pred=["a", "b"]).headline


def test_in_long_format_ids_tell_the_rows_that_all_models_share():
    rows = {"id": [1, 2, 1], "model": ["bold", "bold", "shy"], "y": [0, 0, 0], "yhat": [1, 9, 2]}
    with pytest.warns(UserWarning, match="true='y' pred='yhat'"):
        scores = offby.score(rows, model_field="model", id="id")
    assert (scores.ranked(), scores.shared("bold").mae) == (["bold", "shy"], 1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"labels": {"y_true": [1]}}, "labels needs id"),
        ({"id": "id"}, "id needs labels or model_field"),
        ({"labels": {"y_true": [1]}, "id": "id"}, "no column 'id' for id="),
        ({"labels": {"id": [1]}, "id": "id"}, "no column 'y_true' for true="),
        ({"labels": {"id": [], "y_true": []}, "id": "id"}, "labels has no rows"),
        ({"model_field": "m", "true": "id"}, "no column 'm' for model_field="),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        offby.score({"id": [1], "y_pred": [1]}, **keywords)
