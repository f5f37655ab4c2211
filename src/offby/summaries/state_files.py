"""Telling saved state from data, and merging files of it."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from offby.inputs.paths import expand
from offby.inputs.reading import is_paths
from offby.metrics import plans
from offby.storage import is_state, load

NO_HISTORY = "only a monitor has a history to take a span of"
_CONTENTS = {
    "Errors": "one model's total",
    "Scores": "scores of several models, segments or periods",
}


def merge_files(paths: Any, *, metrics: Iterable[Any] = ()) -> Any:
    """Return the states in some files, or in those that a pattern names, as one.

    Only two are in memory at a time. `metrics` is as for `offby.load`.
    """
    if not is_paths(paths):
        raise TypeError(f"paths must be one or more paths, not {paths!r:.60}")
    (first, *others), metrics = files_of(paths), list(metrics)
    merged = load(first, metrics=metrics)
    for path in others:
        shard = load(path, metrics=metrics)
        if type(shard) is not type(merged):
            raise ValueError(f"{first} holds {content(merged)}, but {path} holds {content(shard)}")
        if not hasattr(merged, "merge"):
            raise ValueError(f"{first} holds {content(merged)}, which cannot be merged")
        try:
            merged.merge(shard)
        except ValueError as error:
            raise ValueError(f"{first} and {path}: {error}") from error
    return merged


def saved_in(source: Any, metrics: plans.Choice = None) -> Any:
    """What `source` holds if it is offby's own objects or their files, or None if it is data."""
    if not is_paths(source):
        parts = list(source.values()) if isinstance(source, Mapping) else [source]
        return source if parts and all(hasattr(type(part), "locked") for part in parts) else None
    files = files_of(source)
    states = [path for path in files if is_state(path)]
    if 0 < len(states) < len(files):
        raise ValueError(f"{states[0]} is state and cannot be mixed with data: give one, not a mix")
    return merge_files(states, metrics=plans.plan(metrics).chosen) if states else None


def is_monitor(saved: object) -> bool:
    return hasattr(saved, "provisional")


def settled_history(
    saved: Any, start: Any = None, end: Any = None, every: Any = None, tz: Any = None
) -> Any:
    """The settled part of a span of a monitor's history, which must have pairs in it."""
    if not is_monitor(saved):
        raise ValueError(NO_HISTORY)
    history = saved.history(every, start=start, end=end, tz=tz, settled_only=True)
    if not any(total.count + total.skipped for total in map(history.total, history.models)):
        raise ValueError("the monitor has no settled pairs in that span: see offby history")
    return history


def files_of(source: Any) -> list[str]:
    """The files that `source` names: none, if it is a frame or the like."""
    several = source if isinstance(source, list | tuple) else [source]
    return expand([os.fsdecode(path) for path in several]) if is_paths(source) else []


def content(saved: object) -> str:
    """What kind of object this is, to follow the word "holds"."""
    name = type(saved).__name__
    return _CONTENTS.get(name, f"an {name}" if name[0] in "AEIOU" else f"a {name}")
