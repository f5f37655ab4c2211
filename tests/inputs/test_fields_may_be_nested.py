import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import offby


def record(minutes, predictions, city):
    after = {"minutes": minutes, "text": str(minutes), "city": city, "one": [minutes]}
    return {"after": after, "data": {"predictions": predictions}, "top": [minutes]}


RECORDS = [
    record(10, [11.0, 20.0], "a"),
    record(20, [23.0], "b"),
    {"after": None, "data": {"predictions": []}, "top": None},
]


@pytest.fixture(params=["jsonl", "parquet", "arrow", "polars", "pandas"])
def form(request, tmp_path):
    def form(records):
        table, path = pa.Table.from_pylist(records), tmp_path / f"a.{request.param}"
        if request.param == "jsonl":
            path.write_text("".join(json.dumps(each) + "\n" for each in records))
        elif request.param == "parquet":
            pq.write_table(table, path)
        frames = {"arrow": table, "polars": pl.from_arrow(table), "pandas": pd.DataFrame(records)}
        return frames.get(request.param, path)

    return form


@pytest.mark.parametrize("true", ["after.minutes", "after.text", "after.one", "top", "top[0]"])
def test_paths_lead_to_numbers_and_keys(form, true):
    models = ["data.predictions[0]", "data.predictions[1]"]
    scores = offby.score(form(RECORDS), true, models, by="after.city", metrics="mae")
    assert dict(scores.worst(model=models[0])) == {"a": 1, "b": 3}
    totals = [scores.total(model) for model in models]
    assert [(t.mae, t.count, t.skipped) for t in totals] == [(2, 2, 1), (10, 1, 2)]


def test_a_field_with_exactly_that_name_wins(form):
    rows = form([{"a.b": 5, "a": {"b": 100}, "y_pred": 6}])
    assert offby.score(rows, "a.b").total().mae == 1


def test_a_path_that_leads_nowhere_is_refused(form):
    with pytest.raises(ValueError, match=r"no (field|column) 'after\.hours'"):
        offby.score(form(RECORDS), "after.hours", "top")


def test_a_list_of_several_is_not_a_number(form):
    with pytest.raises((TypeError, ValueError), match=r"data\.predictions"):
        offby.score(form(RECORDS), "top", "data.predictions")


def test_one_record_with_a_list_of_objects_is_no_wrapper(form):
    rows = form([{"label": {"y": 1}, "outputs": [{"data": [4.0]}]}])
    assert offby.score(rows, "label.y", "outputs[0].data").total().mae == 3
