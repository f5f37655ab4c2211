# cython: nonecheck=True
"""Collects whole events into the columns that a batch update takes."""

from typing import Any

import numpy as np

from offby.inputs.coding import Coded
from offby.monitor.event import Event


class Pairs:
    """Keys are numbered as they come, once for all the accumulators that will take them."""

    def __init__(self, models: int, capacity: int) -> None:
        self.table: Any = np.empty((3 + models, capacity)).data
        self.codes: Any = np.empty(capacity, np.int64).data
        self.known: dict[Any, int] = {}
        self.size = 0

    def add(self, event: Event) -> None:
        self.table[0, self.size] = event.y_true
        self.table[1, self.size] = event.w
        self.table[2, self.size] = event.t
        for model in range(event.y_preds.shape[0]):
            self.table[3 + model, self.size] = event.y_preds[model]
        code = self.known.get(event.key)
        if code is None:
            code = self.known[event.key] = len(self.known)
        self.codes[self.size] = code
        self.size += 1

    def columns(self) -> tuple[Any, list[Any], Any, Coded, Any]:
        """The targets, each model's predictions, the weights (None if all 1), keys and times."""
        y_true, w, t, *y_preds = np.asarray(self.table)[:, : self.size]
        keys = Coded(np.asarray(self.codes)[: self.size], list(self.known))
        return y_true, y_preds, None if (w == 1).all() else w, keys, t
