"""Predictions with their targets from another table."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain

import numpy as np
import xxhash

from offby.inputs import names
from offby.inputs.batch import Batch
from offby.inputs.coding import Coded
from offby.inputs.joins.ids import Ids, described, numbered, with_times
from offby.inputs.joins.matching import MATCHES, Columns, Labels, Matcher
from offby.inputs.keys import KeyIndex
from offby.inputs.periods import NO_TIME
from offby.inputs.reading import Table, Unmatched
from offby.inputs.schema import Schema
from offby.inputs.text import option


class Labelled(Table):
    """A weight, segment or time is the predictions' own, unless only the labels have it."""

    def __init__(self, predictions: Table, labels: Table, ids: Sequence[str]) -> None:
        super().__init__(predictions.options)
        self._predictions, self._labels, self._ids = predictions, labels, tuple(ids)

    def batches(self, schema: Schema) -> Generator[Batch]:
        own, theirs = self._split(schema)
        join = _Join(schema, own, theirs, self.options.time_format)
        matcher, rows, lacking = Matcher(lambda batch: join.ids(batch, own)), 0, 0
        with (
            closing(self._labels.batches(theirs)) as labels,
            closing(self._predictions.batches(own)) as predictions,
            closing(matcher.matched(_filled(predictions), join.labels(labels))) as matched,
        ):
            for batch, found in matched:
                if found[MATCHES].max() > 1:
                    raise ValueError(join.repeated(batch, found))
                if not rows:
                    example = described(self._ids, join.ids(batch, own), 0)
                is_lacking = found[MATCHES] == 0
                rows, lacking = rows + len(is_lacking), lacking + int(np.count_nonzero(is_lacking))
                yield join.joined(batch, found, np.flatnonzero(is_lacking))
        if rows and lacking == rows:
            raise ValueError(
                f"no prediction has a label: the first prediction has {example}, and the first "
                f"label {join.example}. Check {option('id')}, and give the pattern of dates that "
                f"are not in ISO 8601 with {option('time_format')}"
            )
        unused = np.packbits(matcher.unused).tobytes()
        self.unmatched = Unmatched.of(lacking, {join.fingerprint.hexdigest(): unused})

    def _split(self, schema: Schema) -> tuple[Schema, Schema]:
        """What is read of the predictions, and of the labels."""
        ids = self._ids
        bare = Schema(schema.preds[0], schema.preds, by=ids), Schema(schema.true, (), by=ids)

        def is_lent(name: str | None) -> bool:
            return (
                name is not None
                and name not in ids
                and not names.has(self._predictions.header(bare[0]), name)
                and names.has(self._labels.header(bare[1]), name)
            )

        def side(columns: Schema, lends: bool) -> Schema:
            weight, time = (
                n if is_lent(n) == lends else None for n in (schema.weight, schema.time)
            )
            by = tuple(name for name in schema.by if is_lent(name) == lends)
            return replace(columns, weight=weight, time=time, by=by, ids=ids)

        own = replace(side(bare[0], False), others=schema.others, model_field=schema.model_field)
        return own, side(bare[1], True)


class _Join:
    """Turns labels into plain columns, and puts those that were found into a batch."""

    def __init__(self, schema: Schema, own: Schema, theirs: Schema, time_format: str | None):
        self._schema, self._own, self._theirs, self._time_format = schema, own, theirs, time_format
        self._segments = {name: KeyIndex() for name in theirs.by if name not in own.by}
        self._zone: str | None = None
        self._is_local, self._has_text_keys = True, False
        self.example = ""
        self.fingerprint = xxhash.xxh3_64()  # of the labels: their targets in order, and first id

    def ids(self, batch: Batch, schema: Schema) -> Ids:
        columns = {**batch.others, **dict(zip(schema.by, batch.keys, strict=True))}
        return [with_times(columns[name], self._time_format) for name in schema.ids]

    def labels(self, batches: Iterable[Batch]) -> Iterator[Labels]:
        found = map(self._label_columns, _filled(batches))
        if (first := next(found, None)) is None:
            raise ValueError(f"{option('labels').rstrip('=')} has no rows")
        self.example = described(self._theirs.ids, first[0], 0)
        self.fingerprint.update(self.example.encode())
        return chain([first], found)

    def _label_columns(self, batch: Batch) -> Labels:
        keys = dict(zip(self._theirs.by, batch.keys, strict=True))
        self.fingerprint.update(batch.y_true.data)
        columns = {"y": batch.y_true, "w": batch.w, "t": batch.t}
        for k, (name, index) in enumerate(self._segments.items()):
            columns[f"k{k}"] = numbered(keys[name], index, True)
        self._zone, self._is_local = batch.zone, self._is_local and batch.is_local
        self._has_text_keys |= batch.has_text_keys and bool(self._segments)
        return self.ids(batch, self._theirs), {n: c for n, c in columns.items() if c is not None}

    def joined(self, batch: Batch, found: Columns, lacking: np.ndarray) -> Batch:
        def column(name: str, missing: float) -> np.ndarray:
            values = np.require(found[name], requirements="W")
            values[lacking] = missing
            return values

        keys = dict(zip(self._own.by, batch.keys, strict=True))
        for k, (name, index) in enumerate(self._segments.items()):
            keys[name] = Coded(column(f"k{k}", -1), [None, *index.keys], -1)
        if "t" in found:
            t = column("t", NO_TIME)
            batch = replace(batch, t=t, zone=self._zone, is_local=self._is_local)
        played = {self._schema.true, *self._own.ids}
        return replace(
            batch,
            y_true=column("y", np.nan),
            w=column("w", np.nan) if "w" in found else batch.w,
            keys=tuple(keys[name] for name in self._schema.by),
            has_text_keys=batch.has_text_keys or self._has_text_keys,
            others={n: c for n, c in batch.others.items() if n not in played},
        )

    def repeated(self, batch: Batch, found: Columns) -> str:
        row = int((found[MATCHES] > 1).argmax())
        shown = described(self._own.ids, self.ids(batch, self._own), row)
        return (
            f"{found[MATCHES][row]:,} labels have {shown}, so its prediction would count that "
            f"many times: keep one, or add the column that tells them apart with {option('id')}"
        )


def _filled(batches: Iterable[Batch]) -> Iterator[Batch]:
    return (batch for batch in batches if len(batch.y_true))
