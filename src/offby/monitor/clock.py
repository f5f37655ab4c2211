# cython: nonecheck=True
"""Event time: how far each source has come, and so how far the whole stream has."""

import math
import time
from collections.abc import Collection
from typing import Any

from offby.monitor.messages import saved_time
from offby.summaries.accumulator import counter

_NAN = float("nan")
_INF = float("inf")
WARM_UP_EVENTS = 20
WARM_UP = WARM_UP_EVENTS  # compiled, this one is hidden from Python
# By the machine's clock: how long a loop of one's own may take to show each of its sources, how
# long it may pass one over before that counts as idle, and how long a jump is in doubt.
ROLL_CALL = 30e6
PATIENCE = 60e6
_LEAST_JUMP = 300e6
_DOUBT_SECONDS = 900.0


class SourceClock:
    """The newest time of one source. A time far ahead counts once the next event bears it out."""

    def __init__(self, slack: float) -> None:
        self.slack = slack
        self.time = self.ahead = self.last = -_INF
        self.gap = 0.0  # about the largest of the recent distances between neighbours
        self.seen = self.repeats = 0
        self.is_idle = self.has_times = self.has_labels = False
        self.passed_over_at = _INF
        #: An event that leapt too far to be filed on its own word: a message or a pair, and `t`.
        self.held: Any = None

    def see(self, t: float) -> None:
        reach = self.reach()
        if t <= self.time + reach:
            self.time, self.ahead = max(self.time, t), -_INF
        elif math.fabs(t - self.ahead) <= reach:
            self.time, self.ahead = max(self.ahead, t), -_INF
        else:
            self.time = max(self.time, min(self.ahead, t))
            self.ahead = t if t > self.time else -_INF
        if t == self.last:
            self.repeats += 1
        else:
            if self.seen:  # grown in steps, so that one stray time cannot vouch for another
                self.gap = max(0.9 * self.gap, min(math.fabs(t - self.last), reach))
            self.last, self.repeats = t, 0
        if self.seen < WARM_UP:
            self.seen += 1

    def reach(self) -> float:
        return max(self.slack, 4.0 * self.gap)

    def leaps(self, t: float, least: float) -> bool:
        return self.seen >= WARM_UP and t - self.time > max(least, 2.0 * self.reach())

    def apparent(self) -> float:
        """For readings, which can be taken back: a young source has only its word to go by."""
        return max(self.time, self.ahead) if self.seen < WARM_UP else self.time

    def content(self) -> list[Any]:
        moments = [self.time, self.ahead, self.last, self.gap, self.passed_over_at]
        flags = [self.is_idle, self.has_times, self.has_labels]
        return [moments, self.seen, self.repeats, flags]

    def load(self, content: list[Any]) -> None:
        moments, seen, repeats, flags = content
        self.time, self.ahead, self.last, self.gap = map(saved_time, moments[:4])
        self.passed_over_at = float(moments[4])
        self.seen, self.repeats = min(counter(seen), WARM_UP), counter(repeats)
        self.is_idle, self.has_times, self.has_labels = map(bool, flags)


