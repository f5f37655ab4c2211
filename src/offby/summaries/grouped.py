"""One accumulator per segment."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from offby import state
from offby.inputs import keys, numbers
from offby.inputs.keys import OVERFLOW, Key
from offby.metrics import display
from offby.metrics.plans import Plan
from offby.summaries import errors, export, readings
from offby.summaries.accumulator import Accumulator
from offby.summaries.segments import Segments
from offby.summaries.summary import Summary
from offby.summaries.time_rolling import TimeRolling

MAX_KEYS = 10_000_000
_SHOWN_KEYS = 20


class Grouped[A: Accumulator](Segments):
    """An accumulator for each key, with the settings of `template`.

    A key is text, a number, a date, None or a tuple of them. Keys that come after the first
    `max_keys` share the group `offby.OVERFLOW`.

    >>> from offby import Errors
    >>> routes = Grouped(Errors(["mae"]))
    >>> routes.update_many([60, 300, 62], [64, 290, 62], key=["LGA-BOS", "JFK-LAX", "LGA-BOS"])
    >>> routes["LGA-BOS"].mae, routes.worst(1, "mae")
    (2.0, [('JFK-LAX', 10.0)])
    """

    def __init__(self, template: A, max_keys: int = 100_000) -> None:
        if not isinstance(template, Accumulator):
            raise TypeError(
                f"template must be an accumulator such as Errors(), not {template!r:.60}"
            )
        Segments.__init__(self, template, numbers.whole(max_keys, "max_keys", 1, MAX_KEYS))

    def __getitem__(self, key: Any) -> A:
        """The segment's own accumulator, which later updates keep current."""
        with self.locked():
            if (key := keys.plain(key)) not in self._places:
                raise KeyError(key)
            return cast(A, self._member(key))

    def __contains__(self, key: Any) -> bool:
        return keys.plain(key) in self._places

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Key]:
        return iter(self.keys())

    def keys(self) -> list[Key]:
        """Return the keys in the order that they first came."""
        with self.locked():
            return list(self._places)

    def values(self) -> list[A]:
        """Return the segments' accumulators."""
        return [member for _, member in self.items()]

    def items(self) -> list[tuple[Key, A]]:
        """Return each key with its accumulator."""
        with self.locked():
            return [(key, cast(A, self._member(key))) for key in self.keys()]

    @property
    def template(self) -> A:
        """An empty accumulator with the segments' settings."""
        return cast(A, self._model.fresh())

    @property
    def max_keys(self) -> int:
        """The number of keys that get a segment of their own."""
        return self._max_keys

    @property
    def count(self) -> int:
        """The sum of the segments' counts."""
        return self._sum_of("count")

    @property
    def skipped(self) -> int:
        """The number of invalid samples, in all segments."""
        return self._sum_of("skipped")

    def total(self) -> Any:
        """Return all segments merged. Windows that cannot merge give their snapshots' `Errors`."""
        plan = self._plan("total")
        with self.locked():
            if self._model._refusal(self._model):
                return errors.of_row(plan, self._rows().regrouped(np.zeros(len(self)), 1), 0)
            return self._merged()

    def worst(
        self, k: int = 5, metric: str = "rmse", *, min_count: int = 1
    ) -> list[tuple[Key, float]]:
        """Return up to `k` keys with their metric, worst first: lowest R², largest abs(bias).

        A segment that has errors but whose metric is undefined comes first, with NaN. Segments
        with fewer than `min_count` samples are left out.
        """
        with self.locked():
            order, values = readings.worst_first(
                self._plan("worst"), self._rows(), metric, min_count
            )
            names, k = self.keys(), max(k, 0)
        return [(names[i], v) for i, v in zip(order[:k].tolist(), values[:k].tolist(), strict=True)]

    def to_dict(self) -> dict[Key, dict[str, Any]]:
        """Return each key's `to_dict()`, all from one instant."""
        with self.locked():
            return dict(zip(self._places, readings.as_dicts(self._figures()), strict=True))

    def to_frame(
        self, library: export.Library = "pandas", *, names: Sequence[str] | None = None
    ) -> Any:
        """Return a data frame with a row per key. `names` spreads tuple keys over those columns."""
        with self.locked():
            found, figures = self.keys(), self._figures()
        if names is None:
            return export.frame({"key": export.key_column(found), **figures}, library)
        names = [names] if isinstance(names, str) else names
        if len({*names, *figures}) < len(names) + len(figures):
            raise ValueError(f"names must differ from each other and from {', '.join(figures)}")
        parts = map(export.key_column, spread(found, len(names)))
        return export.frame(dict(zip(names, parts, strict=True)) | figures, library)

    def _figures(self) -> dict[str, Any]:
        model: Any = self._model
        if not isinstance(model, Summary):
            rows = [member.to_dict() for member in cast(list[Any], self.values())]
            return {name: [row[name] for row in rows] for name in model.to_dict()}
        found: dict[str, Any] = readings.figures(model.plan, self._rows())
        if isinstance(model, TimeRolling):
            late = [window.late for window in cast(list[TimeRolling], self.values())]
            found = {"count": None, "skipped": None, "late": np.array(late, np.int64)} | found
        return found

    def _sum_of(self, name: str) -> int:
        with self.locked():
            if isinstance(self._model, errors.Errors):
                return int(getattr(self._merged(), name))
            return sum(getattr(member, name) for member in self.values())

    def _plan(self, method: str) -> Plan:
        if not isinstance(self._model, Summary):
            raise TypeError(f"{method}() needs metrics, which {type(self._model).__name__} has not")
        return self._model.plan

    def __repr__(self) -> str:
        return f"<Grouped({type(self._model).__name__}) keys={len(self):,} count={self.count:,}>"

    def _repr_html_(self) -> str | None:
        if not isinstance(self._model, Summary):
            return None
        with self.locked():
            rows = heapq.nlargest(
                _SHOWN_KEYS, self.to_dict().items(), key=lambda row: row[1]["count"]
            )
            title = f"The {len(rows)} largest of {len(self):,} segments"
            rows.append(("(total)", self.total().to_dict()))
        return display.table(title, "key", rows, self._model.plan.records)

    def _refusal(self, other: Any) -> str:
        mine, theirs = self._model, other._model
        if state.kind(type(mine)) != state.kind(type(theirs)):
            return f"the templates differ: {type(mine).__name__} and {type(theirs).__name__}"
        return mine._refusal(theirs)

    def _settings(self) -> dict[str, Any]:
        return {"template": self.template, "max_keys": self.max_keys}


def spread(found: Sequence[Key], width: int) -> list[list[Key]]:
    """Tuple keys as `width` columns. None and the overflow key fill them all."""
    rows = [
        (key,) * width
        if key is OVERFLOW or key is None
        else key
        if isinstance(key, tuple)
        else (key,)
        for key in found
    ]
    for key, parts in zip(found, rows, strict=True):
        if len(parts) != width:
            raise ValueError(f"names has {width} entries, but the key {key!r:.60} has {len(parts)}")
    return [[parts[i] for parts in rows] for i in range(width)]
