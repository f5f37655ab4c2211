"""Reads several streams so that none runs ahead of the others in event time."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from offby.monitor.monitor import Monitor
from offby.monitor.sources.base import BATCH, WAIT_SECONDS, Source, Stream

# A stream that was seen to grow holds the clock for this long after its time last moved.
IDLE_SECONDS = 10.0
_FIRST_BATCH = 64  # enough to learn where in time a stream is
_LEAST_PAUSE = 0.001


@dataclass
class _Progress:
    stream: Stream
    time: float = -math.inf
    batch: int = _FIRST_BATCH
    read_at: float = 0.0
    due: float = 0.0
    pause: float = _LEAST_PAUSE
    has_caught_up: bool = False
    moved_at: float = -math.inf
    is_idle: bool = False
    is_ahead: bool = False

    def place(self) -> tuple[bool, float, float]:
        return self.is_ahead, self.time, self.read_at


class Abreast:
    """Always reads the stream that is furthest behind.

    While that one has nothing to give, the others go on only as long as the monitor has room for
    what they bring. So a backfill takes the memory that live reading would have.
    """

    def __init__(self, monitor: Monitor, sources: Sequence[Source]) -> None:
        self._monitor, self._sources = monitor, sources
        self._clock = monitor._counting.clock
        self._limit: int = monitor._limits["max_pending"]
        self._progress: dict[str, _Progress] = {}
        self._has_begun = False
        self._last: tuple[_Progress, int, tuple[int, int]] | None = None
        #: Whether every stream has been read to the end of what there was, or of all there will be.
        self.caught_up = self.ended = False

    def read(self) -> tuple[Stream | None, list[bytes]]:
        """The next batch and its stream, or nothing after a short wait."""
        self._find_streams()
        most = BATCH
        if len(self._progress) > 1:
            most = min(most, self._limit // (8 * len(self._progress)) + 1)
        now = time.monotonic()
        wake = now + WAIT_SECONDS
        for one in sorted(self._progress.values(), key=_Progress.place):
            stream = one.stream
            if not stream.ended and one.due <= now:
                messages = stream.read(min(one.batch, most) if len(self._progress) > 1 else most)
                one.read_at = time.monotonic()
                if messages:
                    self._last = one, len(messages), self._join_counts()
                    one.batch, one.pause = min(2 * one.batch, BATCH), _LEAST_PAUSE
                    return stream, messages
                if not (stream.caught_up or stream.is_down):
                    wake = now
                else:
                    one.due, one.pause = now + one.pause, min(2 * one.pause, WAIT_SECONDS)
            wake = now if stream.ended and one.read_at >= now else wake
            wake = wake if stream.ended else min(wake, one.due)
            if not (one.is_idle or stream.ended) and self._is_crowded():
                break
        time.sleep(max(wake - time.monotonic(), 0.0))
        return None, []

    def keep_time(self) -> bool:
        """After a read and its counting: tell the clock who is idle. Returns whether it moved."""
        monitor, now, changed = self._monitor, time.monotonic(), False
        with monitor.locked():
            before = self._clock.apparent()
            if self._last is not None:
                self._find_early_labels(*self._last)
                self._last = None
            for name, one in self._progress.items():
                reached, source = self._clock.time_of(name), self._clock.sources[name]
                if reached > one.time and one.has_caught_up and source.has_times:
                    one.moved_at = now
                one.time = reached
                one.has_caught_up |= one.stream.caught_up
                is_quiet = one.stream.caught_up and now - one.moved_at > IDLE_SECONDS
                one.is_idle = is_quiet or one.stream.ended
                changed |= one.is_idle != source.is_idle
                self._clock.set_idle(name, one.is_idle)
        streams = [one.stream for one in self._progress.values()]
        self.caught_up = all(stream.caught_up for stream in streams)
        self.ended = all(source.has_ended() for source in self._sources)
        if self.caught_up and monitor.fields.schema.time is None:
            monitor.advance()
            return False  # or a quiet monitor would be saved for ever
        if self.ended:
            monitor.catch_up()
        elif changed:
            monitor._pass_time(None)
        return self._clock.apparent() != before

    def _find_streams(self) -> None:
        found = {one.clock_name: one for source in self._sources for one in source.streams()}
        if self._has_begun and found.keys() == self._progress.keys():
            return
        self._has_begun = True
        with self._monitor.locked():
            self._clock.expect(found)
            known = {name: one for name, one in self._progress.items() if name in found}
            for name in found.keys() - known.keys():
                self._clock.set_idle(name, False)
            self._progress = {
                name: known.get(name) or _Progress(stream, self._clock.time_of(name))
                for name, stream in found.items()
            }

    def _join_counts(self) -> tuple[int, int]:
        tables = self._monitor._counting.tables
        return (0, 0) if tables is None else (tables.matched, tables.labels.total())

    def _find_early_labels(self, one: _Progress, n: int, before: tuple[int, int]) -> None:
        """Labels without times show that they are ahead only by finding no predictions."""
        matched, early = self._join_counts()
        if not self._clock.sources[one.stream.clock_name].has_times:
            one.is_ahead = 2 * (early - before[1]) > n
        elif matched == before[0]:  # the predictions have passed all that wait for them
            for other in self._progress.values():
                other.is_ahead = False

    def _is_crowded(self) -> bool:
        return 2 * self._monitor._counting.most_waiting() >= self._limit
