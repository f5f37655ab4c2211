"""Input in any everyday form gives one result; bad input is named, and changes nothing."""

import array
import math
import sys
import tracemalloc
from collections import deque
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offby
from offby.inputs import times
from tests.oracle import assert_exact

Y, P = [10, 200, 30, 0], [40, 100, 35, 2]


def read_only(values):
    column = np.array(values, dtype=float)
    column.flags.writeable = False
    return column


def unaligned(values):
    return np.frombuffer(b"\0" + np.array(values, dtype=float).tobytes(), offset=1)


COLUMNS = {
    "list": list,
    "tuple": tuple,
    "generator": lambda values: (v for v in values),
    "deque": deque,
    "array.array": lambda values: array.array("d", values),
    "decimals": lambda values: [Decimal(v) for v in values],
    "read-only": read_only,
    "unaligned": unaligned,
    "strided": lambda values: np.repeat(np.array(values, dtype=float), 3)[::3],
    "reversed": lambda values: np.array(values[::-1], dtype=float)[::-1],
    "one column": lambda values: np.array(values, dtype=float)[:, None],
    "nested lists": lambda values: [[v] for v in values],
    "data frame": lambda values: pd.DataFrame({"a": values}),
    "shuffled index": lambda values: pd.Series(values, index=[3, 1, 0, 2]),
    "polars frame": lambda values: pl.DataFrame({"a": values}),
    **{
        str(dtype): lambda values, dtype=dtype: np.array(values, dtype=dtype)
        for dtype in ("uint8", "int16", "uint64", "float16", "float32", ">f8", "longdouble")
    },
}
NULLABLE = {
    "list": list,
    "objects": lambda values: np.array(values, dtype=object),
    "masked": lambda values: np.ma.masked_equal([-1 if v is None else v for v in values], -1),
    "pandas": pd.Series,
    "pandas Int64": lambda values: pd.Series(values, dtype="Int64"),
    "pandas Float32": lambda values: pd.Series(values, dtype="Float32"),
    "pandas Arrow": lambda values: pd.Series(values, dtype="double[pyarrow]"),
    "polars": pl.Series,
    "polars chunked": lambda v: pl.concat([pl.Series(v[:2]), pl.Series(v[2:])], rechunk=False),
    "arrow": pa.array,
    "arrow sliced": lambda values: pa.array([None] * 9 + values, pa.float32())[9:],
    "arrow chunked": lambda values: pa.chunked_array([values[:1], [], values[1:]], pa.float64()),
    "arrow decimal": lambda values: pa.array(values, pa.decimal128(9, 2)),
}


@pytest.mark.parametrize("form", [*COLUMNS.values(), *NULLABLE.values()], ids=[*COLUMNS, *NULLABLE])
def test_columns_of_any_kind(form):
    errors = offby.Errors()
    errors.update_many(form(Y), form(P), form([1, 2, 3, 4]))
    assert_exact(errors, Y, P, [1, 2, 3, 4])


@pytest.mark.parametrize("form", NULLABLE)
def test_nulls_are_missing(form):
    column = NULLABLE[form]([10, None, 30, 0])
    with pytest.raises(ValueError, match=r"y_pred\[1\] is missing"):
        offby.Errors().update_many(Y, column)
    errors = offby.Errors(on_invalid="skip")
    errors.update_many(column, P)
    for y_true, y_pred in zip(column, P, strict=True):
        errors.update(y_true, y_pred)
    assert errors.skipped == 2
    assert_exact(errors, [10, 30, 0] * 2, [40, 35, 2] * 2)


@pytest.mark.parametrize(
    "kind", [int, float, Decimal, Fraction, np.uint8, np.float32, np.array, pa.scalar]
)
def test_scalars_of_any_kind(kind):
    errors = offby.Errors()
    for y_true, y_pred in zip(Y, P, strict=True):
        errors.update(y_pred=kind(y_pred), w=kind(2), y_true=kind(y_true))
    assert_exact(errors, Y, P)


