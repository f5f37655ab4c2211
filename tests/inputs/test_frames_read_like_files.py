"""Every kind of table gives the same rows."""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from offby.inputs import times
from offby.inputs.files.database import Database
from offby.inputs.reading import is_paths, read_batches
from offby.inputs.schema import FileOptions, Schema

NAN = math.nan
NOON = datetime(2024, 1, 13, 12, tzinfo=UTC)
SYDNEY = NOON.astimezone(ZoneInfo("Australia/Sydney"))
MIDNIGHT = NOON.replace(hour=0)


def parquet(table, folder):
    pq.write_table(table, folder / "data.parquet")
    return folder / "data.parquet"


def relation(table):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    return connection.execute("SET TimeZone = 'UTC'").from_arrow(table)


DOORS = {
    "dict": lambda table, _: table.to_pydict(),
    "pandas": lambda table, _: table.to_pandas(),
    "pandas on Arrow": lambda table, _: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas index": lambda table, _: table.to_pandas().set_index(table.column_names[-2:]),
    "polars": lambda table, _: pl.from_arrow(table),
    "lazy": lambda table, _: pl.from_arrow(table).lazy(),
    "arrow": lambda table, _: table,
    "stream": lambda table, _: table.to_reader(1),
    "duckdb": lambda table, _: relation(table),
    "parquet": parquet,
}


@pytest.fixture(params=DOORS)
def door(request, tmp_path):
    def door(**columns):
        return DOORS[request.param](pa.table(columns), tmp_path)

    door.name = request.param
    return door


def one(data, schema, **options):
    [batch] = read_batches(data, schema, FileOptions(**options))
    return batch


def moments(batch):
    return [times.to_datetime(t) if t in times.VALID else None for t in batch.t.tolist()]


def keys(coded):
    return [coded.keys[code - coded.base] for code in coded.codes.tolist()]


def test_each_part_is_found_by_its_loose_name(door):
    columns = {"other": [[1], [2]], "Y True": [1.5, None], "a": [2, 3], "b": [True, False]}
    data = door(**columns, w=[1, 2], shop=[7, None], site=["x", ""])
    batch = one(data, Schema.of(pred=["a", "b", "a"], weight="W", by=["shop", "site"]))
    np.testing.assert_equal(
        [batch.y_true, *batch.y_preds, batch.w], [[1.5, NAN], [2, 3], [1, 0], [1, 2]]
    )
    assert list(map(keys, batch.keys)) == [[7, None], ["x", None]]
    assert (batch.t, batch.has_text_keys) == (None, False)


def test_a_missing_column_lists_the_others(door):
    with pytest.raises(
        ValueError, match="no column 'y_pred' for pred=; its columns are: y_true, p"
    ):
        one(door(y_true=[1], p=[2]), Schema())


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        *[
            (pa.array([timedelta(minutes=10), None], pa.duration(unit)), 600)
            for unit in ("s", "ms", "us", "ns")
        ],
        (pa.array([Decimal("1.15"), None]), 1.15),
        (pa.array([True, None]), 1),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_a_number_is_the_same_at_every_door(door, column, expected):
    np.testing.assert_equal(
        one(door(y_true=column, y_pred=[1, 2]), Schema()).y_true, [expected, NAN]
    )


@pytest.mark.parametrize(
    ("cell", "key"),
    [
        *[(cell, cell) for cell in (True, 0.5, NOON.date(), NOON, NOON.replace(tzinfo=None))],
        *[(7.0, 7), (np.float32(0.1), 0.1), (Decimal("7.00"), 7), (timedelta(minutes=1), 60)],
    ],
    ids=repr,
)
def test_a_key_is_the_same_at_every_door(door, cell, key):
    if door.name == "dict" and type(cell) is np.float32:
        key = float(cell)  # the test's own conversion has widened it
    data = door(y_true=[1, 2], y_pred=[1, 2], shop=[cell, None])
    assert keys(one(data, Schema(by=("shop",))).keys[0]) == [key, None]


def test_the_number_of_threads_holds_for_files(monkeypatch):
    monkeypatch.setenv("OFFBY_THREADS", "3")
    assert Database().rows("SELECT current_setting('threads')") == [(3,)]


