"""Routing samples to one accumulator per key."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from offby.core import accumulator, keys, native, numbers, samples
from offby.core.accumulator import Accumulator
from offby.core.guard import GUARD
from offby.core.keys import OVERFLOW

if TYPE_CHECKING:
    from offby.core.keys import Key
    from offby.core.native import Integers
    from offby.core.samples import Samples

_UNSEEN = -1
_OVERFLOWED = -2
_STAGED_SAMPLES = 2**19


class Segments:
    """The members of a `Grouped`. All share the template's clock."""

    def __init__(self, template: Accumulator, max_keys: int) -> None:
        self.template: Accumulator = template.fresh()
        self.max_keys = max_keys
        self.members: dict[Key, Accumulator] = {}

    def update(self, y_true: Any, y_pred: Any, w: Any, key: Any, t: Any) -> None:
        if type(key) is not str and type(key) is not int:
            key = keys.plain(key)
        member = self.members.get(key)
        if member is None and len(self.members) > self.max_keys:
            member = self.members.get(OVERFLOW)
        if member is not None:
            member._update(y_true, y_pred, w, t)
            return
        with GUARD:
            key = self._place(key)
            member = self.members[key] if key in self.members else self.template._sibling()
            member._update(y_true, y_pred, w, t)
            if member.skipped or numbers.number(w, "w", -1) != 0.0:
                self.members[key] = member

    def update_many(self, y_true: Any, y_pred: Any, w: Any, key: Any, t: Any) -> None:
        batch = self.template._read_batch(y_true, y_pred, w, t)
        coded = keys.column(key)
        accumulator.require_length(coded.codes, "key", batch.n)
        self.template._screen(batch, 0, batch.n)
        with GUARD:
            self._scatter(batch, coded.codes, coded.base, coded.keys)

    def member(self, key: Key) -> Accumulator:
        """The accumulator that takes this key's samples, made if need be."""
        member = self.members.get(key)
        if member is None:
            key = self._place(key)
            member = self.members.get(key)
            if member is None:
                member = self.members[key] = self.template._sibling()
        return member

    def _place(self, key: Key) -> Key:
        if len(self.members) < self.max_keys or key in self.members:
            return key
        return key if len(self.members) - (OVERFLOW in self.members) < self.max_keys else OVERFLOW

    def _scatter(self, batch: Samples, code_store: Any, base: int, names: Any) -> None:
        """Gather each key's samples in a lane of its own, and hand over each lane as it fills."""
        n_codes = len(names)
        n_lanes = max(min(n_codes, batch.n, self.max_keys), 1)
        shift = 0
        while shift < 10 and n_lanes << shift < min(batch.n, max(_STAGED_SAMPLES, n_lanes << 6)):
            shift += 1
        last = (1 << shift) - 1
        staged = samples.like(batch, n_lanes << shift)
        staged.ordinary, staged.admitted = batch.ordinary, True
        cursor_store = np.full(n_codes, _UNSEEN, np.int64)
        codes, cursors = native.integers(code_store), native.integers(cursor_store)
        lanes: list[Accumulator] = []
        needs_a_look = not batch.ordinary or self.template.clock is not None
        keeps_positions = not batch.ordinary and self.template.keeps_positions
        is_bare = not (needs_a_look or batch.weighted or batch.timed)
        i = -1
        while True:
            i = (
                _stage(batch, staged, codes, base, n_codes, cursors, last, i + 1)
                if is_bare
                else i + 1
            )
            if i == batch.n:
                break
            code = codes[i] - base
            if not 0 <= code < n_codes:
                raise ValueError("key changed while it was read")
            at = cursors[code]
            if keeps_positions and at >= 0 and not self.template._is_valid_at(batch, i):
                at = cursors[code] = _hand_over(lanes, staged, at, shift)
            if needs_a_look and not self._admit(batch, i, names, code):
                continue
            if at < 0:
                member = self.member(names[code] if at == _UNSEEN else OVERFLOW)
                if member is self.members.get(OVERFLOW):  # many keys, whose order must be kept
                    cursors[code] = _OVERFLOWED
                    member._add_one_of(batch, i)
                    continue
                at = len(lanes) << shift
                lanes.append(member)
                member._begin_batch()
            samples.copy_one(batch, i, staged, at)
            if at & last == last:
                member = lanes[at >> shift]
                member._add_samples(staged, at - last, at + 1)
                at -= last + 1
            cursors[code] = at + 1
        for code in range(n_codes):
            if cursors[code] >= 0:
                _hand_over(lanes, staged, cursors[code], shift)

    def _admit(self, batch: Samples, i: int, names: Any, code: int) -> bool:
        """Count a sample that is invalid or late, in the order of arrival. False if it is out."""
        if not batch.ordinary:
            if not self.template._is_valid_at(batch, i):
                member = self.member(names[code])
                member.skipped += 1
                return False
            if batch.weighted and batch.w[i] == 0.0:
                return False
        clock = self.template.clock
        if clock is not None:
            clock.advance(batch.t[i])
            if batch.t[i] < clock.cutoff:
                member = self.member(names[code])
                member.n_late += 1
                return False
        return True


def _hand_over(lanes: list[Accumulator], staged: Samples, at: int, shift: int) -> int:
    """Empty the lane that is filled up to `at`, and return where it starts."""
    start = at >> shift << shift
    if start < at:
        member = lanes[at >> shift]
        member._add_samples(staged, start, at)
    return start


def _stage(
    batch: Samples,
    staged: Samples,
    codes: Integers,
    base: int,
    n_codes: int,
    cursors: Integers,
    last: int,
    i: int,
) -> int:
    """The short way for bare pairs: stage them up to one that opens or fills a lane."""
    y, p, staged_y, staged_p, n = batch.y, batch.p, staged.y, staged.p, batch.n
    while i < n:
        code = codes[i] - base
        at = cursors[code] if 0 <= code < n_codes else _UNSEEN
        if at < 0 or at & last == last:
            break
        staged_y[at], staged_p[at] = y[i], p[i]
        cursors[code] = at + 1
        i += 1
    return i
