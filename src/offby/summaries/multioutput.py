"""Several targets at once."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from offby.inputs import numbers, pairing, tensors
from offby.kernels.interrupts import Uninterrupted
from offby.metrics import display
from offby.metrics.catalogue import is_built_in
from offby.summaries.errors import Errors, weighed_together
from offby.summaries.grouped import Grouped
from offby.summaries.outputs import share_lock, update_each
from offby.summaries.stateful import Stateful
from offby.summaries.summary import Summary

MAX_OUTPUTS = 10_000
_CACHED_VALUES = 2**14


class MultiOutput(Stateful):
    """An accumulator like `template` for each output. Reading a metric gives the outputs' mean.

    The first update fixes the number of outputs. Frames with the same column names pair by name.
    Invalid samples are skipped output by output. `weights` has each output's weight in the mean.

    >>> errors = MultiOutput(Errors(["mae"]))
    >>> errors.update_many([[1, 10], [2, 20]], [[2, 10], [3, 26]])
    >>> errors.per_output("mae"), errors.mae
    (array([1., 3.]), 2.0)
    """

    def __init__(
        self, template: Summary | Grouped[Any] | None = None, weights: numbers.Column = None
    ) -> None:
        template = Errors() if template is None else template
        if not isinstance(
            template.template if isinstance(template, Grouped) else template, Summary
        ):
            raise TypeError(f"template must be Errors, a window or Grouped, not {template!r:.60}")
        self._weights = None if weights is None else _checked(weights)
        self._template: Any = template.fresh()
        self._is_grouped = isinstance(template, Grouped)
        self._outputs: list[Any] = []
        self._names: list[Any] | None = None  # of the outputs, if they first came labelled
        self._stand_in = self._empty().snapshot()
        Stateful.__init__(self)

    def update(self, y_true: Any, y_pred: Any, w: numbers.Number = 1.0, **where: Any) -> None:
        """Add one sample: a value per output. `t` and `key` go to the template's kind."""
        names = None
        if type(y_true) is not list or type(y_pred) is not list:
            y_true, y_pred, names = self._by_name(y_true, y_pred, "index")
        targets, predictions = _values(y_true, "y_true"), _values(y_pred, "y_pred")
        if where or self._is_grouped or not update_each(self._outputs, targets, predictions, w):
            self._feed("update", targets, predictions, w, where, names)

    def update_many(self, y_true: Any, y_pred: Any, w: Any = None, **where: Any) -> None:
        """Add a batch of shape (samples, outputs): all of it, or none."""
        for name, other in {"y_pred": y_pred, "w": w, **where}.items():
            pairing.require_same_order(y_true, other, name)
        y_true, y_pred, names = self._by_name(y_true, y_pred, "columns")
        w = None if w is None else numbers.column(w, "w")
        where = {name: list(v) if isinstance(v, Iterator) else v for name, v in where.items()}
        self._feed(
            "update_many", _split(y_true, "y_true"), _split(y_pred, "y_pred"), w, where, names
        )

    def _by_name(self, y_true: Any, y_pred: Any, axis: str) -> tuple[Any, Any, list[Any] | None]:
        """Both sides in the outputs' order, where their labels say that they are in another."""
        sides, labels = [y_true, y_pred], [_labels(y_true, axis), _labels(y_pred, axis)]
        names = labels[0]
        if names and self._names and set(names) == set(self._names):
            names = self._names
        for i, own in enumerate(labels):
            if own and names and own != names and set(own) == set(names):
                side = sides[i]
                sides[i] = (
                    side.loc[names]
                    if axis == "index"
                    else side.select(names)
                    if hasattr(side, "select")
                    else side[names]
                )
        return sides[0], sides[1], names

    def _feed(
        self,
        method: str,
        targets: list[Any],
        predictions: list[Any],
        w: Any,
        where: dict[str, Any],
        names: list[Any] | None,
    ) -> None:
        if len(targets) != len(predictions):
            raise ValueError(f"y_true has {len(targets)} outputs but y_pred has {len(predictions)}")
        # The first output refuses what is wrong for all. The others are tried before it changes.
        rehearse = getattr(self._stand_in, method)
        for index in range(1, len(targets)):
            try:
                rehearse(targets[index], predictions[index], w)
            except ValueError as error:
                raise ValueError(f"output {index}: {error}") from None
        with self.locked(), Uninterrupted():
            outputs = self._sized(len(targets))
            for index, target in enumerate(targets):
                getattr(outputs[index], method)(target, predictions[index], w, **where)
            if not self._outputs and names and all(type(name) is str for name in names):
                self._names = names
            self._outputs = outputs

    def _sized(self, n: int) -> list[Any]:
        if n and self._outputs and n != len(self._outputs):
            raise ValueError(f"expected {len(self._outputs)} outputs, not {n}")
        if n and self._weights and n != len(self._weights):
            raise ValueError(f"weights has {len(self._weights)} values, but there are {n} outputs")
        if n > MAX_OUTPUTS:
            raise ValueError(f"there may be {MAX_OUTPUTS:,} outputs, not {n:,}")
        outputs = self._outputs or [self._template.fresh() for _ in range(n)]
        for output in () if self._outputs or self._is_grouped else outputs:
            share_lock(self, output)
        return outputs

    def __getitem__(self, index: int) -> Any:
        """One output's accumulator."""
        return self._outputs[index]

    def __len__(self) -> int:
        return len(self._outputs)

    def _totals(self) -> list[Summary]:
        return [part.total() if isinstance(part, Grouped) else part for part in self._outputs]

    def per_output(self, metric: str) -> np.ndarray[Any, np.dtype[np.float64]]:
        """Return a metric for each output."""
        with self.locked():
            return np.array([part.get(metric) for part in self._totals()], dtype=np.float64)

    def get(self, metric: str) -> float:
        """Return the mean of a metric over the outputs."""
        self._empty().get(metric)
        return self._mean(self.per_output(metric).tolist())

    def total(self) -> Errors:
        """Return all outputs' samples pooled, each with its weight times its output's."""
        with self.locked():
            pairs = self._weighed(self._totals())
            return weighed_together(self._empty(), [p for p, _ in pairs], [w for _, w in pairs])

    def _weighed[T](self, values: list[T]) -> list[tuple[T, float]]:
        """Each output's value and weight. One of weight 0 is absent."""
        weights = self._weights or [1.0] * len(values)
        return [(value, w) for value, w in zip(values, weights, strict=False) if w]

    def _mean(self, values: list[float]) -> float:
        pairs = self._weighed(values)
        return sum(v * w for v, w in pairs) / sum(w for _, w in pairs) if pairs else math.nan

    def __getattr__(self, name: str) -> float:
        if (
            name.startswith("_")
            or name in ("ready", "lock")
            or not (is_built_in(name) or name in self._empty().metrics)
        ):
            raise AttributeError(f"'MultiOutput' object has no attribute {name!r}")
        return self.get(name)

    def _empty(self) -> Any:
        template = self._template
        return template.template if isinstance(template, Grouped) else template

    def to_dict(self) -> dict[str, Any]:
        """Return each metric's mean over the outputs, and each count's sum."""
        with self.locked():
            rows = [part.to_dict() for part in self._totals()] or [self._empty().to_dict()]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return {n: sum(v) if isinstance(v[0], int) else self._mean(v) for n, v in columns.items()}

    def _refusal(self, other: Any) -> str:
        self._template.fresh().merge(other._template)
        mine, theirs = self._weights, other._weights
        if mine and theirs and self._names and set(self._names) == set(other._names or ()):
            theirs = [theirs[other._names.index(name)] for name in self._names]
        return "" if mine == theirs else f"the weights differ: {mine} and {theirs}"

    def _absorb(self, other: Any) -> None:
        self._outputs = self._sized(len(other._outputs))
        parts, self._names = other._outputs, self._names or other._names
        if other._names and set(other._names) == set(self._names):
            parts = [parts[other._names.index(name)] for name in self._names]
        for mine, part in zip(self._outputs, parts, strict=False):
            mine.merge(part)

    def _clear(self) -> None:
        self._outputs, self._names = [], None

    def _columns(self) -> dict[str, Any]:
        rows = [part.to_dict() for part in self._totals()]
        figures = {name: [row[name] for row in rows] for name in self._empty().to_dict()}
        return {"output": self._names or list(range(len(rows))), **figures}

    def __repr__(self) -> str:
        return display.line(f"MultiOutput({len(self)})", self.to_dict(), self._empty().plan.records)

    def _repr_html_(self) -> str:
        with self.locked():
            rows = [*enumerate(part.to_dict() for part in self._totals()), ("all", self.to_dict())]
        return display.table("MultiOutput", "output", rows, self._empty().plan.records)

    def _settings(self) -> dict[str, Any]:
        return {"template": self._template, "weights": self._weights}

    def _content(self) -> Any:
        with self.locked():
            return [self._names, [output._content() for output in self._outputs]]

    def _load(self, content: Any) -> None:
        names, content = content
        if names is not None and len({str.__str__(name) for name in names}) != len(content):
            raise ValueError("the names of the outputs do not fit them")
        self._outputs, self._names = self._sized(len(content)), names and list(names)
        for output, saved in zip(self._outputs, content, strict=True):
            output._load(saved)


