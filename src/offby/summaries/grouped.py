"""One accumulator per segment."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from offby import state
from offby.inputs import keys, numbers
from offby.inputs.keys import OVERFLOW
from offby.metrics import display
from offby.summaries import export
from offby.summaries.accumulator import Accumulator
from offby.summaries.segments import Segments
from offby.summaries.stateful import Stateful
from offby.summaries.summary import Summary

if TYPE_CHECKING:
    from offby.inputs.keys import Key
    from offby.inputs.numbers import Column, Number
    from offby.inputs.times import Time

MAX_KEYS = 10_000_000
_SHOWN_KEYS = 20


class Grouped(Stateful):
    """An accumulator for each key, with the settings of `template`.

    Grouped(template, max_keys=100000)

    Keys are strings, integers, None or tuples of them. Keys that come after the first `max_keys`
    share the group `offby.OVERFLOW`.

    >>> from offby import Errors
    >>> routes = Grouped(Errors(["mae"]))
    >>> routes.update_many([60, 300, 62], [64, 290, 62], key=["LGA-BOS", "JFK-LAX", "LGA-BOS"])
    >>> routes["LGA-BOS"].mae, routes.worst(1, "mae")
    (2.0, [('JFK-LAX', 10.0)])
    """

    segments: Segments

    def __init__(self, template: Accumulator, max_keys: int = 100_000) -> None:
        if not isinstance(template, Accumulator):
            raise TypeError(
                f"template must be an accumulator such as Errors(), not {template!r:.60}"
            )
        self.segments = Segments(template, numbers.whole(max_keys, "max_keys", 1, MAX_KEYS))
        self.lock, self.ready = self.segments.template.lock, True

    def update(
        self, y_true: Number, y_pred: Number, w: Number = 1.0, *, key: Key, t: Time = ...
    ) -> None:
        """Add one sample to its segment. `t` is used if the template runs on event time."""
        self._segments().update(y_true, y_pred, w, key, t)

    def update_many(
        self,
        y_true: Column,
        y_pred: Column,
        w: Column | None = None,
        *,
        key: Column,
        t: Column | None = None,
    ) -> None:
        """Add a batch: all of it, or none. `key` is a column, or a tuple of columns."""
        self._segments().update_many(y_true, y_pred, w, key, t)

    def advance(self, t: Time) -> None:
        """Move every segment's time window on to `t`."""
        self._segments().template._advance(t)

    def __getitem__(self, key: Key) -> Any:
        """The segment's own accumulator, which later updates keep current."""
        return self._segments().members[keys.plain(key)]

    def __contains__(self, key: Key) -> bool:
        return keys.plain(key) in self._segments().members

    def __len__(self) -> int:
        return len(self._segments().members)

    def __iter__(self) -> Iterator[Key]:
        return iter(self.keys())

    def keys(self) -> list[Key]:
        """Return the keys in the order that they first came."""
        with self.locked():
            return list(self._segments().members)

    def values(self) -> list[Any]:
        """Return the segments' accumulators."""
        with self.locked():
            return list(self._segments().members.values())

    def items(self) -> list[tuple[Key, Any]]:
        """Return each key with its accumulator."""
        with self.locked():
            return list(self._segments().members.items())

    @property
    def template(self) -> Any:
        """An empty accumulator with the segments' settings."""
        return self._segments().template.fresh()

    @property
    def max_keys(self) -> int:
        """The number of keys that get a segment of their own."""
        return self._segments().max_keys

    @property
    def count(self) -> int:
        """The sum of the segments' counts."""
        return self._sum_of("count")

    @property
    def skipped(self) -> int:
        """The number of invalid samples, in all segments."""
        return self._sum_of("skipped")

    def _sum_of(self, name: str) -> int:
        with self.locked():
            return sum([getattr(member, name) for member in self.values()])

    def total(self) -> Any:
        """Return all segments merged. Windows that cannot merge give their snapshots' `Errors`."""
        template = self._summary_template("total")
        with self.locked():
            if template._refusal(template):
                return _merged(
                    self.template.snapshot(), [m.snapshot() for m in self.values()], None
                )
            return _merged(self.template, self.values(), template._saved_time())

    def worst(
        self, k: int = 5, metric: str = "rmse", *, min_count: int = 1
    ) -> list[tuple[Key, float]]:
        """Return up to `k` keys with their metric, worst first: lowest R², largest abs(bias).

        Segments with fewer than `min_count` samples, or an undefined metric, are left out.
        """
        self._summary_template("worst").get(metric)
        names, values = self._defined(metric, min_count)
        ranks = np.argsort(-display.badness(metric, np.array(values)), kind="stable")
        return [(names[i], values[i]) for i in ranks[: max(k, 0)].tolist()]

    def _defined(self, metric: str, min_count: int) -> tuple[list[Key], list[float]]:
        names, values = [], []
        with self.locked():
            for key, part in self.items():
                value = part._value(metric)
                if value == value and part._sum(part.layout.count) >= min_count:
                    names.append(key)
                    values.append(value)
        return names, values

    def to_dict(self) -> dict[Key, dict[str, Any]]:
        """Return each key's `to_dict()`, all from one instant."""
        with self.locked():
            return {key: member.to_dict() for key, member in self.items()}

    def to_frame(
        self,
        library: Literal["pandas", "polars", "arrow"] = "pandas",
        *,
        names: Sequence[str] | None = None,
    ) -> Any:
        """Return a data frame with a row per key. `names` spreads tuple keys over those columns."""
        return export.from_segments(self.to_dict(), list(self.template.to_dict()), library, names)

    def _refusal(self, other: Any) -> str:
        mine, theirs = self.template, other.template
        if state.kind(type(mine)) != state.kind(type(theirs)):
            return f"the templates differ: {type(mine).__name__} and {type(theirs).__name__}"
        return str(mine._refusal(theirs))

    def _absorb(self, other: Any) -> None:
        peer: Grouped = other
        mine, theirs = self._segments(), peer._segments()
        with self.locked():
            mine.template._load_time(theirs.template._saved_time())
            for key, member in other.items():
                mine.member(key)._absorb(member)

    def _segments(self) -> Segments:
        if self.segments is None:
            raise RuntimeError("Grouped.__init__ was not called")
        return self.segments

    def _summary_template(self, method: str) -> Summary:
        template = self._segments().template
        if not isinstance(template, Summary):
            raise TypeError(f"{method}() needs metrics, which {type(template).__name__} has not")
        return template

    def __repr__(self) -> str:
        kind = type(self._segments().template).__name__
        return f"<Grouped({kind}) keys={len(self):,} count={self.count:,}>"

    def _repr_html_(self) -> str | None:
        if not isinstance(self._segments().template, Summary):
            return None
        with self.locked():
            largest = heapq.nlargest(_SHOWN_KEYS, self.items(), key=lambda item: item[1].count)
            rows = [(key, member.to_dict()) for key, member in largest]
            rows.append(("(total)", self.total().to_dict()))
        return display.table(f"The {len(largest)} largest of {len(self):,} segments", "key", rows)

    def _settings(self) -> dict[str, Any]:
        return {"template": self.template, "max_keys": self.max_keys}

    def _content(self) -> Any:
        with self.locked():
            return [
                self._segments().template._saved_time(),
                [{} if key is OVERFLOW else key for key in self.keys()],
                [member._content() for member in self.values()],
            ]

    def _load(self, content: Any) -> None:
        newest, saved_keys, members = content
        segments = self._segments()
        segments.template._load_time(newest)
        for key, member in zip(saved_keys, members, strict=True):
            key = OVERFLOW if key == {} else keys.plain(tuple(key) if type(key) is list else key)
            if segments._place(key) is not key or key in segments.members:
                raise ValueError("the keys of a Grouped are impossible")
            segments.member(key)._load(member)


def _merged(total: Accumulator, parts: list[Accumulator], newest: int | None) -> Accumulator:
    total._load_time(newest)
    for part in parts:
        total._absorb(part)
    return total
