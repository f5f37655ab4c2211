"""A reader's place in a Redis stream: whether it is still that stream, and what went unread.

A stream has no identity of its own, so it is known by a few entries that were read. From version 7
on, Redis counts the entries ever added, and those that are neither passed nor left are lost.
"""

from dataclasses import dataclass, field, replace
from itertools import batched, chain
from typing import Any, NamedTuple, Self

from offby.monitor.positions import Positions
from offby.monitor.sources.base import digest

SEQUENCE_BITS = 64
UNKNOWN = -1
_MOST_ANCHORS = 8

Entry = tuple[bytes, dict[bytes, bytes]]
#: An entry's offset, and the digest of its fields.
Anchor = tuple[int, int]


@dataclass(frozen=True)
class Place:
    next: int = 0
    #: How many entries had been added before `next`, and how many in all at the last look.
    passed: int = UNKNOWN
    added: int = UNKNOWN
    #: Where a server that lacks the last entry read ended, when that was first seen.
    fork: int = UNKNOWN
    is_deleted: bool = False
    anchors: tuple[Anchor, ...] = ()

    @classmethod
    def saved(cls, positions: Positions, log: str) -> Self:
        stop, mark = positions.next(log) or 0, [int(one) for one in positions.mark(log)]
        if not mark:
            return cls(stop)
        passed, added, fork, is_deleted, *rest = mark
        anchors = tuple((offset, code) for offset, code in batched(rest, 2, strict=True))
        return cls(stop, passed, added, fork, bool(is_deleted), anchors)

    def save(self, positions: Positions, log: str) -> None:
        positions.forget(log)
        positions.record(log, 0, self.next)
        counts = self.passed, self.added, self.fork, self.is_deleted
        positions.set_mark(log, chain(counts, *self.anchors))

    def unread(self) -> int | None:
        return None if UNKNOWN in (self.passed, self.added) else max(self.added - self.passed, 0)


class Info(NamedTuple):
    """What XINFO STREAM says."""

    length: int
    added: int
    first: Anchor | None
    #: The offset after the last entry ever added.
    end: int
    #: The last entry that XDEL took. Trimming does not move it.
    last_deleted: int

    def is_all_after(self, place: Place) -> bool:
        return self.first is None or self.first[0] >= place.next

    def may_have_outrun(self, place: Place) -> bool:
        """Whether this can be the place's stream, with all that was read trimmed off."""
        is_enough_gone = self.added == UNKNOWN or self.added - self.length >= max(place.passed, 1)
        return self.is_all_after(place) and self.end >= place.next > 0 and is_enough_gone


class Key(NamedTuple):
    """The two commands that are sent."""

    client: Any
    name: str
    error_reply: type[Exception]

    def info(self) -> Info | None:
        try:
            reply = self.client.xinfo_stream(self.name)
        except self.error_reply as error:
            if "no such key" in str(error):
                return None
            raise
        deleted = reply.get("max-deleted-entry-id")
        end = offset_of(reply["last-generated-id"]) + 1
        first = _anchor(reply["first-entry"]) if reply["length"] else None
        added = reply.get("entries-added", UNKNOWN)
        return Info(reply["length"], added, first, end, offset_of(deleted) if deleted else end)

    def entries(self, start: int, count: int) -> list[Entry]:
        first = "{}-{}".format(*divmod(start, 1 << SEQUENCE_BITS))
        return list(self.client.xrange(self.name, first, "+", count))

    def digest_at(self, offset: int) -> int | None:
        return dict(map(_anchor, self.entries(offset, 1))).get(offset)

    def holds(self, place: Place) -> bool:
        """Whether it has an entry that was read. Format 1 kept only the last one's ID."""
        if not place.anchors:
            return bool(place.next and self.digest_at(place.next - 1))
        return any(self.digest_at(offset) == code for offset, code in reversed(place.anchors))


@dataclass
class Step:
    place: Place
    entries: list[Entry] = field(default_factory=list)
    is_at_end: bool = True
    #: Each one's size, its cause, and whether the size is exact.
    losses: list[tuple[int, str, bool]] = field(default_factory=list)
    note: str = ""


