"""The flights, replayed with their real label times: how true is the window, and how far behind?

    python -m benchmarks.monitor_flights [FLIGHTS.parquet]

The default is the bundled sample. It has a fifteenth of the flights, so its windows are nearly
empty, and its nights are longer.
"""

import sys
from importlib.resources import files
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow.parquet as pq

from benchmarks.harness import Result, show
from offby.monitor import Monitor

HOUR = 3600


class Reading(NamedTuple):
    behind: float
    rmse: float
    truth: float


def load(path=None):
    """The columns, with times as epoch seconds and NaN for what is missing."""
    table = pq.read_table(path or files("offby") / "data/flights.parquet")
    columns = {name: table[name].to_numpy() for name in table.column_names}
    for name in ("t_pred", "t_label"):
        columns[name] = (columns[name] - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return columns


def events(flights, model="pred_champion"):
    """The predictions and the labels, each as `(time, message)` in order of time."""
    rows = zip(*(flights[name].tolist() for name in ("t_pred", model, "carrier")), strict=True)
    predictions = [(t, {"id": i, "t": t, "y_pred": p, "by": c}) for i, (t, p, c) in enumerate(rows)]
    rows = enumerate(zip(flights["t_label"].tolist(), flights["y_true"].tolist(), strict=True))
    labels = [(t, {"id": i, "t": t, "y_true": y}) for i, (t, y) in rows if t == t]
    labels.sort(key=lambda label: label[0])
    return [[(t, msgspec.json.encode(one)) for t, one in half] for half in (predictions, labels)]


def hourly_readings(flights, model="pred_champion"):
    """A monitor with all defaults, read after each hour in which an event came."""
    predictions, labels = events(flights, model)
    log = sorted(predictions + labels, key=lambda event: event[0])
    times, errors = np.array([t for t, _ in log]), flights[model] - flights["y_true"]
    monitor, start, readings = Monitor(time="t", id="id"), 0, []
    for hour in np.unique(times // HOUR + 1) * HOUR:
        stop = times.searchsorted(hour)
        monitor.feed([message for _, message in log[start:stop]])
        start, window = stop, monitor.span()
        if window.end is not None and hour <= flights["t_pred"][-1]:
            span = errors[slice(*flights["t_pred"].searchsorted([window.start, window.end]))]
            span = span[~np.isnan(span)]
            truth = np.sqrt(np.mean(span**2)) if len(span) else np.nan
            readings.append(Reading((hour - window.end) / HOUR, window.errors.rmse, truth))
    return readings


def share_true(readings):
    """Of the readings whose span has flights, those within 5% of all its flights' RMSE."""
    judged = [one for one in readings if one.truth == one.truth]
    return np.mean([abs(one.rmse - one.truth) <= 0.05 * one.truth for one in judged])


def run(path=None):
    flights = load(path)
    for model in ("pred_champion", "pred_challenger"):
        readings = hourly_readings(flights, model)
        work = f"Flights, {model}: hourly window readings within 5% of the truth (target: 95%)"
        yield Result(work, 100 * share_true(readings), unit="%")
    behind = [one.behind for one in readings]
    yield Result("How far behind the window is: median", np.median(behind), unit="h")
    yield Result("The same at most (target: 12 h)", max(behind), unit="h")


if __name__ == "__main__":
    show(run(*sys.argv[1:]))
