"""`offby.rescore`: scoring files again at the cost of those that are new."""

import importlib
import json
import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import fields
from datetime import timedelta, tzinfo
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from offby.inputs.preparing import COLUMNS
from offby.inputs.reading import is_paths
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.stamps import Stamp, safe_to_read, stamp
from offby.inputs.text import IS_COMMAND, note, option
from offby.state import dumps, loads
from offby.storage import check_state_target, replace_file
from offby.summaries.counted_files import MOST_PARTS, CountedFiles, Part
from offby.summaries.scores import Scores
from offby.summaries.scoring import score
from offby.summaries.state_files import content, files_of

if TYPE_CHECKING:
    from offby.inputs.files import Files

_OTHER_TABLES = ("labels", "train")
_LEAST_PART_BYTES = 2**25  # fewer are read again too quickly to be worth a query of their own

Planned = tuple[list[Stamp], Part | None]


def rescore(paths: Any, state: str | os.PathLike[str], **keywords: Any) -> Scores:
    """Return `offby.score(paths, **keywords)`, but read only what the file `state` does not hold.

    That file is made or brought up to date. A file that has changed or gone is taken out of it, by
    reading again the files that were summed with it. With other keywords, all are read again.
    """
    check_state_target(state := Path(state))
    saved = _saved(state)
    stamps = _stamps("paths", paths, state)
    given = {name: keywords[name] for name in sorted(keywords) if keywords[name] is not None}
    others = {name: _stamps(name, given[name]) for name in _OTHER_TABLES if name in given}
    safe = safe_to_read([*stamps, *(each for table in others.values() for each in table)])
    plain = {name: _plain(name, value) for name, value in (given | others).items()}
    recipe = json.dumps([importlib.import_module("offby").__version__, plain])
    if saved is not None and saved.recipe != recipe:
        if IS_COMMAND.get():
            note(f"{state} is for other options, labels or training data: reading every file")
        saved = None
    parts = [] if saved is None else saved.parts
    if saved is not None and _are_current(parts, stamps):
        return saved.scores()
    from offby.inputs.files import Files  # DuckDB is slow to load

    options = FileOptions(**{f.name: given[f.name] for f in fields(FileOptions) if f.name in given})
    names = [each.name for each in stamps]
    with closing(Files(names, options, IS_COMMAND.get(), is_expanded=True)) as files:
        time.sleep(max(safe - time.monotonic(), 0))
        counted = None
        # Rows that are matched by id may lie in any of the files.
        if not ("id" in given or any(part.follows_order for part in parts)):
            counted = _counted(recipe, _plan(parts, stamps), files, given)
        counted = counted or _counted(recipe, [(stamps, None)], files, given)
    assert counted is not None
    replace_file(state, dumps(counted))
    return counted.scores()


def _saved(state: Path) -> CountedFiles | None:
    if not (state.exists() and (data := state.read_bytes())):
        return None
    try:
        saved = loads(data)
    except ValueError as error:
        raise ValueError(f"{state}: {error}. Remove it to read every file again") from error
    if not isinstance(saved, CountedFiles):
        raise ValueError(
            f"{state} holds {content(saved)}, with no list of files: "
            f"give {option('state').rstrip('=')} a file of its own"
        )
    return saved


def _stamps(name: str, paths: Any, state: Path | None = None) -> list[Stamp]:
    """The `state` may lie among the files."""
    if not is_paths(paths):
        raise TypeError(f"a state remembers files, so {name} cannot be a {type(paths).__name__}")
    names = files_of(paths)
    if state is not None:
        own = state.resolve()
        names = [n for n in names if not (n.endswith(state.name) and Path(n).resolve() == own)]
        if not names:
            raise ValueError(f"there is no file to score but {state}")
    return list(map(stamp, names))


def _plain(name: str, value: Any) -> Any:
    """A keyword's value as JSON."""
    if isinstance(value, str | int):
        return value
    if isinstance(value, Real | timedelta | tzinfo):
        return repr(value)
    if isinstance(value, Mapping):
        return _plain(name, list(value.items()))
    if isinstance(value, list | tuple):
        return [_plain(name, item) for item in value]
    raise TypeError(
        f"a state cannot tell whether {name} has changed: give it as names or numbers, "
        f"not as {type(value).__name__}"
    )


def _are_current(parts: Sequence[Part], stamps: list[Stamp]) -> bool:
    held = [file for part in parts for file in part.files]
    # A lone part may be one whose order matters.
    return Counter(held) == Counter(stamps) if parts[1:] else held == stamps


def _plan(parts: Sequence[Part], stamps: list[Stamp]) -> list[Planned]:
    """Groups of files in order, each with the part that holds just them, if there is one."""
    left, planned, unread = Counter(stamps), list[Planned](), []
    for part in parts:
        held = Counter(part.files)
        present = held & left
        left -= present
        if present == held:
            planned.append((part.files, part))
        else:
            unread.append(list(present.elements()))
    unread.append(list(left.elements()))
    if not any(unread):  # files have only gone, and reading shows whether the first gave columns
        unread.append(planned.pop()[0])
    places = {each: place for place, each in reversed(list(enumerate(stamps)))}
    enough = max(sum(each.size for each in stamps) // MOST_PARTS, _LEAST_PART_BYTES)
    latest = max(stamps, key=lambda each: (each.modified, places[each]))
    for files in unread:
        # `stamps` has the names that know their object store.
        ordered = [stamps[place] for place in sorted(map(places.__getitem__, files))]
        planned += [(group, None) for group in _groups(ordered, enough, latest)]
    return sorted(planned, key=lambda each: min(map(places.__getitem__, each[0])))


def _groups(files: list[Stamp], enough: int, latest: Stamp) -> Iterator[list[Stamp]]:
    """Runs of `enough` bytes. The `latest` file may still grow, so it is alone."""
    group: list[Stamp] = []
    size = 0
    for file in files:
        if group and (size >= enough or latest in (file, group[-1])):
            yield group
            group, size = [], 0
        group.append(file)
        size += file.size
    if group:
        yield group


def _counted(
    recipe: str, planned: list[Planned], files: "Files", keywords: dict[str, Any]
) -> CountedFiles | None:
    """None if the result depends on the order of the files, so that they need a single pass."""
    from offby.inputs.files import Selection

    counted = CountedFiles(recipe)
    columns = Schema.of(**{name: keywords[name] for name in COLUMNS if name in keywords})
    for group, part in planned:
        if part is None:
            rows = Selection(files, [each.name for each in group], columns)
            scores = score(rows, **keywords)
            part = Part(group, scores, rows.has_text_keys, [] if "tz" in keywords else rows.zones)
            if scores.schema.true != columns.true:  # a usual pair, which is announced only once
                keywords = keywords | {"true": scores.schema.true, "pred": rows.schema.preds[0]}
        has_others = any(part.scores.models != p.scores.models for p in counted.parts[:1])
        if (has_others and "model_field" not in keywords) or not counted.add(part):
            return None
        counted.compact()
    return counted