def advance(key: Key, place: Place, limit: int) -> Step:
    """The next entries. It needs no transaction: what goes meanwhile is counted later."""
    step, info = Step(place), key.info()
    if info is None:
        if not place.next:
            step.place = Place(passed=0)
        elif not place.is_deleted:
            step.losses.append((place.unread() or 0, "was deleted", False))
            step.place = replace(place, is_deleted=True)
        return step
    # The last entry that was read is asked for again, to see that it is still the same.
    last = next((one for one in place.anchors if one[0] == place.next - 1), None)
    entries = key.entries(last[0] if last else place.next, limit + 1)
    step.is_at_end = len(entries) <= limit
    if place.next and not (entries and _anchor(entries[0]) == last):
        if (later := key.info()) is None or not _find_footing(key, later, step):
            return Step(step.place, [], later is not None, step.losses, step.note)
        if step.place.next < place.next:
            return Step(step.place, [], False, step.losses)
        if later.added < info.added:  # replaced between the two looks
            return Step(place, [], False)
    step.entries = entries[1:] if entries and offset_of(entries[0][0]) < place.next else entries
    _count(info, step)
    return step


def _find_footing(key: Key, info: Info, step: Step) -> bool:
    """The last entry that was read is not there. Returns whether there is anything to go on to."""
    place = step.place
    offset, code = place.anchors[-1] if place.anchors else (place.next - 1, None)
    found = key.digest_at(offset)
    if found and code in (None, found):
        return True
    if not (found or place.is_deleted or place.fork != UNKNOWN):
        is_trimmed = info.may_have_outrun(replace(place, next=offset + 1))
        has_grown = info.end >= place.next and info.added >= place.added
        if has_grown and (is_trimmed or info.last_deleted >= offset):
            return True
    # A stream that was trimmed may have lost every anchor, and still be the same one.
    is_unproven = info.added > info.length and not (found or place.is_deleted)
    if not (key.holds(place) or (is_unproven and info.first and info.first > _oldest(place))):
        if not place.is_deleted:
            step.losses.append((place.unread() or 0, "was deleted and made again", False))
        step.place = Place(passed=0)
    elif info.end < place.next:  # a replica that may yet catch up
        if place.fork == UNKNOWN:
            step.note = "lacks the last entries that were read: waiting for it to pass them"
            step.place = replace(place, fork=info.end)
        return False
    else:
        step.losses.append((place.unread() or 0, "went back to an earlier copy", False))
        stop = place.next if place.fork == UNKNOWN else place.fork
        kept = tuple(one for one in place.anchors if key.digest_at(one[0]) == one[1])
        step.place = Place(stop, anchors=kept)
    return True


def _count(info: Info, step: Step) -> None:
    """Move the place past the entries, and past those that are gone."""
    place, entries, passed = step.place, step.entries, step.place.passed
    left = None
    if step.is_at_end:
        left = len(entries) - _count_from(entries, info.end)
    if info.is_all_after(place) and (left is None or passed == UNKNOWN):
        left = info.length
    cause = "was trimmed, or had entries deleted, before they were read"
    if UNKNOWN in (passed, info.added):
        if info.may_have_outrun(place) and info.end > place.next and not step.losses:
            step.losses.append((0, cause, False))
    elif left is not None:
        step.losses.append((info.added - left - passed, cause, True))
    if left is not None and info.added != UNKNOWN:
        passed = info.added - left
    stop = offset_of(entries[-1][0]) + 1 if entries else place.next
    step.place = Place(
        max(stop, info.end) if step.is_at_end else stop,
        passed if passed == UNKNOWN else passed + len(entries),
        info.added,
        anchors=_thinned([*place.anchors, *map(_anchor, entries[:1] + entries[1:][-1:])], info),
    )


def _count_from(entries: list[Entry], offset: int) -> int:
    later = (offset_of(entry[0]) >= offset for entry in reversed(entries))
    return next((n for n, is_later in enumerate(later) if not is_later), len(entries))


def _oldest(place: Place) -> Anchor:
    return min(place.anchors, default=(0, 0))


def _thinned(anchors: list[Anchor], info: Info) -> tuple[Anchor, ...]:
    """Ever further apart with age, so that a replica has one however far behind it was."""
    while len(anchors) > 2 and (info.first is None or anchors[1][0] < info.first[0]):
        del anchors[0]
    while len(anchors) > _MOST_ANCHORS:
        at = [offset for offset, _ in anchors]
        gaps = {i: (at[i + 1] - at[i - 1]) / (at[-1] - at[i - 1]) for i in range(1, len(at) - 1)}
        del anchors[min(gaps, key=gaps.__getitem__)]
    return tuple(anchors)


def _anchor(entry: Entry) -> Anchor:
    return offset_of(entry[0]), digest(*chain(*entry[1].items()))


def offset_of(entry_id: bytes) -> int:
    milliseconds, sequence = entry_id.split(b"-")
    return int(milliseconds) << SEQUENCE_BITS | int(sequence)
