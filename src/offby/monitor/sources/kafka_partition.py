"""One Kafka partition: its messages in turn, and the proof that it is still the same log.

An offset says nothing once a topic is made again, and the client reads on there without a word.
So after each pause the last message is fetched again and compared. If it is not there, the
partition is searched from its start.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from offby.monitor.positions import Mark
from offby.monitor.sources.base import BATCH, Stream, digest

if TYPE_CHECKING:
    from offby.monitor.sources.kafka import KafkaSource

# Each time that the offsets begin again, the saved ones move up by this, so that they only rise.
_ERA = 1 << 64
# A topic cannot be made again, and filled past the reader, in a shorter silence than these.
_PAUSE_AT_END, _PAUSE_IN_BACKLOG = 0.25, 10.0
_SEARCH_BEYOND_MS = 3_600_000


class Known(NamedTuple):
    """A partition's mark: its last message, the digest of its first, and what lay beyond."""

    offset: int = -1
    stamp: int = 0
    digest: int = 0
    first: int = 0
    end: int = 0
    partitions: int = 0

    def after(self, messages: Sequence[Any]) -> "Known":
        last, first = messages[-1], self.first or _digest(messages[0])
        return Known(last.offset(), last.timestamp()[1], _digest(last), first)


@dataclass
class _Search:
    #: Whether the last message may just have been compacted away.
    may_be_compacted: bool = False
    #: Whether the mark is of a topic of this name on another cluster.
    is_inherited: bool = False
    has_begun: bool = False
    has_same_past: bool = False
    first_newer: int | None = None


class _Jump(NamedTuple):
    """Where to go on from, once the messages fetched so far have been read."""

    offset: int
    known: Known
    lost: int = 0
    cause: str = ""
    is_new_era: bool = False


