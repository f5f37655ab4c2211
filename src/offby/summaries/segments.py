"""The compiled part of `Grouped`: where each key's samples are kept."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inputs import coding, keys, numbers, pairing
from offby.inputs.keys import OVERFLOW
from offby.kernels import locks, native, samples, scatter
from offby.kernels.interrupts import Uninterrupted
from offby.kernels.table import Table
from offby.summaries import accumulator, errors
from offby.summaries.accumulator import Accumulator
from offby.summaries.errors import Errors
from offby.summaries.routing import Router
from offby.summaries.stateful import Stateful

if TYPE_CHECKING:
    from offby.inputs.keys import Key
    from offby.inputs.numbers import Column, Number
    from offby.inputs.times import Time
    from offby.kernels.samples import Samples

_FEW_ROWS = 128
_MOST_ROWS = 2_000_000_000  # so that a code fits 32 bits


class Segments(Stateful):
    """Windows and the like are one accumulator a key, in `members`, on the template's clock.

    `Errors` are the rows of a `table`. `_places` then has every key's row, and `members` has a live
    view of those rows that were asked for. Otherwise the two are one dictionary.
    """

    table: Table | None

    def __init__(self, template: Accumulator, max_keys: int) -> None:
        if self._is_ready():
            raise RuntimeError("__init__ was called twice; use fresh() for an empty one")
        self._model: Accumulator = template.fresh()
        self._max_keys = max_keys
        self._empty()
        self.lock, self.ready = self._model.lock, True

    def update(
        self, y_true: Number, y_pred: Number, w: Number = 1.0, *, key: Key, t: Time = ...
    ) -> None:
        """Add one sample to its segment. `t` is used if the template runs on event time."""
        self._add_one(y_true, y_pred, w, key, t)

    def _add_one(self, y_true: Any, y_pred: Any, w: Any, key: Any, t: Any) -> None:
        if not self._is_ready():
            self._require_ready()
        if type(key) is not str and type(key) is not int:
            key = keys.plain(key)
        member = self.members.get(key)
        if member is None and len(self._places) > self._max_keys and key not in self._places:
            member = self.members.get(OVERFLOW)
        if member is not None:
            member._update(y_true, y_pred, w, t)
            return
        with self.lock:
            key = self._admitted(key)
            member = self._member(key) if key in self._places else self._new_member()
            member._update(y_true, y_pred, w, t)
            if key not in self._places and (member._skipped() or numbers.number(w, "w", -1) != 0.0):
                self._keep(key, member)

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
        self._require_ready()
        model = self._model
        batch = model._read_batch(y_true, y_pred, w, t)
        if hasattr(type(y_true), "iloc"):
            for column in key if type(key) is tuple else [key]:
                pairing.require_same_order(y_true, column, "key")
        if batch.n > _MOST_ROWS:
            raise ValueError(f"a batch with keys may have {_MOST_ROWS:,} rows, not {batch.n:,}")
        if batch.n <= _FEW_ROWS:
            self._add_few(batch, coding.listed(key))
            return
        coded = coding.column(key)
        accumulator.require_length(coded.codes, "key", batch.n)
        if self.table is None:
            is_plain = model._screen(batch, 0, batch.n)
            with self.lock, Uninterrupted():
                Router(model, self.members, self._member, is_plain).deliver(
                    batch, coded, self._max_keys
                )
            return
        part, firsts = scatter.tabulate(
            model.plan.layout, batch, coded.codes, coded.base, len(coded.keys)
        )
        if not model.skips and (model.checks_domains or part.counter().any()):
            model._screen(batch, 0, batch.n)
        names = coding.keys_at(coded, firsts)
        with self.lock, Uninterrupted():
            self._add_rows(part, names)

    def advance(self, t: Time) -> None:
        """Move every segment's time window on to `t`."""
        self._require_ready()
        self._model._advance(t)

    def _member(self, key: Key) -> Accumulator:
        """The accumulator that takes this key's samples, made if need be."""
        self._require_ready()
        member = self.members.get(key)
        if member is None:
            key = self._admitted(key)
            member = self.members.get(key)
        if member is None:
            member = self._new_member()
            self._keep(key, member)
        return member

    def _new_member(self) -> Accumulator:
        member = self._model._sibling()
        member.clock, member.lock, member.is_segment = self._model.clock, self.lock, True
        return member

    def _keep(self, key: Key, member: Accumulator) -> None:
        if self.table is not None:
            view: Errors = member  # type: ignore[assignment]
            if key not in self._places:
                self._grow(self.table.n + 1)
                row = self._places[key] = self.table.n - 1
                self.table.add_row(row, view.hi, view.lo, view.sketch)
                self.table.count_in(row, 0, view._skipped())
            view._attach(self.table, self._places[key])
        self.members[key] = member

    def _admitted(self, key: Key) -> Key:
        if len(self._places) < self._max_keys or key in self._places:
            return key
        return key if len(self._places) - (OVERFLOW in self._places) < self._max_keys else OVERFLOW

    def _grow(self, n: int) -> None:
        assert self.table is not None
        store = self.table.store
        self.table.grow(n)
        if self.table.store is not store:
            for key, view in self.members.items():
                view._attach(self.table, self._places[key])  # type: ignore[attr-defined]

    def _add_rows(self, part: Table, names: list[Key]) -> None:
        """Add a table that no one else holds, whose rows have these keys."""
        assert self.table is not None
        places, rows, is_first = self._places, [], not self._places
        for i in range(len(names)):
            rows.append(places.setdefault(self._admitted(names[i]), len(places)))
            if i % 4096 == 4095:
                locks.breathe()
        if is_first and len(places) == part.n and 2 * part.n >= len(part.store):
            self.table = part
        else:
            self._grow(len(places))
            self.table.absorb(part, rows)

    def _add_few(self, batch: Samples, names: list[Key]) -> None:
        """One by one, which spares the sorting."""
        accumulator.require_length(names, "key", batch.n)
        is_plain = self._model._screen(batch, 0, batch.n)
        self.lock.acquire()
        try:
            if self._takes_at_once(names):
                self._add_each(batch, names, is_plain)
            else:
                with Uninterrupted():
                    self._add_each(batch, names, is_plain)
        finally:
            self.lock.release()

    def _takes_at_once(self, names: list[Key]) -> bool:
        """Whether adding to these segments runs no Python code, as making one or judging may."""
        if not native.is_compiled() or self._model.keeps_positions:
            return False
        for name in names:  # noqa: SIM110 (a generator is slower)
            if name not in self.members:
                return False
        return True

    def _add_each(self, batch: Samples, names: list[Key], is_plain: bool) -> None:
        members: list[Any] = []
        for i in range(batch.n):
            members.append(
                None if samples.is_absent_at(batch, i) else Segments._member(self, names[i])
            )
        for member in members:
            if member is not None:
                member._begin_batch()
        for i in range(batch.n):
            member = members[i]
            if member is not None and (
                is_plain or member.keeps_positions or member._is_valid_at(batch, i)
            ):
                member._add_samples(batch, i, i + 1)
            elif member is not None:
                member._skip(1)

    def _empty(self) -> None:
        self.members: dict[Key, Accumulator] = {}
        self.table = Table(self._model.plan.layout) if isinstance(self._model, Errors) else None
        self._places: dict[Key, Any] = self.members if self.table is None else {}

    def _rows(self) -> Table:
        """A row for each key, in order. It may be the live table: read it under the lock."""
        self._require_ready()
        if self.table is not None:
            return self.table
        return errors.as_table(self._model.plan, list(self.members.values()))  # type: ignore[arg-type]

    def _merged(self) -> Accumulator:
        """All the members in one, for those that can merge."""
        self._require_ready()
        total = self._model.fresh()
        if self.table is not None:
            total._absorb(
                errors.of_row(self._model.plan, self.table.regrouped(np.zeros(self.table.n), 1), 0)
            )
            return total
        total._load_time(self._model._saved_time())
        for member in self.members.values():
            total._absorb(member)
        return total

    def _clear(self) -> None:
        self._require_ready()
        self._model = self._model.fresh()
        self._model.lock = self.lock
        self._empty()

    def _absorb(self, other: Any) -> None:
        peer: Segments = self._peer(other)
        if self.table is not None:
            rows = peer._rows()
            self._add_rows(rows.regrouped(np.arange(rows.n), rows.n), list(peer._places))
            return
        self._model._load_time(peer._model._saved_time())
        for key, member in peer.members.items():
            self._member(key)._absorb(member)

    def _content(self) -> Any:
        with self.locked():
            saved = (
                [m._content() for m in self.members.values()]
                if self.table is None
                else self.table.content()
            )
            return [self._model._saved_time(), [keys.encode(key) for key in self._places], saved]

    def _load(self, content: Any) -> None:
        self._require_ready()
        newest, saved_keys, saved = content
        names = [keys.decode(key) for key in saved_keys]
        if len(set(names)) < len(names) or len(names) - (OVERFLOW in names) > self._max_keys:
            raise ValueError("the keys of a Grouped are impossible")
        self._model._load_time(newest)
        if self.table is None:
            for key, member in zip(names, saved, strict=True):
                self._member(key)._load(member)
            return
        part = Table(self._model.plan.layout)
        part.load(saved)
        if len(part) != len(names):
            raise ValueError("the keys of a Grouped do not fit its rows")
        self._add_rows(part, names)
