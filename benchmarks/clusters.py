"""Scoring Parquet files on Dask and on Spark, beside what each offers itself."""

import math
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import compare

ROWS = 20_000_000
FILES = 8


def write(folder):
    rng = np.random.default_rng(0)
    for index in range(FILES):
        y_true = rng.lognormal(4, 0.5, ROWS // FILES)
        y_pred = y_true + rng.normal(1, 5, len(y_true))
        pq.write_table(pa.table({"y_true": y_true, "y_pred": y_pred}), f"{folder}/{index}.parquet")


def dask_expressions(frame):
    """The default metrics in one `compute`, so that the files are read once."""
    import dask

    y_true, y_pred = frame.y_true, frame.y_pred
    error = y_pred - y_true
    size, target = error.abs(), y_true.abs()
    mse, mae, largest, bias, variance, mape, smape, scale, spread = dask.compute(
        (error * error).mean(),
        size.mean(),
        size.max(),
        error.mean(),
        error.var(ddof=0),
        (size / target.where(target != 0)).mean(),
        (2 * size / (target + y_pred.abs())).fillna(0).mean(),
        target.mean(),
        y_true.var(ddof=0),
    )
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": mae,
        "max_error": largest,
        "bias": bias,
        "std": variance**0.5,
        "mape": mape,
        "smape": smape,
        "wape": mae / scale,
        "nrmse": mse**0.5 / scale,
        "r2": 1 - mse / spread,
        "explained_variance": 1 - variance / spread,
    }


def on_dask(folder):
    import dask.dataframe as dd

    import offby.dask

    frame = dd.read_parquet(folder)
    errors = offby.dask.score(frame)
    for name, value in dask_expressions(frame).items():
        assert math.isclose(errors.get(name), value, rel_tol=1e-9), name
    return compare(
        f"Dask, default metrics of {ROWS:,} Parquet rows",
        lambda: offby.dask.score(frame).to_dict(),
        {"Dask expressions": lambda: dask_expressions(frame)},
        items=ROWS,
        target=3,
    )


def on_spark(folder):
    from pyspark.ml.evaluation import RegressionEvaluator
    from pyspark.sql import SparkSession

    import offby.spark

    paths = [str(Path(offby.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    os.environ.update(
        PYTHONPATH=os.pathsep.join(filter(None, paths)),
        PYSPARK_PYTHON=sys.executable,
        SPARK_LOCAL_IP="127.0.0.1",
    )
    builder = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false")
    with builder.config("spark.ui.showConsoleProgress", "false").getOrCreate() as spark:
        frame = spark.read.parquet(folder)
        evaluator = RegressionEvaluator(labelCol="y_true", predictionCol="y_pred")
        assert math.isclose(offby.spark.score(frame).rmse, evaluator.evaluate(frame), rel_tol=1e-9)
        return compare(
            f"Spark, default metrics of {ROWS:,} Parquet rows",
            lambda: offby.spark.score(frame).to_dict(),
            {"`RegressionEvaluator`, RMSE": lambda: evaluator.evaluate(frame)},
            items=ROWS,
            target=1,
        )


def run():
    with tempfile.TemporaryDirectory() as folder:
        write(folder)
        yield on_dask(folder)
        yield on_spark(folder)
