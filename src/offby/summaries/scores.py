"""What `offby score` accumulates, and the same view of any other saved summary."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from offby import OVERFLOW, Errors, Grouped, MultiOutput, state
from offby.inputs import coding
from offby.inputs.periods import NO_TIME, Period
from offby.inputs.schema import Schema
from offby.metrics import display
from offby.metrics.plans import DEFAULTS
from offby.summaries.stateful import Stateful
from offby.summaries.summary import Summary

if TYPE_CHECKING:
    from offby.inputs.batch import Batch

MAX_GROUPS = 100_000
MAX_MODELS = 10_000
_FARTHEST_START = 2e10  # seconds: a long period may start a century before the earliest time
_K = TypeVar("_K")


class Cell(NamedTuple):
    """One segment in one period. `key` has a part for each `by` column, or is `OVERFLOW`."""

    key: Any
    start: float | None
    errors: Summary


class Scores(Stateful):
    """Each model's errors, split by the columns `by` and into periods of `every`."""

    def __init__(
        self,
        models: Sequence[str],
        by: Sequence[str] = (),
        every: str | None = None,
        metrics: Sequence[str] | None = None,
        max_groups: int = MAX_GROUPS,
    ) -> None:
        self.models, self.by = tuple(dict.fromkeys(models)), tuple(by)
        if not 0 < len(self.models) <= MAX_MODELS:
            raise ValueError(f"there must be 1 to {MAX_MODELS:,} models")
        if not all(isinstance(name, str) for name in self.models + self.by):
            raise ValueError("the names of models and columns must be text")
        self._period = None if every is None else Period(every, week_start="thursday")
        self.every = self._period.name if self._period else None
        template = Errors(metrics, on_invalid="skip")
        self.metrics: tuple[str, ...] = template.metrics
        self._max_groups = max_groups
        self._parts: dict[str, Any] = {
            model: Grouped(template, max_groups) if self.is_split else template.fresh()
            for model in self.models
        }
        Stateful.__init__(self)

    @property
    def is_split(self) -> bool:
        return bool(self.by or self.every)

    @property
    def ranking_metric(self) -> str:
        return "rmse" if self.metrics == DEFAULTS else self.metrics[0]

    def update(self, batch: Batch) -> None:
        y_true, keys = batch.y_true, tuple(map(_as_text, batch.keys))
        if self._period and batch.t is not None:
            starts = self._period.starts(batch.t)
            y_true = np.where(starts == NO_TIME, np.nan, y_true)
            keys = (*keys, coding.column(starts))
        split = {"key": coding.column(keys) if len(keys) > 1 else keys[0]} if keys else {}
        for part, y_pred in zip(self._parts.values(), batch.y_preds, strict=True):
            part.update_many(y_true, y_pred, batch.w, **split)
        self._require_whole_periods()

    def merge(self, other: Scores) -> None:
        if not isinstance(other, Scores):
            raise ValueError("cannot merge: only one of them has several models, --by or --every")
        for option, mine, theirs in [
            ("--pred", sorted(self.models), sorted(other.models)),
            ("--by", list(self.by), list(other.by)),
            ("--every", self.every, other.every),
        ]:
            if mine != theirs:
                raise ValueError(f"cannot merge: {option} differs: {mine} and {theirs}")
        for model, part in self._parts.items():
            part.merge(other._parts[model])
        self._require_whole_periods()

    def _require_whole_periods(self) -> None:
        """Segments may share an overflow group. Periods may not: a stretch of time would vanish."""
        if self.every and any(OVERFLOW in part for part in self._parts.values()):
            raise ValueError(
                f"--every {self.every} makes more than {self._max_groups:,} groups: "
                "score with a longer period or a higher --max-groups"
            )

    def total(self, model: str) -> Summary:
        part = self._parts[model]
        total: Summary = part.total() if self.is_split else part
        return total

    def cells(self, model: str) -> Iterator[Cell]:
        if not self.is_split:
            yield Cell((), None, self._parts[model])
            return
        for key, errors in self._parts[model].items():
            parts: Any = key if isinstance(key, tuple) or key is OVERFLOW else (key,)
            if self.every:
                yield Cell(parts[:-1], None if parts[-1] == NO_TIME else parts[-1] / 1e6, errors)
            else:
                yield Cell(parts, None, errors)

    def segments(self, model: str) -> dict[Any, Errors]:
        """Each segment over all time."""
        return self._summed(model, lambda cell: cell.key) if self.by else {}

    def periods(self, model: str) -> dict[float, Errors]:
        """Each period over all segments, by its start in epoch seconds, in order."""
        summed = self._summed(model, lambda cell: cell.start) if self.every else {}
        return {start: summed[start] for start in sorted(s for s in summed if s is not None)}

    def _summed(self, model: str, label: Callable[[Cell], _K]) -> dict[_K, Errors]:
        summed: dict[_K, Errors] = {}
        for cell in self.cells(model):
            errors = cell.errors.snapshot()  # type: ignore[attr-defined]
            if summed.setdefault(label(cell), errors) is not errors:
                summed[label(cell)].merge(errors)
        return summed

    def badness(self, errors: Summary) -> float:
        """What rankings sort by. An undefined figure is the worst."""
        value = errors.get(self.ranking_metric)
        return math.inf if math.isnan(value) else display.badness(self.ranking_metric, value)

    def ranked(self) -> list[str]:
        """The models, best first."""
        return sorted(self.models, key=lambda model: self.badness(self.total(model)))

    def simplest(self) -> state.Stateful:
        """What to save: where it holds everything, a plain `Errors`, which the library can use."""
        return self if self.is_split or len(self.models) > 1 else self._parts[self.models[0]]

    def _settings(self) -> dict[str, Any]:
        return {
            "models": self.models,
            "by": self.by,
            "every": self.every,
            "metrics": self.metrics,
            "max_groups": self._max_groups,
        }

    def _content(self) -> Any:
        return [part._content() for part in self._parts.values()]

    def _load(self, content: Any) -> None:
        for part, saved in zip(self._parts.values(), content, strict=True):
            part._load(saved)
        self._require_whole_periods()
        for model in self.models:
            for key, start, _ in self.cells(model):
                if key is not OVERFLOW and len(key) != len(self.by):
                    raise ValueError("a key does not fit the columns")
                if not abs(start or 0) < _FARTHEST_START:
                    raise ValueError("a period is out of range")


