"""Test data, and the twelve default metrics as a careful user would write them in each peer."""

import duckdb
import numpy as np
import polars as pl


def pairs(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.gamma(4.0, 40.0, n)
    return y, y + rng.standard_t(5, n) * 9 + 1


def with_numpy(y, p, w=None):
    """Each array is made once, and sums of products go through BLAS."""
    total = len(y) if w is None else w.sum()

    def mean(x):
        return (x.sum() if w is None else x @ w) / total

    def mean_square(x):
        return (x @ x if w is None else (x * w) @ x) / total

    e = p - y
    size, target = np.abs(e), np.abs(y)
    mse, mae, bias, level = mean_square(e), mean(size), mean(e), mean(target)
    variance, spread = mean_square(e - bias), mean_square(y - mean(y))
    ratios = mean(size / target), 2 * mean(size / (target + np.abs(p)))
    return mse, mae, size.max(), bias, variance, *ratios, level, spread


def polars_metrics(weighted=False):
    """The other default metrics are ratios of these, at no cost per row."""
    y, p, w = pl.col("y"), pl.col("p"), pl.col("w")
    e = p - y

    def mean(x):
        return (x * w).sum() / w.sum() if weighted else x.mean()

    def variance(x):
        return mean((x - mean(x)) ** 2) if weighted else x.var(ddof=0)

    columns = [
        *(mean(e * e), mean(e.abs()), e.abs().max(), mean(e), variance(e), mean(y.abs())),
        *(mean((e / y).abs()), mean(e.abs() / (y.abs() + p.abs())), variance(y)),
    ]
    return [column.alias(f"m{i}") for i, column in enumerate(columns)]


SQL_METRICS = """
    avg((p - y) * (p - y)), avg(abs(p - y)), max(abs(p - y)), avg(p - y), var_pop(p - y),
    avg(abs(y)), avg(abs((p - y) / y)), avg(abs(p - y) / (abs(y) + abs(p))), var_pop(y)
"""


def with_duckdb(frame, by=""):
    """The rows are loaded into DuckDB's own storage before the clock starts."""
    connection = duckdb.connect()
    connection.register("source", frame.to_arrow())
    connection.execute("CREATE TABLE samples AS FROM source")
    query = f"SELECT {SQL_METRICS} FROM samples"
    if by:
        query = f"SELECT {by}, {SQL_METRICS} FROM samples GROUP BY {by}"
    return lambda: connection.execute(query).fetchnumpy()


def with_polars(frame, by=""):
    """Both of Polars' engines, since either can be the faster."""
    lazy, metrics = frame.lazy(), polars_metrics("w" in frame.columns)
    query = lazy.group_by(by).agg(metrics) if by else lazy.select(metrics)
    return {
        "Polars": lambda: query.collect(engine="in-memory"),
        "Polars streaming": lambda: query.collect(engine="streaming"),
    }


def kll_sketch():
    """DataSketches' class, where it is installed: it has no wheel for Python 3.14."""
    try:
        from datasketches import kll_doubles_sketch
    except ModuleNotFoundError:
        return None
    return kll_doubles_sketch
