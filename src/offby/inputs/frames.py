"""Reads the chosen columns of frames, dicts of columns and Arrow streams."""

import sys
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from offby.inputs import names, nested, numbers, pairing
from offby.inputs.batch import Batch, Floats, segments
from offby.inputs.id_columns import id_column
from offby.inputs.schema import FileOptions, Schema
from offby.inputs.time_columns import TimeColumn

Columns = dict[str, numbers.Column]
_ROWS = 2**16
_KEYED_ROWS = 2**21  # a batch has a cost for each segment in it


def read(data: Any, schema: Schema, options: FileOptions) -> Generator[Batch]:
    if hasattr(type(data), "batches"):  # a `reading.Table`
        yield from data.batches(schema)
        return
    time = TimeColumn(schema.time or "", options)
    ways: dict[str, nested.Steps] = {}
    for columns in _parts(data, schema, ways):
        columns |= {name: nested.follow(columns[name], way, name) for name, way in ways.items()}
        y_true, *others = [_numbers(columns[name], name, options) for name in schema.numbers]
        keys = tuple(segments(columns[name], name) for name in schema.by)
        t = None if schema.time is None else time.read(columns[schema.time])
        ids = {name: id_column(columns[name], name) for name in names.bare_ids(schema)}
        codes = (getattr(column, "codes", column) for column in (*keys, *ids.values()))
        read = [*others, *codes, *([] if t is None else [t])]
        titles = [*schema.numbers[1:], *schema.by, *ids, schema.time]
        for name, column in zip(titles, read, strict=False):
            if len(column) != len(y_true):
                raise ValueError(
                    f"{schema.true} has {len(y_true):,} values, but {name} has {len(column):,}"
                )
        w = None if schema.weight is None else others.pop()
        rest = {name: columns[name] for name in columns if name not in names.wanted(schema)} | ids
        yield Batch(y_true, tuple(others), w, keys, t, time.zone, time.is_local, others=rest)


def _numbers(values: numbers.Column, name: str, options: FileOptions) -> Floats:
    values = nested.unwrapped(values)
    if options.missing and (cells := numbers.as_array(values, name)).dtype.kind in "OU":
        words = {word.lower() for word in options.missing_words}
        values = [None if str(cell).strip().lower() in words else cell for cell in cells.tolist()]
    column = numbers.column(values, name)
    codes = options.missing_codes
    return np.where(np.isin(column, codes), np.nan, column) if codes else column


def _is(data: Any, module: str, kind: str) -> bool:
    """`isinstance`, without loading a library that the caller does not use."""
    return isinstance(data, getattr(sys.modules.get(module), kind, ()))


def with_header(data: Any) -> tuple[Any, list[str]]:
    """The data, in a form that can still be read, and the names of its columns."""
    if hasattr(type(data), "batches"):  # a `reading.Table`
        header = data.header(Schema())
    elif isinstance(data, Mapping):
        header = list(data)
    elif _is(data, "pandas", "DataFrame"):
        header = [*data.columns.tolist(), *filter(None, data.index.names)]
    elif _is(data, "polars", "LazyFrame"):
        header = list(data.collect_schema())
    elif _is(data, "polars", "DataFrame") or _is(data, "duckdb", "DuckDBPyRelation"):
        header = data.columns
    elif hasattr(getattr(data, "schema", None), "names"):
        header = data.schema.names
    elif hasattr(data, "__arrow_c_stream__"):
        header = (data := _reader(data)).schema.names
    else:
        header = []  # reading it says what is wrong
    return data, list(map(str, header))


def _parts(data: Any, schema: Schema, ways: dict[str, nested.Steps]) -> Iterator[Columns]:
    """The chosen columns, a stretch of rows at a time. `ways` gets the paths that lead on."""

    def find(header: Iterable[Any]) -> dict[str, int]:
        cells = list(map(str, header))
        found = names.positions("the data", cells, schema)
        ways.update({n: way for n, i in found.items() if (way := names.inner_steps(n, cells[i]))})
        return found | names.others(cells, found, schema)

    enough = _KEYED_ROWS if schema.by else _ROWS
    if isinstance(data, Mapping):
        columns = list(data.values())
        chosen = {name: columns[i] for name, i in find(data).items()}
        for name, column in chosen.items():
            pairing.require_same_order(chosen[schema.true], column, name)
        yield chosen
    elif _is(data, "pandas", "DataFrame"):
        levels = [name for name in data.index.names if name is not None and name not in data]
        header = [*data.columns.tolist(), *levels]
        yield {
            name: data[header[i]] if i < data.shape[1] else data.index.get_level_values(header[i])
            for name, i in find(header).items()
        }
    elif _is(data, "polars", "DataFrame"):
        chosen = {name: data.to_series(i) for name, i in find(data.columns).items()}
        start = 0
        for lengths in _joined(chosen[schema.true].chunk_lengths(), enough, int):
            yield {name: column.slice(start, sum(lengths)) for name, column in chosen.items()}
            start += sum(lengths)
    elif _is(data, "polars", "LazyFrame"):
        polars, found = sys.modules["polars"], find(data.collect_schema())
        query = data.select(polars.nth(i).alias(name) for name, i in found.items())
        for frames in _joined(query.collect_batches(), enough, len):
            yield polars.concat(frames).to_dict()
    elif _is(data, "duckdb", "DuckDBPyRelation"):
        found = find(data.columns)
        query = data.project(", ".join(f"#{i + 1} AS c{n}" for n, i in enumerate(found.values())))
        yield from _streamed(_reader(query), {name: n for n, name in enumerate(found)}, enough)
    elif hasattr(data, "__arrow_c_stream__"):
        reader = _reader(data)
        yield from _streamed(reader, find(reader.schema.names), enough)
    else:
        raise TypeError(
            "data must be paths, a dict of columns, a pandas, Polars or Arrow frame, "
            f"or an Arrow stream, not {type(data).__name__}"
        )


def _reader(stream: Any) -> Any:
    import pyarrow as pa

    return pa.RecordBatchReader.from_stream(stream)


def _streamed(reader: Any, found: dict[str, int], enough: int) -> Iterator[Columns]:
    import pyarrow as pa

    with reader:
        for batches in _joined((rows.select([*found.values()]) for rows in reader), enough, len):
            yield dict(zip(found, pa.Table.from_batches(batches).columns, strict=True))


def _joined(pieces: Iterable[Any], enough: int, length: Any) -> Iterator[Sequence[Any]]:
    """Neighbouring pieces, with `enough` rows between them."""
    group, rows = [], 0
    for piece in pieces:
        group.append(piece)
        rows += length(piece)
        if rows >= enough:
            yield group
            group, rows = [], 0
    if rows:
        yield group
