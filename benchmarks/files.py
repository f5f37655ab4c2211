"""`offby score` from start to finish, beside its reader alone and the scripts it replaces.

Each contender is a fresh process, and each peer computes the twelve default metrics. The bare scan
streams the same columns from DuckDB and drops them. OFFBY_ROWS sets the size of the files.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.harness import Result

ROWS = int(os.environ.get("OFFBY_ROWS", 20_000_000))
ROUNDS = 7

ROWS_SQL = """
SELECT 'route-' || hash(i) % {routes} AS route, to_timestamp(1700000000 + i // 10) AS t,
       CASE WHEN hash(i, 1) % 50 > 0 THEN y END AS y_true, round(y + 20 * random() - 9, 3) AS y_pred
FROM (SELECT i, round(50 + 300 * random(), 3) AS y FROM range({rows}) AS rows(i))
"""
CONNECT = """
import sys, duckdb
duckdb.sql("SET enable_progress_bar = false")
path, *by = sys.argv[1:]
source = f"(SELECT {', '.join([*by, 'y_true', 'y_pred'])} FROM '{path}')"
"""
SCAN = CONNECT + "for _ in duckdb.sql(f'FROM {source}').to_arrow_reader(1 << 16): pass"
DUCKDB = (
    CONNECT
    + """
figures = duckdb.sql(f'''
    SELECT avg(e * e), avg(abs(e)), max(abs(e)), avg(e), var_pop(e), avg(abs(e / nullif(y, 0))),
           avg(2 * abs(e) / (abs(y) + abs(p))), avg(abs(y)), var_pop(y)
    FROM (SELECT *, y_true AS y, y_pred AS p, p - y AS e FROM {source}) WHERE e IS NOT NULL
    GROUP BY ({", ".join(by)})
''').fetchall()
print(max(figures)[0] ** 0.5)
"""
)
POLARS = """
import sys, polars as pl
path, *by = sys.argv[1:]
y, p = pl.col("y_true"), pl.col("y_pred")
e = p - y
readers = {"csv": pl.scan_csv, "gz": pl.scan_csv, "jsonl": pl.scan_ndjson}
rows = readers.get(path.rpartition(".")[2], pl.scan_parquet)(path).drop_nulls([y, p])
figures = (rows.group_by(by).agg if by else rows.select)(
    mse=(e * e).mean(), mae=e.abs().mean(), top=e.abs().max(), bias=e.mean(), var=e.var(0),
    mape=(e / y).abs().mean(), smape=(2 * e.abs() / (y.abs() + p.abs())).mean(),
    size=y.abs().mean(), spread=y.var(0),
).collect(engine="streaming")
print(figures["mse"].max() ** 0.5)
"""
PANDAS = """
import sys, pandas as pd
from sklearn import metrics as m
path, names = sys.argv[1], ["y_true", "y_pred"]
read = pd.read_csv(path, usecols=names, engine="pyarrow") if path.endswith("csv") else None
frame = (pd.read_parquet(path, columns=names) if read is None else read).dropna()
y, p = frame.y_true.to_numpy(), frame.y_pred.to_numpy()
e = p - y
m.mean_absolute_error(y, p), m.max_error(y, p), m.mean_absolute_percentage_error(y, p)
m.r2_score(y, p), m.explained_variance_score(y, p), e.mean(), e.std(), abs(y).mean()
(2 * abs(e) / (abs(y) + abs(p))).mean()
print(m.root_mean_squared_error(y, p))
"""
QUICK_PEERS = {"Polars": POLARS, "DuckDB": DUCKDB}
PEERS = QUICK_PEERS | {"pandas with scikit-learn": PANDAS}
# A child's peak memory starts at its parent's, so a small go-between starts the one measured.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def score(*paths):
    return ["-m", "offby", "score", *paths, "--json"]


def write(path, rows, routes=200):
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"COPY ({ROWS_SQL.format(rows=rows, routes=routes)}) TO '{path}'")
    return path


def race(path, peers, *by):
    """Each contender's best milliseconds, once their answers are seen to agree."""
    commands = {"offby": [*score(path), *(f"--by={column}" for column in by)]}
    commands |= {name: ["-c", code, path, *by] for name, code in peers.items()}
    best, answers = dict.fromkeys(commands, math.inf), {}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            start = time.perf_counter()
            answers[name] = python(*command)
            best[name] = min(best[name], 1e3 * (time.perf_counter() - start))
    rmse = json.loads(answers["offby"].splitlines()[0])["rmse"]  # the worst segment comes first
    assert all(math.isclose(float(answers[name]), rmse) for name in PEERS.keys() & best), answers
    return best


def peak_megabytes(command):
    peak = int(python("-c", PEAK, sys.executable, *command))
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def beside_the_quickest(work, path, *by):
    best = race(path, QUICK_PEERS, *by)
    name = min(QUICK_PEERS, key=best.get)
    return Result(work, best["offby"], name, best[name], unit="ms")


def other_shapes(folder):
    rows = ROWS // 10
    for suffix in ("csv", "parquet"):
        for i in range(300):
            write(Path(folder, f"part-{i}.{suffix}"), 5000)
    for label, *arguments in (
        ("300 files of 5,000 rows, csv", Path(folder, "part-*.csv")),
        ("300 files of 5,000 rows, parquet", Path(folder, "part-*.parquet")),
        (f"{rows:,} rows of JSON Lines", write(Path(folder, "a.jsonl"), rows)),
        (f"{rows:,} rows of gzipped csv", write(Path(folder, "a.csv.gz"), rows)),
        (
            f"{5 * rows:,} rows of parquet, `--by` with 20,000 segments",
            write(Path(folder, "a.parquet"), 5 * rows, 20_000),
            "route",
        ),
    ):
        yield beside_the_quickest(f"`offby score`, {label}", *arguments)


def run():
    with tempfile.TemporaryDirectory() as folder:
        for suffix, rows in [("csv", ROWS // 2), ("parquet", ROWS), ("csv", 1000)]:
            path = write(Path(folder, f"{rows}.{suffix}"), rows)
            work = f"`offby score`, {rows:,} rows of {suffix}"
            best = race(path, PEERS | {"scan": SCAN})
            ours = best["offby"]
            if rows > 1000:
                yield Result(work, ours, "DuckDB's bare scan", best["scan"], 1 / 1.2, "ms")
                yield Result(f"{work}, peak memory", peak_megabytes(score(path)), unit="MB")
            for name in PEERS:
                yield Result(work, ours, name, best[name], unit="ms")
            if rows > 1000:
                yield beside_the_quickest(f"{work}, `--by`", path, "route")
            if suffix == "parquet":
                peak = peak_megabytes(score(*[path] * 5))
                yield Result(f"{work}, five times over, peak memory", peak, unit="MB")
        yield from other_shapes(folder)
