# cython: nonecheck=True
"""Gives drift and the comparisons the settled pairs, in the order of their predictions."""

from typing import Any

from offby.inference import episode
from offby.inference.comparison import Comparison
from offby.inference.drift import Drift
from offby.kernels import samples
from offby.kernels.locks import Lock
from offby.monitor import event as events
from offby.monitor.detectors import Detectors
from offby.monitor.drift_setup import DriftSetup
from offby.monitor.event import Event
from offby.monitor.settling import Settling
from offby.monitor.step_feed import StepFeed
from offby.monitor.time_queue import TimeQueue
from offby.monitor.versions import Versions, share_lock

_INF = float("inf")


class OrderedFeed:
    """A pair waits its turn in `queue`. Drift on time needs no order, and gets it in `steps`.

    One that comes after its step has settled is left out. The slowest labels are not typical, and
    whenever predictions pause they would be all that is fed, which looks like drift.

    `names` is the monitor's own list of models, which is empty at first if they are versions.
    """

    def __init__(
        self,
        names: list[str],
        width: int,
        drift: DriftSetup | None,
        settling: Settling | None,
        limit: int,
        lock: Lock,
        has_versions: bool,
        has_keys: bool,
    ) -> None:
        self.names, self.drift, self.settling = names, drift, settling
        self.limit, self.lock = limit, lock
        self.queue, self.event = TimeQueue(width), Event(width)
        self.released = -_INF
        self.versions = Versions(names, lock) if has_versions else None
        self.comparison = Comparison(names, on_invalid="skip") if width > 1 else None
        if self.comparison is not None:
            share_lock(self.comparison, lock)
        is_timed = drift is not None and drift.template.is_timed
        self.is_needed = (drift is not None and not is_timed) or width > 1 or has_versions
        self.has_news = self.has_resets = False
        self.detectors: list[Detectors] = []
        self.live: list[Drift] = []
        #: The saved episodes of the models that are not being watched, by name.
        self.dormant: list[Any] = []
        self.steps = StepFeed(self.live, has_keys, settling is not None) if is_timed else None
        self.add_models()

    def add_models(self) -> None:
        """Keep up with `names`."""
        while self.drift is not None and len(self.live) < len(self.names):
            self.drain()
            self.live.append(self.drift.detector(self.names[len(self.live)], self.live))
            share_lock(self.live[len(self.live) - 1], self.lock)
            self.detectors.append(Detectors(self.live[len(self.live) - 1]))

    def drain(self) -> None:
        """Before a detector is read or changed."""
        if self.steps is not None:
            self.steps.drain()

    def add(self, pair: Event) -> None:
        """With labels apart, pairs must come in the order in which they became whole."""
        turn = pair.at
        if self.settling is not None:
            self.settling.see(pair.at, pair.at - pair.t)
            turn = pair.t
            if self.steps is not None:
                self.steps.advance(self.settling.settled)
        if self.steps is not None:
            self.steps.add(pair)
        if not self.is_needed or (self.settling is not None and turn < self.settling.settled):
            return
        if self.settling is None and turn <= self.released and turn < self.queue.next_turn():
            self._feed(pair)
            return
        if self.queue.size >= self.limit:
            self.queue.pop(self.event)
            self._feed(self.event)
        self.queue.push(pair, turn)

    def advance(self, clock: float) -> None:
        """Every pair that was whole by `clock` has come."""
        if self.settling is not None:
            self.settling.advance(clock)
            clock = self.settling.settled - 1.0
        if self.steps is not None:
            self.steps.advance(clock if self.settling is None else self.settling.settled)
        self.released = clock
        if self.queue.size:
            self.release(clock)

    def release(self, until: float) -> None:
        while self.queue.size and self.queue.next_turn() <= until:
            self.queue.pop(self.event)
            self._feed(self.event)

    def _feed(self, pair: Event) -> None:
        for i in range(pair.width if self.live and self.steps is None else 0):
            if self.has_resets and pair.t <= self.detectors[pair.model + i].reset_at:
                continue
            drift, y_pred = self.live[pair.model + i], pair.y_preds[i]
            transitions = drift.transitions
            if pair.w > 0.0 and samples.is_valid(pair.y_true, y_pred, pair.w):
                drift._add(pair.y_true, y_pred, pair.w, int(pair.t), 0.0)
            elif y_pred != events.ABSENT:
                drift._update(pair.y_true, y_pred, pair.w, None)
            self.has_news = self.has_news or drift.transitions != transitions
        if self.comparison is not None:
            y_preds = tuple([pair.y_preds[i] for i in range(pair.width)])
            self.comparison._add(pair.y_true, y_preds, pair.w)
        if self.versions is not None:
            self.versions.add(pair)

    def absorb(self, other: "OrderedFeed", models: list[int]) -> None:
        """`models` has the number here of each of the other's."""
        self.queue.absorb(other.queue.content(), models)
        self.dormant += [one for one in other.dormant if one[0] not in dict(self.dormant)]
        if self.steps is not None and other.steps is not None:
            self.steps.drain()
            other.steps.drain()
            self.steps.absorb(other.steps)
        for number, detectors in zip(models, other.detectors, strict=False):
            self.detectors[number].absorb(detectors)
        if self.settling is not None and other.settling is not None:
            self.settling.absorb(other.settling)
        if self.comparison is not None and other.comparison is not None:
            self.comparison.merge(other.comparison)
        if self.versions is not None and other.versions is not None:
            self.versions.absorb(other.versions)

    def content(self) -> dict[str, Any]:
        self.drain()
        return {
            "steps": None if self.steps is None else self.steps.content(),
            "queue": self.queue.content(),
            "drift": [detectors.content() for detectors in self.detectors],
            "dormant": list(self.dormant),
            "settling": None if self.settling is None else self.settling.content(),
            "comparison": None if self.comparison is None else self.comparison._content(),
            "versions": None if self.versions is None else self.versions.content(),
        }

    def load(self, content: dict[str, Any]) -> None:
        self.add_models()
        self.queue.absorb(content["queue"], list(range(len(self.names))))
        for detectors, saved in zip(self.detectors, content["drift"], strict=True):
            detectors.load(saved)
            self.has_resets = self.has_resets or detectors.reset_at > -_INF
        if self.steps is not None and content["steps"] is not None:
            self.steps.load(content["steps"])
        if self.settling is not None:
            self.settling.load(content["settling"])
        for name, episodes in content["dormant"]:
            self.dormant.append([str(name), [episode.saved(episode.restore(e)) for e in episodes]])
        if self.comparison is not None and content["comparison"] is not None:
            self.comparison._load(content["comparison"])
        if self.versions is not None:
            self.versions.load(content["versions"])
