"""`offby watch` on 2 million predictions and their labels, beside DuckDB and Flink SQL.

Each side is a whole process that reads the same two JSON Lines files, and gives the error of 1,000
segments by the hour. offby also keeps its history, drift and commits. For the Flink row, set
OFFBY_FLINK_PYTHON to an interpreter that has apache-flink, and have Java on the path.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import offby
from benchmarks.harness import Result
from benchmarks.monitor import SEGMENTS, START

SPAN = 7 * 86400

DUCKDB = """
import duckdb
duckdb.sql('''COPY (
    SELECT route, floor(p.t / 3600) AS hour, count(*) AS n, sqrt(avg((y_pred - y_true) ** 2)),
           avg(abs(y_pred - y_true)), avg(y_pred - y_true)
    FROM read_ndjson('predictions.jsonl') p JOIN read_ndjson('labels.jsonl') USING (id)
    GROUP BY ALL) TO 'duckdb.csv' ''')
"""

FLINK = """
import os
from pyflink.table import EnvironmentSettings, TableEnvironment

flink = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
flink.get_config().set("parallelism.default", "1")  # one file is one split
for name, columns in [("predictions", "route STRING, y_pred DOUBLE"), ("labels", "y_true DOUBLE")]:
    flink.execute_sql(f'''CREATE TABLE {name} (id STRING, t DOUBLE, {columns},
        ts AS TO_TIMESTAMP_LTZ(CAST(t * 1000 AS BIGINT), 3), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'filesystem', 'format' = 'json',
        'path' = '{os.getcwd()}/{name}.jsonl')''')
flink.execute_sql(f'''CREATE TABLE errors (route STRING, w TIMESTAMP(3), n BIGINT, rmse DOUBLE,
    mae DOUBLE, bias DOUBLE) WITH ('connector' = 'filesystem', 'format' = 'csv',
    'path' = '{os.getcwd()}/flink')''')
flink.execute_sql('''CREATE VIEW pairs AS SELECT route, p.ts, y_pred - y_true AS e
    FROM predictions p, labels l
    WHERE p.id = l.id AND l.ts BETWEEN p.ts AND p.ts + INTERVAL '2' HOUR''')
flink.execute_sql('''INSERT INTO errors
    SELECT route, window_start, COUNT(*), SQRT(AVG(e * e)), AVG(ABS(e)), AVG(e)
    FROM TABLE(TUMBLE(TABLE pairs, DESCRIPTOR(ts), INTERVAL '1' HOUR))
    GROUP BY route, window_start, window_end''').wait()
"""


def write(folder, n):
    """A week of trips. Each is labelled as it ends, 5 to 60 minutes later."""
    rng = np.random.default_rng(0)
    t, minutes = START + np.sort(rng.uniform(0, SPAN, n)), rng.uniform(5, 60, n)
    ids, routes = rng.permutation(n) + 10**8, rng.integers(SEGMENTS, size=n)
    order = np.argsort(t + 60 * minutes)
    logs = {
        "predictions": (
            '{"id":"order-%d","t":%.3f,"route":"route-%d","y_pred":%.2f}\n',
            [ids, t, routes, minutes + rng.normal(0, 3, n)],
        ),
        "labels": (
            '{"id":"order-%d","t":%.3f,"y_true":%.1f}\n',
            [column[order] for column in (ids, t + 60 * minutes, minutes)],
        ),
    }
    for name, (form, columns) in logs.items():
        rows = zip(*(column.tolist() for column in columns), strict=True)
        (folder / f"{name}.jsonl").write_text("".join(form % row for row in rows))


def seconds(folder, *command):
    for output in ("state", "flink"):
        shutil.rmtree(folder / output, ignore_errors=True)
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def run(n=2_000_000, rounds=3):
    watch = [sys.executable, "-m", "offby", "watch", "predictions.jsonl", "labels.jsonl"]
    watch += ["--state", "state", "--until-end", "--id", "id", "--time", "t", "--by", "route"]
    with tempfile.TemporaryDirectory() as name:
        write(folder := Path(name), n)
        turns = [
            (seconds(folder, sys.executable, "-c", DUCKDB), seconds(folder, *watch))
            for _ in range(rounds)
        ]
        assert offby.load(folder / "state").count == n
        duckdb, ours = np.min(turns, axis=0)
        work = f"`offby watch`: {n:,} predictions joined to labels, 1,000 segments"
        yield Result(work, ours, "DuckDB's batch query", duckdb, target=0.2, unit="s")
        if python := os.environ.get("OFFBY_FLINK_PYTHON"):
            flink = seconds(folder, python, "-c", FLINK)
            rows = [row for part in (folder / "flink").iterdir() for row in part.open()]
            assert sum(int(row.split(",")[2]) for row in rows) == n
            yield Result(work, ours, "Flink SQL", flink, target=12, unit="s")
