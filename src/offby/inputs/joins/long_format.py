"""A table with one column of predictions, and one that names each row's model."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np

from offby.inputs.batch import Batch, is_valid
from offby.inputs.joins.ids import numbered
from offby.inputs.joins.spool import Spool, id_list, store, workspace
from offby.inputs.keys import KeyIndex
from offby.inputs.reading import Table
from offby.inputs.schema import MAX_MODELS, Schema
from offby.inputs.text import option

_UNNAMED = "(missing)"


class LongFormat(Table):
    """The models are known only at the end, so the rows are read at once, onto disk.

    With `ids`, a row whose id has a valid prediction from every model gets the lowest of them.
    """

    def __init__(
        self, rows: Table, schema: Schema, field: str, ids: Sequence[str], stack: ExitStack
    ) -> None:
        super().__init__(rows.options)
        if schema.preds[1:]:
            raise ValueError(f"with {option('model_field', field)}, name one column of predictions")
        self._by = tuple(dict.fromkeys([*schema.by, *ids, field]))
        self._field, self._n_ids, self._index = self._by.index(field), len(ids), KeyIndex()
        self._index.number(_UNNAMED)
        self._spool = stack.enter_context(closing(Spool()))
        self._database = stack.enter_context(workspace()) if ids else None
        present: set[int] = set()
        wide = replace(schema, by=self._by, ids=tuple(ids), model_field=field)
        with closing(rows.read(wide)) as batches:
            for batch in (batch for batch in batches if len(batch.y_true)):
                models = self._numbers(batch)
                present.update(np.flatnonzero(np.bincount(models)).tolist())
                if len(present) > MAX_MODELS:
                    raise ValueError(f"{field} names more than the limit of {MAX_MODELS:,} models")
                if self._database is not None:
                    place = self._spool.rows + np.arange(len(models))
                    valid = np.where(is_valid(batch.y_preds[0]) & batch.labelled(), models, -1)
                    keys = [batch.keys[self._by.index(name)] for name in ids]
                    columns = {"place": place, "model": valid, "pred": batch.y_preds[0]}
                    store(self._database, "rows", keys, columns)
                self._spool.add(batch)
        self._names = {number: str(self._index.keys[number]) for number in sorted(present)}
        self.models = tuple(sorted(self._names.values())) or schema.preds
        self.unmatched = rows.unmatched

    def read(self, schema: Schema) -> Generator[Batch]:
        return self.batches(schema)  # their columns were sorted out before they were kept

    def batches(self, schema: Schema) -> Generator[Batch]:
        for batch, lowest in self._marked():
            models = self._numbers(batch)
            order = np.argsort(models.astype(np.int16), kind="stable")
            batch = replace(batch, keys=batch.keys[: len(schema.by)], lowest=lowest)
            for rows in np.split(order, np.flatnonzero(np.diff(models[order])) + 1):
                yield replace(batch.taken(rows), model=self._names[int(models[rows[0]])])

    def _numbers(self, batch: Batch) -> Any:
        return numbered(batch.keys[self._field], self._index, True).clip(0)

    def _marked(self) -> Iterator[tuple[Batch, Any]]:
        if self._database is None or not self._spool.rows:
            return ((batch, None) for batch in self._spool)
        on = id_list(self._n_ids)
        shared = (
            f"SELECT {on}, min(pred) AS lowest FROM rows WHERE model >= 0 GROUP BY ALL "
            f"HAVING count(DISTINCT model) = {len(self.models)}"
        )
        query = (
            "SELECT coalesce(lowest, 'nan'::DOUBLE) AS lowest "
            f"FROM rows LEFT JOIN ({shared}) USING ({on}) ORDER BY place"
        )
        return ((b, found["lowest"]) for b, found in self._spool.beside(self._database, query))
