"""The table of steps that a detector judges. Samples wait in a list until it is read."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from offby.inference.timed import steps
from offby.inference.timed.judge import Table
from offby.inference.timed.steps import EMPTY, FIRST, LAST, SEGMENT_STEP, STEP_TICKS, Flags, Steps
from offby.inputs import coding, keys, times
from offby.inputs.keys import OVERFLOW, Key, KeyIndex
from offby.kernels.step_sums import ABSOLUTE, COUNT, INVALID, ROWS
from offby.summaries.accumulator import counter

MOST_KEYS = 200_000
_MOST_SAMPLES, _MOST_PARTS, _FEW_ROWS = 4096, 256, 2**16


class Store:
    """Steps before `closed` take no more samples."""

    def __init__(self) -> None:
        self.whole = self.segments = EMPTY
        self.index = KeyIndex()
        self.closed, self.dropped, self.is_whole = FIRST, 0, True
        self._samples: list[tuple[float, float, float, int, int]] = []
        self._parts: list[tuple[Steps, Steps]] = []
        self._n_waiting = 0
        self.forget_news()

    def forget_news(self) -> None:
        """The news is what came since this call: its span of steps, and its absolute errors."""
        self.oldest_news, self.newest_news, self.news_size = LAST, FIRST, 0.0

    def add_sample(self, y: float, p: float, w: float, t: int, key: Any) -> None:
        number = -1 if key is None else self._number(keys.plain(key))
        if t in times.VALID and (at := t // STEP_TICKS) >= self.closed:
            self._samples.append((y, p, w, at, number))
            size = abs(w * (p - y))
            self._note(at, at, size if size < math.inf else math.inf)
            if len(self._samples) >= _MOST_SAMPLES:
                self._sum_samples()

    def add_columns(self, y: Any, p: Any, w: Any, ticks: Any, key: Any) -> tuple[int, int]:
        """Returns the numbers of valid and of invalid samples."""
        at, parts, untimed = ticks // STEP_TICKS, EMPTY, np.zeros(0, np.bool_)
        if len(at) and (ticks.min() < times.VALID.start or ticks.max() >= times.VALID.stop):
            untimed = ~times.in_range(ticks)
            at, y = np.where(untimed, FIRST - 1, at), np.where(untimed, np.nan, y)
        if key is not None:
            codes, names, base = coding.column(key)
            if len(codes) != len(at):
                raise ValueError(f"y_true has {len(at)} values but key has {len(codes)}")
            parts = steps.of_samples(y, p, w, at - at % SEGMENT_STEP, codes - np.int64(base))
            parts = parts[parts.at > FIRST] if len(untimed) else parts
            used, places = np.unique(parts.key, return_inverse=True)
            numbers = [self._number(names[code]) for code in used.tolist()]
            parts = Steps(parts.at, np.array(numbers, np.int64)[places], parts.sums)
        return self.add_rows(steps.of_samples(y, p, w, at), parts)

    def add_rows(self, whole: Steps, parts: Steps) -> tuple[int, int]:
        """Returns the numbers of valid and of invalid samples."""
        n_valid, n_rows = int(whole.sums[:, COUNT].sum()), int(whole.sums[:, ROWS].sum())
        if len(whole) and whole.at.min() < self.closed:
            whole, parts = (
                whole[whole.at >= self.closed],
                parts[parts.at + SEGMENT_STEP > self.closed],
            )
        if len(whole) or len(parts):
            self._keep(whole, parts)
        if len(whole):
            size = math.inf if whole.sums[:, INVALID].any() else whole.sums[:, ABSOLUTE].sum()
            self._note(int(whole.at.min()), int(whole.at.max()), float(size))
        return n_valid, n_rows - n_valid

    def add_store(self, other: Store) -> None:
        theirs = other.table()
        numbers = np.array([self.index.number(name) for name in theirs.names], np.int64)
        parts = theirs.segments
        self.add_rows(theirs.whole, Steps(parts.at, numbers[parts.key], parts.sums))

    def table(self) -> Table:
        self._sum_samples()
        self._join()
        return Table(self.whole, self.segments, self.index.keys, self.dropped)

    def drop(self, whole_before: int, segments_before: int) -> None:
        table = self.table()
        whole, segments = (
            table.whole.between(whole_before, LAST),
            table.segments.between(segments_before, LAST),
        )
        self.is_whole &= len(whole) == len(self.whole) and len(segments) == len(self.segments)
        self.dropped = (
            table.position(whole_before) if len(whole) < len(self.whole) else self.dropped
        )
        self.whole, self.segments = whole, segments

    def keep_keys(self, is_kept: Flags) -> None:
        """Number the segments afresh. Those that go have no rows."""
        index, parts = KeyIndex(), self.table().segments
        index.keys = [name for name, kept in zip(self.index.keys, is_kept, strict=True) if kept]
        self.index = index
        self.segments = Steps(parts.at, (np.cumsum(is_kept) - 1)[parts.key], parts.sums)

    def _number(self, key: Key) -> int:
        """Once steps are closed, memory is to be bounded, and new keys may have to share one."""
        has_room = self.closed == FIRST or len(self.index.keys) < MOST_KEYS
        number = self.index.number(key, has_room)
        return number if number >= 0 else self.index.number(OVERFLOW)

    def _note(self, oldest: int, newest: int, size: float) -> None:
        self.oldest_news, self.newest_news = (
            min(self.oldest_news, oldest),
            max(self.newest_news, newest),
        )
        self.news_size += size

    def _sum_samples(self) -> None:
        if self._samples:
            y, p, w, at, key = (np.array(column) for column in zip(*self._samples, strict=True))
            whole, keyed = steps.of_samples(y, p, w, at), key >= 0
            starts = (at - at % SEGMENT_STEP)[keyed]
            parts = steps.of_samples(y[keyed], p[keyed], w[keyed], starts, key[keyed])
            self._samples = []
            self._keep(whole, parts)

    def _keep(self, whole: Steps, parts: Steps) -> None:
        self._parts.append((whole, parts))
        self._n_waiting += len(whole) + len(parts)
        is_long = self._n_waiting > max(len(self.whole) + len(self.segments), _FEW_ROWS)
        if is_long or len(self._parts) > _MOST_PARTS:
            self._join()

    def _join(self) -> None:
        whole = self.whole.joined([whole for whole, _ in self._parts])
        segments = self.segments.joined([parts for _, parts in self._parts])
        self.whole, self.segments, self._parts, self._n_waiting = whole, segments, [], 0

    def content(self) -> dict[str, Any]:
        table = self.table()
        rows = table.segments
        return {
            "whole": table.whole.content(),
            # Not copied, since they are never changed and may be most of a monitor's memory.
            "segments": [a.ravel().view(np.uint8).data for a in (rows.at, rows.key, rows.sums)],
            "names": [keys.encode(name) for name in table.names],
            "dropped": [self.dropped, self.is_whole],
        }

    def load(self, content: dict[str, Any]) -> None:
        self.index = KeyIndex()
        for name in content["names"]:
            self.index.number(keys.decode(name))
        if len(self.index) != len(content["names"]):
            raise ValueError("a drift detector names a segment twice")
        self.whole = steps.restore(content["whole"])
        self.segments = steps.restore(content["segments"], len(self.index))
        if (self.segments.at % SEGMENT_STEP).any():
            raise ValueError("a drift detector's steps are impossible")
        self.dropped, self.is_whole = counter(content["dropped"][0]), bool(content["dropped"][1])
