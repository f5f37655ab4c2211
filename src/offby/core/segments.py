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
        batch, clock = bins.batch, self.template.clock
        batch.admitted = True
        owners: list[Accumulator] = []  # by bin
        i = absent = 0
        sweep = bins.sweep_every
        while i < batch.n:
            if i >= sweep:
                for number in range(bins.n_open):
                    if bins.is_filling(bins.opened[number]):
                        _hand_over(bins, owners, bins.opened[number])
                sweep = i + bins.sweep_every
            if absent <= i:
                absent = batch.n if is_plain else self._run_to_absent(batch, i)
            stop = min(absent, sweep)
            if clock is not None:
                stop = clock.run_to_late(batch.t, i, stop)
            i = bins.fill(i, stop)
            while i < stop:
                i = bins.fill(self._make_room(bins, owners, names, i), stop)
            if i < min(batch.n, sweep):
                self._leave_out(bins, owners, names, i)
                i += 1
        for number in range(bins.n_open):
            _hand_over(bins, owners, bins.opened[number])

    def _run_to_absent(self, batch: Samples, i: int) -> int:
        while i < batch.n and self.template._is_valid_at(batch, i):
            if batch.weighted and batch.w[i] == 0.0:
                break
            i += 1
        return i

    def _make_room(self, bins: Bins, owners: list[Accumulator], names: Any, i: int) -> int:
        """Empty or open the bin for row `i`, and return the next row to be binned."""
        code = bins.code_of(i)
        if bins.is_open(code):
            _hand_over(bins, owners, code)
            return i
        member = self.member(names[code])
        if member is self.overflow:  # many keys, whose order must be kept
            member._add_samples(bins.batch, i, i + 1)
            return i + 1
        bins.open(code)
        owners.append(member)
        member._begin_batch()
        return i

    def _leave_out(self, bins: Bins, owners: list[Accumulator], names: Any, i: int) -> None:
        """Count a sample that is invalid or late."""
        batch, code = bins.batch, bins.code_of(i)
        if not self.template._is_valid_at(batch, i):
            if self.template.keeps_positions:
                _hand_over(bins, owners, code)
            member = self.member(names[code])
            member.skipped += 1
        elif not batch.weighted or batch.w[i] > 0.0:
            member = self.member(names[code])
            member.n_late += 1


def _hand_over(bins: Bins, owners: list[Accumulator], code: int) -> None:
    if bins.is_open(code):
        member = owners[bins.drain(code)]
        member._add_samples(bins.out, 0, bins.out.n)