@pytest.mark.parametrize("whole", [2**24 + 1, -(2**31) - 1, 2**53 - 1, 2**63 - 1, 2**63, 10**30])
def test_integers_keep_every_digit_that_a_float_can(whole):
    for accumulator in (offby.Errors(), offby.Rolling(9)):
        accumulator.update(0, whole)
        accumulator.update_many([0], [whole])
        assert (accumulator.bias, accumulator.std) == (float(whole), 0)


def test_narrow_types_are_widened_before_any_arithmetic():
    y_true = np.array([3e20, 4e20, 0.1, 50001], np.float32)
    y_pred = np.array([0, 0, 0, 50001.5], np.float32)
    single, batch = offby.Errors(), offby.Errors()
    batch.update_many(y_true, y_pred)
    for pair in zip(y_true, y_pred, strict=True):
        single.update(*pair)
    for errors in (single, batch):
        assert_exact(errors, y_true.tolist(), y_pred.tolist())


@pytest.mark.parametrize("form", [np.asarray, pd.Series, pl.Series, pa.array])
def test_contiguous_float64_is_not_copied(form):
    column, errors = form(np.ones(30_000)), offby.Errors(["rmse"])
    errors.update_many(column, column)
    tracemalloc.start()
    errors.update_many(column, column)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000


KINDS = {
    "Errors": offby.Errors,
    "Rolling": lambda *args, **options: offby.Rolling(5, *args, **options),
    "Decayed": lambda *args, **options: offby.Decayed(5, *args, **options),
}
FAULTS = [
    (0, math.nan, "y_true", "is missing"),
    (1, None, "y_pred", "is missing"),
    (1, -math.inf, "y_pred", "is infinite"),
    (0, 1.1e150, "y_true", "has a magnitude above 1e150"),
    (0, 10**400, "y_true", "has a magnitude above 1e150"),
    (1, -1, "y_pred", "is -1.0, outside the domain of rmsle"),
    (2, -1e-9, "w", "is negative"),
    (2, math.nan, "w", "is missing"),
    (2, 1e200, "w", "has a magnitude"),
]


@pytest.mark.parametrize(("column", "value", "name", "problem"), FAULTS, ids=lambda v: str(v)[:9])
@pytest.mark.parametrize("metrics", [None, ["rmse"], ["rmsle", "rmse"], ["rmse", "p95"]])
@pytest.mark.parametrize("kind", KINDS)
def test_an_invalid_sample_is_named_or_counted(kind, metrics, column, value, name, problem):
    if "rmsle" in problem:
        metrics = ["rmse", "rmsle"]
    batch = [[1.0] * 4200, [3.0] * 4200, [1.0] * 4200][: max(2, column + 1)]
    batch[column][4170] = value
    sample = [values[4170] for values in batch]
    strict = KINDS[kind](metrics)
    strict.update(5, 6)
    before = offby.dumps(strict)
    with pytest.raises(ValueError, match=rf"^{name}\[4170\] {problem}"):
        strict.update_many(*batch)
    with pytest.raises(ValueError, match=f"^{name} {problem}"):
        strict.update(*sample)
    assert offby.dumps(strict) == before
    lenient = KINDS[kind](metrics, on_invalid="skip")
    lenient.update_many(*batch)
    lenient.update(*sample)
    left_out = lenient.to_dict().get("rmsle_skipped", 0)
    assert (lenient.skipped, left_out) == (
        (0, 1 if kind == "Rolling" else 2) if "rmsle" in problem else (2, 0)
    )
    assert lenient.rmse == pytest.approx(2)


