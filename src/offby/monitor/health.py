"""Whether a running monitor can see, and if not, why."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from offby.inputs import times
from offby.inputs.text import printable
from offby.monitor.monitor import Monitor
from offby.monitor.sources.base import Source

KINDS = ("stuck", "source", "commit", "refused", "silence", "labels", "lost", "evicted")
# Trouble that passes sooner than this wakes nobody.
GRACE_SECONDS = 60.0
LOSS_SECONDS = 3600.0
LEAST_BLIND_AFTER = 3600.0
_LOOK_SECONDS = 1.0
_PIPE_PAUSE_SECONDS, _PIPED_BACKLOG_SECONDS = 2.0, 300.0
_MANY_REFUSED = 20
_UNITS = (("days", 86400), ("h", 3600), ("min", 60))
_UNREADY = ("stuck", "source", "commit")
_LABEL_COUNTS = ("matched", "early", "unmatched", "corrected", "conflicts")


class Problem(NamedTuple):
    """Its `subject` stays the same while it lasts. It is urgent unless new, or another's effect."""

    kind: str
    subject: str
    text: str
    is_urgent: bool = True


class SourceState(NamedTuple):
    name: str
    down_since: float | None
    lag: int | None
    unit: str

    def __str__(self) -> str:
        if self.down_since is not None:
            return "DOWN"
        if self.lag is None:
            return "up"
        return f"{self.lag:,} {self.unit} behind" if self.lag else "up to date"


