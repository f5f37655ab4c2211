"""Runs the eight CUSUM charts, and decides when an episode opens and closes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from offby.inference.design import invalid_chart

if TYPE_CHECKING:
    from offby.inference.calibration import Calibration

# Samples wait in a block, so that the sums that describe an episode cost little per sample.
BLOCK = 64
MAX_HOLD_FACTOR = 16
RELAPSE_HOLDS = 10

# A tally describes the samples since an onset. Each chart has one, and the open episode has two:
# up to now, and up to the last block in which a chart was at its alarm level.
ONSET, ONSET_TIME, COUNT, TOTAL, ABSOLUTE, SQUARED = range(6)
RUNNING, SETTLED = 8, 9

# A gross error lifts the chart of rare outliers by this much, however long the errors' memory is.
GROSS_CHART, GROSS_STEP = 5, 0.4


class Charts:
    """The live half of a drift detector."""

    def __init__(self, calibration: Calibration, false_alarm_every: float) -> None:
        self.per_unit = 1 / calibration.unit
        table = np.transpose(calibration.charts).tolist()
        self.low = table[0]
        self.high = table[1]
        self.slope = table[2]
        self.drain = table[3]
        self.level = [0.0] * 8
        self.age = [0.0] * 8  # samples since the level was last zero
        self.errors = [0.0] * 64
        self.positions = [0.0] * 64
        self.times = [0.0] * 64
        self.tallies = np.zeros((10, 6)).tolist()
        self.fill = 0
        self.raised = False
        self.peaked = False  # a chart was at its alarm level in this block
        self.base_hold = self.hold = min(max(calibration.size / 5, 100), 1000)
        self.calm = 1e18  # samples since a chart was at its alarm level
        self.gross = calibration.gross_square()
        self.invalid_step, self.valid_step = invalid_chart(
            calibration.invalid_share, false_alarm_every
        )
        self.invalid_level = 0.0
        # Since that level left zero: position, time, invalid predictions, and their share.
        self.invalid = [0.0] * 4
        self.is_of_invalid = False  # whether that chart raised the latest episode

    def add(self, error: float, position: float, time: float) -> bool:
        """Take one sample. True if it opened or closed an episode."""
        scaled = error * self.per_unit
        square = scaled * scaled
        values = [square, square, square, square, square, square, scaled, scaled]
        if square > self.gross:
            rise = self.slope[GROSS_CHART] * self.high[GROSS_CHART] - self.drain[GROSS_CHART]
            self.level[GROSS_CHART] += max(GROSS_STEP - rise, 0.0)
        if self.invalid_level > 0.0:
            self.invalid_level = max(self.invalid_level - self.valid_step, 0.0)
        for k in range(8):
            value = min(max(values[k], self.low[k]), self.high[k])
            level = self.level[k] + (self.slope[k] * value - self.drain[k])
            self.age[k] = self.age[k] + 1.0 if level > 0.0 else 0.0
            self.level[k] = level if level > 0.0 else 0.0

        fill = self.fill
        self.errors[fill] = error
        self.positions[fill] = position
        self.times[fill] = time
        self.fill = fill + 1
        spread = max(self.level[0], self.level[1], self.level[2], self.level[3])
        others = max(self.level[4], self.level[5], self.level[6], self.level[7])
        if max(spread, others) >= 1.0:
            self.peaked = True
            for k in range(8):  # capped, so as to fall back soon after however long a drift
                self.level[k] = min(self.level[k], 1.0)
            if not self.raised:
                self._open()
                return True
        return self.fill == BLOCK and self._end_block()

    def add_invalid(self, position: float, time: float) -> bool:
        """Take one invalid prediction. True if it opened an episode."""
        if self.invalid_level == 0.0 and not (self.raised and self.is_of_invalid):
            self.invalid[0], self.invalid[1], self.invalid[2] = position, time, 0.0
        self.invalid[2] += 1.0
        self.invalid_level = min(self.invalid_level + self.invalid_step, 1.0)
        if self.invalid_level < 1.0:
            return False
        self.peaked = True
        self.invalid[3] = self.invalid[2] / max(position - self.invalid[0] + 1.0, self.invalid[2])
        if self.raised:
            return False
        self._open()
        self.is_of_invalid = True
        for k in range(RUNNING, SETTLED + 1):
            tally = self.tallies[k]
            tally[ONSET], tally[ONSET_TIME] = self.invalid[0], self.invalid[1]
            tally[COUNT] = tally[TOTAL] = tally[ABSOLUTE] = tally[SQUARED] = 0.0
        return True

    def invalid_share(self) -> float:
        """Of the latest episode, if invalid predictions raised it, and else 0."""
        return self.invalid[3] if self.is_of_invalid else 0.0

    def _open(self) -> None:
        self.is_of_invalid = False
        self._tally_block()
        chart = self._highest()
        self._copy_tally(chart, RUNNING)
        self._copy_tally(chart, SETTLED)
        # An error that hovers about the limit must stay calm for longer after each relapse.
        relapse = self.calm < (1 + RELAPSE_HOLDS) * self.hold
        self.hold = (
            min(2 * self.hold, MAX_HOLD_FACTOR * self.base_hold) if relapse else self.base_hold
        )
        self.raised, self.peaked, self.calm = True, False, 0.0

    def _end_block(self) -> bool:
        self._tally_block()
        if self.peaked:
            self._copy_tally(RUNNING, SETTLED)
            self.peaked, self.calm = False, 0.0
            return False
        self.calm += BLOCK
        highest = max(self.level[self._highest()], self.invalid_level)
        if self.raised and self.calm >= self.hold and highest < 0.5:
            self.raised, self.invalid_level = False, 0.0
            self.level = [0.0] * 8  # so that the next onset comes after this moment
            self.age = [0.0] * 8
            return True
        return False

    def _tally_block(self) -> None:
        """Add the block to each tally, or restart a tally whose chart left zero within it."""
        totals, absolutes, squares = [0.0] * 65, [0.0] * 65, [0.0] * 65
        for last in range(self.fill):  # sums over the block's last 0, 1, 2... samples
            error = self.errors[self.fill - 1 - last]
            totals[last + 1] = totals[last] + error
            absolutes[last + 1] = absolutes[last] + math.fabs(error)
            squares[last + 1] = squares[last] + error * error
        for k in range(RUNNING + 1):
            tally = self.tallies[k]
            last = self.fill
            if k < RUNNING and self.age[k] <= last:
                last = int(self.age[k])
                tally[COUNT] = tally[TOTAL] = tally[ABSOLUTE] = tally[SQUARED] = 0.0
                if last:
                    tally[ONSET] = self.positions[self.fill - last]
                    tally[ONSET_TIME] = self.times[self.fill - last]
            tally[COUNT] += last
            tally[TOTAL] += totals[last]
            tally[ABSOLUTE] += absolutes[last]
            tally[SQUARED] += squares[last]
        self.fill = 0

    def _highest(self) -> int:
        chart = 0
        for k in range(8):
            if self.level[k] > self.level[chart]:
                chart = k
        return chart

    def _copy_tally(self, source: int, target: int) -> None:
        for field in range(6):
            self.tallies[target][field] = self.tallies[source][field]

    def settled(self) -> list[float]:
        """The tally of the latest episode."""
        return [self.tallies[SETTLED][field] for field in range(6)]

    def content(self) -> dict[str, Any]:
        return {
            "lanes": np.array([self.level, self.age]).ravel(),
            "block": np.array([self.errors, self.positions, self.times])[:, : self.fill].ravel(),
            "tallies": np.ravel(self.tallies),
            "flags": [self.raised, self.peaked],
            "hold": self.hold,
            "calm": self.calm,
            "invalid": np.append([self.invalid_level, self.is_of_invalid], self.invalid),
        }

    def load(self, content: dict[str, Any]) -> None:
        lanes = np.asarray(content["lanes"], float).reshape(2, 8)
        block = np.asarray(content["block"], float).reshape(3, -1)
        tallies = np.asarray(content["tallies"], float).reshape(10, 6)
        fill = block.shape[1]
        hold, calm = float(content["hold"]), float(content["calm"])
        is_sound = (lanes >= 0).all() and (lanes[0] <= 1).all() and (lanes[1] % 1 == 0).all()
        if not (is_sound and fill < BLOCK and (np.abs(block[0]) <= 2e150).all()):
            raise ValueError("a drift chart is out of range")
        if not (self.base_hold <= hold <= MAX_HOLD_FACTOR * self.base_hold and calm >= 0):
            raise ValueError("a drift detector's hold is out of range")
        positions = np.append(block[1], tallies[:, ONSET])
        ticks = np.append(block[2], tallies[:, ONSET_TIME])
        if not (np.abs([positions, ticks]) <= 2**62).all() or not (tallies[:, COUNT] >= 0).all():
            raise ValueError("a drift detector's positions are out of range")
        invalid = np.asarray(content.get("invalid", [0] * 6), float).reshape(6)
        is_share = (invalid[[0, 1, 5]] >= 0) & (invalid[[0, 1, 5]] <= 1)
        if not (is_share.all() and (np.abs(invalid) <= 2**62).all() and invalid[4] >= 0):
            raise ValueError("a drift detector's count of invalid predictions is out of range")
        self.invalid_level, self.is_of_invalid = float(invalid[0]), bool(invalid[1])
        self.invalid = invalid[2:].tolist()
        self.level = lanes[0].tolist()
        self.age = lanes[1].tolist()
        for i in range(fill):
            self.errors[i], self.positions[i], self.times[i] = block[:, i].tolist()
        self.tallies = tallies.tolist()
        self.raised, self.peaked = map(bool, content["flags"])
        self.fill, self.hold, self.calm = fill, hold, calm
