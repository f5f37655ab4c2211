"""Routing samples to one accumulator per key."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from offby.core import accumulator, keys, numbers
from offby.core.accumulator import Accumulator
from offby.core.bins import Bins
from offby.core.guard import GUARD
from offby.core.keys import OVERFLOW

if TYPE_CHECKING:
    from offby.core.keys import Key
    from offby.core.samples import Samples

_MOST_ROWS = 2_000_000_000  # so that a code fits 32 bits


class Segments:
    """The members of a `Grouped`. All share the template's clock."""

    def __init__(self, template: Accumulator, max_keys: int) -> None:
        self.template: Accumulator = template.fresh()
        self.max_keys = max_keys
        self.members: dict[Key, Accumulator] = {}
        self.overflow: Accumulator | None = None

    def update(self, y_true: Any, y_pred: Any, w: Any, key: Any, t: Any) -> None:
        if type(key) is not str and type(key) is not int:
            key = keys.plain(key)
        member = self.members.get(key)
        if member is None and len(self.members) > self.max_keys:
            member = self.overflow
        if member is not None:
            member._update(y_true, y_pred, w, t)
            return
        with GUARD:
            key = self._place(key)
            member = self.members[key] if key in self.members else self.template._sibling()
            member._update(y_true, y_pred, w, t)
            if member.skipped or numbers.number(w, "w", -1) != 0.0:
                self._keep(key, member)

    def update_many(self, y_true: Any, y_pred: Any, w: Any, key: Any, t: Any) -> None:
        batch = self.template._read_batch(y_true, y_pred, w, t)
        if batch.n > _MOST_ROWS:
            raise ValueError(f"a batch with keys may have {_MOST_ROWS:,} rows, not {batch.n:,}")
        coded = keys.column(key)
        accumulator.require_length(coded.codes, "key", batch.n)
        is_plain = self.template._screen(batch, 0, batch.n)
        with GUARD:
            bins = Bins(batch, coded.codes, coded.base, len(coded.keys), self.max_keys)
            self._scatter(bins, coded.keys, is_plain)

    def member(self, key: Key) -> Accumulator:
        """The accumulator that takes this key's samples, made if need be."""
        member = self.members.get(key)
        if member is None:
            key = self._place(key)
            member = self.overflow if key is OVERFLOW else None
            if member is None:
                member = self.template._sibling()
                self._keep(key, member)
        return member

    def _keep(self, key: Key, member: Accumulator) -> None:
        self.members[key] = member
        if key is OVERFLOW:
            self.overflow = member

    def _place(self, key: Key) -> Key:
        if len(self.members) < self.max_keys or key in self.members:
            return key
        return key if len(self.members) - (OVERFLOW in self.members) < self.max_keys else OVERFLOW

    def _scatter(self, bins: Bins, names: Any, is_plain: bool) -> None:
        owners: list[Accumulator] = []  # by bin
        start = 0
        while start < bins.batch.n:
            stop = bins.begin(start, bins.batch.n)
            self._route(bins, owners, names, is_plain)
            bins.sort()
            for number in range(bins.n_open):
                member, n = owners[number], bins.drain(number)
                while n:
                    member._add_samples(bins.out, 0, n)
                    n = bins.drain(number)
            start = stop

    def _route(self, bins: Bins, owners: list[Accumulator], names: Any, is_plain: bool) -> None:
        """Place a slab's rows in order, since that decides which are late and which overflow."""
        batch, clock = bins.batch, self.template.clock
        i = absent = bins.start
        while i < bins.stop:
            if absent <= i:
                absent = bins.stop if is_plain else self._run_to_absent(batch, i, bins.stop)
            stop = absent if clock is None else clock.run_to_late(batch.t, i, absent)
            i = bins.count(i, stop)
            while i < stop:
                self._admit(bins, owners, names, i)
                i = bins.count(i + 1, stop)
            if i < bins.stop:
                self._leave_out(bins, owners, names, i)
                i += 1

    def _run_to_absent(self, batch: Samples, i: int, stop: int) -> int:
        template = self.template
        while i < stop and template._is_valid_at(batch, i):
            if batch.weighted and batch.w[i] == 0.0:
                break
            i += 1
        return i

    def _admit(self, bins: Bins, owners: list[Accumulator], names: Any, i: int) -> None:
        """Place a row whose bin may not be open yet."""
        code = bins.code_of(i)
        if not bins.is_open(code):
            member = self.member(names[code])
            if member is self.overflow:  # many keys in one bin, which keeps their order
                code = bins.spare
            if not bins.is_open(code):
                bins.open(code)
                owners.append(member)
                member._begin_batch()
        bins.put(i, code)

    def _leave_out(self, bins: Bins, owners: list[Accumulator], names: Any, i: int) -> None:
        """Count a sample that is invalid or late."""
        batch, code = bins.batch, bins.code_of(i)
        if not self.template._is_valid_at(batch, i):
            if self.template.keeps_positions:
                self._admit(bins, owners, names, i)
                return
            member = self.member(names[code])
            member.skipped += 1
        elif not batch.weighted or batch.w[i] > 0.0:
            member = self.member(names[code])
            member.n_late += 1
        bins.put(i, bins.nowhere)
