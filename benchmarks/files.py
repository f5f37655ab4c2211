"""`offby score` from start to finish, beside the scripts that it replaces.

Each contender is a fresh process that writes the same figures: the counts and the twelve default
metrics, as a JSON line for each segment, worst first. Install offby from a wheel, since an editable
install looks for changes at every start. OFFBY_ROWS sets the size of the files.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from benchmarks.harness import Result

ROWS = int(os.environ.get("OFFBY_ROWS", 10_000_000))
ROUNDS = 3

ROWS_SQL = """
SELECT 'route-' || hash(i) % {routes} AS route, to_timestamp(1700000000 + i // 10) AS t,
       CASE WHEN hash(i, 1) % 50 > 0 THEN y END AS y_true, round(y + 20 * random() - 9, 3) AS y_pred
FROM (SELECT i, round(50 + 300 * random(), 3) AS y FROM range({rows}) AS rows(i))
"""
DUCKDB = """
import sys, duckdb
path, *by = sys.argv[1:]
duckdb.sql(f'''SET enable_progress_bar = false; COPY (
    SELECT {"".join(f"{name} AS key, " for name in by)}count(e) AS n, count(*) - n AS skipped,
           avg(e * e) AS mse, sqrt(mse) AS rmse, avg(abs(e)) AS mae, max(abs(e)) AS max_error,
           avg(e) AS bias, stddev_pop(e) AS std, avg(abs(e / nullif(y, 0))) AS mape,
           count_if(y = 0) AS zero_targets, avg(2 * abs(e) / (abs(y) + abs(p))) AS smape,
           mae / avg(abs(y)) AS wape, rmse / avg(abs(y)) AS nrmse, 1 - mse / var_pop(y) AS r2,
           1 - std * std / var_pop(y) AS explained_variance
    FROM (SELECT *, y_true AS y, y_pred AS p, p - y AS e FROM '{path}')
    GROUP BY ({", ".join(by)}) ORDER BY rmse DESC
) TO '/dev/stdout' (FORMAT json)''')
"""
POLARS = """
import sys, polars as pl
path, *by = sys.argv[1:]
y, p, c = pl.col("y_true"), pl.col("y_pred"), pl.col
e = p - y
readers = {"csv": pl.scan_csv, "gz": pl.scan_csv, "jsonl": pl.scan_ndjson}
rows = readers.get(path.rpartition(".")[2], pl.scan_parquet)(path)
(rows.group_by(by).agg if by else rows.select)(
    n=e.count(), skipped=e.null_count(), mse=(e * e).mean(), mae=e.abs().mean(),
    max_error=e.abs().max(), bias=e.mean(), std=e.std(0), mape=(e / y).abs().mean(),
    zero_targets=(y == 0).sum(), smape=(2 * e.abs() / (y.abs() + p.abs())).mean(),
    size=y.abs().mean(), spread=y.var(0),
).with_columns(
    rmse=c("mse").sqrt(), wape=c("mae") / c("size"), nrmse=c("mse").sqrt() / c("size"),
    r2=1 - c("mse") / c("spread"), explained_variance=1 - c("std") ** 2 / c("spread"),
).drop("size", "spread").sort("rmse", descending=True).collect(engine="streaming").write_ndjson(
    sys.stdout.buffer
)
"""
PANDAS = """
import json, sys, pandas as pd
from sklearn import metrics as m
frame = pd.read_csv(sys.argv[1], usecols=["y_true", "y_pred"], engine="pyarrow").dropna()
y, p = frame.y_true.to_numpy(), frame.y_pred.to_numpy()
e = p - y
m.mean_absolute_error(y, p), m.max_error(y, p), m.mean_absolute_percentage_error(y, p)
m.r2_score(y, p), m.explained_variance_score(y, p), e.mean(), e.std(), abs(y).mean()
(2 * abs(e) / (abs(y) + abs(p))).mean()
print(json.dumps({"rmse": m.root_mean_squared_error(y, p)}))
"""
QUICK_PEERS = {"Polars": POLARS, "DuckDB": DUCKDB}
# A child's peak memory starts at its parent's, so a small go-between starts the one measured.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def score(*arguments):
    return ["-m", "offby", "score", *arguments, "--json"]


def write(path, rows, routes=200):
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"COPY ({ROWS_SQL.format(rows=rows, routes=routes)}) TO '{path}'")
    return path


def race(work, ours, peers, target=None, prepare=lambda: None):
    """Beside the quickest of the commands `peers`, once the answers are seen to agree."""
    commands = {"offby": ours, **peers}
    best, answers = dict.fromkeys(commands, math.inf), {}
    for _ in range(ROUNDS):
        prepare()
        for name, command in commands.items():
            start = time.perf_counter()
            answers[name] = python(*command)
            best[name] = min(best[name], 1e3 * (time.perf_counter() - start))
    mine, *theirs = (answer.splitlines() for answer in answers.values())
    for lines in theirs:
        assert len(lines) == len(mine)
        assert math.isclose(json.loads(lines[0])["rmse"], json.loads(mine[0])["rmse"])
    quickest = min(peers, key=best.get)
    return Result(f"`offby score`, {work}", best["offby"], quickest, best[quickest], target, "ms")


def scripts(peers, *arguments):
    return {name: ["-c", code, *arguments] for name, code in peers.items()}


def peak_megabytes(command):
    peak = int(python("-c", PEAK, sys.executable, *command))
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def large_files(folder):
    for suffix, rows in (("parquet", ROWS), ("csv", ROWS // 2)):
        path, work = write(Path(folder, f"a.{suffix}"), rows, 15_000), f"{rows:,} rows of {suffix}"
        yield race(work, score(path), scripts(QUICK_PEERS, path), 0.9)
        peers = scripts({"DuckDB": DUCKDB}, path, "route")
        yield race(f"{work}, `--by` with 15,000 segments", score(path, "--by=route"), peers, 1)
        for times, label in ((1, work), (5, f"{work} five times over")):
            peak = peak_megabytes(score(*[path] * times))
            yield Result(f"`offby score`, {label}, peak memory", peak, unit="MB")
    yield race(work, score(path), scripts({"pandas with scikit-learn": PANDAS}, path))


def other_shapes(folder):
    for suffix in ("csv", "parquet"):
        first = write(Path(folder, f"part-0.{suffix}"), 5000)
        for i in range(1, 300):
            shutil.copy(first, Path(folder, f"part-{i}.{suffix}"))
    rows = ROWS // 5
    for work, path in (
        ("1,000 rows of csv", write(Path(folder, "small.csv"), 1000)),
        ("300 files of 5,000 rows of csv", Path(folder, "part-*.csv")),
        ("300 files of 5,000 rows of parquet", Path(folder, "part-*.parquet")),
        (f"{rows:,} rows of JSON Lines", write(Path(folder, "a.jsonl"), rows)),
        (f"{rows:,} rows of gzipped csv", write(Path(folder, "a.csv.gz"), rows)),
    ):
        yield race(work, score(path), scripts(QUICK_PEERS, path), 0.9)


def nightly(folder, suffix, rows):
    """Each round starts from the state of 99 files, and finds a hundredth."""
    pattern, state, before = (Path(folder, n) for n in (f"day-*.{suffix}", "state", "before"))
    first = write(Path(folder, f"day-00.{suffix}"), rows)
    for day in range(1, 99):
        Path(folder, f"day-{day:02}.{suffix}").hardlink_to(first)
    python(*score(pattern, "--by=route", f"--state={before}"))
    write(Path(folder, f"day-99.{suffix}"), rows)
    return race(
        f"`--by` and `--state`, 1 new file of 100, each {rows:,} rows of {suffix}",
        score(pattern, "--by=route", f"--state={state}"),
        scripts(QUICK_PEERS, pattern, "route"),
        10,
        lambda: shutil.copy(before, state),
    )


def run():
    for jobs in (large_files, other_shapes):
        with tempfile.TemporaryDirectory() as folder:
            yield from jobs(folder)
    for suffix, rows in (("csv", ROWS // 200), ("csv", ROWS // 20), ("parquet", ROWS // 10)):
        with tempfile.TemporaryDirectory() as folder:
            yield nightly(folder, suffix, rows)
