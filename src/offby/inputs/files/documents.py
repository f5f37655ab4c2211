"""A JSON file that is one object, which holds the whole table."""

import json
from collections.abc import Iterator
from typing import Any

from offby.inputs.files.opening import File
from offby.inputs.names import has, loose, wanted
from offby.inputs.schema import Schema


def as_lines(file: File, schema: Schema) -> File:
    """A copy with a record on each line, if `file` is such an object. Otherwise `file` itself."""
    document = _only_object(file)
    fields = {loose(name): value for name, value in document.items()}
    lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if all(
        isinstance(fields.get(loose(name)), list | dict) for name in (schema.true, *schema.preds)
    ):
        records = _records(file, document, schema)
    elif len(lists) == 1 and not has(list(document), schema.true):  # as in {"data": [...]}
        records = iter(lists[0])
    else:
        return file
    return file.rewritten(json.dumps(record) + "\n" for record in records)


def _only_object(file: File) -> dict[str, Any]:
    """Reads little more than the first record of a file that has many."""
    with file.open_text() as stream:
        text = stream.read(4096).lstrip()
        while text.startswith("{"):
            try:
                document, end = json.JSONDecoder().raw_decode(text)
                return {} if (text[end:] + stream.read(4096)).strip() else dict(document)
            except (ValueError, RecursionError) as error:
                is_cut_short = getattr(error, "pos", 0) > len(text) // 2 or "Unterminated" in str(
                    error
                )
                if not (is_cut_short and (more := stream.read(8 * len(text)))):
                    break
                text += more
    return {}


def _records(file: File, document: dict[str, Any], schema: Schema) -> Iterator[dict[str, Any]]:
    """Each column is a list, a map from row labels as pandas writes it, or one value for all."""
    chosen = set(map(loose, wanted(schema)))
    columns = {
        name: dict(enumerate(value)) if isinstance(value, list) else value
        for name, value in document.items()
        if loose(name) in chosen and isinstance(value, list | dict)
    }
    (first, labels), *others = columns.items()
    for name, column in others:
        if column.keys() != labels.keys():
            raise ValueError(
                f"{file.name}: {first} has {len(labels):,} values and {name} has {len(column):,}, "
                "which do not pair up: give each column a value for every row"
            )
    shared = {name: None if isinstance(v, list | dict) else v for name, v in document.items()}
    return (shared | {name: column[row] for name, column in columns.items()} for row in labels)
