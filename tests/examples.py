"""One filled object of each core kind. tests/fixtures/v1 holds what format 1 made of them."""

import offby

NAMES = ["rmse", "mape", "std", "r2", "pearson", "pinball:0.9", "p95"]
Y, P, W = [10, 0, 30, None, 25, 14], [12, 1, 26, 5, 25.5, 17], [1, 2, 0.5, 1, 1, 3]
T = [100, 161, 130, 170, 10, 175]
KEYS = ["a", 7, ("b", None), "a", None, "c"]


def _filled(accumulator, **where):
    accumulator.update_many(Y, P, W, **where)
    return accumulator


def _outputs():
    outputs = offby.MultiOutput(offby.Errors(NAMES))
    outputs.update_many([[1, 10], [2, 20], [4, 35]], [[2, 10], [3, 26], [3, 30]])
    return outputs


LOGS = ["rmsle", "mape", "pearson", "huber:2", "p95"]
SKIP = {"on_invalid": "skip"}
EXAMPLES = {
    "errors": lambda: _filled(offby.Errors(**SKIP)),
    "errors-on-request": lambda: _filled(offby.Errors(NAMES, **SKIP)),
    "rolling": lambda: _filled(offby.Rolling(3, NAMES, **SKIP)),
    "time-rolling": lambda: _filled(offby.TimeRolling("1m", "10s", NAMES, **SKIP), t=T),
    "decayed-by-samples": lambda: _filled(offby.Decayed(2.5, NAMES, **SKIP)),
    "decayed-by-time": lambda: _filled(offby.Decayed("1m", NAMES, **SKIP), t=T),
    "grouped": lambda: _filled(offby.Grouped(offby.TimeRolling("2m", **SKIP), 4), key=KEYS, t=T),
    "errors-with-logs": lambda: _filled(offby.Errors(LOGS, **SKIP)),
    "decayed-with-logs": lambda: _filled(offby.Decayed("1m", LOGS, **SKIP), t=T),
    "weekly-window-with-logs": lambda: _filled(
        offby.TimeRolling("4w", "1w", LOGS, week_start="thursday", **SKIP), t=[t * 8640 for t in T]
    ),
    "grouped-errors-with-logs": lambda: _filled(
        offby.Grouped(offby.Errors(LOGS, **SKIP), 4), key=KEYS
    ),
    "multi-output": _outputs,
}
