"""A judge's place in the stream, saved and checked. Only a settled detector needs it."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from offby.inference import episode
from offby.inference.episode import MAX_EPISODES
from offby.inference.timed import steps
from offby.inference.timed.blocks import WEEKLY
from offby.inference.timed.findings import Open, Severity
from offby.inference.timed.judge import Judge
from offby.inference.timed.segments import TALLY
from offby.inference.timed.steps import FIRST, LAST, SEGMENT_STEP, Integers, pack
from offby.inputs import numbers
from offby.kernels.step_sums import COUNT, WIDTH
from offby.summaries.accumulator import counter

_IMPOSSIBLE = "a drift detector's place in the stream is impossible"


def content(judge: Judge) -> dict[str, Any]:
    own, found, watch = judge.learner.own, judge.open, judge.watch
    return {
        "steps": [judge.at, judge.watched, judge.floor],
        "learned": judge.learner.rows.content(),
        "fitted": [0, False] if own is None else [len(own.rows), own.is_final],
        "segments": [
            pack(a) for a in (watch.learned, watch.runs, watch.run_starts, watch.last_seen)
        ],
        "open": found
        and {
            "steps": [found.onset, found.raised, found.tallied],
            "alarm": [int(found.severity), found.chart, found.level, found.hold],
            "segments": [
                pack(a) for a in (found.by_segment, found.calm, found.named, found.suspects)
            ],
        },
        "closed": [episode.saved(one) for one in judge.closed],
        "counts": [judge.n_closed, judge.last_hold],
    }


def restore(fresh: Judge, saved: dict[str, Any], n_keys: int) -> Judge:
    """`fresh` is the judge that the latest reset, or else the settings, would start with."""
    judge = copy.copy(fresh)
    judge.at, judge.watched, judge.floor = map(step, saved["steps"])
    rows = steps.restore(saved["learned"])
    n_fitted, is_final = (
        numbers.whole(saved["fitted"][0], "a count", 0, len(rows)),
        saved["fitted"][1],
    )
    if len(rows) and not rows.sums[0, COUNT]:
        raise ValueError(_IMPOSSIBLE)
    judge.learner = replace(fresh.learner, rows=rows).fitted_to(
        n_fitted, bool(is_final and n_fitted)
    )
    learned, runs = (steps.restore_sums(part, TALLY) for part in saved["segments"][:2])
    starts, last_seen = (_integers(part, FIRST, LAST) for part in saved["segments"][2:])
    if {len(learned), len(runs), len(starts), len(last_seen)} != {n_keys}:
        raise ValueError(_IMPOSSIBLE)
    judge.watch = fresh.watch.grown(n_keys).changed(
        learned=learned, runs=runs, run_starts=starts, last_seen=last_seen
    )
    judge.closed = tuple(episode.restore(fields) for fields in saved["closed"])
    judge.n_closed, judge.last_hold = map(counter, saved["counts"])
    judge.open = None if saved["open"] is None else _open(saved["open"], n_keys)
    is_sound = len(judge.closed) == min(judge.n_closed, MAX_EPISODES)
    is_sound &= judge.watched % SEGMENT_STEP == 0 or judge.watched == FIRST
    if not is_sound or (judge.open is not None and judge.learner.reference is None):
        raise ValueError(_IMPOSSIBLE)
    return judge


def step(value: Any) -> int:
    return numbers.whole(value, "a step", FIRST, LAST)


def _open(saved: dict[str, Any], n_keys: int) -> Open:
    onset, raised, tallied = map(step, saved["steps"])
    severity, chart, level, hold = saved["alarm"]
    by_segment = steps.restore_sums(saved["segments"][0], WIDTH)
    calm = steps.restore_sums(saved["segments"][1], TALLY)
    named, suspects = (_integers(part, 0, n_keys - 1) for part in saved["segments"][2:])
    is_sound = onset <= raised and len(by_segment) <= n_keys and len(calm) == len(suspects)
    if not (is_sound and math.isfinite(level) and abs(level) < 1400):
        raise ValueError(_IMPOSSIBLE)
    chart, hold = numbers.whole(chart, "a chart", 0, 2), numbers.whole(hold, "a block", 0, WEEKLY)
    marks = (Severity(severity), chart, float(level), hold)
    return Open(onset, raised, *marks, by_segment, tallied, named, suspects, calm)


def _integers(saved: bytes, least: int, most: int) -> Integers:
    found = np.frombuffer(saved, "<i8").astype(np.int64)
    if not ((found >= least) & (found <= most)).all():
        raise ValueError(_IMPOSSIBLE)
    return found
