"""Forecasts scored against a separate file of actuals, beside DuckDB's own query for the same.

Both start from the files and a new connection, and compute the twelve default metrics. The query
neither counts unmatched rows nor looks for repeated labels. OFFBY_SERIES sets the size.
"""

import math
import os
import tempfile
from pathlib import Path

import duckdb

import offby
from benchmarks.harness import compare

SERIES = int(os.environ.get("OFFBY_SERIES", 10_000))
DAYS = 100

ROWS_SQL = f"""
SELECT 'series-' || i // {DAYS} AS series, DATE '2024-01-01' + (i % {DAYS})::INTEGER AS ds,
       md5(i::VARCHAR) AS request, hash(i) // 2 AS number,
       50 + hash(i) % 30000 / 100 AS y_true,
       y_true + hash(i, 1) % 2000 / 100 - 9 AS y_pred
FROM range({SERIES * DAYS}) AS rows(i)
"""
QUERY = """
SELECT avg(e * e), avg(abs(e)), max(abs(e)), avg(e), var_pop(e), avg(abs(e / nullif(y, 0))),
       avg(2 * abs(e) / (abs(y) + abs(p))), avg(abs(y)), var_pop(y)
FROM (SELECT y_true AS y, y_pred AS p, p - y AS e FROM '{forecasts}' JOIN '{actuals}' USING ({on}))
"""


def race(folder, ids, suffix):
    forecasts, actuals = Path(folder, "forecasts.parquet"), Path(folder, f"actuals.{suffix}")
    on = ", ".join(ids)
    with duckdb.connect() as connection:
        for column, path in (("y_pred", forecasts), ("y_true", actuals)):
            connection.execute(f"COPY (SELECT {on}, {column} FROM ({ROWS_SQL})) TO '{path}'")

    def ours():
        return offby.score(forecasts, labels=actuals, id=ids).total().mse

    def theirs():
        with duckdb.connect() as connection:
            query = QUERY.format(forecasts=forecasts, actuals=actuals, on=on)
            return connection.sql(query).fetchall()[0][0]

    assert math.isclose(ours(), theirs())
    work = f"`offby.score`, {SERIES * DAYS:,} rows joined to {suffix} by {' and '.join(ids)}"
    return compare(work, ours, {"DuckDB": theirs}, items=SERIES * DAYS, target=1 / 1.2)


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield race(folder, ["series", "ds"], "parquet")
        yield race(folder, ["series", "ds"], "csv")
        yield race(folder, ["request"], "parquet")
        yield race(folder, ["request"], "csv")
        yield race(folder, ["number"], "parquet")
