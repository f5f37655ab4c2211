import os
from pathlib import Path

import numpy as np
import pytest

import offby
import offby.river
from tests.distributed.single_pass import (
    CASES,
    OVER,
    SCORINGS,
    SKIP,
    assert_drift_is_that_of_one_pass,
    assert_same_scores,
    assert_single_pass,
    table,
)

dd = pytest.importorskip("dask.dataframe")
score = pytest.importorskip("offby.dask").score


@pytest.mark.parametrize("partitions", [1, 7, 40])
@pytest.mark.parametrize("case", CASES)
def test_threads(case, partitions):
    (template, columns), frame = CASES[case], table()
    result = score(dd.from_pandas(frame, partitions), template=template, **columns)
    assert_single_pass(result, template, frame, columns)


@pytest.mark.parametrize("partitions", [1, 40])
@pytest.mark.parametrize("case", SCORINGS)
def test_offby_score_takes_a_dask_frame(case, partitions):
    result = offby.score(dd.from_pandas(table(), partitions), **SCORINGS[case])
    assert_same_scores(result, table(), SCORINGS[case])


def test_the_columns_zone_and_the_spelling_of_missing_values_hold():
    frame = table().fillna({"y_pred": -999}).assign(t=table().t.dt.tz_convert("America/Denver"))
    settings = {"time": "t", "every": "1d", "missing": -999}
    result = offby.score(dd.from_pandas(frame, 3), **settings)
    assert result.tz == "America/Denver"
    assert_same_scores(result, frame, settings)


def test_check_and_report_take_a_dask_frame():
    parts = dd.from_pandas(table(), 3)
    assert offby.check(parts, table(), 0, by="route").ok
    assert not offby.check(parts.assign(y_pred=parts.rival), parts).ok
    page = offby.report(parts, None, pred=["rival", "y_pred"], by="route", time="t")
    assert page.headline.startswith("y_pred has") and "RMSE per day" in page.html
    assert "The watch on" in page.html


def test_scoring_a_frame_loads_no_adapter(python):
    code = "import sys, offby; offby.score({'y_true': [1], 'y_pred': [2]}); print(*sys.modules)"
    assert not {"dask", "pyspark", "offby.shards"} & set(python(code).split())


def test_the_table_has_late_rows_and_overflow():
    template, columns = CASES["all at once"]
    result = score(dd.from_pandas(table(), 5), template=template, **columns)
    assert result.total().late > 10
    assert result[offby.OVERFLOW].count > 10


def test_rows_in_time_order_are_read_once():
    frame, reads = table().dropna().sort_values("t").reset_index(drop=True), []

    def count(partition):
        reads.append(len(partition))
        return partition

    counted = dd.from_pandas(frame, 6).map_partitions(count, meta=frame)
    result = score(counted, template=offby.TimeRolling("1h"), t="t")
    assert (sum(reads), result.late) == (len(frame), 0)


def test_the_index_can_be_the_time():
    frame, window = table().dropna().sort_values("t"), offby.TimeRolling("30d", "1d")
    result = score(dd.from_pandas(frame.set_index("t"), 4), template=window, t="t")
    assert_single_pass(result, window, frame, {"t": "t"})


@pytest.mark.parametrize("case", ["errors", "all at once", "outputs"])
@pytest.mark.parametrize("kept", [0, 50])
def test_empty_partitions(case, kept):
    (template, columns), frame = CASES[case], table()
    frame["row"] = np.arange(len(frame))
    parts = dd.from_pandas(frame, 6)
    result = score(parts[parts.row >= len(frame) - kept], template=template, **columns)
    assert_single_pass(result, template, frame[len(frame) - kept :], columns)


def test_only_the_templates_settings_are_used():
    template = offby.Errors(**SKIP)
    template.update(0.0, 1e6)
    assert_single_pass(score(dd.from_pandas(table(), 3), template=template), template, table(), {})
    assert template.count == 1


