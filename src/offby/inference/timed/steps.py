"""Rows of sums by step of time and segment, kept in order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offby.inputs import times
from offby.kernels import distinct, step_sums
from offby.kernels.step_sums import COUNT, INVALID, ROWS, SIGNED, TARGET, WEIGHT, WEIGHT2, WIDTH

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Times are whole steps since the epoch.
STEP_SECONDS = 900
STEP_TICKS = STEP_SECONDS * 10**6
HOUR, DAY, WEEK = 4, 96, 672
SEGMENT_STEP = 6 * HOUR
FIRST, LAST = times.VALID.start // STEP_TICKS - DAY, times.VALID.stop // STEP_TICKS + DAY
_KEY_BITS = 32


@dataclass(frozen=True, slots=True)
class Steps:
    """Row `i` starts at `at[i]` and belongs to segment number `key[i]`. It is never changed."""

    at: Integers
    key: Integers
    sums: Floats

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, rows: slice | Integers | Flags) -> Steps:
        return Steps(self.at[rows], self.key[rows], self.sums[rows])

    def between(self, start: int, stop: int) -> Steps:
        return self[self.at.searchsorted(start) : self.at.searchsorted(stop)]

    def telling(self) -> Steps:
        """Without the rows that have no `predictions`."""
        return self[predictions(self.sums) > 0]

    def joined(self, parts: Sequence[Steps]) -> Steps:
        """These rows and those of `parts`, added up where they share a step and a segment."""
        if not (parts := [part for part in parts if len(part)]):
            return self
        cut = int(self.at.searchsorted(min(int(part.at.min()) for part in parts)))
        mixed = _stacked([self[cut:], *parts])
        cells, places = np.unique((mixed.at << _KEY_BITS) + mixed.key, return_inverse=True)
        return _stacked(
            [self[:cut], _of_cells(cells, step_sums.of_rows(mixed.sums, places, len(cells)))]
        )

    def content(self) -> list[bytes]:
        return [pack(self.at), pack(self.key), pack(self.sums)]


EMPTY = Steps(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, WIDTH)))


def of_samples(y: Any, p: Any, w: Any, at: Integers, key: Integers | int = 0) -> Steps:
    """In no order, until it is joined to a table. Samples of weight 0 leave no row."""
    if not len(at):
        return EMPTY
    cells = (at << _KEY_BITS) + key
    places, firsts = distinct.number(cells, len(cells), 8)
    found = _of_cells(cells[firsts], step_sums.of_samples(y, p, w, places, len(firsts)))
    return found if w is None else found[found.sums[:, ROWS] > 0]


def predictions(sums: Floats) -> Floats:
    """The samples that say something of the model. One that only lacks its label does not."""
    return sums[..., COUNT] + sums[..., INVALID]


def exposure(sums: Floats, usual_target: Any) -> Floats:
    """What errors are in proportion to: the weight, or the targets if their usual size is given."""
    if usual_target is None:
        return sums[..., WEIGHT]
    usual = usual_target * sums[..., WEIGHT]  # so that no step's targets vanish or swamp the rest
    return np.minimum(sums[..., TARGET], 1e4 * usual) + 0.02 * usual  # type: ignore[no-any-return]


def ratio(above: Any, below: Any, otherwise: float = 0.0) -> Any:
    """`otherwise` where `below` is not positive."""
    is_defined = np.greater(below, 0)
    return np.where(is_defined, above / np.where(is_defined, below, 1.0), otherwise)


def pack(array: NDArray[Any]) -> bytes:
    """As bytes, so that settings which hold arrays can be compared."""
    return array.astype("<i8" if array.dtype.kind in "ib" else "<f8").tobytes()


def restore(content: Any, n_keys: int = 1) -> Steps:
    """Check and rebuild what `Steps.content` gave."""
    at, key = (np.frombuffer(part, "<i8").astype(np.int64) for part in content[:2])
    sums = restore_sums(content[2], WIDTH)
    is_sound = len(at) == len(key) == len(sums) and (sums[:, ROWS] >= 1).all()
    is_sound = is_sound and ((at >= FIRST) & (at <= LAST) & (key >= 0) & (key < n_keys)).all()
    if not (is_sound and (np.diff((at << _KEY_BITS) + key) > 0).all()):
        raise ValueError("a drift detector's steps are impossible")
    return Steps(at, key, sums)


def restore_sums(saved: bytes, width: int) -> Floats:
    """Rows that start with the columns of `step_sums`."""
    sums = np.frombuffer(saved, "<f8").astype(float).reshape(-1, width)
    count, weight = sums[:, COUNT], sums[:, WEIGHT]
    is_sound = (np.abs(sums) < 1e280).all() and (np.delete(sums, SIGNED, 1) >= 0).all()
    is_sound = is_sound and ((count <= sums[:, ROWS]) & (sums[:, ROWS] < 1e18)).all()
    has_weight = (weight > 1e-40) & (weight < 1e60) & (sums[:, WEIGHT2] > 0)
    if not (is_sound and np.where(count >= 1, has_weight, count + weight == 0).all()):
        raise ValueError("a drift detector's sums are impossible")
    return sums


def _of_cells(cells: Integers, sums: Floats) -> Steps:
    return Steps(cells >> _KEY_BITS, cells & (2**_KEY_BITS - 1), sums)


def _stacked(parts: Sequence[Steps]) -> Steps:
    return Steps(
        np.concatenate([part.at for part in parts]),
        np.concatenate([part.key for part in parts]),
        np.concatenate([part.sums for part in parts]),
    )