class Health:
    """The loop writes it. Any thread reads it without the monitor's lock, which may be stuck.

    Make it after the monitor has resumed and before its sources open, since they may find a loss.
    """

    def __init__(
        self,
        monitor: Monitor,
        blind_after: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._monitor, self._clock = monitor, clock
        shortest = min(times.duration(window, "window") for window in monitor.windows) / 1e6
        self._blind_after = blind_after or max(LEAST_BLIND_AFTER, shortest)
        self._started = self._next_look = self._next_patience = clock()
        self._epoch = time.time() - self._started
        self._at: dict[str, float] = {}
        self._label_patience = math.inf
        self._counts = self._first_counts = self._count()
        self._bad, self._refused, self._refused_since = sum(monitor.bad.values()), 0, 0.0
        self._failing_since, self._commit_error = 0.0, ""
        self.sources: list[SourceState] = []
        self.commits = self.commit_failures = 0
        self.has_saved_pairs = False
        #: Whether the sources are read to their ends.
        self.caught_up = False
        #: Whether the counts may still be below those that were shown before a crash.
        self.is_replaying = True
        #: Held by a thread that reads the monitor for a client, so that no crowd starves the loop.
        self.one_reader = threading.Lock()

    def note_batch(self, n_messages: int) -> None:
        bad = sum(self._monitor.bad.values())
        if bad - self._bad < n_messages:
            self._at["event"], self._refused = self._clock(), 0
            if self._monitor.join is None:
                self._at["label"] = self._at["event"]
        elif n_messages:
            self._refused_since = self._refused_since if self._refused else self._clock()
            self._refused += n_messages
        self._bad = bad

    def note_commit(self, error: OSError | None = None) -> None:
        if error is None:
            self._at["commit"], self._commit_error = self._clock(), ""
            self.commits += 1
            self.has_saved_pairs = self.has_saved_pairs or has_pairs(self._monitor)
        else:
            self._failing_since = self._failing_since if self._commit_error else self._clock()
            self._commit_error = printable(error.strerror or str(error) or type(error).__name__)
            self.commit_failures += 1

    def note_turn(self, sources: Sequence[Source], caught_up: bool, is_last: bool = False) -> None:
        now = self._at["loop"] = self._clock()
        self.caught_up = caught_up and all(map(self._is_at_its_end, sources))
        if now < self._next_look and not is_last:
            return
        self._next_look = now + _LOOK_SECONDS
        before = {state.name: state.down_since for state in self.sources}
        self.sources = [_state(source, before.get(source.name) or now) for source in sources]
        if any(state.down_since is not None for state in self.sources):
            self._at["outage"] = now
        counts = self._count()
        self._at |= {name: now for name in counts if counts[name] > self._counts[name]}
        self._counts, self._at["look"] = counts, now
        if self.age("pair") > self._blind_after and now >= self._next_patience:
            self._label_patience, self._next_patience = self._patience(), now + GRACE_SECONDS

    def age(self, what: str) -> float:
        """Seconds since the last "loop", "event", "label" or "commit", or else since the start."""
        return self._clock() - self._at.get(what, self._started)

    def ago(self, what: str) -> str:
        """`age` in words."""
        if not self.has_seen(what):
            return "none since the start"
        age = self.age(what)
        unit, size = next((pair for pair in _UNITS if age >= 2 * pair[1]), ("s", 1))
        return f"{age // size:.0f} {unit} ago"

    def has_seen(self, what: str) -> bool:
        return what in self._at

    @property
    def is_failing(self) -> bool:
        """Whether the last commit failed."""
        return bool(self._commit_error)

    @property
    def is_stuck(self) -> bool:
        return self.age("loop") > GRACE_SECONDS

    @property
    def is_ready(self) -> bool:
        return not any(problem.kind in _UNREADY for problem in self.problems())

    def problems(self) -> list[Problem]:
        """What is wrong now, the gravest first."""
        found: list[Problem] = []
        long_ago = self._clock() - GRACE_SECONDS
        if self.is_stuck:
            text = f"The monitor has been stuck since {self._last('loop')}: restart it."
            found.append(Problem("stuck", "the monitor is stuck", text))
        for name, since, *_ in self.sources:
            if since is not None:
                shown = printable(name, 200)
                text = f"{shown} has been down since {self._when(since)}. It is being tried again."
                found.append(Problem("source", f"{shown} is down", text, since < long_ago))
        if self._refused >= _MANY_REFUSED:
            text = (
                f"Every message since {self._when(self._refused_since)} was refused: has their "
                "format changed? The log has the reason."
            )
            is_urgent = self._refused_since < long_ago
            found.append(Problem("refused", "every message is refused", text, is_urgent))
        # After an outage, its first events and labels need a moment to come.
        is_explained = self.has_seen("outage") and self.age("outage") < GRACE_SECONDS
        if self.age("event") > self._blind_after:
            text = f"No event has come since {self._last('event')}: check what sends them."
            found.append(Problem("silence", "no events come", text, not (found or is_explained)))
        if self.age("pair") > self._label_patience:
            text = (
                f"No prediction has got its label since {self._last('pair')}: check that labels "
                "are sent, and with the predictions' ids."
            )
            found.append(Problem("labels", "no labels come", text, not (found or is_explained)))
        if error := self._commit_error:
            text = (
                f"Saving the state has failed since {self._when(self._failing_since)} ({error}). "
                "Counting goes on, and a restart would go back to the last commit."
            )
            is_urgent = self._failing_since < long_ago
            found.append(Problem("commit", "the state cannot be saved", text, is_urgent))
        return found + self._losses()

    def is_unproven(self, kind: str) -> bool:
        """Whether this run has yet to show that an earlier run's problem is over."""
        if kind == "stopped":
            return self.age("start") < GRACE_SECONDS
        proof = {"silence": "event", "refused": "event", "labels": "pair"}.get(kind, "look")
        return not self.has_seen(proof)

    def to_dict(self) -> dict[str, Any]:
        lost = dict(self._monitor.positions.lost)
        return {
            "ready": self.is_ready,
            "problems": [{"kind": one.kind, "message": one.text} for one in self.problems()],
            "sources": [
                {"name": name, "up": since is None, f"lag_{unit}": lag, "lost": lost.get(name, 0)}
                for name, since, lag, unit in self.sources
            ],
            **{f"last_{what}_age": self.age(what) for what in ("event", "label", "commit")},
            "commit_failures": self.commit_failures,
            "lost": self._counts["lost"],
            "evicted": self._counts["evicted"],
        }

    def _is_at_its_end(self, source: Source) -> bool:
        """Of one that has nothing to read. A pipe is also empty between the parts of a backlog."""
        if source.replayable or self.age("start") > _PIPED_BACKLOG_SECONDS:
            return True
        return self.age("event") > _PIPE_PAUSE_SECONDS or source.has_ended()

    def _losses(self) -> list[Problem]:
        texts = {
            "lost": (
                "messages were lost",
                "Messages were removed before they could be read ({:,} in this run): keep them "
                "for longer at the source.",
            ),
            "evicted": (
                "predictions were evicted",
                "Predictions were dropped while they waited for labels ({:,} in this run): no "
                "more than 64 may share an id.",
            ),
        }
        return [
            Problem(kind, subject, text.format(self._counts[kind] - self._first_counts[kind]))
            for kind, (subject, text) in texts.items()
            if self.has_seen(kind) and self.age(kind) < LOSS_SECONDS
        ]

    def _count(self) -> dict[str, int]:
        status = self._monitor.status()
        return {
            "label": int(sum(status.get(name, 0) for name in _LABEL_COUNTS)),
            "pair": int(status.get("matched", 0)),
            **{name: int(status.get(name, 0)) for name in ("lost", "evicted", "expired")},
        }

    def _patience(self) -> float:
        """How long labels may stay away. Before the first, only an expiry shows them overdue."""
        if self._monitor.join is None:
            return math.inf
        if math.isnan(delay := label_delay(self._monitor)):
            return self._blind_after if self._counts["expired"] else math.inf
        return self._blind_after + 2 * delay

    def _last(self, what: str) -> str:
        if self.has_seen(what):
            return self._when(self._at[what])
        return f"the start, at {self._when(self._started)}"

    def _when(self, moment: float) -> str:
        return minute(self._epoch + moment)


def has_pairs(monitor: Monitor) -> bool:
    return monitor.count > 0 or monitor.skipped > 0


def label_delay(monitor: Monitor) -> float:
    """The seconds that a step takes to settle. It is NaN until a label has shown it."""
    with monitor.locked():
        return monitor._read().lag / 1e6


def minute(seconds: float) -> str:
    """
    >>> minute(86400)
    '1970-01-02 00:00 UTC'
    """
    return f"{times.to_datetime(int(seconds * 1e6)):%Y-%m-%d %H:%M} UTC"


def _state(source: Source, since: float) -> SourceState:
    streams = source.streams()
    are_files = all(stream.clock_name.startswith("file:") for stream in streams)
    unit = "bytes" if are_files else "messages"
    if any(stream.is_down for stream in streams):
        return SourceState(source.name, since, None, unit)
    lags = [stream.lag() for stream in streams]
    return SourceState(source.name, None, None if None in lags else sum(filter(None, lags)), unit)
