"""Drift sample by sample: learns a reference, feeds the charts, and keeps the episodes."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inference import calibration, episode
from offby.inference.calibration import MAX_REFERENCE, MIN_REFERENCE, Calibration
from offby.inference.charts import Charts
from offby.inference.episode import MAX_EPISODES, Episode
from offby.inputs import numbers, times
from offby.kernels import native
from offby.summaries.accumulator import counter

if TYPE_CHECKING:
    from offby.summaries.accumulator import OnInvalid


class BySample:
    """The work behind a `Drift` whose reference is a count. Its caller holds the lock.

    A position counts every sample, valid or not.
    """

    charts: Charts | None
    calibrated: Calibration | None

    def __init__(
        self, reference: Any, tolerance: float, false_alarm_every: float, on_invalid: OnInvalid
    ) -> None:
        self.tolerance, self.false_alarm_every = tolerance, false_alarm_every
        self.on_invalid = on_invalid
        self.given = self.read_reference(reference)
        self.transitions = 0
        self.detected = False
        self.history: list[Episode] = []
        self._start(self.given)

    @property
    def learning(self) -> bool:
        return self.charts is None

    @property
    def warning(self) -> str | None:
        return None if self.calibrated is None else self.calibrated.warning

    @property
    def status(self) -> str:
        if self.charts is None:
            return f"learning, {self.learned:,} of {self.wanted:,}"
        return "drifting" if self.transitions % 2 else "steady"

    @property
    def episodes(self) -> list[Episode]:
        if self.transitions % 2:
            *closed, last = self.history
            return [*closed, replace(last, **self._figures())]
        return list(self.history)

    # The reference.

    def read_reference(self, reference: Any) -> int | Calibration:
        if isinstance(reference, dict) and "charts" in reference:
            return calibration.restore(reference)
        if not hasattr(reference, "__len__") or isinstance(reference, str | dict):
            return numbers.whole(reference, "reference", MIN_REFERENCE, MAX_REFERENCE)
        return self._calibrate(*calibration.errors_of(reference, self.on_invalid))

    def reset(self, reference: int | Calibration | None, position: int) -> None:
        if self.transitions % 2:
            self._end_episode(position, times.NEVER)
        self.detected = False
        self._start(self.wanted if reference is None else reference)

    def _calibrate(self, errors: Any, n_invalid: int) -> Calibration:
        return calibration.calibrate(errors, n_invalid, self.tolerance, self.false_alarm_every)

    def _start(self, reference: int | Calibration) -> None:
        if isinstance(reference, Calibration):
            self.charts = Charts(reference, self.false_alarm_every)
            self.calibrated, self.wanted = reference, reference.size
        else:
            self.charts, self.calibrated, self.wanted = None, None, reference
        self.learned = self.n_invalid = 0
        self.store = native.allocate(0)

    # Samples.

    def keep(self, error: float) -> bool:
        """Add an error to the reference. True if that completes it: call `arm`."""
        if 8 * self.learned == len(self.store):  # grown in steps, as most keys of a group are rare
            self.store = self.store + native.allocate(max(self.learned, 64))
            self.sofar = native.floats(self.store)
        self.sofar[self.learned] = error
        self.learned += 1
        return self.learned >= self.wanted

    def arm(self) -> None:
        if self.learned >= self.wanted:  # else another thread was first
            errors = np.frombuffer(self.store, count=self.wanted)
            self._start(self._calibrate(errors, self.n_invalid))

    def add_invalid(self, position: int, t: int) -> bool:
        """Take an invalid prediction. True if it opens an episode: call `turn`."""
        if self.charts is None:
            self.n_invalid += 1 if self.learned else 0
            return False
        return self.charts.add_invalid(position, t)

    # Episodes.

    def turn(self, position: int, t: int) -> None:
        """Follow the charts, which have just opened or closed an episode."""
        if self.transitions % 2:
            self._end_episode(position, t)
            return
        raised = {"raised_at": position, "raised_time": _seconds(t), **self._figures()}
        number = self.transitions // 2 + 1
        self.history.append(Episode(number, cleared_at=None, cleared_time=None, **raised))
        if len(self.history) > MAX_EPISODES:
            self.history.pop(0)
        self.detected = True
        self.transitions += 1

    def _end_episode(self, position: int, t: int) -> None:
        cleared = {"cleared_at": position, "cleared_time": _seconds(t), **self._figures()}
        self.history.append(replace(self.history.pop(), **cleared))
        self.transitions += 1

    def _figures(self) -> dict[str, Any]:
        if self.charts is None or self.calibrated is None:
            raise RuntimeError("there is no episode while the reference is being learned")
        onset, tick, count, total, absolute, squared = self.charts.settled()
        count, share = max(count, 1.0), self.charts.invalid_share()
        return {
            "onset": int(onset),
            "onset_time": _seconds(int(tick)),
            "mae": absolute / count,
            "rmse": math.sqrt(abs(squared) / count),
            "bias": total / count,
            "reference_mae": self.calibrated.mae,
            "reference_rmse": self.calibrated.rmse,
            "reference_bias": self.calibrated.bias,
            "invalid_share": share or None,
            "reference_invalid_share": self.calibrated.invalid_share if share else None,
        }

    # Saving.

    def settings(self) -> dict[str, Any]:
        return {"reference": _saved(self.given), "false_alarm_every": self.false_alarm_every}

    def content(self, count: int, skipped: int) -> dict[str, Any]:
        return {
            "counts": [count, skipped, self.transitions],
            "detected": self.detected,
            "reference": _saved(self.calibrated or self.wanted),
            "learned": np.frombuffer(self.store, count=self.learned).copy(),
            "invalid": self.n_invalid,
            "charts": None if self.charts is None else self.charts.content(),
            "episodes": [episode.saved(found) for found in self.history],
        }

    def load(self, content: dict[str, Any]) -> None:
        turns, reference = counter(content["counts"][2]), content["reference"]
        if not isinstance(reference, int | dict):
            raise ValueError("a drift reference is of an unknown form")
        self._start(self.read_reference(reference))
        learned = np.asarray(content["learned"], float).reshape(-1)
        room = self.wanted if self.charts is None else 1
        if learned.size >= room or not (np.abs(learned) <= 2e150).all():
            raise ValueError("a drift detector's reference samples are out of range")
        for error in learned.tolist():
            self.keep(error)
        self.n_invalid = counter(content.get("invalid", 0))
        if self.charts is not None:
            self.charts.load(content["charts"])
        history = [episode.restore(fields) for fields in content["episodes"]]
        is_open = self.charts is not None and self.charts.raised
        if len(history) != min((turns + 1) // 2, MAX_EPISODES) or turns % 2 != is_open:
            raise ValueError("a drift detector's episodes do not match its charts")
        self.transitions, self.history, self.detected = turns, history, bool(content["detected"])


def _saved(reference: int | Calibration) -> Any:
    return reference._asdict() if isinstance(reference, Calibration) else reference


def _seconds(t: int) -> float | None:
    return t / 1e6 if times.is_valid(t) else None
