"""The sum or maximum of every run of `size` values, without subtraction (van Herk's method).

The values are dealt to eight lanes, so that the loops vectorise. Each lane is cut into laps of
`size // 8`, and its share of a run is the end of one lap and the start of the next. A run is the
eight lanes' shares, of which `size % 8` are one value longer.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from offby.kernels import native

if TYPE_CHECKING:
    from offby.kernels.native import Floats

CHUNK = 512  # values summed before a running sum restarts, which bounds its rounding


class Slider:
    """Write a chunk to `values`, `deal` it, and `gather` it. Only the last chunk may be short.

    Memory is idle meanwhile, so both also fetch the next chunk of the columns that they are given.
    """

    is_max: bool
    chunk: int
    lap: int
    n_longer: int
    position: int
    store: bytearray
    values: Floats
    shorter: Floats  # each lane's share of a run, after those of the eight values before the chunk
    longer: Floats
    before: Floats  # this lap's sums up to this chunk, and then what rounding took from them
    ring: Floats  # this lap's values up to `position`; from there, each sum to the last lap's end

    def deal(self, n: int, y: Floats) -> None:
        _put(self.shorter, 0, native.at(self.shorter, self.chunk))
        _put(self.longer, 0, native.at(self.longer, self.chunk))
        if self.is_max:
            self._deal((n + 7) & -8, True, y)
        else:
            self._deal((n + 7) & -8, False, y)

    def gather(self, start: int, stop: int, p: Floats, curve: Floats) -> None:
        """Replace values by the runs that end at them. `start` is a multiple of 8."""
        if self.is_max:
            self._gather(start, stop, True, p, curve)
        else:
            self._gather(start, stop, False, p, curve)

    def _deal(self, n: int, is_max: bool, y: Floats) -> None:
        values, shorter, longer = self.values, self.shorter, self.longer
        ring, before, lap, position = self.ring, self.before, self.lap, self.position
        start, ahead = 0, CHUNK
        value, forward, short_share, long_share = [0.0] * 8, [0.0] * 8, [0.0] * 8, [0.0] * 8
        if lap <= 8:  # a share is one value, or none
            for i in range(0, n, 8):
                native.prefetch(y, ahead + i)
                for j in range(8):
                    short_share[j] = values[i + j] if lap else 0.0
                    long_share[j] = _join(values[i + j], shorter[i + j], is_max)
                _put(shorter, i + 8, short_share)
                _put(longer, i + 8, long_share)
            return
        while start < n:
            stop = min(n, start + lap - position)
            _put(forward, 0, native.at(before, 8))
            for i in range(start, stop, 8):
                native.prefetch(y, ahead + i)
                # A loop that writes through one pointer at most needs no test for overlap.
                for j in range(8):
                    value[j] = values[i + j]
                    forward[j] = _join(forward[j], value[j], is_max)
                    so_far = _join(before[j], forward[j], is_max)
                    short_share[j] = _join(so_far, ring[position + j + 8], is_max)
                    long_share[j] = _join(so_far, ring[position + j], is_max)
                _put(shorter, i + 8, short_share)
                _put(longer, i + 8, long_share)
                _put(ring, position, value)
                position += 8
            for j in range(8):
                so_far = _join(before[j], forward[j], is_max)
                before[j + 8] = _rounding(before[j], forward[j], is_max) if position < lap else 0.0
                before[j] = so_far if position < lap else 0.0
            if position == lap:
                _sum_backwards(ring, lap, is_max)
                position = 0
            start = stop
        self.position = position

    def _gather(self, first: int, stop: int, is_max: bool, p: Floats, curve: Floats) -> None:
        a, b, c, d = self._lane(0), self._lane(1), self._lane(2), self._lane(3)
        e, f, g, h = self._lane(4), self._lane(5), self._lane(6), self._lane(7)
        values, ahead, run = self.values, CHUNK, [0.0] * 8
        for start in range(first, stop, 8):
            native.prefetch(p, ahead + start)
            native.prefetch(curve, ahead + start)
            for j in range(8):
                i = start + j
                left = _join(_join(a[i], b[i], is_max), _join(c[i], d[i], is_max), is_max)
                right = _join(_join(e[i], f[i], is_max), _join(g[i], h[i], is_max), is_max)
                run[j] = _join(left, right, is_max)
            _put(values, start, run)

    def _lane(self, behind: int) -> Floats:
        return native.at(self.longer if behind < self.n_longer else self.shorter, 8 - behind)


def slider(size: int, is_max: bool, chunk: int) -> Slider:
    made = Slider.__new__(Slider)
    made.is_max, made.lap, made.n_longer, made.position = is_max, size - size % 8, size % 8, 0
    made.chunk = chunk = (chunk + 7) & -8
    made.store = native.allocate(3 * chunk + 48 + made.lap)
    made.values = native.on_line(native.floats(made.store))
    made.shorter = native.at(made.values, chunk)
    made.longer = native.at(made.shorter, chunk + 8)
    made.before = native.at(made.longer, chunk + 8)
    made.ring = native.at(made.before, 16)
    return made


def multiply(first: Floats, second: Floats, out: Floats, n: int) -> None:
    for i in range(n):
        out[i] = first[i] * second[i]


def _sum_backwards(ring: Floats, stop: int, is_max: bool) -> None:
    after, backward, value = [0.0] * 8, [0.0] * 8, [0.0] * 8
    while stop:
        start = max(stop - CHUNK, 0)
        for i in range(stop - 8, start - 8, -8):
            for j in range(8):
                backward[j] = _join(backward[j], ring[i + j], is_max)
                value[j] = _join(backward[j], after[j], is_max)
            _put(ring, i, value)
        for j in range(8):
            backward[j] = _rounding(after[j], backward[j], is_max)
        _put(after, 0, value)
        stop = start


def _put(target: Floats, at: int, eight: Floats) -> None:
    for j in range(8):
        target[at + j] = eight[j]


def _rounding(total: float, more: float, is_max: bool) -> float:
    """What their sum loses, which the next running sum starts from (Kahan's compensation)."""
    return 0.0 if is_max else more - ((total + more) - total)


def _join(first: float, second: float, is_max: bool) -> float:
    return max(first, second) if is_max else first + second
