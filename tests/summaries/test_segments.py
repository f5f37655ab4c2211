"""A segment holds what an accumulator of its own would, whatever form the keys come in."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offby
from offby.inputs import coding
from tests import oracle

SOME = ["rmse", "r2", "max_error", "p95"]
TEMPLATES = {
    "errors": lambda: offby.Errors(SOME, on_invalid="skip"),
    "count": lambda: offby.Rolling(20, SOME, on_invalid="skip"),
    "time": lambda: offby.TimeRolling("20s", "2s", SOME, on_invalid="skip"),
    "decay by samples": lambda: offby.Decayed(9, SOME, on_invalid="skip"),
    "decay by time": lambda: offby.Decayed("9s", SOME, on_invalid="skip"),
}


def same(first, second):
    return first.to_dict() == pytest.approx(second.to_dict(), rel=1e-11, nan_ok=True)


@pytest.mark.parametrize("max_keys", [3, 100])
@pytest.mark.parametrize("kind", TEMPLATES)
def test_each_segment_equals_an_accumulator_of_its_own(kind, max_keys):
    n, rng = 900, np.random.default_rng(6)
    y, p, w = columns = oracle.stream("offset 1e9", "weighted", n)
    y[rng.integers(n, size=9)] = np.nan
    t = np.arange(n) / 10 - rng.exponential(6, n)
    keys = rng.geometric(0.4, n)
    grouped, alone = offby.Grouped(TEMPLATES[kind](), max_keys), {}
    for start, stop in oracle.pieces(n, rng, 400):
        oracle.feed(grouped, columns, start, stop, key=keys, t=t)
        if rng.random() < 0.3:
            grouped = offby.loads(offby.dumps(grouped))
    newest = -1e6
    for i in np.flatnonzero((w > 0) | np.isnan(y)):
        key = keys[i] if keys[i] in alone or len(alone) < max_keys else offby.OVERFLOW
        member = alone.setdefault(key, TEMPLATES[kind]())
        newest = newest if np.isnan(y[i]) else max(newest, t[i])
        if kind == "time":
            member.advance(newest)
        member.update(y[i], p[i], w[i], **({"t": t[i]} if "time" in kind else {}))
    assert list(grouped) == list(alone)
    for key, member in alone.items():
        if kind == "time":
            member.advance(newest)
        assert same(grouped[key], member)
    parts = [m if kind == "errors" or "time" in kind else m.snapshot() for m in alone.values()]
    assert same(grouped.total(), offby.merge(parts))


@pytest.mark.parametrize("kind", ["errors", "time", "decay by time"])
def test_shards_merge_into_one_pass(kind):
    n, rng = 300, np.random.default_rng(7)
    columns = oracle.stream("offset 1e15", "weighted", n)
    where = {"key": rng.integers(5, size=n), "t": np.arange(n) / 5}
    whole, early, late = (offby.Grouped(TEMPLATES[kind]()) for _ in range(3))
    oracle.feed(whole, columns, 0, n, **where)
    oracle.feed(early, columns, 0, 250, **where)
    oracle.feed(late, columns, 250, n, **where)
    for merged in (offby.merge([early, late]), offby.merge([late, early])):
        assert all(same(merged[key], whole[key]) for key in whole)


@pytest.mark.skipif(not offby.COMPILED, reason="too slow uncompiled")
@pytest.mark.parametrize("n_keys", [3, 4000])
def test_a_large_batch_reaches_each_segment_in_order(n_keys):
    n, rng = 600_000, np.random.default_rng(10)
    y, p, w = oracle.stream("plain", "weighted", n)
    y[rng.integers(n, size=500)] = np.nan
    keys = (n_keys * rng.random(n) ** 2).astype(int)
    template = offby.Decayed(50, on_invalid="skip")
    grouped = offby.Grouped(template)
    grouped.update_many(y, p, w, key=keys)
    assert (grouped.count, grouped.skipped) == (((w > 0) & (y == y)).sum(), np.isnan(y).sum())
    for key in (0, 1, n_keys // 2, n_keys - 1):
        alone = template.fresh()
        alone.update_many(y[keys == key], p[keys == key], w[keys == key])
        assert same(grouped[key], alone)


@pytest.mark.skipif(not offby.COMPILED, reason="too slow uncompiled")
@pytest.mark.parametrize("key_type", [np.int16, np.int64, str])
@pytest.mark.parametrize("kind", [*TEMPLATES, "drift"])
def test_a_large_batch_with_late_invalid_and_overflowing_rows_equals_its_samples(kind, key_type):
    n, rng = 50_000, np.random.default_rng(11)
    y, p, w = oracle.stream("plain", "weighted", n)
    y[rng.integers(n, size=200)] = np.nan
    p[-n // 4 :] += 5
    t = np.arange(n) / 1000 - rng.exponential(4, n)
    keys = rng.geometric(0.3, n).astype(key_type)
    template = offby.Drift(500, on_invalid="skip") if kind == "drift" else TEMPLATES[kind]()
    single, batch = (offby.Grouped(template, 6) for _ in range(2))
    for i in range(n):
        single.update(y[i], p[i], w[i], key=keys[i], t=t[i])
    batch.update_many(y, p, w, key=keys, t=t)
    assert list(batch) == list(single)
    for key, member in single.items():
        if kind == "drift":
            assert batch[key].episodes == member.episodes
        else:
            assert same(batch[key], member)
    assert kind != "drift" or batch[offby.OVERFLOW].episodes


@pytest.mark.parametrize("spell", [int, str])
def test_later_batches_reach_thousands_of_segments_that_exist(spell):
    rng = np.random.default_rng(9)
    numbers, errors = rng.integers(3000, size=9000), rng.random(9000)
    grouped = offby.Grouped(offby.Errors(["mae"]))
    for cut in (slice(5000), slice(5000, None)):
        keys = list(map(spell, numbers[cut]))
        grouped.update_many(np.zeros(len(keys)), errors[cut], key=keys)
    expected = pd.Series(errors).groupby(numbers, sort=False).mean()
    assert grouped.keys() == list(map(spell, expected.index))
    assert [member.mae for member in grouped.values()] == pytest.approx(expected.tolist(), 1e-12)


WORDS = ["a", "", "é", "twelve bytes", "thirteen byte", "x" * 40 + "1", "x" * 40 + "2", "a", "é"]
SHORT = ["a", "b", "", "a", "JFK-LAX", "b"]
GAPS = ["a", None, "b", None, "a"]
NUMBERS = [5, -3, 5, 2**62, 0, -3]
SMALL = [5, 3, 5, 100, 0, 3]
KEY_COLUMNS = {
    "list": list,
    "tuple": tuple,
    "object array": lambda keys: np.array(keys, dtype=object),
    "array": np.array,
    "strided array": lambda keys: np.array([k for k in keys for _ in "ab"])[::2],
    "pandas": pd.Series,
    "pandas nullable": lambda keys: pd.Series(keys).convert_dtypes(),
    "pandas categorical": lambda keys: pd.Series(keys, dtype="category"),
    "pandas Categorical": pd.Categorical,
    "pandas index": pd.Index,
    "polars": pl.Series,
    "polars sliced": lambda keys: pl.Series([keys[0], *keys])[1:],
    "arrow": pa.array,
    "arrow sliced": lambda keys: pa.array([keys[0], *keys])[1:],
    "arrow chunked": lambda keys: pa.chunked_array([keys[:2], keys[2:]]),
    "arrow dictionary": lambda keys: pa.chunked_array([keys[:2], keys[2:]]).dictionary_encode(),
}


def assert_grouped_by(keys, column):
    errors = 2.0 ** np.arange(len(keys)) % 1021
    grouped = offby.Grouped(offby.Errors(["mae"]))
    grouped.update_many(np.zeros(len(keys)), errors, key=column)
    expected = {}
    for key, error in zip(keys, errors, strict=True):
        expected.setdefault(key, []).append(error)
    assert [repr(key) for key in grouped] == [repr(key) for key in expected]
    for key, values in expected.items():
        assert grouped[key].mae == pytest.approx(np.mean(values))


@pytest.mark.parametrize(
    "keys",
    [WORDS, SHORT, GAPS, NUMBERS, SMALL, [1, None, 1, 7], [True, False, True], [True, None, False]],
    ids=repr,
)
@pytest.mark.parametrize("form", KEY_COLUMNS)
@pytest.mark.parametrize("repeats", [1, 40])
def test_keys_in_any_column(form, keys, repeats):
    assert_grouped_by(keys * repeats, KEY_COLUMNS[form](keys * repeats))


@pytest.mark.parametrize("keys", [WORDS, GAPS])
def test_polars_categoricals(keys):
    unused = pl.Series(["other", "names", "come first"], dtype=pl.Categorical)
    for kind in (unused.dtype, pl.Enum(["unused", *sorted(set(keys) - {None})])):
        assert_grouped_by(keys, pl.Series(keys, dtype=kind))
        assert_grouped_by(keys * 40, pl.Series(keys * 40, dtype=kind))


@pytest.mark.parametrize("form", ["array", "polars", "arrow"])
def test_many_distinct_keys(form):
    keys = [f"{'route-' * (i % 4)}{i % 500}" for i in range(1000)]
    assert_grouped_by(keys, KEY_COLUMNS[form](keys))


@pytest.mark.parametrize("longest", [12, 16, 17, 70])
@pytest.mark.parametrize("form", ["array", "polars", "arrow"])
def test_keys_that_differ_in_one_byte_or_in_length_stay_apart(form, longest):
    keys = ["a" * n for n in range(longest + 1)]
    keys += [f"{'a' * i}b".ljust(n, "a") for n in (7, 9, longest) for i in range(n)]
    keys = ["a"] * 700 + keys + keys[::-1]
    assert_grouped_by(keys[:1000], KEY_COLUMNS[form](keys[:1000]))


@pytest.mark.parametrize("form", ["polars", "arrow"])
@pytest.mark.parametrize("longest", [8, 12, 16, 17, 32, 33, 56, 57, 300])
def test_text_keys_of_every_length_are_told_by_all_their_bytes(form, longest):
    rng = np.random.default_rng(longest)
    names = ["\0" * n for n in range(longest + 1)]
    for name in names[1:]:
        at = rng.integers(len(name))
        names += [f"{name[:at]}a{name[at + 1 :]}", f"{name[:-1]}b"]
    keys = [names[i] for i in rng.integers(len(names), size=3000)]
    codes, found, _ = coding.column(KEY_COLUMNS[form](keys))
    assert found == list(dict.fromkeys(keys))
    assert [found[code] for code in codes] == keys


@pytest.mark.parametrize("form", ["polars", "arrow"])
def test_one_long_key_among_many_short_ones(form):
    keys = ["a", "x" * 60 + "1", "b", "x" * 60 + "2", "a", "x" * 60 + "1", *["a", "b"] * 4000]
    grouped = offby.Grouped(offby.Errors())
    grouped.update_many(np.zeros(len(keys)), np.ones(len(keys)), key=KEY_COLUMNS[form](keys))
    assert {key: member.count for key, member in grouped.items()} == Counter(keys)


@pytest.mark.parametrize("spread", [3, 10**3, 10**12])
def test_several_key_columns_of_any_range(spread):
    columns = tuple(np.random.default_rng(1).integers(-2, 2, (4, 600)) * spread)
    assert_grouped_by(list(zip(*(column.tolist() for column in columns), strict=True)), columns)


@pytest.mark.parametrize("dtype", ["Int64", "UInt64", "int64[pyarrow]", "object"])
def test_large_integers_with_gaps_stay_apart(dtype):
    keys = [2**60 + 1, 2**60 + 2, None]
    column = pd.Series(keys, dtype=dtype)
    for form in (column, column.array, column.astype("category"), pl.Series(keys)):
        assert_grouped_by(keys, form)


def test_narrow_unsigned_and_masked_keys():
    assert_grouped_by([-128, 127, -128], np.array([-128, 127, -128], np.int8))
    assert_grouped_by([2**64 - 1, 2**64 - 2], np.array([2**64 - 1, 2**64 - 2], np.uint64))
    assert_grouped_by([1, None, 1], np.ma.array([1, 2, 1], mask=[0, 1, 0]))


def test_tuple_keys_as_rows_or_as_columns():
    keys = list(zip(GAPS, [1, 2, 1, 2, 1], strict=True))
    assert_grouped_by(keys, keys)
    assert_grouped_by(keys, (pa.array(GAPS), np.array([1, 2, 1, 2, 1])))


@pytest.mark.parametrize("key", [math.inf, 2.0**60, b"a", ("a", ("b",)), ["a"], object()])
def test_a_bad_key_changes_nothing(key):
    grouped = offby.Grouped(offby.Errors())
    with pytest.raises(TypeError, match="a key is"):
        grouped.update(1, 2, key=key)
    with pytest.raises(TypeError, match="a key is"):
        grouped.update_many([1, 1], [2, 2], key=["fine", key])
    assert len(grouped) == 0


def test_a_refused_sample_makes_no_segment_and_moves_no_clock():
    grouped = offby.Grouped(offby.TimeRolling("1m"))
    grouped.update(1, 2, key="a", t=0)
    before = offby.dumps(grouped)
    with pytest.raises(ValueError, match="y_true"):
        grouped.update(math.nan, 2, key="b", t=1000)
    with pytest.raises(ValueError, match=r"y_pred\[1\]"):
        grouped.update_many([1, 1], [2, None], key=["b", "c"], t=[1000, 1000])
    with pytest.raises(ValueError, match="key has 1"):
        grouped.update_many([1, 1], [2, 2], key=["b"], t=[1000, 1000])
    with pytest.raises(TypeError, match="pass t="):
        grouped.update(1, 2, key="b")
    assert offby.dumps(grouped) == before


def test_an_idle_segment_empties():
    grouped = offby.Grouped(offby.TimeRolling("1m"))
    grouped.update(1, 2, key="idle", t=0)
    idle = grouped["idle"]
    grouped.update(1, 4, key="busy", t=60)
    assert (idle.count, grouped.total().mae) == (0, 3)
    grouped.advance(1000)
    assert grouped.count == 0


def test_worst_knows_which_way_is_worse():
    grouped = offby.Grouped(offby.Errors())
    grouped.update_many([0, 9, 0, 9, 5], [1, 10, -3, 6, 25], key=["a", "a", "b", "b", "c"])
    assert grouped.worst(2) == [("c", 20), ("b", 3)]
    assert grouped.worst(1, "bias", min_count=2) == [("b", -3)]
    assert [key for key, _ in grouped.worst(5, "r2")] == ["c", "b", "a"]


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_export_to_a_data_frame(library):
    grouped = offby.Grouped(offby.Errors(["mae"]), max_keys=2)
    grouped.update_many([0, 0, 0], [1, 2, 3], key=[("a", 1), ("b", 2), ("c", 3)])
    frame = pa.table(grouped.to_frame(library, names=["carrier", "gate"])).to_pydict()
    assert frame["carrier"] == ["a", "b", "(other keys)"]
    assert frame["mae"] == [1, 2, 3]
    assert pa.table(grouped.to_frame(library)).column_names == ["key", "count", "skipped", "mae"]


def test_keys_stay_text_in_notebooks():
    grouped = offby.Grouped(offby.Errors())
    grouped.update(1, 2, key="<script>alert(1)</script>")
    assert "&lt;script&gt;" in grouped._repr_html_()
    assert "<script>" not in grouped._repr_html_()


def test_each_output_has_its_metrics_and_they_have_a_mean():
    rng = np.random.default_rng(8)
    y, p = rng.normal(size=(2, 60, 3))
    first, second = offby.MultiOutput(), offby.MultiOutput()
    first.update_many(pd.DataFrame(y[:40]), pl.DataFrame(p[:40]))
    for i in range(40, 60):
        second.update(y[i], p[i].tolist())
    merged = offby.merge([first, second])
    for output in range(3):
        oracle.assert_exact(merged[output], y[:, output], p[:, output])
    expected = np.sqrt(((p - y) ** 2).mean(axis=0))
    assert merged.per_output("rmse") == pytest.approx(expected)
    assert (merged.rmse, merged.to_dict()["rmse"]) == pytest.approx([expected.mean()] * 2)


def test_a_long_table_of_outputs_equals_its_columns():
    y, p = np.random.default_rng(12).normal(size=(2, 9000, 3)).astype(np.float32)
    outputs = offby.MultiOutput(offby.Errors(["mae"]))
    outputs.update_many(y, p)
    assert outputs.per_output("mae") == pytest.approx(np.abs(p - y.astype(float)).mean(0), 1e-12)
    times = [np.ones(3, "M8[ns]")]
    for bad in ([0, 0, math.nan], [0, 0, "1"], {0: 1, 1: 1, 2: 1}, *times):
        with pytest.raises((ValueError, TypeError), match="y_pred"):
            outputs.update([0, 0, 0], bad)
    assert [outputs[i].count for i in range(3)] == [9000] * 3


def test_outputs_work_in_windows_and_segments_and_fail_together():
    outputs = offby.MultiOutput(offby.Grouped(offby.TimeRolling("1m")))
    outputs.update([0, 0], [1, 3], key="a", t=0)
    outputs.update_many([[0, 0]], [[5, 7]], key=["b"], t=[100])
    with pytest.raises(ValueError, match=r"output 1: y_pred\[0\]"):
        outputs.update_many([[0, 0]], [[1, None]], key=["b"], t=[100])
    with pytest.raises(ValueError, match="expected 2 outputs"):
        outputs.update([0], [1], key="b", t=100)
    assert (outputs.mae, outputs[1]["b"].mae, outputs[0].count) == (6, 7, 1)