def _as_text(column: coding.Coded) -> coding.Coded:
    names = [k if k is None or isinstance(k, str) else str(k).lower() for k in column.keys]
    return coding.Coded(column.codes, names, column.base)


def is_summary(saved: Any) -> bool:
    """Whether a saved object holds metrics, as against a drift detector, say."""
    if isinstance(saved, Grouped):
        return isinstance(saved.template, Summary)
    return isinstance(saved, Scores | Summary | MultiOutput) or state.kind(type(saved)) == "Monitor"


def as_scores(saved: Any) -> Scores:
    """A view of any saved summary, for reading only. A model with no name is called `y_pred`."""
    if isinstance(saved, Scores):
        return saved
    if not is_summary(saved):
        held = saved.template if isinstance(saved, Grouped) else saved
        raise ValueError(f"the state holds a {type(held).__name__}, which keeps no error metrics")
    by: Sequence[str] = ("key",)
    if isinstance(saved, Summary | Grouped):
        parts = {Schema.preds[0]: saved}
    elif isinstance(saved, MultiOutput):
        parts = {f"output {i}": saved[i] for i in range(len(saved))} or {"output": Errors()}
    else:
        by, read = saved.by, saved.segments if saved.by else saved.total
        parts = {model: read(model) for model in saved.models}
    first = next(iter(parts.values()))
    is_split = isinstance(first, Grouped)
    metrics = (first.template if isinstance(first, Grouped) else first).metrics
    scores = Scores(list(parts), by if is_split else (), metrics=metrics)
    scores._parts = parts
    return scores
