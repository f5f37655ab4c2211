"""Routing samples to one accumulator per key."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from offby.inputs import coding, keys, numbers
from offby.inputs.keys import OVERFLOW
from offby.kernels.bins import Bins
from offby.summaries import accumulator
from offby.summaries.accumulator import Accumulator

if TYPE_CHECKING:
    from offby.inputs.keys import Key
    from offby.kernels.samples import Samples

_FEW_ROWS = 128
_CACHED_MEMBERS = 2048  # more are worth fetching ahead of their use
_AHEAD = 32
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
        with self.template.lock:
            key = self._place(key)
            member = self.members[key] if key in self.members else self.template._sibling()
            member._update(y_true, y_pred, w, t)
            if member.skipped or numbers.number(w, "w", -1) != 0.0:
                self._keep(key, member)

    def update_many(self, y_true: Any, y_pred: Any, w: Any, key: Any, t: Any) -> None:
        batch = self.template._read_batch(y_true, y_pred, w, t)
        if batch.n > _MOST_ROWS:
            raise ValueError(f"a batch with keys may have {_MOST_ROWS:,} rows, not {batch.n:,}")
        if batch.n <= _FEW_ROWS:
            self._add_few(batch, coding.listed(key))
            return
        coded = coding.column(key)
        accumulator.require_length(coded.codes, "key", batch.n)
        is_plain = self.template._screen(batch, 0, batch.n)
        with self.template.lock:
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

    def _add_few(self, batch: Samples, names: list[Key]) -> None:
        """One by one, which spares the sorting."""
        accumulator.require_length(names, "key", batch.n)
        is_plain = self.template._screen(batch, 0, batch.n)
        self.template.lock.acquire()
        try:
            members: list[Any] = []
            for i in range(batch.n):
                members.append(
                    self.member(names[i]) if is_plain or self._counts(batch, i) else None
                )
            for member in members:
                if member is not None:
                    member._begin_batch()
            for i in range(batch.n):
                member = members[i]
                if is_plain or (member is not None and member._is_valid_at(batch, i)):
                    member._add_samples(batch, i, i + 1)
                elif member is not None:
                    member.skipped += 1
        finally:
            self.template.lock.release()

    def _counts(self, batch: Samples, i: int) -> bool:
        """Whether a row leaves a mark, as a sample or as skipped."""
        return not (batch.weighted and batch.w[i] == 0.0 and self.template._is_valid_at(batch, i))

    def _scatter(self, bins: Bins, names: Any, is_plain: bool) -> None:
        owners: list[Accumulator] = []  # by bin
        start, is_large = 0, len(self.members) > _CACHED_MEMBERS
        while start < bins.batch.n:
            stop = bins.begin(start, bins.batch.n)
            self._route(bins, owners, names, is_plain, is_large)
            bins.sort()
            for number in range(bins.n_open):
                if bins.n_open > _CACHED_MEMBERS and not number % _AHEAD:
                    _prefetch_each(owners, number, min(number + _AHEAD, bins.n_open))
                member, n = owners[number], bins.drain(number)
                while n:
                    if not (is_plain or member.keeps_positions):
                        n = member._sift(bins.out, 0, n, bins.out)
                    member._add_samples(bins.out, 0, n)
                    n = bins.drain(number)
            start = stop

    def _route(
        self, bins: Bins, owners: list[Accumulator], names: Any, is_plain: bool, is_large: bool
    ) -> None:
        """Place a slab's rows in order, since that decides which are late and which overflow."""
        batch, clock = bins.batch, self.template.clock
        i = absent = looked = bins.start
        while i < bins.stop:
            stop = bins.stop
            if clock is not None:  # which only valid samples of positive weight may move
                if absent <= i:
                    absent = stop if is_plain else self.template._run_to_absent(batch, i, stop)
                stop = clock.run_to_late(batch.t, i, absent)
            i = bins.count(i, stop)
            while i < stop:
                if is_large and i >= looked:
                    looked = self._look_ahead(bins, names, i)
                self._admit(bins, owners, names, i)
                i = bins.count(i + 1, stop)
            if i < absent:
                member = self.member(names[bins.code_of(i)])
                member.n_late += 1
                bins.put(i, bins.nowhere)
            elif i < bins.stop:
                self._admit(bins, owners, names, i)
            i += 1

    def _look_ahead(self, bins: Bins, names: Any, start: int) -> int:
        """Find the next rows' members in one tight loop, where their cache misses overlap."""
        stop, wanted = min(start + 2 * _AHEAD, bins.stop), []
        for i in range(start, stop):
            if not bins.is_open(bins.code_of(i)):
                name = names[bins.code_of(i)]
                hash(name)  # text keeps it, which shortens the second loop
                wanted.append(name)
        members = self.members
        for name in wanted:
            members.get(name)
        return stop

    def _admit(self, bins: Bins, owners: list[Accumulator], names: Any, i: int) -> None:
        """Place a row whose bin may not be open yet."""
        code = bins.code_of(i)
        if not self._counts(bins.batch, i):
            code = bins.nowhere
        elif not bins.is_open(code):
            member = self.member(names[code])
            if member is self.overflow:  # many keys in one bin, which keeps their order
                code = bins.spare
            if not bins.is_open(code):
                bins.open(code)
                owners.append(member)
                member._begin_batch()
        bins.put(i, code)


def _prefetch_each(members: list[Accumulator], start: int, stop: int) -> None:
    for i in range(start, stop):
        member = members[i]
        member._prefetch()
