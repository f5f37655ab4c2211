"""A key is the same key at every door, and labelled columns never pair the wrong way."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offby

DAYS = [dt.date(2024, 1, 1), dt.date(2024, 2, 1)]
BERLIN = pd.to_datetime(["2024-10-27 00:30", "2024-10-27 01:30"], utc=True).tz_convert(
    "Europe/Berlin"
)
KEYS = {
    "periods": (pd.Series(pd.period_range("2024-01", periods=2, freq="M")), ["2024-01", "2024-02"]),
    "months": (np.array(DAYS, "M8[M]"), ["2024-01", "2024-02"]),
    "dates": (DAYS, ["2024-01-01", "2024-02-01"]),
    "numpy dates": (np.array(DAYS, "M8[D]"), ["2024-01-01", "2024-02-01"]),
    "polars dates": (pl.Series(DAYS), ["2024-01-01", "2024-02-01"]),
    "timestamps": (pd.Series(pd.to_datetime(DAYS)), ["2024-01-01 00:00:00", "2024-02-01 00:00:00"]),
    "the repeated hour": (
        pd.Series(BERLIN),
        ["2024-10-27 02:30:00+02:00", "2024-10-27 02:30:00+01:00"],
    ),
    "arrow's zoned": (pa.array(BERLIN), ["2024-10-27 02:30:00+02:00", "2024-10-27 02:30:00+01:00"]),
    "bins": (pd.cut(pd.Series([1, 15]), [0, 10, 20]), ["(0, 10]", "(10, 20]"]),
    "intervals": (pd.Series(pd.interval_range(0, 20, 2)), ["(0, 10]", "(10, 20]"]),
    "floats": (np.array([7.0, 0.1], np.float32), ["7", "0.1"]),
    "durations": (pd.Series(pd.to_timedelta([60, 90], "s")), ["60", "90"]),
    "decimals": (pa.array([Decimal("7.00"), Decimal("7.50")]), ["7", "7.50"]),
}


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize("kind", KEYS)
def test_keys_print_as_themselves(kind, repeats):
    column, texts = KEYS[kind]
    rows = np.arange(2 * repeats) % 2
    if isinstance(column, list):
        keys = column * repeats
    else:
        keys = column.gather(rows) if isinstance(column, pl.Series) else column.take(rows)
    groups = offby.Grouped(offby.Errors())
    groups.update_many(0 * rows, rows + 1, key=keys)
    groups = offby.loads(offby.dumps(groups))
    assert [str(key) for key in groups] == texts
    assert groups[column[1]].mae == 2
    assert len(groups.to_frame()) == 2
    scores = offby.score({"y_true": 0 * rows, "y_pred": rows + 1, "k": keys}, by="k")
    assert [(str(key), value) for key, value in scores.worst()] == [(texts[1], 2), (texts[0], 1)]


def keys_of(tmp_path, cells):
    path = tmp_path / "rows.csv"
    path.write_text("y_true,y_pred,k\n" + "".join(f"1,2,{cell}\n" for cell in cells))
    return offby.score(path, by="k")


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["7", "7.0", "2.0", ""], [7, 2, None]),
        (["007", "7"], ["007", "7"]),
        (["1.0", "1.1", "1.10"], ["1.0", "1.1", "1.10"]),
        (["True", "true", "FALSE"], [True, False]),
        (["dl", "DL"], ["dl", "DL"]),
    ],
)
def test_a_files_keys(tmp_path, cells, keys):
    assert repr([cell.key[0] for cell in keys_of(tmp_path, cells).cells()]) == repr(keys)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("7.0", 7),
        ("7", "7"),
        ("true", True),
        ("0.5", 0.5),
        ("2024-01-01", DAYS[0]),
        ("2024-01-01", pd.Timestamp("2024-01-01")),
        ("2024-10-27T00:30:00Z", BERLIN[0]),
    ],
)
def test_a_file_and_a_frame_share_their_segments(tmp_path, cell, value):
    scores = keys_of(tmp_path, [cell, "other"])
    scores.update(pd.DataFrame({"y_true": [1], "y_pred": [2], "k": [value]}))
    assert [cell.errors.count for cell in scores.cells()] == [2, 1]


SERIES = pd.Series([10.0, 20.0, 30.0])
REVERSED = SERIES[::-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: offby.mae(SERIES, REVERSED),
        lambda: offby.mae(SERIES, SERIES, REVERSED),
        lambda: offby.rolling(SERIES, REVERSED, 2),
        lambda: offby.TimeRolling("1h").update_many(SERIES, SERIES, t=REVERSED),
        lambda: offby.Grouped(offby.Errors()).update_many(SERIES, SERIES, key=(SERIES, REVERSED)),
        lambda: offby.Comparison(["a", "b"]).update_many(SERIES, [SERIES, REVERSED]),
        lambda: offby.Drift((SERIES, REVERSED)),
        lambda: offby.MultiOutput().update_many(SERIES.to_frame(), REVERSED.to_frame()),
        lambda: offby.score({"y_true": SERIES, "y_pred": REVERSED}),
    ],
)
def test_the_same_labels_in_another_order_are_refused(call):
    with pytest.raises(ValueError, match="same labels in another order"):
        call()


def test_the_refusals_remedies_work_and_other_labels_pair_by_position():
    assert offby.mae(SERIES, REVERSED.reindex(SERIES.index)) == 0
    assert offby.mae(SERIES, REVERSED.to_numpy()) == pytest.approx(40 / 3)
    assert offby.mae(SERIES.set_axis([7, 3, 5]), SERIES) == 0


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_outputs_pair_by_name(form):
    columns = {"price": [1000.0, 1100.0], "days": [3.0, 4.0]}
    straight, swapped = form(columns), form(dict(reversed(columns.items())))
    outputs = offby.MultiOutput()
    outputs.update_many(straight, swapped)
    outputs.update(pd.Series({"days": 1, "price": 2}), pd.Series({"price": 2, "days": 1}))
    assert outputs.mae == 0
    outputs = offby.loads(offby.dumps(outputs))
    other = offby.MultiOutput()
    other.update_many(swapped, form(columns | {"price": [1010.0, 1090.0]}))
    outputs.merge(other)
    assert outputs.to_frame()[["output", "mae"]].values.tolist() == [["price", 4], ["days", 0]]
