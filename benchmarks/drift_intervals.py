"""How often does a 95% interval ever miss the truth, when it is read again and again?"""

from collections.abc import Iterator

import numpy as np

from benchmarks.drift_noise import FAMILIES, Floats, stream
from benchmarks.harness import Result
from offby.inference import Comparison, Intervals

RUNS = 400
LENGTH = 20_000
NOISES = (*FAMILIES, "GARCH(0.1, 0.85)", "stochastic volatility", "moving average of 24")
OUTCOMES = ("MAE missed", "RMSE missed", "False winner", "RMSE interval given at the end")


def truth(noise: str) -> tuple[float, float]:
    """MAE and RMSE. The variance is 1 by construction, unless the errors are rounded."""
    errors = stream(noise, 10**6, 4_000_000)
    return np.abs(errors).mean(), np.sqrt(np.mean(errors**2)) if noise == "discrete" else 1.0


def outcomes(noise: str, runs: int, every: int = 20) -> Floats:
    """The share of runs with each of `OUTCOMES`, reading after `every` samples."""
    mae, rmse = truth(noise)
    zeros, results = np.zeros(every), np.zeros((runs, len(OUTCOMES)), bool)
    for seed, result in enumerate(results):
        ours, rival = (stream(noise, 2 * seed + k, LENGTH).reshape(-1, every) for k in (0, 1))
        intervals, comparison = Intervals(), Comparison(["a", "b"])
        for errors, others in zip(ours, rival, strict=True):
            intervals.update_many(zeros, errors)
            comparison.update_many(zeros, (errors, others))
            for k, (found, true) in enumerate(((intervals.mae, mae), (intervals.rmse, rmse))):
                if found.low > true or found.high < true:
                    result[k] = True
            if comparison.winner:
                result[2] = True
        result[3] = intervals.rmse.reason is None
    return results.mean(axis=0)


def run() -> Iterator[Result]:
    for noise in NOISES:
        for outcome, share in zip(OUTCOMES, outcomes(noise, RUNS), strict=True):
            yield Result(f"{outcome}, {noise}", 100 * share, unit="% of runs")
