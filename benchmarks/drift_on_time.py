"""Does the detector on time keep its budget, and catch faults in time, on made-up streams?"""

from collections.abc import Iterator

import numpy as np

from benchmarks.drift_streams import DAY, HOUR, START, by_sums, cycles, events
from benchmarks.harness import Result
from offby import Drift

RUNS = 20
RATES = (0.01, 0.1, 1, 50, 1000)


def any_start(rng: np.random.Generator) -> float:
    return START + rng.uniform(0, 7 * DAY)


def false_episodes(rate: float, seed: int, days: float = 365) -> int:
    rng = np.random.default_rng(seed)
    return by_sums(rng, rate, days, any_start(rng)).episode_count


def false_episodes_of(noise: str, seed: int) -> int:
    """A year of one event an hour, or of 0.01 a second for "t2" and for 50 "segments"."""
    rng = np.random.default_rng(seed)
    t, y, error = events(
        rng, 0.01 if noise in ("t2", "segments") else 1 / HOUR, 365, any_start(rng)
    )
    if noise == "lognormal":
        error *= rng.lognormal(0, 1, t.size)
    if noise == "t2":
        error /= np.sqrt(rng.chisquare(2, t.size) / 2)
    if noise == "wander":  # each day's level is off by 15%, and half of that carries over
        shocks = np.convolve(rng.normal(0, 0.13, 400), 0.5 ** np.arange(20))
        error *= np.exp(shocks[((t - START) // DAY).astype(int)])
    drift = Drift("28d")
    key = rng.integers(50, size=t.size) if noise == "segments" else None
    drift.update_many(y, y + error, t=t, key=key)
    return drift.episode_count


def late_label_episodes(seed: int, days: float = 40) -> int:
    """Trips that are labelled when they end, read every 20 minutes. The first to end ran short."""
    rng = np.random.default_rng(seed)
    t, _, error = events(rng, 0.05, days, any_start(rng))
    predicted = rng.uniform(20, 120, t.size)
    minutes = predicted * np.exp(error / 15)
    order = np.argsort(known := t + 60 * minutes)
    drift, wait = Drift("28d"), 60 * np.quantile(minutes, 0.99)
    edges = np.arange(t[0], t[-1], 20 * 60)
    for now, rows in zip(edges, np.split(order, known[order].searchsorted(edges)), strict=False):
        drift.update_many(minutes[rows], predicted[rows], t=t[rows])
        drift.settle(now - wait)
        drift.drifting  # noqa: B018 (a reading is what raises an episode from unsettled steps)
    return drift.episode_count


def fivefold_on_day_three(rate: float, seed: int) -> tuple[int, float]:
    """The episodes, and the minutes until the first."""
    rng = np.random.default_rng(seed)
    start = any_start(rng)
    onset = start + rng.uniform(2, 3) * DAY
    drift = by_sums(rng, rate, 40, start, lambda t: cycles(t) * np.where(t >= onset, 5, 1))
    raised = [episode.raised_time or 0.0 for episode in drift.episodes]
    return drift.episode_count, (min(raised, default=np.inf) - onset) / 60


def one_segment_doubles(day: float, seed: int) -> tuple[bool, float]:
    """Whether there was one episode that names it alone, and the hours until it was raised."""
    rng = np.random.default_rng(seed)
    t, y, error = events(rng, 0.3, day + 6, start := any_start(rng))
    key, onset = rng.integers(50, size=t.size), start + (day + rng.uniform()) * DAY
    error *= (0.5 + key / 25) * np.where((key == 7) & (t >= onset), 2, 1)
    drift = Drift("28d")
    drift.update_many(y, y + error, t=t, key=key)
    named = [[name for name, _ in episode.causes] for episode in drift.episodes]
    raised = [episode.raised_time or 0.0 for episode in drift.episodes]
    return named == [[7]], (min(raised, default=np.inf) - onset) / HOUR


def run() -> Iterator[Result]:
    for rate in RATES:
        counts = [false_episodes(rate, seed) for seed in range(RUNS)]
        yield Result(f"False episodes, {rate:g} events a second", np.mean(counts), unit="a year")
    for noise in ("normal", "lognormal", "wander", "t2", "segments"):
        counts = [false_episodes_of(noise, seed) for seed in range(RUNS)]
        yield Result(f"False episodes, slow, {noise}", np.mean(counts), unit="a year")
    late = sum(late_label_episodes(seed) for seed in range(RUNS // 5))
    yield Result(f"False episodes, late labels, {RUNS // 5 * 40} days", late, unit="in all")
    for rate in RATES[2:]:
        counts, minutes = zip(
            *(fivefold_on_day_three(rate, s) for s in range(5 * RUNS)), strict=True
        )
        work = f"Errors x5 on day 3, {rate:g} a second"
        yield Result(f"{work}, one episode", 100 * np.mean(np.equal(counts, 1)), unit="% of runs")
        yield Result(f"{work}, slowest", max(minutes), unit="minutes")
    for day in (10, 30):
        named, hours = zip(*(one_segment_doubles(day, seed) for seed in range(RUNS)), strict=True)
        work = f"One segment of 50 doubles on day {day + 1}"
        yield Result(f"{work}, named in one episode", 100 * np.mean(named), unit="% of runs")
        yield Result(f"{work}, slowest", max(hours), unit="hours")
