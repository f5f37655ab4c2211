"""Which parts of which logs a monitor has counted."""

from collections.abc import Iterable, Iterator, Sequence
from operator import index
from typing import Any, Self

Span = tuple[int, int]
Mark = tuple[Any, ...]


class Positions:
    """For each log (a file, a stream, a partition), the spans of offsets that were read.

    Spans, and not just the last offset, let a merge prove that no message is in both monitors.
    A log may also have a mark: a few numbers by which its source knows it again, wherever it is.

    >>> positions = Positions()
    >>> positions.record("orders/0", 0, 40)
    >>> positions.record("orders/0", 40, 55)
    >>> positions.next("orders/0"), positions.next("orders/1")
    (55, None)
    """

    def __init__(self, saved: Iterable[Any] = ()) -> None:
        self._spans: dict[str, list[Span]] = {}
        self._marks: dict[str, Mark] = {}
        #: For each source, the messages that were gone before they could be read.
        self.lost: dict[str, int] = {}
        for entry in saved:
            if isinstance(entry, dict):
                for source, count in entry.items():
                    self.lose(source, count)
                continue
            log, spans, *mark = entry
            for start, stop in spans:
                self.record(log, start, stop)
            if mark:
                self.set_mark(log, mark)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._spans))

    def next(self, log: str) -> int | None:
        """The offset to resume `log` from, or None if it was never read."""
        return self._spans[log][-1][1] if log in self._spans else None

    def record(self, log: str, start: int, stop: int) -> None:
        """Note that the offsets from `start` up to, but without, `stop` have been counted."""
        if not isinstance(log, str):
            raise TypeError(f"a log's name must be text, not {type(log).__name__}")
        start, stop, resume = index(start), index(stop), self.next(log)
        if not (resume or 0) <= start <= stop:
            raise ValueError(f"{log}: offsets {start} to {stop} do not follow {resume or 0}")
        spans = self._spans.setdefault(log, [])
        spans.append((spans.pop()[0] if start == resume else start, stop))

    def record_batch(self, log: str, offset: int | Sequence[int], n: int) -> None:
        """Note `n` messages, given the first one's offset or, where there are gaps, each one's."""
        if not hasattr(offset, "__len__"):
            self.record(log, offset, index(offset) + n)
            return
        offsets: Any = offset
        if len(offsets) != n:
            raise ValueError(f"there are {n} messages but {len(offsets)} offsets")
        if n:
            self.record(log, offsets[0], index(offsets[-1]) + 1)

    def mark(self, log: str) -> Mark:
        return self._marks.get(log, ())

    def set_mark(self, log: str, mark: Iterable[Any]) -> None:
        values = tuple(mark)
        if log not in self._spans or not all(isinstance(one, int | str) for one in values):
            raise ValueError(f"{log}: a mark is whole numbers and text, of a log that was read")
        self._marks[log] = values

    def lose(self, source: str, count: int) -> None:
        """Count messages that were gone. Move the position past them before the next save."""
        if not isinstance(source, str) or not 0 <= index(count) < 2**63:
            raise ValueError(f"{source} cannot have lost {count} messages")
        # Replaced and not changed, since another thread may be exporting it.
        self.lost = self.lost | {source: self.lost.get(source, 0) + index(count)}

    def forget(self, log: str) -> None:
        self._spans.pop(log, None)
        self._marks.pop(log, None)

    def absorb(self, other: Self) -> None:
        """Add another monitor's spans and losses. Refused if they overlap these."""
        united = Positions()
        for log in dict.fromkeys([*self, *other]):
            for start, stop in sorted(self._spans.get(log, []) + other._spans.get(log, [])):
                reached = united.next(log) or 0
                if start < min(stop, reached):
                    raise ValueError(
                        f"cannot merge: both monitors counted offsets {start} to "
                        f"{min(stop, reached) - 1} of {log}"
                    )
                if stop >= reached:
                    united.record(log, start, stop)
            furthest = [one for one in (self, other) if one.next(log) == united.next(log)]
            marks = [one.mark(log) for one in furthest]
            united.set_mark(log, sorted(marks, key=len, reverse=True)[0])
        for source, count in [*self.lost.items(), *other.lost.items()]:
            united.lose(source, count)
        self._spans, self._marks, self.lost = united._spans, united._marks, united.lost

    def to_list(self) -> list[Any]:
        """`[log, spans, *mark]` for each log, and then `lost` if it holds anything."""
        logs = [[log, list(spans), *self.mark(log)] for log, spans in self._spans.items()]
        return [*logs, dict(self.lost)] if self.lost else logs