@pytest.mark.parametrize("value", ["1.5", b"1", 1j, np.complex64(1), np.datetime64(1, "s"), {}])
def test_what_is_no_number_is_never_skipped(value):
    errors = offby.Errors(on_invalid="skip")
    with pytest.raises(TypeError, match="y_pred must be a number"):
        errors.update(1, value)
    for column in ([1.0, value], np.array([value, value])):
        with pytest.raises(TypeError, match="y_pred"):
            errors.update_many([1, 1], column)
    assert (errors.count, errors.skipped) == (0, 0)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1, 2], [1]), ValueError, "y_true has 2 values but y_pred has 1"),
        (([1, 2], [1, 2], [1]), ValueError, "but w has 1"),
        (([1, 2], 1.0), TypeError, "y_pred must be a column"),
        (({1, 2}, [1, 2]), TypeError, "y_true must be a column"),
        ((np.ones((2, 2)), np.ones((2, 2))), ValueError, "MultiOutput"),
        ((np.ones((1, 2)), np.ones(2)), ValueError, r"shape \(1, 2\)"),
    ],
)
def test_nothing_is_broadcast(arguments, error, message):
    with pytest.raises(error, match=message):
        offby.Errors().update_many(*arguments)


def test_a_row_of_one_value_is_that_value():
    errors = offby.Errors()
    errors.update([1.0], np.array([3.0]))
    assert errors.mae == 2
    with pytest.raises(TypeError, match="update_many"):
        errors.update([1.0, 2.0], [3.0, 4.0])


def test_inputs_are_left_alone():
    column = np.ma.array([1.0, 2.0, math.inf], mask=[0, 1, 0])
    offby.Errors(on_invalid="skip").update_many(column, column, column)
    assert column.data.tolist() == [1.0, 2.0, math.inf]


NOON = datetime(2024, 3, 1, 12, 0, 7, 250_000)
SECONDS = NOON.replace(tzinfo=UTC).timestamp()
ZONED = NOON.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=-5)))
TIMES = {
    "seconds": [SECONDS],
    "seconds array": np.array([SECONDS]),
    **{f"epoch {scale:.0e}": np.array([int(SECONDS * 1000) * scale]) for scale in (1, 1000, 10**6)},
    "text": [ZONED.isoformat()],
    "text array": np.array([NOON.isoformat()]),
    "pandas text": pd.Series([str(ZONED)]),
    "polars text": pl.Series([NOON.isoformat() + "Z"]),
    "pandas period": pd.Series([pd.Period(NOON, "ms")]),
    "naive": [NOON],
    "zoned": [ZONED],
    **{unit: np.array([NOON], f"M8[{unit}]") for unit in ("ms", "us", "ns", "250ms")},
    "pandas": pd.Series([NOON]),
    "pandas zoned": pd.Series([ZONED]),
    "pandas index": pd.DatetimeIndex([ZONED]),
    "pandas Arrow": pd.Series([ZONED], dtype="timestamp[ns, Asia/Tokyo][pyarrow]"),
    "polars": pl.Series([ZONED]).dt.convert_time_zone("Asia/Tokyo"),
    "arrow": pa.chunked_array([[ZONED]], pa.timestamp("ms", "Asia/Tokyo")),
}


@pytest.mark.parametrize("form", TIMES)
def test_times_of_any_kind(form):
    single, batch = offby.TimeRolling("1ms", "1ms"), offby.TimeRolling("1ms", "1ms")
    batch.update_many([1], [2], t=TIMES[form])
    single.update(1, 2, t=next(iter(TIMES[form])))
    for window in (single, batch):
        assert window.history()[0]["start"] == NOON.replace(tzinfo=UTC)


def test_epoch_seconds_are_rounded_to_the_microsecond():
    ticks = np.random.default_rng(3).integers(-(2**51), 2**51, 1000)
    assert [times.moment(t, -1) for t in (ticks / 1e6).tolist()] == ticks.tolist()
    assert times.column(ticks / 1e6, False)[0].tolist() == ticks.tolist()


