"""How long does `update_many` take per sample, with a read at the end?"""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import offby
from benchmarks.harness import compare
from benchmarks.peers import kll_sketch, pairs, with_duckdb, with_numpy, with_polars


def scoring(*columns, metrics=None, on_invalid="raise"):
    def score():
        errors = offby.Errors(metrics, on_invalid=on_invalid)
        errors.update_many(*columns)
        return errors.get(metrics[0] if metrics else "r2")

    return score


def square_sum(y, p):
    d = p - y
    return d @ d


def by_size():
    for n, target in (
        (1, None),
        (10, None),
        (100, 5),
        (1000, 5),
        (100_000, 5),
        (10**7, 10),
        (5 * 10**7, 10),
    ):
        y, p = pairs(n)
        frame = pl.DataFrame({"y": y, "p": p})
        peers = {"NumPy": lambda y=y, p=p: with_numpy(y, p), "DuckDB": with_duckdb(frame)}
        work = f"All default metrics, batch of {n:,}"
        yield compare(work, scoring(y, p), peers | with_polars(frame), items=n, target=target)
    for n, target in ((100, 1), (100_000, 2), (10**6, 2), (10**7, 2)):
        y, p = pairs(n)
        errors = offby.Errors(["rmse"])
        yield compare(
            f"RMSE only, `update_many` alone, batch of {n:,}",
            lambda y=y, p=p, errors=errors: errors.update_many(y, p),
            {"NumPy `d @ d`": lambda y=y, p=p: square_sum(y, p)},
            items=n,
            target=target,
        )


def by_form():
    forms = {
        "lists": lambda x: x.tolist(),
        "float32": lambda x: x.astype(np.float32),
        "pandas": pd.Series,
        "Polars": pl.Series,
        "Arrow": pa.array,
    }
    for label, form in forms.items():
        for n in (1, 10, 1000, 10**7):
            y, p = map(form, pairs(n, seed=n))
            peers = {"NumPy": lambda y=y, p=p: with_numpy(np.asarray(y), np.asarray(p))}
            if label != "lists" and n > 1000:
                peers |= with_polars(pl.DataFrame({"y": y, "p": p}))
            yield compare(f"From {label}, batch of {n:,}", scoring(y, p), peers, items=n)


def with_options(n=1_000_000):
    y, p = pairs(n, seed=3)
    rng = np.random.default_rng(3)
    w = rng.random(n)
    peers = {"NumPy": lambda: with_numpy(y, p, w)}
    peers |= with_polars(pl.DataFrame({"y": y, "p": p, "w": w}))
    yield compare(f"Weighted, batch of {n:,}", scoring(y, p, w), peers, items=n)

    gaps = np.where(rng.random(n) < 0.05, np.nan, y)

    def numpy_skipping():
        keep = np.isfinite(gaps) & np.isfinite(p)
        return with_numpy(gaps[keep], p[keep])

    frame = pl.DataFrame({"y": gaps, "p": p}).fill_nan(None)
    peers = {"NumPy": numpy_skipping, "DuckDB": with_duckdb(frame)} | with_polars(frame)
    yield compare("5% missing, skipped", scoring(gaps, p, on_invalid="skip"), peers, items=n)

    def huber():
        size = np.abs(p - y)
        inner = np.minimum(size, 5.0)
        return inner @ (size - 0.5 * inner)

    def pinball():
        d = y - p
        return 0.9 * d.sum() - np.minimum(d, 0).sum()

    positive = np.abs(p)
    for name, columns, peer in (
        ("rmsle", (y, positive), lambda: square_sum(np.log1p(y), np.log1p(positive))),
        ("huber:5", (y, p), huber),
        ("pinball:0.9", (y, p), pinball),
        ("within:5", (y, p), lambda: np.count_nonzero(np.abs(p - y) <= 5)),
        ("pearson", (y, p), lambda: np.corrcoef(y, p)),
    ):
        yield compare(f"`{name}`", scoring(*columns, metrics=[name]), {"NumPy": peer}, items=n)
    # ddsketch has no batch call.
    peers = {"NumPy": lambda: np.quantile(np.abs(p - y), 0.95)}
    if kll := kll_sketch():
        peers["DataSketches KLL"] = lambda: kll().update(np.abs(p - y))
    yield compare("`p95`", scoring(y, p, metrics=["p95"]), peers, items=n, target=2)


def run():
    np.seterr(all="ignore")
    yield from by_size()
    yield from by_form()
    yield from with_options()