SECONDS = int(NOON.timestamp())
TIMES = [
    *[(SECONDS * scale, None, NOON, False) for scale in (1, 1.0, 10**3, 10**6, 10**9)],
    (str(SECONDS), None, NOON, False),
    (NOON.replace(tzinfo=None), None, NOON, True),
    ("2024-01-13T13:00:00+01:00", None, NOON, False),
    ("2024-01-13 12:00", None, NOON, True),
    ("2024-01-13 00:00", None, MIDNIGHT, True),
    ("2024-01-13", None, MIDNIGHT, True),
    ("2024-01", None, datetime(2024, 1, 1, tzinfo=UTC), True),
    (timedelta(days=400), None, datetime(1971, 2, 5, tzinfo=UTC), False),
    (date(2024, 1, 13), None, MIDNIGHT, True),
    ("13/01/24 12h", "%d/%m/%y %Hh", NOON, True),
    (20240113, "%Y%m%d", MIDNIGHT, True),
    (2025.0, "%Y", datetime(2025, 1, 1, tzinfo=UTC), True),
    (2025, "ms", datetime(1970, 1, 1, 0, 0, 2, 25_000, tzinfo=UTC), False),
    (45304.5, "excel", NOON, True),
    (45304, "excel", MIDNIGHT, True),
]


@pytest.mark.parametrize(("cell", "time_format", "expected", "is_local"), TIMES, ids=str)
def test_a_time_is_the_same_at_every_door(door, cell, time_format, expected, is_local):
    data = door(y_true=[1, 2], y_pred=[1, 2], t=[None, cell])
    batch = one(data, Schema(time="t"), time_format=time_format)
    assert (moments(batch), batch.is_local, batch.zone) == ([None, expected], is_local, None)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("form", ["pandas", "arrow", "parquet"])
def test_a_days_last_nanosecond_stays_in_it(form, zone, tmp_path):
    t = pa.array([-1, 86_400 * 10**9 - 1], pa.timestamp("ns", zone))
    data = DOORS[form](pa.table({"y_true": [1, 1], "y_pred": [1, 1], "t": t}), tmp_path)
    assert one(data, Schema(time="t")).t.tolist() == [-1, 86_400 * 10**6 - 1]


def test_a_timestamp_out_of_range_is_missing(door):
    data = door(y_true=[1], y_pred=[1], t=[datetime(9999, 1, 1)])
    assert moments(one(data, Schema(time="t"))) == [None]


def test_a_column_names_its_zone(door):
    batch = one(door(y_true=[1], y_pred=[1], t=[SYDNEY]), Schema(time="t"))
    assert moments(batch) == [NOON]
    assert batch.zone == ("UTC" if door.name == "duckdb" else "Australia/Sydney")


@pytest.mark.parametrize(
    ("cell", "pattern"), [(2025, "%Y"), ("2025", "%Y"), (202501, "%Y%m"), (20250101, "%Y%m%d")]
)
def test_digits_that_look_like_a_date_need_their_pattern(door, cell, pattern):
    columns, schema = {"y_true": [1], "y_pred": [1], "year": [cell]}, Schema(time="year")
    with pytest.raises(ValueError, match=f"year holds values such as {cell}.*format='{pattern}'"):
        one(door(**columns), schema)
    batch = one(door(**columns), schema, time_format=pattern)
    assert moments(batch) == [datetime(2025, 1, 1, tzinfo=UTC)]


@pytest.mark.parametrize("freq", ["M", "W", "h"])
@pytest.mark.parametrize("form", ["pandas", "objects", "arrow", "parquet"])
def test_a_pandas_period_is_its_start(form, freq, tmp_path):
    frame = pd.DataFrame({"y_true": 1, "y_pred": 1, "t": [pd.Period("2024-01-01", freq), None]})
    data = frame.astype(object) if form == "objects" else frame
    if form in ("arrow", "parquet"):
        data = DOORS[form](pa.Table.from_pandas(frame), tmp_path)
    batch = one(data, Schema(time="t", by=("t",)))
    assert moments(batch) == [datetime(2024, 1, 1, tzinfo=UTC), None]
    assert keys(batch.keys[0]) == [str(frame.t[0]), None]
    assert batch.is_local


