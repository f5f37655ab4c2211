"""A reference that grows from the stream, and what stands in for it meanwhile."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from offby.inference.timed.reference import ENOUGH_SAMPLES, Grain, Reference, Rules, covered
from offby.inference.timed.steps import DAY, EMPTY, HOUR, WEEK, Steps
from offby.kernels.step_sums import COUNT


@dataclass(frozen=True)
class Learner:
    """`wanted` is the reference's length in steps, or 0 if `given` is to serve for good."""

    rules: Rules
    wanted: int
    given: Reference | None
    rows: Steps = EMPTY
    own: Reference | None = None
    """Fitted to the first of `rows`."""

    @property
    def is_complete(self) -> bool:
        return not self.wanted or (self.own is not None and self.own.is_final)

    @property
    def reference(self) -> Reference | None:
        """What the stream is judged against, if anything yet."""
        own = self.own if self.own is not None and self.own.can_judge else None
        if own is None or self.given is None:
            return own or self.given
        return own if own.is_final or own.age > self.given.age >= HOUR else self.given

    def next_fit(self, step: int) -> int:
        """The edge after `step` at which the reference is fitted again."""
        age = 0 if self.own is None else self.own.age
        interval = HOUR if age < DAY else 6 * HOUR if age < 2 * DAY else DAY
        return (step // interval + 1) * interval

    def taught(self, rows: Steps) -> Learner:
        if not len(self.rows):  # a stream that starts broken must not make that normal
            rows = rows[np.cumsum(rows.sums[:, COUNT]) > 0]
        return replace(self, rows=self.rows.joined([rows.telling()]))

    def fitted(self) -> Learner:
        if not len(self.rows):
            return self
        ages, counts = covered(self.rows.at), np.cumsum(self.rows.sums[:, COUNT])
        is_enough = (ages >= self.wanted) & (counts >= ENOUGH_SAMPLES)
        if is_enough[-1]:
            return self.fitted_to(int(is_enough.argmax()) + 1, True)
        # A rise must not become normal before it can show, so the newest day waits its turn.
        delay = np.clip(ages[-1] - WEEK, 0, DAY)
        return self.fitted_to(int(ages.searchsorted(ages[-1] - delay, "right")), False)

    def fitted_to(self, n_rows: int, is_final: bool) -> Learner:
        rows = self.rows[:n_rows]
        own = Reference(rows, self.rules, is_final, Grain.HOURS) if n_rows else None
        return replace(self, rows=rows if is_final else self.rows, own=own)

    def without(self, onset: int) -> Learner:
        """Unlearn the steps from an episode's onset on, unless too few would be left."""
        n_rows = int(self.rows.at.searchsorted(onset))
        if n_rows == len(self.rows):
            return self
        shorter = replace(self, rows=self.rows[:n_rows])
        if self.own is None or len(self.own.rows) <= n_rows:
            return shorter
        shorter = shorter.fitted_to(n_rows, False)
        return shorter if shorter.reference else replace(self, rows=self.own.rows)