class Partition(Stream):
    """A log named `kafka:CLUSTER/TOPIC#PARTITION`."""

    def __init__(self, topic: "KafkaSource", number: int, log: str) -> None:
        self.number, self.clock_name = number, log
        self.fetched: list[Any] = []
        self.is_assigned = self.is_at_end = False
        self.trouble = ""
        self._topic = topic
        self._taken: list[Any] = []
        self._is_loaded = self._is_proven = False
        #: The offset after all that was fetched; None while any start will do.
        self._next: int | None = None
        #: As of the last message that was read, and of the last that was fetched.
        self._read = self._known = Known()
        self._search: _Search | None = None
        self._jump: _Jump | None = None
        self._heard_at = 0.0
        self._end: int | None = None
        self._lag: int | None = None

    def inherit(self, mark: Mark) -> None:
        """This may be a mirror of the partition with that mark."""
        self._known, self._search = known_of(mark), _Search(is_inherited=True)

    def read(self, limit: int = BATCH) -> list[bytes]:
        topic = self._topic
        if len(self.fetched) < limit:
            topic.fetch_for(self)
        self._taken, self.fetched = self.fetched[:limit], self.fetched[limit:]
        if self._taken:
            self._read = self._read.after(self._taken)
        if self.fetched:
            self._record(self.fetched[0].offset())
        elif self._next is not None and not (self._search and self._search.is_inherited):
            self._record(self._next)
        if self._jump and not self.fetched:
            self._land(self._jump)
        is_done = self.is_at_end and not self.fetched
        self.ended = is_done and topic.until_end
        self.is_down = not self.ended and bool(self.trouble or topic.trouble_of(self))
        self.caught_up = is_done and not self.is_down
        return [message.value() or b"" for message in self._taken]

    def records(self) -> Sequence[Any]:
        return self._taken

    def stamps(self) -> Any:
        if not self._topic.stamped:
            return None
        milliseconds = np.array([message.timestamp()[1] for message in self._taken], np.int64)
        return np.where(milliseconds > 0, milliseconds.view("M8[ms]"), np.datetime64("NaT", "ms"))

    def lag(self) -> int | None:
        return 0 if self.caught_up else self._lag

    def wants_more(self) -> bool:
        return not (self._jump or (self._topic.until_end and self.is_at_end))

    def begin(self) -> int | None:
        """The offset to fetch from, or None for the oldest."""
        if not self._is_loaded:  # not before, since a take-over may move the position
            self._load()
        self._is_proven = self.is_at_end = False
        if self._search:
            self._search = _Search(self._search.may_be_compacted, self._search.is_inherited)
            return None
        return self._known.offset if self._known.digest else self._next

    def receive(self, messages: list[Any], end: int | None = None) -> None:
        """Take messages in order, or the news that the partition ends at `end`."""
        if not self.is_assigned:
            return
        now, pause = time.monotonic(), _PAUSE_AT_END if self.is_at_end else _PAUSE_IN_BACKLOG
        is_after_pause, self._heard_at, self.trouble = now - self._heard_at > pause, now, ""
        if self._search:
            self._look_through(self._search, messages, end)
        elif self._known.digest and self._is_proven and is_after_pause:
            self._topic.unassign(self)
            self.is_at_end = False
        elif self._is_proven or self._prove(messages):
            self._accept(messages, end)

    def search(self, *, may_be_compacted: bool = False) -> None:
        """The place is not where it was."""
        self._search, self.is_at_end = self._search or _Search(may_be_compacted), False
        self._topic.unassign(self)

    def _load(self) -> None:
        self._is_loaded, positions = True, self._topic.positions
        if (saved := positions.next(self.clock_name)) is not None:
            self._next, self._search = saved % _ERA, None
            self._read = self._known = known_of(positions.mark(self.clock_name))
        elif self._topic.was_added(self):
            self._next = 0

    def _prove(self, messages: list[Any]) -> bool:
        is_there = bool(messages) and messages[0].offset() == self._known.offset
        self._is_proven = not self._known.digest or (
            is_there and _digest(messages[0]) == self._known.digest
        )
        if not self._is_proven:
            self.search(may_be_compacted=not is_there)
        return self._is_proven

    def _accept(self, messages: list[Any], end: int | None) -> None:
        start, self._end = self._next or 0, self._topic.watermarks(self)[1]
        if messages and messages[0].offset() < start:
            messages = [message for message in messages if message.offset() >= start]
        if messages:
            self.fetched += messages
            self._known = self._known.after(messages)
            self._next, self.is_at_end = self._known.offset + 1, False
        elif end is not None and end < start:
            self.search()
        elif end is not None:  # past any markers of transactions, which are no messages
            self._next, self.is_at_end = end, True
            if not self.wants_more():
                self._topic.unassign(self)

    def _look_through(self, search: _Search, messages: list[Any], end: int | None) -> None:
        known, wanted, self.is_at_end = self._known, self._next or 0, False
        if not search.has_begun:
            search.has_begun = True
            first = messages[0].offset() if messages else end or 0
            is_older = bool(messages) and messages[0].timestamp()[1] <= known.stamp
            search.has_same_past = bool(messages) and _digest(messages[0]) == known.first
            if not search.is_inherited:
                if first > (known.offset if known.digest else wanted - 1):
                    self._pass_deleted(wanted, first)
                    return
                search.has_same_past |= is_older and (first > 0 or search.may_be_compacted)
            if search.has_same_past and search.may_be_compacted:
                self._leave(_Jump(wanted, known._replace(digest=0)))
                return
        for message in messages:
            stamp = message.timestamp()[1]
            if stamp == known.stamp and _digest(message) == known.digest:
                self._leave(_Jump(message.offset() + 1, known.after([message]), is_new_era=True))
                return
            if stamp > known.stamp and search.first_newer is None:
                search.first_newer = message.offset()
            if stamp > known.stamp + _SEARCH_BEYOND_MS:
                end = message.offset()
                break
        # The client never announces the end of a partition that is always being written.
        if end is None and messages[-1].offset() + 1 >= self._topic.watermarks(self)[1] >= 0:
            end = messages[-1].offset() + 1
        if end is not None:
            self._give_up(search, end)

    def _pass_deleted(self, wanted: int, first: int) -> None:
        """Nothing that was read is left. Offsets that only compaction emptied are no loss."""
        low = self._topic.watermarks(self)[0]
        oldest = max(first if low < 0 else low, wanted)
        lost = 0 if self._next is None else oldest - wanted
        cause = f"no longer has offsets {wanted} to {oldest - 1}"
        self._leave(_Jump(oldest, self._known, lost, cause))

    def _give_up(self, search: _Search, end: int) -> None:
        unread = 0 if search.is_inherited else (self._end or self._read.end) - (self._next or 0)
        oldest = max(self._topic.watermarks(self)[0], 0)
        if search.has_same_past and search.is_inherited and search.first_newer is None:
            self.is_at_end = True  # a mirror that has yet to catch up
        elif search.has_same_past:
            offset = end if search.first_newer is None else search.first_newer
            known = Known(first=self._known.first)
            self._leave(_Jump(offset, known, unread, "lacks the last message that was read", True))
        elif search.is_inherited:
            self._leave(_Jump(oldest, Known()))
        else:
            lost = max(unread, 0) + oldest
            self._leave(_Jump(oldest, Known(), lost, "was deleted and made again", True))
            self._topic.doubt_all()

    def _leave(self, jump: _Jump) -> None:
        self._jump = jump
        self._topic.unassign(self)

    def _land(self, jump: _Jump) -> None:
        """The loss and the position change together, so no crash counts one without the other."""
        positions, log = self._topic.positions, self.clock_name
        if jump.cause:
            cause = f"partition {self.number} of {self._topic.name} {jump.cause}"
            self._topic.lose(jump.lost, cause, is_exact=not jump.is_new_era)
        if jump.is_new_era and (saved := positions.next(log)) is not None:
            start = (saved // _ERA + 1) * _ERA
            positions.forget(log)
            positions.record(log, start, start)
        self._next, self._search, self._jump = jump.offset, None, None
        self._read = jump.known
        # A message that is gone proves nothing now, but it can after a restart.
        self._known = self._read if jump.is_new_era else self._read._replace(digest=0)
        self._end = max(self._topic.watermarks(self)[1], jump.offset)
        self._record(jump.offset)

    def _record(self, offset: int) -> None:
        positions, log = self._topic.positions, self.clock_name
        start = positions.next(log) or 0
        positions.record(log, start, start - start % _ERA + offset)
        if self._end is not None:
            self._lag = max(self._end - offset, 0)
            self._read = self._read._replace(end=self._end, partitions=self._topic.size)
        positions.set_mark(log, self._read)


def known_of(mark: Mark) -> Known:
    return Known(*map(int, mark[: len(Known._fields)]))


def _digest(message: Any) -> int:
    return digest(b"%d" % message.timestamp()[1], message.key() or b"", message.value() or b"")
