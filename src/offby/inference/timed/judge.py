"""Walks through the steps in order: learns the reference, and raises and clears episodes."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offby.inference.episode import MAX_EPISODES, Episode
from offby.inference.timed import charts, findings, turns
from offby.inference.timed.blocks import WEEKLY
from offby.inference.timed.charts import Reading
from offby.inference.timed.findings import Open, Severity
from offby.inference.timed.learner import Learner
from offby.inference.timed.segments import TALLY, Alarm, Watch, padded
from offby.inference.timed.steps import (
    DAY,
    FIRST,
    LAST,
    SEGMENT_STEP,
    STEP_SECONDS,
    Floats,
    Steps,
)
from offby.inputs.keys import Key
from offby.kernels import step_sums
from offby.kernels.step_sums import ROWS

_LONGEST_READING = 60 * DAY
_RELAPSE = 3 * DAY


class Table(NamedTuple):
    """The whole stream by step, and its segments by longer step. `dropped` rows came before."""

    whole: Steps
    segments: Steps
    names: Sequence[Key]
    dropped: int

    def position(self, step: int) -> int:
        """The number of samples before a step."""
        return self.dropped + int(self.whole.between(FIRST, step).sums[:, ROWS].sum())


class Judge:
    """Has judged the steps before `at`. Its parts are never changed, so a copy is cheap.

    No block reaches back before `floor`: the stream's start, a reset, or the end of an episode.
    """

    def __init__(self, learner: Learner, watch: Watch) -> None:
        self.learner, self.watch = learner, watch
        self.at = self.watched = FIRST
        self.floor = LAST
        self.open: Open | None = None
        self.closed: tuple[Episode, ...] = ()
        self.n_closed = self.last_hold = 0

    @property
    def transitions(self) -> int:
        return 2 * self.n_closed + (self.open is not None)

    def episodes(self, table: Table) -> list[Episode]:
        if self.open is None:
            return list(self.closed)
        return [*self.closed, self._describe(table, self.open, None)][-MAX_EPISODES:]

    def advanced(self, table: Table, stop: int) -> Judge:
        """A judge that has also judged the steps before `stop`."""
        judge = copy.copy(self)
        judge.watch = self.watch.grown(len(table.names))
        while judge.at < stop:
            judge._advance(table, stop)
        return judge

    def warned(self, table: Table, stop: int) -> tuple[Judge, float]:
        """A judge that has also looked for a gross failure in the steps from `at` to `stop`.

        Also returns the absolute error that the last of them can surely take without an alarm.
        """
        reference = self.learner.reference
        if reference is None or not len(coming := table.whole.between(self.at, stop).telling()):
            return self, math.inf if reference is None else 0.0
        floor = min(self.floor, int(coming.at[0]))
        rows = charts.judged(reference, table.whole, floor, self.at, stop)
        reading, room = charts.read_provisional(reference, rows, floor, self.at)
        turn = turns.first_alarm(reading, self.open)
        if turn is None:
            is_covered = self.open is not None and self.open.severity == Severity.GROSS
            is_stray = not len(rows) or rows.at[-1] != coming.at[-1]
            return self, math.inf if is_covered else 0.0 if is_stray else room
        judge = copy.copy(self)
        judge._raise(table, rows, reading, turn)
        return judge, 0.0

    def restarted(self, table: Table, step: int, fresh: Judge) -> Judge:
        """After a reset at `step`: a `fresh` judge, with this one's episodes."""
        ended, fresh = copy.copy(self), copy.copy(fresh)
        if ended.open is not None:
            ended._clear(table, max(step, ended.open.raised))
        fresh.closed, fresh.n_closed = ended.closed, ended.n_closed
        fresh.at, fresh.watched = step, step + -step % SEGMENT_STEP
        return fresh

    def _advance(self, table: Table, stop: int) -> None:
        """Go on to `stop`, the next fit of the reference, or the next turn."""
        coming = table.whole.between(self.at, stop).telling()
        due = LAST if self.learner.is_complete else self.learner.next_fit(self.at)
        if len(coming):
            first = int(coming.at[0])
            self.floor = min(self.floor, first)
            if first >= due and not self._has_learned_since(due - DAY):
                due = self.learner.next_fit(first)
            stop = min(stop, first + _LONGEST_READING)
        if len(coming) or self._has_learned_since(due - DAY):
            stop = min(stop, due)
        reference, reading, rows = self.learner.reference, None, coming
        if reference is not None and len(coming) and coming.at[0] < stop:
            rows = charts.judged(reference, table.whole, self.floor, self.at, stop)
            reading = charts.read(reference, rows, self.floor, self.at)
        turn = None if reading is None else turns.first(reading, self.open, self.learner)
        end = stop if reading is None or turn is None else int(reading.at[turn.index]) + 1
        # At one edge, the whole stream speaks before its segments.
        changed = self._watch_segments(table, end - (turn is not None))
        self._learn(table, end if changed is None else changed)
        if changed is None and reading is not None and turn is not None:
            if turn.is_clear:
                self._clear(table, end)
            else:
                self._raise(table, rows, reading, turn)
        if self.at == due:
            self.learner = self.learner.fitted()

    def _has_learned_since(self, step: int) -> bool:
        return len(self.learner.rows) > 0 and self.learner.rows.at[-1] >= step

    def _learn(self, table: Table, stop: int) -> None:
        if not self.learner.is_complete:
            end = stop if self.open is None else min(stop, self.open.onset)
            self.learner = self.learner.taught(table.whole.between(max(self.at, self.floor), end))
        self.at = max(self.at, stop)

    # Segments.

    def _watch_segments(self, table: Table, stop: int) -> int | None:
        """Judge the segments at each edge up to `stop`, or to one that changes the episode."""
        while len(rows := table.segments.between(self.watched - DAY + SEGMENT_STEP, stop)) or (
            self.open is not None and len(self.open.suspects)
        ):
            is_idle = self.open is None or not len(self.open.suspects)
            edge = max(self.watched, int(rows.at[0]) if is_idle else FIRST) + SEGMENT_STEP
            if edge > stop:
                break
            self.watched, before = edge, self.open
            self._judge_segments(table, edge)
            if self.open is None or before is None:
                if self.open is not before:
                    return edge
            elif bool(len(before.suspects)) != bool(len(self.open.suspects)):
                return edge
        return None

    def _judge_segments(self, table: Table, edge: int) -> None:
        found, is_midnight = self.open, edge % DAY == 0
        if found is not None:
            self.open = found = replace(
                found, by_segment=self._sums(table, found, edge), tallied=edge
            )
        is_judged = edge - DAY >= self.floor - SEGMENT_STEP * (not self.n_closed) and (
            found is None or found.severity == Severity.SEGMENTS or edge <= found.onset
        )
        if not (is_judged or is_midnight):
            return
        keys, tally = self.watch.day(table.segments.between(edge - DAY, edge))
        alarm = self.watch.alarm(keys, tally, edge) if is_judged else None
        if alarm is not None and self.learner.reference is not None:
            self._suspect(table, alarm, edge)
        if is_midnight:
            is_sound = np.full(len(keys), is_judged)
            if self.open is not None:
                is_sound &= ~np.isin(keys, self.open.suspects)
            self.watch = self.watch.after_day(keys, tally, edge, is_sound)
            if self.open is not None and len(self.open.suspects):
                self.open = turns.after_calm_day(self.open, self.watch, keys, tally, edge)
                if self.open.severity == Severity.SEGMENTS and not len(self.open.suspects):
                    self._clear(table, edge)

    def _suspect(self, table: Table, alarm: Alarm, edge: int) -> None:
        if self.open is None:
            onset = max(turns.segment_onset(table.segments, self.watch, alarm, edge), self.floor)
            self._open(table, Open(onset, edge, Severity.SEGMENTS, charts.OF_SPREAD, 0.0, 0))
        assert self.open is not None
        is_kept = ~np.isin(self.open.suspects, alarm.keys)
        suspects = np.concatenate([self.open.suspects[is_kept], alarm.keys])
        calm = padded(self.open.calm[is_kept].reshape(-1, TALLY), len(suspects))
        named = np.union1d(self.open.named, alarm.keys)
        self.open = replace(self.open, named=named, suspects=suspects, calm=calm)

    def _sums(self, table: Table, found: Open, stop: int) -> Floats:
        """Each segment's sums from the episode's onset to `stop`."""
        rows, n_keys = table.segments.between(found.tallied, stop), len(self.watch.given)
        sums = rows.sums if found.severity == Severity.GROSS else self.watch.tamed(rows)
        return padded(found.by_segment, n_keys) + step_sums.of_rows(sums, rows.key, n_keys)  # type: ignore[no-any-return]

    # Episodes.

    def _raise(self, table: Table, rows: Steps, reading: Reading, turn: turns.Turn) -> None:
        reference, edge = self.learner.reference, int(reading.at[turn.index]) + 1
        assert reference is not None
        start = int(reading.start[turn.block, turn.index])
        onset = charts.onset(reference, rows.between(FIRST, edge), turn.chart, turn.level, start)
        hold = min(turn.block + 1, WEEKLY)
        if self.open is not None and not turn.is_new:
            marks = {"severity": turn.severity, "chart": turn.chart, "level": turn.level}
            self.open = replace(self.open, hold=max(hold, self.open.hold), **marks)  # type: ignore[arg-type]
            return
        if self.open is not None:
            onset = max(start, onset)
            self._clear(table, onset)
        elif self.n_closed and onset - self.floor < _RELAPSE:  # so that it does not flap
            hold = min(max(hold, self.last_hold + 1), WEEKLY)
        self._open(table, Open(onset, edge, turn.severity, turn.chart, turn.level, hold))

    def _open(self, table: Table, found: Open) -> None:
        start = max(found.onset, found.raised - turns.SEGMENT_MEMORY)
        self.open = replace(found, tallied=start - start % SEGMENT_STEP)
        self.learner = self.learner.without(found.onset)

    def _clear(self, table: Table, edge: int) -> None:
        assert self.open is not None
        self.closed = (*self.closed, self._describe(table, self.open, edge))[-MAX_EPISODES:]
        self.n_closed, self.last_hold = self.n_closed + 1, self.open.hold
        self.open, self.floor = None, edge

    def _describe(self, table: Table, found: Open, cleared: int | None) -> Episode:
        reference = self.learner.reference
        assert reference is not None
        stop = max(self.at, found.raised) if cleared is None else cleared
        by_segment = self._sums(table, found, stop)
        if found.severity == Severity.SEGMENTS:
            figures = findings.of_segments(by_segment, self.watch.norms, found.named)
        else:
            rows = charts.judged(reference, table.whole, found.onset, found.onset, stop)
            figures = findings.of_whole(found, reference, rows)
        return Episode(
            self.n_closed + 1,
            table.position(found.onset),
            table.position(found.raised),
            None if cleared is None else table.position(cleared),
            float(found.onset * STEP_SECONDS),
            float(found.raised * STEP_SECONDS),
            None if cleared is None else float(cleared * STEP_SECONDS),
            metric="wape" if reference.rules.is_relative else "mae",
            **figures,
            **findings.causes(found, by_segment, self.watch.norms, reference, table.names),
        )
