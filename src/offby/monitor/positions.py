"""Which parts of which logs a monitor has counted."""

from collections.abc import Iterable, Iterator, Sequence
from operator import index
from typing import Any, Self

Span = tuple[int, int]


class Positions:
    """For each log (a file, a stream, a partition), the spans of offsets that were read.

    Spans, and not just the last offset, let a merge prove that no message is in both monitors.

    >>> positions = Positions()
    >>> positions.record("orders/0", 0, 40)
    >>> positions.record("orders/0", 40, 55)
    >>> positions.next("orders/0"), positions.next("orders/1")
    (55, None)
    """

    def __init__(self, saved: Iterable[Any] = ()) -> None:
        self._spans: dict[str, list[Span]] = {}
        #: For each source, the messages that were gone before they could be read.
        self.lost: dict[str, int] = {}
        for log, spans in saved:
            for start, stop in spans:
                self.record(log, start, stop)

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

    def forget(self, log: str) -> None:
        self._spans.pop(log, None)

    def absorb(self, other: Self) -> None:
        """Add another monitor's spans. Refused if they overlap these."""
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
        self._spans = united._spans

    def to_list(self) -> list[Any]:
        return [[log, list(spans)] for log, spans in self._spans.items()]
