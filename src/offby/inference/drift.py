"""The drift detector: learns a reference, feeds the charts, and keeps the episodes."""

from __future__ import annotations

import math
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inference import calibration, episode
from offby.inference.calibration import MAX_REFERENCE, MIN_REFERENCE, Calibration
from offby.inference.charts import Charts
from offby.inference.episode import Episode
from offby.inputs import numbers, times
from offby.kernels import native
from offby.summaries.accumulator import Accumulator, counter

if TYPE_CHECKING:
    from offby.inputs.numbers import Column, Number
    from offby.inputs.times import Time
    from offby.kernels.samples import Samples
    from offby.summaries.accumulator import OnInvalid

MAX_EPISODES = 100

_transitions = 0


def transitions() -> int:
    """A number that moves whenever any `Drift` in this process raises or clears an episode.

    Poll it to learn cheaply whether the detectors of a `Grouped` need a look.
    """
    return _transitions


class Drift(Accumulator):
    """Tells whether the error has got worse than in a reference, by more than `tolerance`.

    Drift(reference=5000, tolerance=0.1, false_alarm_every=100000, *, on_invalid='raise')

    `reference` is the number of first samples to learn from, a `(y_true, y_pred)` tuple, or a
    column of errors. While the error stays within the tolerance, at most one episode is raised
    every `false_alarm_every` samples, on average.

    >>> import numpy as np
    >>> errors = np.random.default_rng(0).normal(size=12_000)
    >>> errors[10_000:] *= 2
    >>> drift = Drift()
    >>> drift.update_many(np.zeros(12_000), errors)
    >>> drift.drifting, drift.episodes[0].kind, round(drift.episodes[0].onset, -2)
    (True, 'spread', 10000)
    """

    charts: Charts | None
    calibrated: Calibration | None

    def __init__(
        self,
        reference: int | Column = 5000,
        tolerance: float = 0.1,
        false_alarm_every: float = 100_000,
        *,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        self._configure(on_invalid)
        self.takes_time = self.keeps_positions = True
        self.tolerance = _setting(tolerance, "tolerance", 0, 100)
        self.false_alarm_every = _setting(false_alarm_every, "false_alarm_every", 100, 1e15)
        self.given = self._read_reference(reference)
        self.count = self.transitions = 0
        self.drift_detected = False
        self.history: list[Episode] = []
        self._start(self.given)
        self.ready = True

    def update(self, y_true: Number, y_pred: Number, w: Number = 1.0, t: Time = None) -> None:
        """Add one sample. Weight 0 means absent, and any other sample counts once."""
        if not native.is_compiled():
            self._require_ready()
        count = self.count
        self._update(y_true, y_pred, w, t)
        if self.count == count:
            self.drift_detected = False

    def update_many(
        self, y_true: Column, y_pred: Column, w: Column = None, t: Column = None
    ) -> None:
        """Add a batch, with the same alarms as one `update` for each sample."""
        self._update_many(y_true, y_pred, w, t)

    def reset(self, reference: int | Column = None) -> None:
        """Close any open episode and take a new reference: by default, the next samples."""
        self._require_ready()
        new = None if reference is None else self._read_reference(reference)
        with self.locked():
            if self.drifting:
                self._end_episode(self.count + self.n_skipped, times.NEVER)
            self.drift_detected = False
            self._start(self.wanted if new is None else new)

    @property
    def learning(self) -> bool:
        """Whether samples still go to the reference, so that no episode can be raised yet."""
        return self.charts is None

    @property
    def drifting(self) -> bool:
        """Whether an episode is open."""
        return self.transitions % 2 == 1

    @property
    def episode_count(self) -> int:
        """How many episodes were ever raised."""
        return (self.transitions + 1) // 2

    @property
    def episodes(self) -> list[Episode]:
        """The newest 100 episodes, oldest first."""
        with self.locked():
            if self.drifting:
                *closed, last = self.history
                return [*closed, replace(last, **self._figures())]
            return list(self.history)

    @property
    def warning(self) -> str | None:
        """What is wrong with the reference, if anything."""
        calibrated = self.calibrated
        return None if calibrated is None else calibrated.warning

    def changes(self, since: int) -> list[Episode]:
        """One entry for each raise and each clear since `transitions` was `since`."""
        entries = []
        for found in self.episodes:
            if 2 * found.number - 1 > since:
                entries.append(replace(found, cleared_at=None, cleared_time=None))
            if 2 * found.number > since and found.cleared_at is not None:
                entries.append(found)
        return entries

    def to_dict(self) -> dict[str, Any]:
        """The counts and the present status."""
        names = ("count", "skipped", "learning", "drifting", "episode_count", "warning")
        with self.locked():
            return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        with self.locked():
            status = "drifting" if self.drifting else "steady"
            if self.learning:
                status = f"learning, {self.learned:,} of {self.wanted:,}"
            notes = f"count={self.count}, episodes={self.episode_count}"
            warning = f"; {self.warning}" if self.warning else ""
            return f"<{type(self).__name__} {status}: {notes}{warning}>"

    # The reference.

    def _read_reference(self, reference: Any) -> int | Calibration:
        if isinstance(reference, dict) and "charts" in reference:
            return calibration.restore(reference)
        if not hasattr(reference, "__len__") or isinstance(reference, str | dict):
            return numbers.whole(reference, "reference", MIN_REFERENCE, MAX_REFERENCE)
        return self._calibrate(calibration.errors_of(reference, self.on_invalid))

    def _calibrate(self, errors: Any) -> Calibration:
        return calibration.calibrate(errors, self.tolerance, self.false_alarm_every)

    def _start(self, reference: int | Calibration) -> None:
        if isinstance(reference, Calibration):
            self.charts, self.calibrated, self.wanted = Charts(reference), reference, reference.size
        else:
            self.charts, self.calibrated, self.wanted = None, None, reference
        self.learned = 0
        self.store = native.allocate(0)

    def _learn(self, error: float) -> None:
        if 8 * self.learned == len(self.store):  # grown in steps, as most keys of a group are rare
            self.store = self.store + native.allocate(max(self.learned, 64))
            self.sofar = native.floats(self.store)
        self.sofar[self.learned] = error
        self.learned += 1
        if self.learned >= self.wanted:
            with self.locked():
                self._start(self._calibrate(np.frombuffer(self.store, count=self.wanted)))

    # Samples.

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        self.drift_detected = False
        self._take(p - y, t)

    def _begin_batch(self) -> None:
        self.drift_detected = False

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        is_plain = self._is_plain(batch, start, stop)
        for i in range(start, stop):
            if not (is_plain or self._is_valid_at(batch, i)):
                self.n_skipped += 1
            elif not batch.weighted or batch.w[i] > 0.0:
                self._take(batch.p[i] - batch.y[i], batch.t[i] if batch.timed else times.NEVER)

    def _take(self, error: float, t: int) -> None:
        position = self.count + self.n_skipped
        self.count += 1
        if self.charts is None:
            self._learn(error)
        elif self.charts.add(error, position, t):
            self._turn(position, t)

    # Episodes.

    def _turn(self, position: int, t: int) -> None:
        with self.locked():
            if self.transitions % 2:
                self._end_episode(position, t)
                return
            raised = {"raised_at": position, "raised_time": _seconds(t), **self._figures()}
            number = self.transitions // 2 + 1
            self.history.append(Episode(number, cleared_at=None, cleared_time=None, **raised))
            if len(self.history) > MAX_EPISODES:
                self.history.pop(0)
            self.drift_detected = True
            self._count_transition()

    def _end_episode(self, position: int, t: int) -> None:
        cleared = {"cleared_at": position, "cleared_time": _seconds(t), **self._figures()}
        self.history.append(replace(self.history.pop(), **cleared))
        self._count_transition()

    def _count_transition(self) -> None:
        global _transitions
        self.transitions += 1
        _transitions += 1

    def _figures(self) -> dict[str, Any]:
        if self.charts is None or self.calibrated is None:
            raise RuntimeError("there is no episode while the reference is being learned")
        onset, tick, count, total, absolute, squared = self.charts.settled()
        count = max(count, 1.0)
        return {
            "onset": int(onset),
            "onset_time": _seconds(int(tick)),
            "mae": absolute / count,
            "rmse": math.sqrt(abs(squared) / count),
            "bias": total / count,
            "reference_mae": self.calibrated.mae,
            "reference_rmse": self.calibrated.rmse,
            "reference_bias": self.calibrated.bias,
        }

    # Merging and saving.

    def _refusal(self, other: Any) -> str:
        return "drift depends on the order of the samples, and two streams have no common order"

    def _settings(self) -> dict[str, Any]:
        return {
            "reference": _saved(self.given),
            "tolerance": self.tolerance,
            "false_alarm_every": self.false_alarm_every,
            "on_invalid": self.on_invalid,
        }

    def _content(self) -> dict[str, Any]:
        with self.locked():
            return {
                "counts": [self.count, self.n_skipped, self.transitions],
                "detected": self.drift_detected,
                "reference": _saved(self.calibrated or self.wanted),
                "learned": np.frombuffer(self.store, count=self.learned).copy(),
                "charts": None if self.charts is None else self.charts.content(),
                "episodes": [astuple(found) for found in self.history],
            }

    def _load(self, content: dict[str, Any]) -> None:
        self._require_ready()
        count, skipped, turns = map(counter, content["counts"])
        reference = content["reference"]
        if not isinstance(reference, int | dict):
            raise ValueError("a drift reference is of an unknown form")
        self._start(self._read_reference(reference))
        learned = np.asarray(content["learned"], float).reshape(-1)
        room = self.wanted if self.charts is None else 1
        if learned.size >= room or not (np.abs(learned) <= 2e150).all():
            raise ValueError("a drift detector's reference samples are out of range")
        for error in learned.tolist():
            self._learn(error)
        if self.charts is not None:
            self.charts.load(content["charts"])
        history = [episode.restore(fields) for fields in content["episodes"]]
        is_open = self.charts is not None and self.charts.raised
        if len(history) != min((turns + 1) // 2, MAX_EPISODES) or turns % 2 != is_open:
            raise ValueError("a drift detector's episodes do not match its charts")
        self.count, self.n_skipped, self.transitions = count, skipped, turns
        self.history, self.drift_detected = history, bool(content["detected"])


def _setting(value: Any, name: str, least: float, most: float) -> float:
    number = numbers.number(value, name, -1)
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value!r:.60}")
    return number


def _saved(reference: int | Calibration) -> Any:
    return reference._asdict() if isinstance(reference, Calibration) else reference


def _seconds(t: int) -> float | None:
    return t / 1e6 if times.is_valid(t) else None
