"""Handing a batch to segments that each need their samples in order, such as windows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from offby.inputs.keys import OVERFLOW
from offby.kernels import locks, samples
from offby.kernels.bins import Bins

if TYPE_CHECKING:
    from offby.inputs.coding import Coded
    from offby.inputs.keys import Key
    from offby.kernels.samples import Samples
    from offby.summaries.accumulator import Accumulator


class Router:
    """Sorts a batch by key, a slab at a time. `member` finds or makes a key's accumulator."""

    def __init__(
        self,
        template: Accumulator,
        members: dict[Key, Accumulator],
        member: Callable[[Any], Accumulator],
        is_plain: bool,
    ) -> None:
        self.template, self.members, self.member, self.is_plain = (
            template,
            members,
            member,
            is_plain,
        )
        self.owners: list[Accumulator] = []  # by bin

    def deliver(self, batch: Samples, coded: Coded, max_keys: int) -> None:
        self.names = coded.keys
        self.bins = bins = Bins(batch, coded.codes, coded.base, len(coded.keys), max_keys, batch.n)
        start = 0
        while start < batch.n:
            start = bins.begin(start, batch.n)
            if start < 0:
                raise ValueError("key changed while it was read")
            self._place_slab()
            locks.breathe()
            bins.sort()
            locks.breathe()
            for number in range(bins.n_open):
                member, n = self.owners[number], bins.drain(number)
                while n:
                    if not (self.is_plain or member.keeps_positions):
                        member._skip(samples.sift(bins.out, 0, n, bins.out))
                        n = bins.out.n
                    member._add_samples(bins.out, 0, n)
                    n = bins.drain(number)
                if number % 256 == 255:
                    locks.breathe()

    def _place_slab(self) -> None:
        """In order, since that decides which rows are late and which overflow."""
        bins, clock = self.bins, self.template.clock
        i = absent = bins.start
        while i < bins.stop:
            stop = bins.stop
            if clock is not None:  # which only valid samples of positive weight may move
                if absent <= i:
                    absent = stop if self.is_plain else i
                    while absent < stop and self.template._is_present_at(bins.batch, absent):
                        absent += 1
                stop = clock.run_to_late(bins.batch.t, i, absent)
            i = bins.count(i, stop)
            while i < stop:
                self._admit(i)
                i = bins.count(i + 1, stop)
            if i < absent:
                member = self.member(self.names[bins.code_of(i)])
                member.n_late += 1
                bins.put(i, bins.nowhere)
            elif i < bins.stop:
                self._admit(i)
            i += 1

    def _admit(self, i: int) -> None:
        """Place a row whose bin may not be open yet."""
        bins = self.bins
        code = bins.code_of(i)
        if samples.is_absent_at(bins.batch, i):
            code = bins.nowhere
        elif not bins.is_open(code):
            member = self.member(self.names[code])
            if member is self.members.get(
                OVERFLOW
            ):  # many keys in one bin, which keeps their order
                code = bins.spare
            if not bins.is_open(code):
                if not bins.open(code):
                    raise ValueError("key changed while it was read")
                self.owners.append(member)
                member._begin_batch()
                if bins.n_open % 1024 == 0:
                    locks.breathe()
        bins.put(i, code)