def test_periods_in_parquet_are_known_before_pandas_is_loaded(tmp_path, python):
    frame = pd.DataFrame({"y_true": [1], "y_pred": [1], "t": [pd.Period("1970-02")]})
    frame.to_parquet(tmp_path / "a")
    code = """import sys
from offby.inputs.reading import read_batches, Schema
print(*next(read_batches(sys.argv[1], Schema(time="t"))).t // 86_400_000_000)"""
    assert python(code, tmp_path / "a").strip() == "31"


def test_a_library_call_shows_no_progress(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("offby.inputs.files.progress.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    one(parquet(pa.table({"y_true": [1], "y_pred": [1]}), tmp_path), Schema())
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("missing", [-999, "-999", [-999.0, "?"]])
def test_a_code_may_stand_for_missing(door, missing):
    data = door(y_true=[-999, 1], y_pred=[1, 2], t=[-999, SECONDS])
    batch = one(data, Schema(time="t"), missing=missing)
    np.testing.assert_equal((batch.y_true, moments(batch)), ([NAN, 1], [None, NOON]))


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_float64_is_not_copied(form):
    data = form({"y_true": np.arange(100_000.0), "y_pred": np.ones(100_000)})
    assert np.shares_memory(one(data, Schema()).y_true, np.asarray(data["y_true"]))


@pytest.mark.parametrize(
    "form", [pa.table, lambda table: pl.from_arrow(table, rechunk=False), pa.Table.to_reader]
)
def test_small_chunks_are_joined(form):
    y = np.arange(200_000.0)
    table = pa.Table.from_batches(pa.table({"y_true": y, "y_pred": y}).to_batches(1000))
    batches = list(read_batches(form(table), Schema()))
    assert len(batches) <= 4
    assert np.array_equal(np.concatenate([batch.y_true for batch in batches]), y)


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ({"eta": ["soon"]}, TypeError, r"eta\[0\] must be a number"),
        ({"eta": [1, 2]}, ValueError, "y_true has 1 values, but eta has 2"),
        ({"day": ["soon"]}, ValueError, r"day\[0\] is 'soon'.*time_format="),
        ({"day": [True]}, TypeError, r"day\[0\] must be"),
        ({"day": 5}, TypeError, "day must be a column"),
        ({"shop": [{}]}, ValueError, "shop"),
    ],
)
def test_an_error_names_the_users_column(columns, error, message):
    data = {"y_true": [1], "eta": [1], "day": [1], "shop": [1]} | columns
    with pytest.raises(error, match=message):
        one(data, Schema.of(pred="eta", by="shop", time="day"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Schema.of(true=[1.0]), "true= takes a column's name"),
        (lambda: Schema.of(pred=np.ones(2)), "pred= takes a column's name"),
        (lambda: Schema.of(pred=[]), "at least one"),
        (lambda: FileOptions(format="xlsx"), "csv, json or parquet"),
        (lambda: FileOptions(decimal=";"), "decimal="),
        (lambda: FileOptions(skip=-1), "skip must be"),
        (lambda: FileOptions(missing=[None]), "missing="),
        (lambda: one(np.ones(2), Schema()), "data must be paths"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_paths_are_told_from_tables(tmp_path):
    assert all(map(is_paths, ["a", tmp_path, ["a", tmp_path], ("a",)]))
    assert not any(map(is_paths, [{"a": [1]}, [], [1], pd.DataFrame({"a": [1]})]))


def test_a_dict_loads_no_other_library(python):
    code = """import sys
from offby.inputs.reading import read_batches, Schema
list(read_batches({"y_true": [1], "y_pred": [2], "t": ["2024-01-02"]}, Schema(time="t")))
print(*{"duckdb", "pyarrow", "pandas", "polars"} & {*sys.modules})"""
    assert python(code).strip() == ""


def test_a_table_may_have_no_rows(door):
    numbers, t = pa.array([], pa.float64()), pa.array([], pa.timestamp("us"))
    data = door(y_true=numbers, y_pred=numbers, shop=pa.array([], pa.string()), t=t)
    batches = read_batches(data, Schema(by=("shop",), time="t"))
    assert sum(len(batch.y_true) + len(batch.t) for batch in batches) == 0
