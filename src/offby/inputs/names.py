"""Finds the columns that the user named among those that a table has."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from offby.inputs.field_paths import steps
from offby.inputs.schema import Schema
from offby.inputs.text import not_utf8, option, printable

_MOST_LISTED = 50


class NoColumnError(ValueError):
    """A table lacks a chosen column. `header` has the names that it does have."""

    header: Sequence[str] = ()


def wanted(schema: Schema) -> dict[str, str]:
    """Each chosen column, with the option that chose it."""
    options = {
        "true": [schema.true],
        "pred": schema.preds,
        "weight": [schema.weight],
        "by": schema.by,
        "time": [schema.time],
        "id": schema.ids,
        "model_field": [schema.model_field],
    }
    return {name: flag for flag, names in options.items() for name in names if name is not None}


def bare_ids(schema: Schema) -> list[str]:
    """The ids that are not segments too. Readers give them among a batch's `others`."""
    return [name for name in schema.ids if name not in schema.by]


@lru_cache(4096)  # each of many small files has the same names
def loose(name: str) -> str:
    """What is left of a name without its case, its stray spaces and its choice of word break.

    >>> loose(" Y True ") == loose("y_true")
    True
    """
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_-]+", "_", folded.strip().removeprefix("\ufeff"))


def has(header: Sequence[str], name: str) -> bool:
    """Whether there is such a column, or one that `name` leads into."""
    return not {loose(name), loose(root(name))}.isdisjoint(map(loose, header))


def root(name: str) -> str:
    """The column in which a field path starts."""
    return str(steps(name)[0])


def inner_steps(name: str, column: str) -> tuple[str | int, ...]:
    """The way from the `column` that was found for `name` to its values."""
    return () if loose(column) == loose(name) else steps(name)[1:]


def positions(
    place: str, header: Sequence[str], schema: Schema, may_nest: bool = True
) -> dict[str, int]:
    """Where each chosen column is. An exact match comes first, then a loose one, then a path."""
    found, loose_header = {}, [loose(cell) for cell in header]

    def matching(name: str) -> list[int]:
        exact = [i for i, cell in enumerate(header) if cell == name]
        return exact or [i for i, cell in enumerate(loose_header) if cell == loose(name)]

    for name, part in wanted(schema).items():
        matches = matching(name) or (matching(root(name)) if may_nest else [])
        if len(matches) > 1:
            numbers = " and ".join(str(i + 1) for i in matches[:_MOST_LISTED])
            raise ValueError(f"{place}: columns {numbers} are each called '{name}': rename one")
        if not matches:
            error = NoColumnError(_absent(place, header, name, part))
            error.header = header
            raise error
        found[name] = matches[0]
    return found


def others(header: Sequence[str], found: dict[str, int], schema: Schema) -> dict[str, int]:
    """Where each column that plays no part is, if those are wanted. It needs a name of its own."""
    if not schema.others:
        return {}
    names, taken = Counter(cell.strip() for cell in header), set(found.values())
    return {
        name: i
        for i, name in enumerate(cell.strip() for cell in header)
        if name and names[name] == 1 and name not in found and i not in taken
    }


def _absent(place: str, header: Sequence[str], name: str, part: str) -> str:
    if re.search(r"[\0\ud800-\udfff]", "".join(header)):
        return f"{place}: the header {not_utf8()}"
    if len(header) == 1 and (
        mark := re.search(rf"(\W){re.escape(name)}|{re.escape(name)}(\W)", header[0])
    ):
        remedy = option("delimiter", mark[1] or mark[2])
        return f"{place} has one column, '{printable(header[0], 40)}': split it with {remedy}"
    listed = ", ".join(printable(cell.strip(), 40) for cell in header[:_MOST_LISTED]) or "none"
    more = f" and {len(header) - _MOST_LISTED:,} more" if len(header) > _MOST_LISTED else ""
    return f"{place} has no column '{name}' for {option(part)}; its columns are: {listed}{more}"