@pytest.mark.parametrize(
    "form",
    [
        *(list, pd.Series, pl.Series, pa.array),
        lambda spans: np.array(spans, "m8[ms]"),
        lambda spans: pd.Series(spans, dtype="duration[ns][pyarrow]"),
    ],
)
def test_durations_are_seconds(form):
    column = form([timedelta(minutes=10), None, timedelta(milliseconds=1500)])
    errors = offby.Errors(on_invalid="skip")
    errors.update_many(column, [601, 0, 2])
    for y_true, y_pred in zip(column, [601, 0, 2], strict=True):
        errors.update(y_true, y_pred)
    assert (errors.mae, errors.skipped) == (0.75, 2)


def test_integer_seconds_are_exact():
    window = offby.TimeRolling("1s", "1s")
    window.update(1, 2, t=1_700_000_001)
    assert window.history()[0]["start"].timestamp() == 1_700_000_001


@pytest.mark.parametrize(
    "t", [date(2024, 3, 1), np.datetime64("2024-03"), 1709251200, np.int32(1709251200)]
)
def test_coarse_times(t):
    window = offby.TimeRolling("1s", "1s")
    window.update(1, 2, t=t)
    window.update_many([1], [2], t=np.array([t]))
    assert (window.count, window.history()[0]["start"]) == (2, datetime(2024, 3, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    "t",
    [
        *(SECONDS * 10, math.nan, math.inf, 10**30, None, pd.NaT, np.datetime64("NaT", "ns")),
        *(datetime(1677, 12, 31), datetime(2263, 1, 1), np.datetime64(2**62, "s")),
    ],
    ids=repr,
)
def test_a_time_out_of_range_is_invalid(t):
    with pytest.raises(ValueError, match=r"t\[0\] is missing or outside the years 1678 to 2262"):
        offby.TimeRolling("1h").update_many([1], [2], t=np.array([t]))
    window = offby.TimeRolling("1h", on_invalid="skip")
    window.update(1, 2, t=SECONDS)
    window.update(1, 2, t=t)
    assert (window.count, window.skipped) == (1, 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: offby.Errors(["rsme"]), "unknown metric 'rsme'; choose from mse, rmse"),
        (lambda: offby.Errors(["huber"]), "huber:DELTA"),
        (lambda: offby.Errors(["pinball:90"]), "from 0 to 1"),
        (lambda: offby.Errors(["p101"]), "at most p100"),
        (lambda: offby.Errors([]), "1 to 100"),
        (lambda: offby.Errors([f"within:{i}" for i in range(50)]), "too many"),
        (lambda: offby.Errors(on_invalid="ignore"), "'raise' or 'skip'"),
        (lambda: offby.Errors(["rmse"]).mae, "mae is not tracked"),
        (lambda: offby.Rolling(0), "size must be from 1"),
        (lambda: offby.Rolling(2**70), "size must be from 1"),
        (lambda: offby.TimeRolling("1 fortnight"), "a duration such as"),
        (lambda: offby.TimeRolling("1h", "7m"), "whole number of steps"),
        (lambda: offby.TimeRolling("30d", "1s"), "at most 100,000 steps"),
        (lambda: offby.TimeRolling(-5), "1 millisecond to 100 years"),
        (lambda: offby.Decayed(math.nan), "half_life"),
        (lambda: offby.Grouped(offby.Errors(), max_keys=-1), "max_keys"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_decay_says_whether_it_wants_times():
    with pytest.raises(TypeError, match="pass t="):
        offby.Decayed("1m").update(1, 2)
    with pytest.raises(TypeError, match="counts samples"):
        offby.Decayed(60).update_many([1], [2], t=[0])


def test_import_loads_only_numpy_and_the_standard_library(python):
    names = "Errors, Rolling, TimeRolling, Decayed, Grouped, MultiOutput, rolling, merge, loads"
    code = f"import sys; old = {{*sys.modules}}; from offby import {names}"
    code += "; print(*{*sys.modules} - old)"
    packages = {name.partition(".")[0] for name in python(code).split()}
    foreign = packages - sys.stdlib_module_names - {"numpy", "offby"}
    assert not {name for name in foreign if "cython" not in name and "sysconfig" not in name}
