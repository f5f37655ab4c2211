from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import offby
from tests.distributed.single_pass import (
    CASES,
    SCORINGS,
    assert_drift_is_that_of_one_pass,
    assert_same_scores,
    assert_single_pass,
    table,
)

pytest.importorskip("pyspark")
score = pytest.importorskip("offby.spark").score


def partitioned(spark, frame, partitions):
    """The rows in their order, cut into so many partitions."""
    rows = pa.Table.from_pandas(frame.assign(row=np.arange(len(frame))), preserve_index=False)
    return (
        spark.createDataFrame(rows)
        .repartitionByRange(partitions, "row")
        .sortWithinPartitions("row")
    )


@pytest.mark.parametrize(
    ("case", "partitions"),
    [("weighted", 1), ("null keys", 2), ("outputs", 3), ("all at once", 18)],
)
def test_local_spark(spark, case, partitions):
    (template, columns), frame = CASES[case], table()
    result = score(partitioned(spark, frame, partitions), template=template, **columns)
    assert_single_pass(result, template, frame, columns)


@pytest.mark.parametrize("case", ["overflow", "steps"])
def test_offby_score_takes_a_spark_frame_whatever_the_sessions_zone(spark, case):
    result = offby.score(partitioned(spark, table(), 3), **SCORINGS[case])
    assert_same_scores(result, table(), SCORINGS[case])


@pytest.mark.parametrize(
    ("literal", "start"),
    [
        ("timestamp'2024-03-10 05:45:00'", datetime(2024, 3, 10, 0, 0, tzinfo=UTC)),
        ("timestamp_ntz'2024-03-10 05:45:00'", datetime(2024, 3, 10, 5, 45, tzinfo=UTC)),
        ("date'2024-03-10'", datetime(2024, 3, 10, tzinfo=UTC)),
    ],
)
def test_only_a_zoned_time_depends_on_the_sessions_zone(spark, literal, start):
    frame = spark.sql(f"select 1 y_true, 3 y_pred, {literal} t")
    assert score(frame, template=offby.TimeRolling("1h"), t="t").history()[-1]["start"] == start


def test_decimals_and_awkward_names(spark):
    frame = spark.sql(
        "select 1.25 `a.b`, 2.75f `c``d e`, cast(9007199254740993 as decimal(18, 0)) `k*`"
    )
    result = score(frame, "a.b", "c`d e", offby.Grouped(offby.Errors()), key="k*")
    assert result[9007199254740993].bias == 1.5


def test_no_rows(spark):
    assert score(spark.sql("select 1 y_true, 2 y_pred where false")).count == 0


def test_a_workers_error_names_the_column_and_the_place(spark, tmp_path):
    pq.write_table(pa.table({"y_true": [1.0] * 99, "p": [2.0] * 98 + [None]}), tmp_path / "f")
    with pytest.raises(ValueError, match=r"^partition 0, row 98: column 'p' is missing"):
        score(spark.read.parquet(str(tmp_path / "f")), y_pred="p")
    with pytest.raises(TypeError, match=r"^partition 0, row 0: column 'y_pred' must be a number"):
        score(spark.sql("select 1 y_true, 'high' y_pred"))


def test_sparks_own_errors_pass_through(spark):
    frame = spark.range(2).selectExpr("id y_true", "1 / id y_pred")
    with pytest.raises(Exception, match="DIVIDE_BY_ZERO"):
        score(frame)


def test_wrong_frames_and_columns_are_refused(spark):
    with pytest.raises(ValueError, match="more than one column 'y_true'"):
        score(spark.sql("select 1 y_true, 2 y_true, 3 y_pred"))
    with pytest.raises(TypeError, match="must be a Spark DataFrame, not pandas"):
        score(table())


def test_drift_on_time(spark):
    assert_drift_is_that_of_one_pass(lambda frame: partitioned(spark, frame, 3), score)


def test_spark_connect(spark_connect):
    (template, columns), frame = CASES["all at once"], table()
    result = score(partitioned(spark_connect, frame, 18), template=template, **columns)
    assert_single_pass(result, template, frame, columns)
    scores = offby.score(partitioned(spark_connect, frame, 2), **SCORINGS["steps"])
    assert_same_scores(scores, frame, SCORINGS["steps"])
    assert score(spark_connect.sql("select 1 y_true, 2 y_pred where false")).count == 0
    with pytest.raises(TypeError, match=r"^partition 0, row 0: column 'y_pred' must be a number"):
        score(spark_connect.sql("select 1 y_true, 'high' y_pred"))