class Clock:
    """The slowest source that is not idle. When all are idle, it is the newest time seen.

    Readings go by `apparent`. What cannot be undone, such as dropping a prediction, goes by
    `reached`, and waits while the clock `is_holding`: there may be sources that it has not yet
    heard of, or the machine's clock has just jumped.
    """

    def __init__(self, slack: float) -> None:
        self.slack = slack
        self.sources: dict[str, SourceClock] = {}
        self.floor = self.caught_up = -_INF
        self.now = self.newest = self.labelled = -_INF
        self.others = _INF
        self.roll_call_ends = _INF  # until a source has a name
        self.is_told = self.is_holding = False
        self.offset, self.doubt_ends = _NAN, -_INF

    def enter(self, name: str | None) -> SourceClock:
        """Before a batch from this source, or with None, before time passes without one."""
        self._read_machine()
        own = self.sources.get(name) if name is not None else SourceClock(self.slack)
        if own is None:
            own = self.sources[name or ""] = SourceClock(self.slack)
            if name and not self.is_told:
                self.roll_call_ends = min(self.roll_call_ends, self.now + ROLL_CALL)
        own.is_idle, own.passed_over_at = False, _INF
        self.others, self.newest, self.labelled = _INF, self.floor, self.caught_up
        for source in self.sources.values():
            if max(source.time, source.ahead) > self.now + self.slack:  # the machine's went back
                source.time, source.ahead = min(source.time, self.now), -_INF
            if source is not own and name is not None and not self.is_told:
                source.passed_over_at = min(source.passed_over_at, self.now)
                source.is_idle = source.is_idle or self.now - source.passed_over_at > PATIENCE
            if source is not own and not source.is_idle:
                self.others = min(self.others, source.time)
            self.newest = max(self.newest, source.time)
            if source.has_labels:
                self.labelled = max(self.labelled, source.time)
        if name is None:
            own.time = self.newest
        self.is_holding = self.now < self.roll_call_ends < _INF or self.doubt_ends > -_INF
        return own

    def see(self, source: SourceClock, t: float) -> None:
        source.see(t)
        self.newest = max(self.newest, source.time)
        if source.has_labels:
            self.labelled = max(self.labelled, source.time)

    def reached(self, source: SourceClock) -> float:
        """During a batch from `source`."""
        return max(self.floor, min(source.time, self.others))

    def apparent(self) -> float:
        slowest, newest = _INF, -_INF
        for source in self.sources.values():
            newest = max(newest, source.apparent())
            if not source.is_idle:
                slowest = min(slowest, source.apparent())
        return max(self.floor, min(slowest, newest))

    def time_of(self, name: str) -> float:
        """How far to take a source to be, in choosing which to read next."""
        source = self.sources[name]
        return source.apparent()

    def expect(self, names: Collection[str]) -> None:
        """Be told of every source, and from now on of each one's idleness."""
        self.is_told, self.roll_call_ends = True, -_INF
        if len(names) == 1 and list(self.sources) == [""]:  # it only lacked a name
            self.sources = dict.fromkeys(names, self.sources[""])
        for name in names:
            self.sources.setdefault(name, SourceClock(self.slack))
        newest = max([self.time_of(name) for name in self.sources], default=0.0)
        for name, source in list(self.sources.items()):
            if name not in names:
                source.is_idle = True
                if source.held is None and source.apparent() < newest:
                    del self.sources[name]

    def set_idle(self, name: str, is_idle: bool) -> None:
        source = self.sources[name]
        source.is_idle = is_idle

    def catch_up(self, t: float) -> None:
        """Every source has been read to its end, and if `t` is finite, it is that late."""
        self.floor, self.roll_call_ends = max(self.floor, t), -_INF
        for source in self.sources.values():
            source.is_idle = True
        self.caught_up = max(self.caught_up, self.apparent())

    def _read_machine(self) -> None:
        seconds = time.time()
        self.now, steady = math.floor(seconds * 1e6), time.monotonic()
        offset = self.now - steady * 1e6
        if offset - self.offset > _LEAST_JUMP:
            self.doubt_ends = steady + _DOUBT_SECONDS
        elif steady > self.doubt_ends or self.offset - offset > _LEAST_JUMP:
            self.doubt_ends = -_INF
        self.offset = offset
        if max(self.floor, self.caught_up) > self.now + self.slack:
            self.floor, self.caught_up = min(self.floor, self.now), min(self.caught_up, self.now)

    def content(self) -> dict[str, Any]:
        return {
            "sources": [[name, source.content()] for name, source in self.sources.items()],
            "times": [self.floor, self.caught_up, self.roll_call_ends],
        }

    def absorb(self, content: dict[str, Any]) -> None:
        """Take in another clock's sources. Of two with one name, the further is kept."""
        for name, saved in content["sources"]:
            source = SourceClock(self.slack)
            source.load(saved)
            own = self.sources.setdefault(str(name), source)
            if source.apparent() > own.apparent():
                own.load(saved)
            own.has_labels = own.has_labels or source.has_labels
        floor, caught_up, roll_call_ends = content["times"]
        self.floor = max(self.floor, saved_time(floor))
        self.caught_up = max(self.caught_up, saved_time(caught_up))
        self.roll_call_ends = min(self.roll_call_ends, float(roll_call_ends))
        self.enter(None)
