"""Keeps a settled detector's memory bounded."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from offby.inference.timed import blocks
from offby.inference.timed.judge import Judge
from offby.inference.timed.segments import padded
from offby.inference.timed.steps import (
    LAST,
    SEGMENT_STEP,
)
from offby.inference.timed.store import Store
from offby.inference.timed.turns import SEGMENT_MEMORY
from offby.kernels.step_sums import COUNT


def let_go(judge: Judge, store: Store, kept: int) -> Judge:
    """Drop the steps that nothing will read again, and the segments that are forgotten."""
    needed = judge.at - SEGMENT_MEMORY - SEGMENT_STEP
    if judge.open is not None and len(store.segments):
        needed = min(needed, judge.open.tallied)
    context = blocks.with_context(store.whole, judge.at, LAST).at[:1].tolist()
    store.drop(min([judge.at - kept, *context]), needed)
    is_kept = np.any([a[:, COUNT] for a in (judge.watch.given, judge.watch.learned)], axis=0)
    is_kept[store.segments.key] = True
    is_kept |= judge.watch.runs[:, COUNT] > 0
    if judge.open is not None:
        is_kept[judge.open.named] = True
        is_kept[: len(judge.open.by_segment)] |= judge.open.by_segment.any(axis=1)
    if 2 * is_kept.sum() >= len(is_kept):
        return judge
    judge, numbers = copy.copy(judge), np.cumsum(is_kept) - 1
    judge.watch = judge.watch.changed(**{n: a[is_kept] for n, a in judge.watch.arrays().items()})
    if (found := judge.open) is not None:
        sums = padded(found.by_segment, len(is_kept))[is_kept]
        judge.open = replace(
            found, by_segment=sums, named=numbers[found.named], suspects=numbers[found.suspects]
        )
    store.keep_keys(is_kept)
    return judge
