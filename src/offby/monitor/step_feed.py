# cython: nonecheck=True
"""Gives the detectors on time their pairs, in any order, and tells them what has settled."""

import math
import time
from typing import Any

import numpy as np

from offby.inference.timed.steps import STEP_TICKS
from offby.inputs import keys, times
from offby.inputs.coding import Coded
from offby.monitor import event as events
from offby.monitor.event import Event
from offby.monitor.messages import saved_time
from offby.monitor.settling import Settling
from offby.summaries.accumulator import counter

_INF = float("inf")
_STEP = float(STEP_TICKS)
_LEAST_ROWS, _MOST_ROWS, _MOST_KEYS = 256, 2**16, 200_000
_MOST_DISORDER = 7 * 86400e6
_JUDGING_SHARE = 0.05  # of the time, when pairs come a few at a call


class StepFeed:
    """Pairs wait in `rows` until a detector is read, as judging costs as much for few as for many.

    Without a join, pairs may still come out of order, and `disorder` learns by how much.
    """

    def __init__(self, live: list[Any], has_keys: bool, has_join: bool) -> None:
        self.live, self.has_keys = live, has_keys
        self.disorder = None if has_join else Settling(_STEP, _MOST_DISORDER)
        self.rows: Any = np.empty((_LEAST_ROWS, 6)).data
        self.numbers: dict[Any, int] = {}
        self.names: list[Any] = []
        self.n = self.taken = self.left_out = self.n_unjudged = self.n_invalid = 0
        self.settled = self.judged_until = self.next_turn = -_INF
        self.size = self.usual_size = self.usual_count = 0.0

    def add(self, pair: Event) -> None:
        if self.disorder is not None:
            self.disorder.note(pair.at, pair.at - pair.t)
        if pair.t < self.settled:
            self.left_out += 1
            return
        if self.n + pair.width > self.rows.shape[0]:
            self._make_room()
        number = self._number(pair.key) if self.has_keys else 0
        for i in range(pair.width):
            y_pred, n = pair.y_preds[i], self.n
            if y_pred != events.ABSENT:
                self.rows[n, 0], self.rows[n, 1], self.rows[n, 2] = pair.y_true, y_pred, pair.w
                self.rows[n, 3], self.rows[n, 4], self.rows[n, 5] = pair.t, number, pair.model + i
                self.n = n + 1
                size = math.fabs(pair.w * (y_pred - pair.y_true))
                self.size += 0.0 if math.isnan(size) else size
                self.n_invalid += math.isnan(y_pred)
        self.taken += 1
        self.n_unjudged += 1

    def is_nearly_full(self) -> bool:
        return bool(self.n + len(self.live) > self.rows.shape[0])

    def advance(self, clock: float) -> None:
        """With a join, steps have settled up to `clock`. Without, the stream has come so far."""
        if self.disorder is not None:
            self.disorder.advance(clock)
            clock = self.disorder.settled - _STEP
        if clock >= self.settled + _STEP and clock > -_INF:
            self.settled = math.floor(clock / _STEP) * _STEP

    def would_move(self, clock: float) -> bool:
        return self.disorder is not None and self.disorder.would_move(clock)

    def is_due(self, is_idle: bool) -> bool:
        """Whether to look for new episodes now: at once if a gross failure is possible.

        Otherwise a caller that is not idle, and will come again, gives it a share of its time.
        """
        n_steps = 2 + 2 * self.n_unjudged / max(self.usual_count, 1.0)
        if self.size > self.usual_size * n_steps > 0:
            return True
        has_moved = self.settled > self.judged_until
        is_worth = self.size > self.usual_size / 4 > 0 or self.n_invalid > self.usual_count / 100
        return (has_moved or is_worth) and (is_idle or time.monotonic() >= self.next_turn)

    def judge(self) -> None:
        """Bring every detector up to date, and note what is usual for a step."""
        started = time.monotonic()
        self.drain()
        usual = [drift.detector.usual_step() for drift in self.live]
        self.usual_size = min([size for size, _ in usual if size], default=0.0)
        self.usual_count = min([count for _, count in usual if count], default=0.0)
        self.size, self.n_unjudged, self.n_invalid, self.judged_until = 0.0, 0, 0, self.settled
        self.next_turn = started + (time.monotonic() - started) / _JUDGING_SHARE

    def drain(self) -> None:
        """Hand over the waiting pairs, and then what has settled."""
        table = np.asarray(self.rows)[: self.n]
        for model in np.flatnonzero(np.bincount(table[:, 5].astype(np.int64))).tolist():
            y_true, y_pred, w, t, key, _ = (
                table if len(self.live) == 1 else table[table[:, 5] == model]
            ).T
            coded = Coded(key.astype(np.int64), self.names) if self.has_keys else None
            self.live[model].update_many(
                y_true, y_pred, w, t.astype(np.int64).view("M8[us]"), coded
            )
        self.n = 0
        if len(self.names) > _MOST_KEYS:
            self.numbers, self.names = {}, []
        settled = np.datetime64(int(max(self.settled, times.VALID.start)), "us")
        for drift in self.live:
            drift.settle(settled)

    def _make_room(self) -> None:
        if self.n >= _MOST_ROWS // 2:
            self.drain()
        else:
            self.rows = np.concatenate([self.rows, np.empty((3 * self.rows.shape[0], 6))]).data

    def _number(self, key: Any) -> int:
        same = key if type(key) is str else keys.identity(key)  # a dictionary takes True for 1
        number = self.numbers.get(same)
        if number is None:
            number = self.numbers[same] = len(self.names)
            self.names.append(key)
        return number

    def absorb(self, other: "StepFeed") -> None:
        """Both are drained. What has settled in only one of them has not settled in the whole."""
        if other.taken:
            self.settled = min(self.settled, other.settled) if self.taken else other.settled
        if self.disorder is not None and other.disorder is not None:
            self.disorder.absorb(other.disorder)
        self.taken, self.left_out = self.taken + other.taken, self.left_out + other.left_out
        self.judged_until = -_INF

    def content(self) -> dict[str, Any]:
        return {
            "settled": self.settled,
            "counts": [self.taken, self.left_out],
            "disorder": None if self.disorder is None else self.disorder.content(),
        }

    def load(self, content: dict[str, Any]) -> None:
        self.settled = min(saved_time(content["settled"]), times.VALID[-1])
        self.taken, self.left_out = map(counter, content["counts"])
        if self.disorder is not None:
            self.disorder.load(content["disorder"])
