"""The work behind a `Drift` whose reference is a duration. Its caller holds the lock."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from offby.inference.episode import Episode
from offby.inference.timed import given, saving, status
from offby.inference.timed.forgetting import let_go
from offby.inference.timed.given import Basis
from offby.inference.timed.judge import Judge, Table
from offby.inference.timed.reference import Grain, Rules
from offby.inference.timed.starts import DEFAULT_REFERENCE, Start, fresh_judge, start_of
from offby.inference.timed.steps import (
    DAY,
    EMPTY,
    FIRST,
    LAST,
    SEGMENT_STEP,
    STEP_TICKS,
    Steps,
)
from offby.inference.timed.store import Store
from offby.inference.timed.turns import SEGMENT_MEMORY
from offby.inputs import times
from offby.kernels.step_sums import ABSOLUTE, COUNT, ROWS
from offby.summaries.accumulator import OnInvalid, counter
from offby.summaries.scores import Scores

DEFAULT_BUDGET = "1y"
KEPT = 400 * DAY  # of the whole stream's settled steps


class ByTime:
    """Keeps every step, and judges them when it is read, until it is told what has settled.

    `_anchor` is a judge that no later sample is expected to undo, and `_view` the one that is
    read. Once steps are settled the two are the same, and what it has raised stands.
    """

    def __init__(
        self,
        reference: Any,
        tolerance: float,
        false_alarm_every: Any,
        metric: str,
        predecessor: Any,
        on_invalid: OnInvalid,
    ) -> None:
        if metric not in ("mae", "wape"):
            raise ValueError(f"the drift metric must be 'mae' or 'wape', not {metric!r:.60}")
        budget = DEFAULT_BUDGET if false_alarm_every is None else false_alarm_every
        if (
            not given.is_duration(budget)
            or given.length(budget, "false_alarm_every") < DAY * STEP_TICKS
        ):
            raise ValueError(
                "for drift on time, false_alarm_every is a duration of a day or more, such as "
                f"'1y', not {budget!r:.60}"
            )
        length = given.length(budget, "false_alarm_every")
        self.false_alarm_every, self.metric = times.spell(length), metric
        self.rules = Rules(tolerance, length / STEP_TICKS, metric == "wape")
        self.on_invalid = on_invalid
        first = self._start_of(FIRST, reference)
        if predecessor is not None:
            if not first.wanted:
                raise ValueError("a predecessor stands in while a reference is learned, not given")
            first = first._replace(basis=given.basis_of(predecessor, self.rules, on_invalid))
        self.starts, self.store = [first], Store()
        self.settled: int | None = None
        self.kept = KEPT
        self._reported = self._lateness = 0
        self._furthest = FIRST  # that either side of the last merge had settled
        self._view: Judge | None = None
        self._rewind()

    # Readings.

    @property
    def learning(self) -> bool:
        return not self._judged().learner.is_complete

    @property
    def armed(self) -> bool:
        return self._judged().learner.reference is not None

    @property
    def status(self) -> str:
        judge, whole = self._judged(), self.store.table().whole
        if not self.armed and len(whole) and not whole.sums[:, COUNT].any():
            return "learning, but no sample has been valid; nothing can be raised yet"
        return status.sentence(judge)

    @property
    def warning(self) -> str | None:
        return status.warning(self._judged().learner.reference)

    @property
    def episodes(self) -> list[Episode]:
        return self._judged().episodes(self.store.table())

    @property
    def transitions(self) -> int:
        return self._judged().transitions

    @property
    def detected(self) -> bool:
        before, self._reported = self._reported, (self.transitions + 1) // 2
        return self._reported > before

    def basis(self) -> Basis:
        """What the stream is now judged against, for another detector to go by."""
        judge = self._judged()
        if (reference := judge.learner.reference) is None:
            raise ValueError("that drift detector has no reference yet")
        known = np.flatnonzero(judge.watch.norms.tally[:, COUNT])
        names = [self.store.index.keys[key] for key in known.tolist()]
        tallies = judge.watch.norms.tally[known]
        return Basis(reference.rows, reference.grain, reference.is_final, names, tallies)

    def usual_step(self) -> tuple[float, float]:
        """The reference's mean sum of absolute errors in a step that has any, and its samples."""
        if (reference := self._judged().learner.reference) is None:
            return 0.0, 0.0
        n_steps = len(reference.rows)
        return float(reference.total[ABSOLUTE] / n_steps), float(reference.total[ROWS] / n_steps)

    def recent_count(self) -> tuple[int, float]:
        """The last day with any samples, and those of the 24 hours up to the newest."""
        whole = self.store.table().whole
        newest = int(whole.at[-1]) if len(whole) else FIRST
        return newest // DAY, float(whole.between(newest - DAY, LAST).sums[:, ROWS].sum())

    # Changes.

    def follow(self, predecessor: Basis) -> None:
        """Before the first sample: as `predecessor=`, but as content rather than a setting."""
        self._add_starts([self.starts[0]._replace(basis=predecessor)])

    def refill_segments(self, days: Scores | None, model: str) -> None:
        """After a merge of settled detectors: take the steps that they let go from daily scores."""
        table, store = self.store.table(), self.store
        cut = ((self._furthest - SEGMENT_MEMORY) // DAY + 1) * DAY
        older = EMPTY
        if days is not None and self._furthest > FIRST and len(table.whole):
            with contextlib.suppress(ValueError):  # the scores lack a metric that drift needs
                older = EMPTY.joined([given.rows_of(days, model, self.rules, store.index)[1]])
                older = older.between(int(table.whole.at[0]) // DAY * DAY, cut)
            # A day's sums were known only by its last step.
            older = Steps(older.at + DAY - SEGMENT_STEP, older.key, older.sums)
            store.segments = older.joined([table.segments.between(cut, LAST)])
        self._rewind()

    def add_sample(self, y: float, p: float, w: float, t: int, key: Any) -> None:
        self.store.add_sample(y, p, w, t, key)

    def add_columns(self, columns: tuple[Any, Any, Any, Any], key: Any) -> tuple[int, int]:
        return self.store.add_columns(*columns, key)

    def add_scores(self, scores: Scores, model: str | None) -> tuple[int, int]:
        if not isinstance(scores, Scores) or given.grain_of(scores) == Grain.NONE:
            raise ValueError("drift needs a Scores in steps of up to a day, such as every='1h'")
        return self.store.add_rows(*given.rows_of(scores, model, self.rules, self.store.index))

    def settle(self, t: Any) -> None:
        step = _ticks(t) // STEP_TICKS
        if self.settled is None or step > self.settled:
            if self.settled is None:
                self._rewind()
            self.settled, self._view = step, None
            self.store.closed = max(self.store.closed, step)
            if step - self._anchor.at > 7 * DAY:  # so that memory is bounded if no one reads
                self._judged()

    def reset(self, reference: Any, t: Any) -> None:
        whole = self.store.table().whole
        step = int(whole.at[-1]) + 1 if len(whole) else FIRST
        step = step if t is None else -(-_ticks(t) // STEP_TICKS)
        if reference is None:
            wanted = next((start.wanted for start in self.starts[::-1] if start.wanted), 0)
            start = Start(step, wanted, None) if wanted else self._start_of(step, DEFAULT_REFERENCE)
        else:
            start = self._start_of(step, reference)
        if self.settled is None:
            self._add_starts([start])
            return
        # The episode ends now, not once the labels of the old model's last steps are in.
        judge = self._judged()
        start = start._replace(step=max(step, judge.at))
        self._anchor = judge.restarted(self.store.table(), start.step, self._fresh(start))
        self.starts = [
            *(s for k, s in enumerate(self.starts) if not k or s.step < start.step),
            start,
        ]
        self._n_started, self._view = len(self.starts), None

    def forget_segments(self) -> None:
        """Judge the whole stream alone, before anything is settled."""
        self.store.table()
        self.store.segments = EMPTY
        self._rewind()

    def refusal(self, other: ByTime) -> str:
        if not (self.store.is_whole and other.store.is_whole):
            return "settle() has let go of old steps: merge the detectors before they are settled"
        mine, theirs = ({"tolerance": d.rules.tolerance} | d.settings() for d in (self, other))
        return next((f"the {name} differs" for name in mine if mine[name] != theirs[name]), "")

    def merge(self, other: ByTime) -> None:
        settled = [
            d.settled for d in (self, other) if d.settled is not None and len(d.store.table().whole)
        ]
        self.settled, self._furthest = min(settled, default=None), max(settled, default=FIRST)
        self.store.closed = FIRST
        self.store.add_store(other.store)
        self.store.closed = min(settled, default=FIRST)
        self._add_starts(other.starts[1:])

    # Judging.

    def _start_of(self, step: int, reference: Any) -> Start:
        return start_of(step, reference, self.rules, self.on_invalid)

    def _fresh(self, start: Start) -> Judge:
        return fresh_judge(start, self.rules, self.store.index)

    def _add_starts(self, starts: list[Start]) -> None:
        resets = {start.step: start for start in [*self.starts[1:], *starts]}
        self.starts = [self.starts[0], *(resets[step] for step in sorted(resets))]
        self._rewind()

    def _rewind(self) -> None:
        self._anchor, self._n_started = self._fresh(self.starts[0]), 1
        self._view = None
        self._newest, self._room = FIRST, 0.0

    def _judged(self) -> Judge:
        store = self.store
        is_quiet = store.oldest_news >= self._newest >= store.newest_news
        if self._view is not None and (
            store.oldest_news == LAST or (is_quiet and store.news_size < self._room)
        ):
            return self._view
        table = store.table()
        newest = int(table.whole.at[-1]) if len(table.whole) else FIRST
        if self.settled is None:
            if store.oldest_news < self._anchor.at:
                self._lateness = 2 * max(self._newest - store.oldest_news, self._lateness // 2)
                self._rewind()
            anchor, n_started = self._walked(
                table, self._anchor, self._n_started, newest - self._lateness
            )
            view, n_seen = self._walked(table, anchor, n_started, newest)
            view, room = view.warned(table, newest + 1)
            if n_seen < len(self.starts):  # a reset after the newest step
                view, room = self._walked(table, view, n_seen, self.starts[-1].step)[0], 0.0
        else:
            stop = max(self.settled, self.starts[-1].step)
            anchor, n_started = self._walked(table, self._anchor, self._n_started, stop)
            anchor, room = anchor.warned(table, LAST)
            view = anchor
        self._anchor, self._n_started, self._view = anchor, n_started, view
        self._newest, self._room = newest, room
        store.forget_news()
        if self.settled is not None:
            self._anchor = self._view = let_go(anchor, store, self.kept)
        return view if self.settled is None else self._anchor

    def _walked(self, table: Table, judge: Judge, n_started: int, stop: int) -> tuple[Judge, int]:
        """Advance a judge to `stop`, through any resets. Also counts the starts behind it."""
        for start in self.starts[n_started:]:
            if start.step > stop:
                break
            judge = judge.advanced(table, start.step)
            judge, n_started = judge.restarted(table, start.step, self._fresh(start)), n_started + 1
        return judge.advanced(table, stop), n_started

    # Saving.

    def settings(self) -> dict[str, Any]:
        first = self.starts[0]
        return {
            "reference": first.reference(),
            "false_alarm_every": self.false_alarm_every,
            "metric": self.metric,
            "predecessor": first.predecessor(),
        }

    def content(self, count: int, skipped: int) -> dict[str, Any]:
        judge = None if self.settled is None else self._judged()
        if judge is not None:
            judge = judge.advanced(self.store.table(), judge.at)  # with room for every segment
        return {
            "counts": [count, skipped, self._reported],
            "table": self.store.content(),
            "resets": [[s.step, s.reference(), s.predecessor()] for s in self.starts[1:]],
            "settled": self.settled,
            "judge": judge and saving.content(judge),
        }

    def load(self, content: dict[str, Any]) -> None:
        self._reported = counter(content["counts"][2])
        self.store.load(content["table"])
        if not all(isinstance(reference, str | dict) for _, reference, _ in content["resets"]):
            raise ValueError("a drift reference is of an unknown form")
        del self.starts[1:]
        resets = []
        for at, reference, predecessor in content["resets"]:
            resets.append(self._start_of(saving.step(at), reference))
            if predecessor is not None:
                resets[-1] = resets[-1]._replace(basis=given.restore(predecessor))
        self._add_starts(resets)
        if content["settled"] is not None:
            self.settled = self.store.closed = saving.step(content["settled"])
            n_keys = len(content["table"]["names"])
            self.store.keep_keys(np.arange(len(self.store.index)) < n_keys)
            self._anchor = saving.restore(self._fresh(self.starts[-1]), content["judge"], n_keys)
            self._n_started = len(self.starts)


def _ticks(t: Any) -> int:
    ticks = int(times.column([t], False)[0][0])
    if ticks not in times.VALID:
        raise ValueError(f"t must be a time from 1678 to 2262, not {t!r:.60}")
    return ticks
