"""The drift detector, in front of its two methods: by sample, and by time."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from offby.inference.by_sample import BySample
from offby.inference.timed import given
from offby.inference.timed.detector import ByTime
from offby.inputs import numbers, pairing, times
from offby.kernels import native, samples
from offby.kernels.interrupts import Uninterrupted
from offby.summaries.accumulator import Accumulator, counter

if TYPE_CHECKING:
    from offby.inference.episode import Episode
    from offby.inputs.numbers import Column, Number
    from offby.inputs.times import Duration, Time
    from offby.kernels.samples import Samples
    from offby.summaries.accumulator import OnInvalid

_transitions = 0


def transitions() -> int:
    """A number that moves whenever any `Drift` in this process raises or clears an episode.

    Poll it to learn cheaply whether the detectors of a `Grouped` need a look. A detector on time
    judges only when it is read, so it moves this number whenever it takes samples.
    """
    return _transitions


class Drift(Accumulator):
    """Tells whether the error has got worse than in a reference, by more than `tolerance`.

    Drift(reference=5000, tolerance=0.1, false_alarm_every=None, *, metric='mae', predecessor=None, on_invalid='raise')

    A duration such as "28d" as `reference` judges steps of time, in any order, and so does a
    `Scores`, a saved state or a `(y_true, y_pred, t)` tuple. A count, a `(y_true, y_pred)` tuple or
    a column of errors judges sample by sample. While the error stays within the tolerance, at most
    one episode is raised in `false_alarm_every`, on average: by default "1y", or 100,000 samples.

    >>> import numpy as np
    >>> errors = np.random.default_rng(0).normal(size=12_000)
    >>> errors[10_000:] *= 2
    >>> drift = Drift()
    >>> drift.update_many(np.zeros(12_000), errors)
    >>> drift.drifting, drift.episodes[0].kind, round(drift.episodes[0].onset, -2)
    (True, 'spread', 10000)
    """  # noqa: E501 (the signature is one line, for `help`)

    by_sample: BySample
    by_time: ByTime

    def __init__(
        self,
        reference: Any = 5000,
        tolerance: float = 0.1,
        false_alarm_every: float | Duration | None = None,
        *,
        metric: str = "mae",
        predecessor: Any = None,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        self._configure(on_invalid)
        self.takes_time = self.keeps_positions = True
        self.tolerance = _setting(tolerance, "tolerance", 0, 100)
        self.is_timed = self.needs_time = given.is_timed(reference, false_alarm_every)
        self.count = 0
        self.guards: list[Uninterrupted] | None = None  # a list while a batch is being added
        if self.is_timed:
            self.detector: Any = ByTime(
                reference, self.tolerance, false_alarm_every, metric, predecessor, on_invalid
            )
            self.by_time = self.detector
        else:
            if metric != "mae" or predecessor is not None or given.is_duration(false_alarm_every):
                raise ValueError(
                    "a metric, a predecessor, and a duration as false_alarm_every need drift on "
                    "time: give a duration such as '28d' as the reference"
                )
            budget = 100_000 if false_alarm_every is None else false_alarm_every
            budget = _setting(budget, "false_alarm_every", 100, 1e15)
            self.detector = self.by_sample = BySample(reference, self.tolerance, budget, on_invalid)
        self.ready = True

    def update(
        self, y_true: Number, y_pred: Number, w: Number = 1.0, t: Time = None, key: Any = None
    ) -> None:
        """Add one sample. Weight 0 means absent. On time, `key` names its segment."""
        if not self._is_ready():
            self._require_ready()
        if key is not None:
            self._add_checked(y_true, y_pred, w, t, key)
            return
        count = self.count + self.n_skipped
        self._update(y_true, y_pred, w, t)
        if self.count + self.n_skipped == count and not self.is_timed:
            self.by_sample.detected = False

    def update_many(
        self, y_true: Column, y_pred: Column, w: Column = None, t: Column = None, key: Column = None
    ) -> None:
        """Add a batch, with the same alarms as one `update` for each sample."""
        self._require_ready()
        if not self.is_timed and key is None:
            self._update_many(y_true, y_pred, w, t)
            return
        self._require_time("key=")
        batch = self._read_batch(y_true, y_pred, w, t)
        if key is not None and hasattr(type(y_true), "iloc"):
            for column in key if type(key) is tuple else [key]:
                pairing.require_same_order(y_true, column, "key")
        if not self.skips:
            self._screen(batch, 0, batch.n)
        with self.locked(), Uninterrupted():
            self._took(self.by_time.add_columns(batch.stores[:4], key))

    def add_scores(self, scores: Any, model: str | None = None) -> None:
        """On time: add a model's steps from a `Scores`, which may be up to a day long."""
        with self.locked(), Uninterrupted():
            self._require_time("add_scores")
            self._took(self.by_time.add_scores(scores, model))

    def settle(self, t: Time) -> None:
        """On time: say that the steps before `t` have their labels, and those after may not.

        From then on only settled steps are judged in full, and memory is bounded.
        """
        with self.locked(), Uninterrupted():
            self._require_time("settle")
            self.by_time.settle(t)
            self._took((0, 0))

    def reset(self, reference: Any = None, t: Time = None) -> None:
        """Close any open episode and take a new reference: by default, the next samples.

        On time, those are the predictions made from `t` on, or else after the newest so far.
        """
        with self.locked(), Uninterrupted():
            if self.is_timed or t is not None:
                self._require_time("reset(t=)")
                self.by_time.reset(reference, t)
            else:
                new = None if reference is None else self.by_sample.read_reference(reference)
                self.by_sample.reset(new, self.count + self.n_skipped)
            self._took((0, 0))

    def _read(self, name: str) -> Any:
        with self.locked():
            return getattr(self.detector, name)

    @property
    def false_alarm_every(self) -> float | str:
        """A number of samples, or on time a duration."""
        return self._read("false_alarm_every")  # type: ignore[no-any-return]

    @property
    def learning(self) -> bool:
        """Whether the reference is still incomplete. By sample, nothing is raised until it is."""
        return bool(self._read("learning"))

    @property
    def armed(self) -> bool:
        """Whether an episode can be raised."""
        return bool(self._read("armed")) if self.is_timed else not self.learning

    @property
    def transitions(self) -> int:
        """The number of raises and clears."""
        if not self._is_ready() or self.is_timed:
            return int(self._read("transitions"))
        return self.by_sample.transitions

    @property
    def drift_detected(self) -> bool:
        """Whether the last call raised an episode; on time, the calls since it was last read."""
        if not self._is_ready() or self.is_timed:
            return bool(self._read("detected"))
        return self.by_sample.detected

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
        return list(self._read("episodes"))

    @property
    def warning(self) -> str | None:
        """What is wrong with the reference, if anything."""
        return self._read("warning")  # type: ignore[no-any-return]

    @property
    def status(self) -> str:
        """Where the detector stands, and on time what it can see, in words."""
        return str(self._read("status"))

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
        names = ["count", "skipped", "learning", "drifting", "episode_count", "warning"]
        with self.locked():
            return {name: getattr(self, name) for name in names + ["status"] * self.is_timed}

    def __repr__(self) -> str:
        with self.locked():
            notes = f"count={self.count}, episodes={self.episode_count}"
            warning = f"; {self.warning}" if self.warning else ""
            return f"<{type(self).__name__} {self.status}: {notes}{warning}>"

    # Samples.

    def _require_time(self, use: str) -> None:
        if not self.is_timed:
            raise TypeError(f"{use} needs drift on time, such as Drift(reference='28d')")

    def _update(self, y_true: Any, y_pred: Any, weight: Any, time: Any) -> None:
        y, p = native.quick_float(y_true), native.quick_float(y_pred)
        if self._is_ready() and not self.is_timed and samples.is_valid(y, p, 1.0):
            Accumulator._update(self, y_true, y_pred, weight, time)
        else:
            self._add_checked(y_true, y_pred, weight, time, None)

    def _add_checked(self, y_true: Any, y_pred: Any, weight: Any, time: Any, key: Any) -> None:
        """One sample the slow way, which tells an invalid prediction from other invalid samples."""
        self._require_ready()
        if key is not None:
            self._require_time("key=")
        y, p = numbers.number(y_true, "y_true", -1), numbers.number(y_pred, "y_pred", -1)
        w = numbers.number(weight, "w", -1)
        is_timed = self._is_timed(... if time is None else time)
        t = times.moment(time, -1) if is_timed else times.NEVER
        is_valid = samples.is_valid(y, p, w) and (not is_timed or times.is_valid(t))
        if not is_valid and not self.skips:
            raise self._invalid(y, p, w, -1)
        with self.locked():
            self._begin_batch()
            self._take_any(y, p, w, t, is_valid, key)

    def _add(self, y: float, p: float, w: float, t: int, rest: float) -> None:
        self.by_sample.detected = False
        self._take(p - y, t)

    def _ingest(self, batch: Samples) -> None:
        guards = self.guards = []
        try:
            Accumulator._ingest(self, batch)
        finally:
            self.guards = None
            if guards:
                guards[0].__exit__(None, None, None)

    def _hold_signals(self) -> None:
        """Until the batch ends. Few batches need Python code, so the others are spared the cost."""
        if self.guards is not None and not self.guards:
            self.guards.append(Uninterrupted())
            self.guards[0].enter_late()

    def _begin_batch(self) -> None:
        if not self.is_timed:
            self.by_sample.detected = False

    def _add_samples(self, batch: Samples, start: int, stop: int) -> None:
        is_plain = self._is_plain(batch, start, stop)
        for i in range(start, stop):
            t = batch.t[i] if batch.timed else times.NEVER
            if is_plain and not self.is_timed:
                self._take(batch.p[i] - batch.y[i], t)
            else:
                w = samples.weight_at(batch, i)
                self._take_any(batch.y[i], batch.p[i], w, t, self._is_valid_at(batch, i), None)

    def _take_any(self, y: float, p: float, w: float, t: int, is_valid: bool, key: Any) -> None:
        if is_valid and w == 0.0:
            return
        if self.is_timed:
            self.by_time.add_sample(y, p, w, t, key)
            self._took((int(is_valid), int(not is_valid)))
        elif is_valid:
            self._take(p - y, t)
        else:
            position = self.count + self.n_skipped
            self.n_skipped += 1
            if not samples.is_valid(0.0, p, 1.0) and self.by_sample.add_invalid(position, t):
                self._turn(position, t)

    def _take(self, error: float, t: int) -> None:
        position = self.count + self.n_skipped
        self.count += 1
        if self.by_sample.charts is None:
            if self.by_sample.keep(error):
                self._hold_signals()
                with self.locked():
                    self.by_sample.arm()
        elif self.by_sample.charts.add(error, position, t):
            self._turn(position, t)

    def _turn(self, position: int, t: int) -> None:
        self._hold_signals()
        with self.locked():
            self.by_sample.turn(position, t)
            self._took((0, 0))

    def _took(self, counts: tuple[int, int]) -> None:
        """Count valid and invalid samples, after a call that may have changed the episodes."""
        global _transitions
        self.count += counts[0]
        self.n_skipped += counts[1]
        _transitions += 1

    # Merging and saving.

    def _refusal(self, other: Any) -> str:
        if self.is_timed and other.is_timed:
            return str(self.detector.refusal(other.detector))
        return (
            "drift by sample depends on the order of the samples, and two streams have no common "
            "order; Drift(reference='28d') judges by time, and merges"
        )

    def _merge(self, other: Accumulator) -> None:
        peer: Any = other
        self.by_time.merge(peer.detector)
        self._took((peer.count, 0))

    def merge_settled(self, other: Drift) -> None:
        """For a monitor: merge although old steps of segments are gone. It refills those."""
        with self.locked(), Uninterrupted():
            self._absorb(other)

    def _settings(self) -> dict[str, Any]:
        own = {"reference": None, "tolerance": self.tolerance} | self.detector.settings()
        return {**own, "on_invalid": self.on_invalid}

    def _content(self) -> Any:
        with self.locked():
            return self.detector.content(self.count, self.n_skipped)

    def _load(self, content: dict[str, Any]) -> None:
        self._require_ready()
        self.count, self.n_skipped = map(counter, content["counts"][:2])
        self.detector.load(content)


def _setting(value: Any, name: str, least: float, most: float) -> float:
    number = numbers.number(value, name, -1)
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value!r:.60}")
    return number
