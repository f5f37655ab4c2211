# cython: nonecheck=True
"""Compares versions of a model that serve at the same time, whether or not they share ids."""

import math
from typing import Any

from offby.inference import Comparison
from offby.kernels import samples
from offby.kernels.locks import Lock
from offby.monitor.event import Event
from offby.summaries.stateful import Stateful

_MOST_SERVING = 8
_TOGETHER = 86400e6


class Sample:
    """A version's newest."""

    def __init__(self, model: int) -> None:
        self.model = model
        self.error = self.w = self.t = 0.0
        self.low = 0


class Versions:
    """Takes pairs in order of time, and sets each beside the one just before it of another version.

    Neighbours in time face the same conditions, so a canary is not judged against a different
    season. Shadow models' predictions for one id are such neighbours. Each sample is used once
    in a comparison, so the intervals of `Comparison` hold as they stand.
    """

    def __init__(self, names: list[str], lock: Lock) -> None:
        self.names, self.lock = names, lock
        self.serving: list[Sample] = []  # the most recent first
        self.comparisons: dict[tuple[str, str], Comparison] = {}

    def add(self, event: Event) -> None:
        if not (samples.is_valid(event.y_true, event.y_preds[0], event.w) and event.w > 0.0):
            return
        error, place = event.y_preds[0] - event.y_true, 0
        while place < len(self.serving):
            sample = self.serving[place]
            if sample.model == event.model:
                break
            if sample.model < event.model and math.fabs(event.t - sample.t) <= _TOGETHER:
                # Independent samples carry each other's weight, which changes neither mean.
                w = event.w if sample.low == event.low and event.high else event.w * sample.w
                first, second = self.names[sample.model], self.names[event.model]
                errors = (sample.error, error) if first < second else (error, sample.error)
                self.between(first, second).update(0.0, errors, w)
            place += 1
        if place or not self.serving:
            is_new = place == len(self.serving)
            self.serving.insert(0, Sample(event.model) if is_new else self.serving.pop(place))
            del self.serving[_MOST_SERVING:]
        sample = self.serving[0]
        sample.error, sample.w, sample.t, sample.low = error, event.w, event.t, event.low

    def between(self, first: str, second: str) -> Comparison:
        names = (first, second) if first < second else (second, first)
        if names not in self.comparisons:
            self.comparisons[names] = Comparison(names, on_invalid="skip")
            share_lock(self.comparisons[names], self.lock)
        return self.comparisons[names]

    def newest(self) -> Comparison | None:
        """Of the newest version that has served beside another, with the one it met most."""
        age = {name: number for number, name in enumerate(self.names)}
        found = [
            (max(age[first], age[second]), comparison.count, first, second)
            for (first, second), comparison in self.comparisons.items()
        ]
        return self.comparisons[max(found)[2:]] if found else None

    def absorb(self, other: "Versions") -> None:
        for (first, second), comparison in other.comparisons.items():
            self.between(first, second).merge(comparison)

    def content(self) -> dict[str, Any]:
        return {
            "serving": [[one.model, one.error, one.w, one.t, one.low] for one in self.serving],
            "comparisons": [[*names, one._content()] for names, one in self.comparisons.items()],
        }

    def load(self, content: dict[str, Any]) -> None:
        for model, error, w, t, low in content["serving"][:_MOST_SERVING]:
            sample = Sample(range(len(self.names)).index(model))
            sample.error, sample.w, sample.t, sample.low = (
                float(error),
                float(w),
                float(t),
                int(low),
            )
            self.serving.append(sample)
        for first, second, saved in content["comparisons"]:
            if first not in self.names or second not in self.names:
                raise ValueError("a comparison has an unknown model")
            self.between(first, second)._load(saved)


def share_lock(part: Stateful, lock: Lock) -> None:
    """Have another thread see `part` only between the monitor's batches."""
    part.lock = lock
