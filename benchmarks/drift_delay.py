"""How soon is a change found, beside ADWIN tuned to each noise and the same false-alarm rate?"""

from collections.abc import Iterator

import numpy as np
from river.drift import ADWIN

from benchmarks.drift_noise import CHANGE_AT, DEGRADATIONS, FAMILIES, Floats, stream
from benchmarks.harness import Result
from offby.inference import Drift

RUNS = 150
LONGEST = 20_000
FALSE_ALARM_EVERY = 100_000
TUNING_STREAMS = 20


def drift_delay(errors: Floats) -> float:
    """Samples from the change to the alarm. NaN if a false alarm came first."""
    drift = Drift(tolerance=0)
    drift.update_many(np.zeros(errors.size), errors)
    alarm = drift.episodes[0].raised_at if drift.episodes else errors.size - 1
    return alarm + 1 - CHANGE_AT if alarm >= CHANGE_AT else np.nan


def adwin_alarms(losses: Floats, delta: float) -> Iterator[int]:
    detector = ADWIN(delta)
    for position, loss in enumerate(memoryview(losses)):
        detector.update(loss)
        if detector.drift_detected:
            yield position


def adwin_delay(losses: Floats, delta: float) -> float:
    alarm = next(adwin_alarms(losses, delta), losses.size - 1)
    return alarm + 1 - CHANGE_AT if alarm >= CHANGE_AT else np.nan


def tune(family: str, power: int) -> float | None:
    """The largest `delta` that keeps ADWIN within the budget on this noise, if any does."""
    quiet = [
        np.abs(stream(family, 10_000 + seed, FALSE_ALARM_EVERY)) ** power
        for seed in range(TUNING_STREAMS)
    ]

    def is_quiet(delta: float) -> bool:
        alarms = (alarm for losses in quiet for alarm in adwin_alarms(losses, delta))
        return all(count < TUNING_STREAMS for count, _ in enumerate(alarms))

    loud, calm, best = np.log(0.01), np.log(690), None  # bisected in log(-log(delta))
    for _ in range(8):
        middle = (loud + calm) / 2
        if is_quiet(delta := float(np.exp(-np.exp(middle)))):
            calm, best = middle, delta
        else:
            loud = middle
    return best


def delays(family: str, runs: int) -> tuple[Floats, Floats]:
    """The mean delay for each degradation: ours, and ADWIN's on the input that suits it best."""
    tuned = {power: delta for power in (1, 2) if (delta := tune(family, power))}
    table = np.empty((1 + len(tuned), len(DEGRADATIONS), runs))
    for column, change in enumerate(DEGRADATIONS):
        for seed in range(runs):
            errors = stream(family, seed, CHANGE_AT + LONGEST, change)
            peers = [adwin_delay(np.abs(errors) ** power, delta) for power, delta in tuned.items()]
            table[:, column, seed] = drift_delay(errors), *peers
    ours, *adwin = np.nanmean(table, axis=2)
    return ours, min(adwin, key=lambda row: np.log(row).sum())


def run() -> Iterator[Result]:
    rows = []
    for family in FAMILIES:
        rows.append(delays(family, RUNS))
        for change, ours, peer in zip(DEGRADATIONS, *rows[-1], strict=True):
            yield Result(f"Delay, {family}, {change}", ours, "tuned ADWIN", peer, unit="samples")
    logs = np.log(rows)
    without_bias = np.delete(logs, list(DEGRADATIONS).index("bias"), axis=2)
    for work, cells, target in (("", logs, 2), (", without bias", without_bias, None)):
        ours, peer = np.exp(cells.mean(axis=(0, 2)))
        yield Result(f"Delay, geometric mean{work}", ours, "tuned ADWIN", peer, target, "samples")
