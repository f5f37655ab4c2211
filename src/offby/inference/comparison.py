"""Several models on one stream: a ranking, paired differences, and a winner once there is one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from offby.inference import batches
from offby.inference.intervals import Interval, Intervals
from offby.inputs import numbers, pairing, times
from offby.summaries.accumulator import counter
from offby.summaries.stateful import Stateful

if TYPE_CHECKING:
    from offby.inputs.numbers import Column, Number
    from offby.kernels.samples import Samples
    from offby.summaries.accumulator import OnInvalid

MAX_MODELS = 32

_NAN = float("nan")


class Comparison(Stateful):
    """Compares models sample by sample. A sample that is invalid for one is skipped for all.

    Comparison(models, *, loss='absolute', level=0.95, on_invalid='raise')

    All the intervals hold together, at every reading, in `level` of streams.

    >>> import numpy as np
    >>> noise = np.random.default_rng(0).normal(size=(2, 5000))
    >>> comparison = Comparison(["old", "new"])
    >>> comparison.update_many(np.zeros(5000), {"old": noise[0], "new": 0.8 * noise[1]})
    >>> comparison.winner
    'new'
    """

    models: tuple[str, ...]

    def __init__(
        self,
        models: Iterable[str],
        *,
        loss: Literal["absolute", "squared"] = "absolute",
        level: float = 0.95,
        on_invalid: OnInvalid = "raise",
    ) -> None:
        names = (models,) if isinstance(models, str) else tuple(models)
        if not all(isinstance(name, str) for name in names):
            raise TypeError("models must be the models' names, as strings")
        if not 2 <= len(names) <= MAX_MODELS or len(set(names)) < len(names):
            raise ValueError(f"models must be 2 to {MAX_MODELS} different names")
        if loss not in ("absolute", "squared"):
            raise ValueError(f"loss must be 'absolute' or 'squared', not {loss!r:.60}")
        members = tuple([Intervals(level, on_invalid=on_invalid) for _ in names])
        if self._is_ready():
            raise RuntimeError("__init__ was called twice; use fresh() for an empty comparison")
        self.members = members
        self.column = batches.ABSOLUTE if loss == "absolute" else batches.SQUARED
        self.loss, self.skipped = loss, 0
        self.models = names
        Stateful.__init__(self)

    def update(
        self, y_true: Number, y_preds: Mapping[str, Number] | Iterable[Number], w: Number = 1.0
    ) -> None:
        """Add one sample, with a prediction for each model: by name, or in the models' order."""
        given = self._in_order(y_preds)
        self._add(numbers.number(y_true, "y_true", -1), given, numbers.number(w, "w", -1))

    def update_many(self, y_true: Column, y_preds: Any, w: Column = None) -> None:
        """Add a batch. `y_preds` has a column for each model: by name, or in the models' order."""
        given = self._in_order(y_preds)
        for name, other in [*zip(self.models, given, strict=True), ("w", w)]:
            pairing.require_same_order(y_true, other, name)
        y = numbers.column(y_true, "y_true")
        weights = None if w is None else numbers.column(w, "w")
        self._add_many(y, given, weights)

    @property
    def count(self) -> int:
        """The number of samples that were valid for every model."""
        return self._first().count

    @property
    def ranking(self) -> list[tuple[str, float]]:
        """Each model and its mean loss (MAE, or MSE), best first."""
        self._first()
        with self.locked():
            means = [self._mean(k) for k in range(len(self.members))]
        order = sorted(range(len(means)), key=means.__getitem__)
        return [(self.models[k], means[k]) for k in order]

    @property
    def winner(self) -> str | None:
        """The model whose loss is surely below every other's, if there is one."""
        with self.locked():
            names = [name for name, _ in self.ranking]
            for other in names[1:]:
                if not self.difference(names[0], other).high < 0:
                    return None
            return names[0]

    def difference(self, model: str, other: str) -> Interval:
        """The mean loss of `model` less that of `other`: below zero, `model` is better."""
        return self._difference(self._index(model), self._index(other))

    def to_dict(self) -> dict[str, Any]:
        """The counts, the winner, and each model's mean loss, best first."""
        with self.locked():
            counts = {"count": self.count, "skipped": self.skipped}
            return {**counts, "winner": self.winner, "ranking": dict(self.ranking)}

    def __str__(self) -> str:
        with self.locked():
            (best, _), (second, _), *_ = self.ranking
            if not self.count:
                return "No samples yet."
            lead = f"mean {self.loss} error by {self.difference(second, best)}"
            if self.winner is None:
                return f"No winner after {self.count:,} samples: {best} leads {second} in {lead}."
            return f"{best} wins after {self.count:,} samples, ahead of {second} in {lead}."

    def __repr__(self) -> str:
        return f"<{type(self).__name__} count={self.count}, winner={self.winner!r}>"

    def _add(self, y: float, given: tuple[Any, ...], weight: float) -> None:
        predictions = [0.0] * 32
        valid = True
        for k in range(len(self.members)):
            member: Intervals = self.members[k]
            predictions[k] = numbers.number(given[k], "y_pred", -1)
            if not member._is_valid(y, predictions[k], weight):
                if not member.skips:
                    raise self._blame(k, member._invalid(y, predictions[k], weight, -1))
                valid = False
        locks = self.lock.depth != 0  # compiled, the rest is atomic as it is
        if locks:
            self.lock.acquire()
        try:
            if not valid:
                self.skipped += 1
            elif weight > 0.0:
                for k in range(len(self.members)):
                    member = self.members[k]
                    member._add(y, predictions[k], weight, times.NEVER, 0.0)
        finally:
            if locks:
                self.lock.release()

    def _add_many(self, y: Any, given: tuple[Any, ...], weights: Any) -> None:
        columns, plain = [], True
        for k in range(len(self.members)):
            member: Intervals = self.members[k]
            try:
                batch = member._read_batch(y, given[k], weights, None)
                plain &= member._screen(batch, 0, batch.n)
            except ValueError as error:
                raise self._blame(k, error) from None
            columns.append(batch)
        with self.locked():
            start = 0
            for i in range(0 if plain else batch.n):
                valid = self._is_valid_at(columns, i)
                if not valid or (batch.weighted and batch.w[i] == 0.0):
                    self._add_run(columns, start, i)
                    self.skipped += not valid
                    start = i + 1
            self._add_run(columns, start, batch.n)

    def _difference(self, a: int, b: int) -> Interval:
        first: Intervals = self.members[a]
        second: Intervals = self.members[b]
        pairs = len(self.members) * (len(self.members) - 1) // 2
        with self.locked():
            estimate = self._mean(a) - self._mean(b)
            radius = first._radius(self.column, second.losses, (1 - first.level) / pairs)
            reason = first._obstacle(self.column, radius) or second._obstacle(self.column, radius)
            radius += 1e-12 * (self._mean(a) + self._mean(b))  # rounding alone names no winner
        if reason:
            return Interval(estimate, _NAN, _NAN, reason)
        return Interval(estimate, estimate - radius, estimate + radius, None)

    def _absorb(self, other: Any) -> None:
        peer: Comparison = self._peer(other)
        for member, counterpart in zip(self.members, peer.members, strict=True):
            member.merge(counterpart)
        self.skipped += peer.skipped

    def _clear(self) -> None:
        self._require_ready()
        self.members, self.skipped = tuple([member.fresh() for member in self.members]), 0

    def _first(self) -> Intervals:
        self._require_ready()
        return self.members[0]

    def _index(self, model: str) -> int:
        self._first()
        if model not in self.models:
            raise ValueError(f"unknown model {model!r:.60}; the models are {list(self.models)}")
        return self.models.index(model)

    def _mean(self, k: int) -> float:
        member: Intervals = self.members[k]
        return member.losses.mean(self.column)

    def _in_order(self, y_preds: Any) -> tuple[Any, ...]:
        self._first()
        if type(y_preds) is tuple or type(y_preds) is list:
            given = tuple(y_preds)
        elif type(y_preds) is dict or isinstance(y_preds, Mapping) or hasattr(y_preds, "columns"):
            try:
                given = tuple([y_preds[name] for name in self.models])
            except KeyError as error:
                raise ValueError(f"y_preds has no prediction for the model {error}") from None
        else:
            given = tuple(y_preds)
        if len(given) != len(self.members):
            raise ValueError(f"y_preds has {len(given)} entries for {len(self.members)} models")
        return given

    def _blame(self, k: int, error: ValueError) -> ValueError:
        return ValueError(f"for the model {self.models[k]!r:.60}, {error}")

    def _is_valid_at(self, columns: list[Samples], i: int) -> bool:
        for k in range(len(columns)):
            member: Intervals = self.members[k]
            if not member._is_valid_at(columns[k], i):
                return False
        return True

    def _add_run(self, columns: list[Samples], start: int, stop: int) -> None:
        for k in range(len(columns)):
            member: Intervals = self.members[k]
            member._add_samples(columns[k], start, stop)

    def _columns(self) -> dict[str, Any]:
        names, means = zip(*self.ranking, strict=True)
        return {
            "model": list(names),
            "count": [self.count] * len(names),
            "skipped": [self.skipped] * len(names),
            "mae" if self.loss == "absolute" else "mse": list(means),
            "winner": list(map(self.winner.__eq__, names)) if self.winner else [False] * len(names),
        }

    def _settings(self) -> dict[str, Any]:
        return {**self._first()._settings(), "models": list(self.models), "loss": self.loss}

    def _content(self) -> dict[str, Any]:
        self._first()
        with self.locked():
            return {"skipped": self.skipped, "losses": [m._content() for m in self.members]}

    def _load(self, content: dict[str, Any]) -> None:
        self._first()
        for member, losses in zip(self.members, content["losses"], strict=True):
            member._load(losses)
        if len({tuple(losses["counts"]) for losses in content["losses"]}) != 1:
            raise ValueError("the models of a comparison saw different samples")
        self.skipped = counter(content["skipped"])
