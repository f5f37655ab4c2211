"""What sums forget of their rows, and a check needs: their order, and why some were skipped."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offby.inputs import coding, keys
from offby.inputs.batch import Batch, Floats, is_valid
from offby.metrics import plans
from offby.summaries.accumulator import counter
from offby.summaries.blocks import BlockCutter, Blocks, is_order_statistic
from offby.summaries.cells import Integers, used
from offby.summaries.grouped import MAX_KEYS

# These give the shape of the errors' distribution, so blocks always have them.
SHAPE_METRICS = ("rmse", "mae", "max_error")
LONE_MODEL = "y_pred"
_SAVED_CELLS = 2**16


class _Rows:
    """One model's rows, whole or by segment. `invalid` counts labelled ones with no prediction."""

    def __init__(self, plan: plans.Plan, most_cells: int) -> None:
        self.by_order, self.by_time = (BlockCutter(plan, most_cells, k) for k in (False, True))
        self.invalid: Floats = np.zeros(0)

    def add(self, batch: Batch, owners: Integers) -> None:
        batch, (y_pred,) = replace(batch, keys=(), others={}), batch.y_preds
        is_labelled, is_sound = batch.labelled() & (owners >= 0), is_valid(y_pred)
        if batch.w is not None:
            is_labelled &= batch.w > 0
        self._count(owners[is_labelled & ~is_sound], None)

        def cut(cutter: BlockCutter, rows: Any) -> None:
            part = batch if rows.all() else batch.taken(np.flatnonzero(rows))
            cutter.add(part, owners if part is batch else owners[rows])

        cut(self.by_order, is_labelled & is_sound)
        if batch.t is not None:
            cut(self.by_time, is_labelled & is_sound & batch.dated())

    def absorb(self, other: "_Rows", numbers: Integers) -> None:
        owners = numbers[: len(other.invalid)]
        self._count(owners[owners >= 0], other.invalid[owners >= 0])
        self.by_order.absorb(other.by_order, numbers)
        self.by_time.absorb(other.by_time, numbers)

    def _count(self, owners: Integers, sizes: Floats | None) -> None:
        more = np.bincount(owners, sizes, len(self.invalid))
        self.invalid = np.pad(self.invalid, (0, len(more) - len(self.invalid))) + more


class RowFacts:
    """Each model's rows in blocks, in total and by segment, and its invalid predictions.

    `size` is for an `Errors` that carries them: the samples that it had then, valid or not.
    """

    def __init__(
        self, metrics: Iterable[Any], max_groups: int, most_cells: int = _SAVED_CELLS
    ) -> None:
        self._plan = plans.for_scores([*metrics, *SHAPE_METRICS])
        self._max_groups, self._most_cells = max_groups, most_cells
        self._rows: dict[tuple[str, bool], _Rows] = {}
        self._numbers: dict[Any, int] = {}
        self.size = 0

    @staticmethod
    def like(
        plan: plans.Plan, max_groups: int, names: Sequence[str] = (), most_cells: int = _SAVED_CELLS
    ) -> "RowFacts":
        """Empty, for the metrics of a table that blocks can judge, or for some of them."""
        records = {name: plan.records[name] for name in names or plan.names}
        kept = [
            record if record.is_given else name
            for name, record in records.items()
            if not is_order_statistic(record)
        ]
        return RowFacts(kept, max_groups, most_cells)

    def fresh(self) -> "RowFacts":
        return RowFacts(self._plan.chosen, self._max_groups, self._most_cells)

    def add(self, batch: Batch, models: Sequence[str]) -> None:
        owners = {False: np.zeros(len(batch.y_true), np.int64)}
        if batch.keys:
            codes, found, _ = used(coding.combined(list(batch.keys)))
            owners[True] = self._numbered(found)[codes]
        for model, own in batch.each(models):
            for is_split, numbers in owners.items():
                self._of(model, is_split).add(own, numbers)

    def joined(self, other: "RowFacts | None") -> "RowFacts":
        """New facts, of these rows and then those of `other`."""
        if other is not None and self._plan.difference(other._plan):
            raise ValueError("cannot merge: the blocks of rows track different metrics")
        whole = self.fresh()
        for part in filter(None, (self, other)):
            numbers = {False: np.zeros(1, np.int64), True: whole._numbered(part._numbers)}
            for (model, is_split), rows in part._rows.items():
                whole._of(model, is_split).absorb(rows, numbers[is_split])
            whole.size += part.size
        return whole

    def of_total(self, model: str, size: int) -> "RowFacts":
        """Those of one model's total, for its `Errors`."""
        total = self.fresh()
        total._of(LONE_MODEL, False).absorb(self._of(model, False), np.zeros(1, np.int64))
        total.size = size
        return total

    @property
    def segments(self) -> list[Any]:
        """Their identities, in the order of their numbers."""
        return list(self._numbers)

    def read(
        self, model: str, is_split: bool, places: Integers, n: int
    ) -> tuple[Floats, list[Blocks]]:
        """The invalid predictions and the blocks of `n` rows. Segment `k` goes to `places[k]`."""
        rows = self._of(model, is_split)
        invalid = np.bincount(places[: len(rows.invalid)] + 1, rows.invalid, n + 1)[1:]
        return invalid.astype(float), [c.blocks(places) for c in (rows.by_order, rows.by_time)]

    def content(self) -> dict[str, Any]:
        return {
            "metrics": self._plan.chosen,
            "limit": self._max_groups,
            "size": self.size,
            "keys": list(map(keys.encode, self._numbers)),
            "rows": [
                [*place, rows.invalid.copy(), rows.by_order.content(), rows.by_time.content()]
                for place, rows in self._rows.items()
            ],
        }

    @staticmethod
    def loaded(content: Any) -> "RowFacts":
        facts = RowFacts(content["metrics"], min(counter(content["limit"]), MAX_KEYS))
        facts.size = counter(content["size"])
        facts._numbered(map(keys.decode, content["keys"]))
        for model, is_split, invalid, by_order, by_time in content["rows"]:
            rows, n = facts._of(str(model), bool(is_split)), len(facts._numbers) if is_split else 1
            rows.invalid = np.array(invalid, float).reshape(-1)
            if len(rows.invalid) > n or not ((rows.invalid >= 0) & (rows.invalid < 2**62)).all():
                raise ValueError("the counts of invalid predictions are impossible")
            rows.by_order.load(by_order, n)
            rows.by_time.load(by_time, n)
        return facts

    def _of(self, model: str, is_split: bool) -> _Rows:
        if (model, is_split) not in self._rows:
            self._rows[model, is_split] = _Rows(self._plan, self._most_cells)
        return self._rows[model, is_split]

    def _numbered(self, found: Iterable[Any]) -> Integers:
        known, numbers = self._numbers, []
        for key in map(keys.identity, map(unwrapped, found)):
            has_room = len(known) < self._max_groups
            numbers.append(known.setdefault(key, len(known)) if has_room else known.get(key, -1))
        return np.array(numbers, np.int64)


def unwrapped(key: Any) -> Any:
    while isinstance(key, tuple) and len(key) == 1:
        (key,) = key
    return key