def _checked(weights: numbers.Column) -> list[float]:
    values = numbers.column(weights, "weights")
    if not (values.any() and ((values == 0) | ((values >= 1e-30) & (values <= 1e30))).all()):
        raise ValueError("weights must each be 0 or from 1e-30 to 1e30, and not all 0")
    return list(values.tolist())


def _labels(side: Any, axis: str) -> list[Any] | None:
    """The outputs' names in a frame, or in one row of it as a pandas Series, if they all differ."""
    if axis == "index" and not hasattr(type(side), "iloc"):
        return None
    labels = list(getattr(side, "column_names", None) or getattr(side, axis, ()))
    return labels if labels and len(set(labels)) == len(labels) else None


def _values(sample: Any, name: str) -> list[Any]:
    if type(sample) is list:
        return sample.copy()
    sample = tensors.to_array(sample) if tensors.is_tensor(sample) else sample
    if not hasattr(sample, "__len__") or isinstance(sample, str | dict):
        raise TypeError(f"{name} must be a sequence of outputs, not {sample!r:.60}")
    # `tolist` is quicker, but would turn nanosecond times into integers.
    is_numeric = type(sample) is np.ndarray and sample.ndim == 1 and sample.dtype.kind in "fiub"
    return sample.tolist() if is_numeric else list(sample)


def _split(table: Any, name: str) -> list[Any]:
    table = tensors.to_array(table) if tensors.is_tensor(table) else table
    array: Any = np.array(table, dtype=object) if isinstance(table, list) else np.asanyarray(table)
    if array.shape == (0,):
        return []
    if array.ndim != 2 or not 0 < array.shape[1] <= MAX_OUTPUTS:
        raise ValueError(
            f"{name} must have shape (samples, outputs), with 1 to {MAX_OUTPUTS:,} outputs, "
            f"not {array.shape}"
        )
    if type(array) is not np.ndarray or array.dtype.kind not in "fiub" or array.flags.fortran:
        return [numbers.column(array[:, i : i + 1], name) for i in range(array.shape[1])]
    columns, step = np.empty(array.shape[::-1]), 8 + _CACHED_VALUES // array.shape[1]
    for start in range(0, len(array), step):  # in pieces, so that memory is read only once
        columns[:, start : start + step] = array[start : start + step].T
    return list(columns)
