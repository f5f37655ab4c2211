# cython: nonecheck=True
"""One event, as it passes from the decoder through the join to the history.

Inside the monitor a time is a float that holds whole microseconds, so that it can be infinite.
"""

from typing import Any

import numpy as np

_NAN = float("nan")
# In place of a prediction that the event does not name. One that is null or invalid is NaN.
ABSENT = float("inf")


class Event:
    """Filled anew for each message, so that the hot loop allocates nothing of its own.

    `y_preds` belongs to the models from number `model` on. `t` is the event's own time, and NaN
    for a label without one; `at` is when its source delivered it. Once it is a pair, `t` is the
    prediction's time and `at` is when the pair became whole. `low` and `high` stand for the id.
    """

    def __init__(self, width: int) -> None:
        self.y_preds: Any = np.full(width, _NAN).data
        self.width = width
        self.y_true = self.t = self.at = _NAN
        self.w = 1.0
        self.model = self.low = self.high = 0
        self.key: Any = None
        self.id: Any = None
        self.version: Any = None
        self.has_prediction = self.has_label = False

    def set_prediction(self, y_preds: list[float], w: float, key: Any) -> None:
        for i in range(self.width):
            value = y_preds[i]
            self.y_preds[i] = _NAN if value == ABSENT else value
        self.w, self.key = w, key
        self.has_prediction, self.has_label = True, False

    def set_label(self, y_true: float) -> None:
        self.y_true = y_true
        self.has_prediction, self.has_label = False, True


class Receiver:
    """Takes what a join finds. The event is the join's own, and is filled again afterwards."""

    def predicted(self, event: Event, n: int) -> None:
        """A new prediction, or with `n` of -1, one that an earlier event has replaced."""

    def paired(self, event: Event) -> None:
        """A pair that can no longer change."""