def test_river_metrics_and_comparisons_are_templates_too():
    frame = table().dropna()
    parts, errors = dd.from_pandas(frame, 5), offby.Errors()
    errors.update_many(frame.y_true, frame.y_pred)
    assert score(parts, template=offby.river.R2()).get() == pytest.approx(errors.r2, rel=1e-12)
    models = score(parts, "y_true", ["rival", "y_pred"], offby.Comparison(["old", "new"]))
    assert models.ranking[0] == ("new", pytest.approx(errors.mae, rel=1e-12))


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"template": offby.Rolling(5)}, ValueError, "no common order"),
        ({"template": offby.Decayed(5)}, ValueError, "no common order"),
        ({"template": offby.Grouped(offby.Rolling(5)), "key": "route"}, ValueError, "common order"),
        ({"template": offby.Drift()}, ValueError, "cannot merge"),
        ({"template": offby.Errors}, TypeError, "must be an accumulator"),
        ({"y_pred": "predicted"}, ValueError, "no column 'predicted'; it has .*'rival'"),
        ({"y_pred": np.zeros(3)}, TypeError, "y_pred must name a column"),
        ({"w": ["w", "w"]}, TypeError, "w must name a column"),
        ({"y_pred": ["y_pred", "rival"]}, ValueError, "need a Comparison or MultiOutput"),
        ({"y_true": ["y_true", "rival"]}, ValueError, "need a MultiOutput"),
        ({"y_true": ["y_true", "w"], "template": offby.MultiOutput()}, ValueError, "2 columns"),
        ({"template": offby.TimeRolling("1h")}, TypeError, "cannot be fed y_true, y_pred: .* t"),
        ({"template": offby.Scores(), "key": "route"}, ValueError, "names its own columns"),
        ({"template": offby.Scores(by="shop")}, ValueError, "no column 'shop'"),
        ({"missing": -999}, TypeError, "needs a Scores"),
        ({"key": "route"}, TypeError, "cannot be fed y_true, y_pred, key"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(arguments, kind, message):
    def never(partition):
        raise AssertionError("a partition was read")

    with pytest.raises(kind, match=message):
        score(dd.from_pandas(table(), 2).map_partitions(never, meta=table()), **arguments)


def test_a_pandas_frame_is_refused():
    with pytest.raises(TypeError, match="must be a Dask DataFrame, not pandas"):
        score(table())


@pytest.mark.parametrize("case", ["errors", "all at once"])
def test_two_worker_processes(cluster, case, tmp_path):
    (template, columns), frame = CASES[case], table()
    dd.from_pandas(frame, 20).to_parquet(tmp_path)
    result = score(dd.read_parquet(tmp_path), template=template, **columns)
    assert_single_pass(result, template, frame, columns)


def test_a_workers_error_names_the_column_and_the_place(cluster):
    frame = table().fillna({"y_pred": 0.0})
    frame.loc[307, "rival"] = np.inf
    with pytest.raises(ValueError, match=r"^partition 2, row 7: column 'rival' is infinite"):
        score(dd.from_pandas(frame, 4), y_pred="rival")


def test_a_worker_killed_in_mid_run_loses_and_repeats_nothing(cluster, tmp_path):
    (template, columns), frame = CASES["all at once"], table()
    marker, here = str(tmp_path / "killed"), os.getpid()

    def die_once(partition):
        if 300 in partition.index and os.getpid() != here and not Path(marker).exists():
            Path(marker).write_text(str(os.getpid()))
            os._exit(1)
        return partition

    workers = set(cluster.run(os.getpid).values())
    parts = dd.from_pandas(frame, 40)
    result = score(parts.map_partitions(die_once, meta=parts._meta), template=template, **columns)
    assert len(workers) == 2
    assert int(Path(marker).read_text()) in workers
    assert_single_pass(result, template, frame, columns)


def test_a_users_metric_reaches_other_processes(cluster):
    parts, template = dd.from_pandas(table(), 20), offby.Grouped(offby.Errors(OVER, **SKIP))
    assert_same_scores(offby.score(parts, **SCORINGS["steps"]), table(), SCORINGS["steps"])
    result = score(parts, template=template, key="route")
    assert_single_pass(result, template, table(), {"key": "route"})


def test_drift_on_time():
    assert_drift_is_that_of_one_pass(lambda frame: dd.from_pandas(frame, 7, sort=False), score)
