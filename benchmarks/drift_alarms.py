"""Does the detector keep its promise on noise, and stay usable on real data?"""

import os
from collections.abc import Iterator
from importlib.resources import files

import numpy as np
import pyarrow.parquet as pq

from benchmarks.drift_noise import CHANGE_AT, FAMILIES, NOISES, REFERENCE, Floats, stream
from benchmarks.harness import Result
from offby.inference import Drift

RUNS = 200
LIVE = 100_000
MODELS = ("champion", "challenger")


def watch(errors: Floats, tolerance: float) -> Drift:
    drift = Drift(tolerance=tolerance)
    drift.update_many(np.zeros(errors.size), errors)
    return drift


def false_episodes(noise: str, tolerances: tuple[float, ...], runs: int) -> Floats:
    """Per 100,000 samples, at each tolerance. The promise is at most 1."""
    streams = (stream(noise, seed, REFERENCE + LIVE) for seed in range(runs))
    counts = [[watch(errors, each).episode_count for each in tolerances] for errors in streams]
    return np.mean(counts, axis=0)


def alarms_on_improvement(family: str, runs: int) -> float:
    """The share of runs with an episode in the 20,000 samples after the errors shrink."""
    streams = (stream(family, seed, CHANGE_AT + 20_000, "x0.7") for seed in range(runs))
    watched = (watch(errors, 0).episodes for errors in streams)
    return float(np.mean([any(e.raised_at >= CHANGE_AT for e in found) for found in watched]))


def is_scale_free(family: str, seed: int) -> bool:
    errors = stream(family, seed, CHANGE_AT + 20_000, "x1.1")
    alarms = [
        [(e.onset, e.raised_at, e.cleared_at, e.kind) for e in watch(scale * errors, 0).episodes]
        for scale in (1e-3, 1, 1e4)
    ]
    return alarms[0] == alarms[1] == alarms[2]


def flights(model: str, reference: int | None = None) -> tuple[Drift, float]:
    """A detector run over the year, by default from February, and its share of summer raised."""
    table = pq.read_table(
        os.environ.get("OFFBY_FLIGHTS") or files("offby") / "data/flights.parquet"
    )
    y, p, t = (table[name].to_numpy() for name in ("y_true", f"pred_{model}", "t_pred"))
    february = int(np.isfinite(y + p)[t < np.datetime64("2013-03")].sum())
    drift = Drift(reference or february, on_invalid="skip")
    drift.update_many(y, p, t=t)
    raised = np.zeros(t.size, bool)
    for episode in drift.episodes:
        raised[episode.raised_at : episode.cleared_at] = True
    summer = (t >= np.datetime64("2013-05")) & (t < np.datetime64("2013-10"))
    return drift, float(raised[summer].mean())


def run() -> Iterator[Result]:
    for noise in NOISES:
        rates = false_episodes(noise, (0, 0.1), RUNS)
        for tolerance, rate in zip((0, 0.1), rates, strict=True):
            yield Result(
                f"False episodes, {noise}, tolerance {tolerance}", rate, unit="per 100,000"
            )
    for family in FAMILIES:
        share = alarms_on_improvement(family, 2 * RUNS)
        yield Result(f"Alarms on an improvement, {family}", 100 * share, unit="% of runs")
    same = [is_scale_free(family, seed) for family in FAMILIES for seed in range(RUNS // 4)]
    yield Result("Same alarms at scales 1e-3, 1 and 1e4", 100 * np.mean(same), unit="% of runs")
    for model in MODELS:
        drift, summer = flights(model)
        yield Result(f"Flights, {model}", drift.episode_count, unit="episodes")
        yield Result(f"Flights, {model}, raised", 100 * summer, unit="% of May to September")
        short, _ = flights(model, 5000)
        yield Result(f"Flights, {model}, 5,000 rows", short.episode_count, unit="episodes")
