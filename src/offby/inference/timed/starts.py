"""Where judging starts: at the stream's beginning, and again at each reset."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from offby.inference.timed import given
from offby.inference.timed.given import Basis
from offby.inference.timed.judge import Judge
from offby.inference.timed.learner import Learner
from offby.inference.timed.reference import Reference, Rules
from offby.inference.timed.segments import TALLY, Watch, padded
from offby.inference.timed.steps import (
    DAY,
    HOUR,
    STEP_TICKS,
)
from offby.inputs import times
from offby.inputs.keys import KeyIndex
from offby.summaries.accumulator import OnInvalid

DEFAULT_REFERENCE = "28d"


class Start(NamedTuple):
    """How to judge from `step` on: learn for `wanted` steps, and go by `basis` until then."""

    step: int
    wanted: int
    basis: Basis | None

    def reference(self) -> Any:
        """As `Drift` takes it."""
        if self.basis is not None and not self.wanted:
            return self.basis.content()
        return times.spell(self.wanted * STEP_TICKS)

    def predecessor(self) -> dict[str, Any] | None:
        return self.basis.content() if self.basis is not None and self.wanted else None


def start_of(step: int, reference: Any, rules: Rules, on_invalid: OnInvalid) -> Start:
    if isinstance(reference, int | float | np.number) and not given.is_duration(reference):
        raise ValueError(f"for drift on time, the reference is not a count: {reference!r:.60}")
    if not given.is_duration(reference):
        return Start(step, 0, given.basis_of(reference, rules, on_invalid))
    wanted = -(-given.length(reference, "reference") // STEP_TICKS)
    if not HOUR <= wanted <= 800 * DAY:
        raise ValueError(f"reference must be from 1 hour to 800 days, not {reference!r:.60}")
    return Start(step, wanted, None)


def fresh_judge(start: Start, rules: Rules, index: KeyIndex) -> Judge:
    """`index` numbers the segments, and gains those of a given reference."""
    basis, reference, tallies = start.basis, None, np.zeros((0, TALLY))
    if basis is not None:
        reference = Reference(basis.whole, rules, basis.is_final, basis.grain)
        numbers = [index.number(name) for name in basis.names]
        tallies = padded(tallies, len(index))
        tallies[numbers] = basis.tallies
    days = (start.wanted or given.length(DEFAULT_REFERENCE, "") // STEP_TICKS) // DAY
    watch = Watch.start(rules, max(days, 1), tallies, not start.wanted)
    return Judge(Learner(rules, start.wanted, reference), watch)
