# cython: nonecheck=True
"""One event, as the decoder hands it to the join and to the ledger."""

import math
from typing import Any

import numpy as np


class Event:
    """Filled anew for each message, so that the hot loop allocates nothing of its own."""

    def __init__(self, models: int) -> None:
        self.y_preds: Any = np.full(models, math.nan).data
        self.y_true = math.nan
        self.w = 1.0
        self.t = math.nan
        self.key: Any = None
        self.id: Any = None
        self.has_prediction = False
        self.has_label = False

    def set_prediction(self, y_preds: list[float], w: float, key: Any) -> None:
        for model in range(len(y_preds)):
            self.y_preds[model] = y_preds[model]
        self.w, self.key = w, key
        self.has_prediction, self.has_label = True, False

    def set_label(self, y_true: float) -> None:
        self.y_true = y_true
        self.has_prediction, self.has_label = False, True
